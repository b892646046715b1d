//! The URLs of objects.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tenure_model::ObjectId;
use tenure_model::live::ApiKind;

use crate::{Cause, ClusterError, Result};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// The objects of a kind; in all namespaces when `namespace` is empty.
pub(crate) fn collection_path(kind: &ApiKind, namespace: &str) -> String {
    let root = if kind.group.is_empty() { "api" } else { "apis" };
    let scope = match utf8_percent_encode(namespace, ESCAPED) {
        escaped if kind.namespaced && !namespace.is_empty() => format!("/namespaces/{escaped}"),
        _ => String::new(),
    };
    format!("/{root}/{}{scope}/{}", kind.api_version(), kind.plural)
}

/// Refuses names that would address something else: an empty one means the whole collection.
pub(crate) fn object_path(kind: &ApiKind, id: &ObjectId) -> Result<String> {
    let is_bad = |name: &str| matches!(name, "" | "." | "..") || name.contains(['/', '%']);
    if is_bad(&id.name) || (kind.namespaced && is_bad(&id.namespace)) {
        let message = format!("{:?} does not name a {}", id.qualified_name(), id.kind);
        let help = "give its name, and its namespace if it has one";
        return Err(ClusterError::new(Cause::Invalid, message).with_help(help));
    }
    let name = utf8_percent_encode(&id.name, ESCAPED);
    Ok(format!("{}/{name}", collection_path(kind, &id.namespace)))
}

/// Parameters with no value are left out.
pub(crate) fn with_parameters(path: &str, parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    given.enumerate().fold(path.to_owned(), |url, (index, (name, value))| {
        let mark = if index == 0 { '?' } else { '&' };
        format!("{url}{mark}{name}={}", utf8_percent_encode(value, ESCAPED))
    })
}

pub(super) fn is_of_secret(path: &str) -> bool {
    let rest = path.strip_prefix("/api/v1/namespaces/");
    rest.is_some_and(|rest| rest.split(['/', '?']).nth(1) == Some("secrets"))
}
