//! Label selectors over labels that may be partly unknown.

use std::collections::BTreeMap;

use serde_json::Value;
use tenure_model::argocd::Truth;
use tenure_model::{Json, unknown};

use crate::{Gap, template};

pub(super) fn is_empty(selector: &Value) -> bool {
    selector["matchLabels"].entries().next().is_none()
        && selector["matchExpressions"].items().is_empty()
}

/// `None` if the labels do not match; otherwise what must be assumed for them to.
pub(super) fn select(
    selector: &Value,
    labels: &BTreeMap<String, String>,
) -> Result<Option<Vec<String>>, Gap> {
    for part in [selector, &selector["matchLabels"], &selector["matchExpressions"]] {
        Gap::known("selector", part.text())?;
    }
    let equalities = selector["matchLabels"].entries();
    let equalities = equalities.map(|(key, value)| (&**key, "In", std::slice::from_ref(value)));
    let expressions = selector["matchExpressions"].items().iter();
    let expressions =
        expressions.map(|e| (e["key"].text(), e["operator"].text(), e["values"].items()));
    let mut assumptions = Vec::new();
    for (key, operator, values) in equalities.chain(expressions) {
        let values: Vec<_> = values.iter().map(template::printed).collect();
        let (exists, is_in) = match labels.get(key) {
            Some(label) => {
                (Truth::Yes, Truth::any(values.iter().map(|value| Truth::equal(label, value))))
            }
            None => {
                let possible = labels.keys().any(|other| unknown::may_equal(key, other));
                let verdict = if possible { Truth::Maybe } else { Truth::No };
                (verdict, verdict)
            }
        };
        let (verdict, claim) = match operator {
            "In" => (is_in, format!("is {}", values.join(" or "))),
            "NotIn" => (!is_in, format!("is not {}", values.join(" or "))),
            "Exists" => (exists, "is set".to_owned()),
            "DoesNotExist" => (!exists, "is not set".to_owned()),
            _ => return Err(Gap::invalid(format!("a selector has the operator {operator:?}"))),
        };
        match verdict {
            Truth::No => return Ok(None),
            Truth::Maybe => assumptions.push(format!("label {key} {claim}")),
            Truth::Yes => {}
        }
    }
    Ok(Some(assumptions))
}
