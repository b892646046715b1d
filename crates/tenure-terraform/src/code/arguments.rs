//! A block's arguments and nested blocks as one value.

use std::collections::BTreeMap;

use tenure_hcl::syntax::{Block, Body, Kind};
use tenure_hcl::{Entries, Error, Evaluator, Value};
use tenure_model::unknown::is_blank;

/// What a resource says to Terraform itself, rather than to its provider.
pub(super) const RESOURCE_META: &[&str] =
    &["count", "for_each", "depends_on", "provider", "lifecycle", "provisioner", "connection"];

/// Nested blocks become lists of maps. Where a `dynamic` block repeats over an unknown, the list
/// holds one block whose `each` values are unknown.
pub(super) fn arguments(body: &Body, left_out: &[&str], evaluator: &Evaluator) -> Entries {
    let written =
        body.attributes.iter().filter(|attribute| !left_out.contains(&attribute.name.as_str()));
    let mut entries: Entries =
        written.map(|attribute| (attribute.name.clone(), evaluator.attribute(attribute))).collect();
    let mut nested = BTreeMap::<&str, Vec<Value>>::new();
    for block in body.blocks.iter().filter(|block| !left_out.contains(&block.kind.as_str())) {
        if block.kind == "dynamic" {
            nested.entry(block.label(0)).or_default().extend(dynamic(block, evaluator));
        } else {
            nested
                .entry(&block.kind)
                .or_default()
                .push(arguments(&block.body, &[], evaluator).into());
        }
    }
    entries.extend(
        nested.into_iter().map(|(kind, blocks)| (kind.to_owned(), blocks.into_iter().collect())),
    );
    entries
}

fn dynamic(block: &Block, evaluator: &Evaluator) -> Vec<Value> {
    let (Some(for_each), Some(content)) =
        (block.body.attribute("for_each"), block.body.block("content"))
    else {
        return Vec::new();
    };
    let iterator = match block.body.attribute("iterator").map(|name| name.expr.unquoted().kind) {
        Some(Kind::Reference(name, _)) => name,
        _ => block.label(0).to_owned(),
    };
    let collection = evaluator.attribute(for_each);
    let pairs = collection
        .pairs()
        .and_then(|pairs| evaluator.session.spend(10 * pairs.len()).map(|()| pairs));
    let part = |unknown: &Value, name| {
        unknown.member(name).ok().flatten().unwrap_or_else(|| unknown.clone())
    };
    let pairs = match pairs {
        Ok(pairs) => pairs,
        Err(Error::Unknown) => vec![(part(&collection, "key"), part(&collection, "value"))],
        Err(error) => {
            return vec![evaluator.session.give_up("invalid", for_each.location(), error)];
        }
    };
    let one = |(key, value): (Value, Value)| {
        let is_doubtful = !matches!(collection, Value::List(_) | Value::Set(_))
            && key.partial_text().is_ok_and(|key| is_blank(&key));
        let inner =
            evaluator.with(&iterator, Value::object([("key", key.clone()), ("value", value)]));
        let block = Value::from(arguments(&content.body, &[], &inner));
        // A block that may not be there must not pass for one that certainly is.
        if is_doubtful && block.is_known() { Value::from(&key.to_json()) } else { block }
    };
    pairs.into_iter().map(one).collect()
}
