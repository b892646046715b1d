//! The server's refusals as errors. It quotes rejected values, and sometimes the whole object.

use http::StatusCode;
use serde_json::Value;
use tenure_model::{Json, secret};

use crate::{Cause, ClusterError};

const MAX_MESSAGE_CHARS: usize = 600;

pub(super) fn error(code: StatusCode, answer: &str, may_quote_secrets: bool) -> ClusterError {
    let status: Value = serde_json::from_str(answer).unwrap_or_default();
    let cause = match code.as_u16() {
        401 => {
            let message = "the server refused the credentials, which may have expired";
            return ClusterError::new(Cause::Login, message);
        }
        403 => Cause::Forbidden,
        404 => Cause::NotFound,
        409 => Cause::Conflict,
        410 => Cause::Expired,
        429 => Cause::Throttled,
        400 | 413 | 415 | 422 => Cause::Invalid,
        _ => Cause::Server,
    };
    let said = status["message"].text();
    let faults = status["details"]["causes"].items();
    let names_only = !said.contains("admission webhook")
        && (matches!(cause, Cause::NotFound | Cause::Conflict) || said.contains("\" cannot "));
    let message = if cause == Cause::Invalid && !faults.is_empty() {
        let faults: Vec<_> = faults.iter().map(|f| field_fault(f, may_quote_secrets)).collect();
        format!("the server refused the object: {}", faults.join("; "))
    } else if said.is_empty() {
        format!("the server answered {code}")
    } else if may_quote_secrets && !names_only {
        format!("the server answered {code}; its reason may quote the Secret and is left out")
    } else {
        before_quoted_object(said).to_owned()
    };
    let message: String = secret::hide_quoted(&message).chars().take(MAX_MESSAGE_CHARS).collect();
    ClusterError::new(cause, message)
}

/// `spec.selector: Invalid value: {...}: field is immutable`, without the value.
fn field_fault(fault: &Value, may_quote_secrets: bool) -> String {
    let said = fault["message"].text();
    let after_value = ["}: ", "]: ", "\": "].iter().filter_map(|end| said.rfind(end)).max();
    let why = match after_value {
        _ if said.contains("field is immutable") => "field is immutable",
        _ if may_quote_secrets => fault["reason"].text(),
        Some(end) => &said[end + 3..],
        None => said.split(": \"").next().unwrap_or(said),
    };
    format!("{}: {}", fault["field"].text(), before_quoted_object(why))
}

fn before_quoted_object(said: &str) -> &str {
    let start = ["{", "map["].iter().filter_map(|opening| said.find(opening)).min();
    start.map_or(said, |start| said[..start].trim_end_matches([' ', ':', '"', '&']))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rejected_value_is_dropped_and_the_reason_kept() {
        let status = json!({"message": "planted", "details": {"causes": [
            {"field": "patch", "message": r#"Invalid value: "{\"a\":\"planted\"}": bad type"#},
            {"field": "spec.selector", "message": r#"Invalid value: {"a":"planted"}: field is immutable"#},
            {"field": "spec.ports[1]", "message": r#"Duplicate value: "planted""#},
        ]}});
        let refusal = error(StatusCode::UNPROCESSABLE_ENTITY, &status.to_string(), false);
        let expected = "the server refused the object: patch: bad type; \
            spec.selector: field is immutable; spec.ports[1]: Duplicate value";
        assert_eq!(refusal.message, expected);
    }

    #[test]
    fn a_webhooks_words_on_a_secret_are_left_out() {
        let said = json!({"message": r#"admission webhook "a" denied: "planted" cannot be used"#});
        let refusal = error(StatusCode::FORBIDDEN, &said.to_string(), true);
        assert_eq!(refusal.cause, Cause::Forbidden);
        assert!(!refusal.to_string().contains("planted"), "{refusal}");
    }
}
