use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::{Json, Location, kinds, secret, unknown};

/// The identity of an object within one cluster. Any part may be [partly unknown](crate::unknown).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ObjectId {
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
    /// Empty for an object that has none.
    pub namespace: String,
    pub name: String,
}

impl ObjectId {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let [group, kind, namespace, name] = [group, kind, namespace, name].map(str::to_owned);
        Self { group, kind, namespace, name }
    }

    /// The identity that an object gets when it is sent to `default_namespace`.
    pub fn of(body: &Value, default_namespace: &str) -> Self {
        let (group, kind) = (kinds::group_of(body["apiVersion"].text()), body["kind"].text());
        let namespace = match body["metadata"]["namespace"].text() {
            _ if kinds::is_cluster_scoped(group, kind) => "",
            "" => default_namespace,
            namespace => namespace,
        };
        Self::new(group, kind, namespace, body["metadata"]["name"].text())
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    pub fn is_known(&self) -> bool {
        self.parts().into_iter().all(unknown::is_known)
    }

    pub fn may_equal(&self, other: &Self) -> bool {
        self.parts().into_iter().zip(other.parts()).all(|(a, b)| unknown::may_equal(a, b))
    }

    /// `namespace/name`, or the name alone.
    pub fn qualified_name(&self) -> String {
        match self.namespace.as_str() {
            "" => self.name.clone(),
            namespace => format!("{namespace}/{}", self.name),
        }
    }

    fn parts(&self) -> [&str; 4] {
        [&self.kind, &self.name, &self.namespace, &self.group]
    }
}

impl Ord for ObjectId {
    fn cmp(&self, other: &Self) -> Ordering {
        compare(&self.group, &other.group)
            .then_with(|| self.kind.cmp(&other.kind))
            .then_with(|| compare(&self.namespace, &other.namespace))
            .then_with(|| self.name.cmp(&other.name))
    }
}

impl PartialOrd for ObjectId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// An empty string points at no memory, on which a vectorised `memcmp` is very slow.
fn compare(a: &str, b: &str) -> Ordering {
    if a.is_empty() || b.is_empty() { a.len().cmp(&b.len()) } else { a.cmp(b) }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.qualified_name())
    }
}

/// An object as its owner wants it. The body may hold secrets: mask it before showing any part.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    pub id: ObjectId,
    pub body: Arc<Value>,
    /// The YAML document, chart template or Terraform block that it comes from.
    pub location: Option<Location>,
}

impl Manifest {
    pub fn new(body: Value, default_namespace: &str, location: Option<Location>) -> Self {
        Self { id: ObjectId::of(&body, default_namespace), body: Arc::new(body), location }
    }

    /// The body as a live one is read: a Secret's values are digests.
    pub fn masked_body(&self) -> Value {
        let mut body = Value::clone(&self.body);
        secret::mask(&mut body);
        body
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.body["metadata"]["annotations"][key].as_str()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.body["metadata"]["labels"][key].as_str()
    }
}
