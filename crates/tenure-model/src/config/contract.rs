//! The ownership contract: which system may own what.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::argocd::glob;
use crate::{FieldPath, ObjectId, System};

/// Enough for Argo CD's release and its root Application.
pub const DEFAULT_TERRAFORM_BUDGET: usize = 2;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Contract {
    /// How many Terraform resources may write to one cluster. A Helm release counts as one.
    pub terraform_budget: Option<usize>,
    /// The Roles and ClusterRoles through which people may write by hand. `*` matches any text.
    pub break_glass: Vec<String>,
    /// Who may own what. The first entry that covers an object or a field decides.
    pub boundary: Vec<Boundary>,
}

/// Some objects, or fields of them, and who may own them. A list that is left out matches anything.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Boundary {
    /// The systems that may own them. None may if it is empty.
    pub owners: Vec<Party>,
    /// Kinds, as `Kind` or `Kind.group`. Here and in the next two, `*` matches any text.
    #[serde(default)]
    pub kinds: Vec<String>,
    /// Namespaces. Each covers its contents and the Namespace itself.
    #[serde(default)]
    pub namespaces: Vec<String>,
    /// Names of objects.
    #[serde(default)]
    pub names: Vec<String>,
    /// JSON pointers, such as `/spec/replicas`, in which a step `*` is any key or item. With them
    /// the entry is about who may set these fields, and not about who owns the objects.
    #[serde(default)]
    pub fields: Vec<Pointer>,
    /// Why, shown with each violation.
    pub reason: Option<String>,
}

/// A system that a contract can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Party {
    Terraform,
    ArgoCd,
    /// A release installed with the `helm` program. One that Terraform installs is Terraform's.
    Helm,
    Flux,
    /// Something that runs in the cluster, such as an autoscaler or an operator.
    Controller,
}

/// A JSON pointer, such as `/spec/replicas`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Pointer(pub FieldPath);

impl TryFrom<String> for Pointer {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.starts_with('/') {
            Ok(Self(FieldPath::parse(&text)))
        } else {
            Err("a field is a JSON pointer, such as \"/spec/replicas\"")
        }
    }
}

impl Contract {
    /// Whether people may write by hand through the Role or ClusterRole of this name.
    pub fn is_break_glass(&self, role: &str) -> bool {
        self.break_glass.iter().any(|pattern| glob::matches(pattern, role))
    }

    /// The entry that says who may own a whole object, with its position.
    pub fn boundary_of(&self, id: &ObjectId) -> Option<(usize, &Boundary)> {
        let mut entries = self.boundary.iter().enumerate();
        entries.find(|(_, entry)| entry.fields.is_empty() && entry.covers(id))
    }

    /// One clause for each edit that may allow what `before` did not.
    pub fn loosened_since(&self, before: &Self) -> Vec<String> {
        let mut clauses = Vec::from_iter(match (before.terraform_budget, self.terraform_budget) {
            (Some(old), Some(new)) if new > old => {
                Some(format!("raises the Terraform budget from {old} to {new}"))
            }
            (Some(old), None) => Some(format!("drops the Terraform budget of {old}")),
            _ => None,
        });
        let roles = self.break_glass.iter().filter(|role| !before.break_glass.contains(role));
        clauses.extend(roles.map(|role| format!("makes {role} a break-glass role")));
        for (index, old) in before.boundary.iter().enumerate() {
            if before.boundary[..index].iter().any(|earlier| earlier.has_scope_of(old)) {
                continue;
            }
            let kept = self.boundary.iter().position(|new| new.has_scope_of(old));
            // Entries that were ahead of it already, and allow no more than they did, change nothing.
            let is_as_before = |new: &Boundary| {
                let mut ahead = before.boundary[..index].iter();
                ahead.any(|other| other.has_scope_of(new) && !new.allows_more_than(other))
            };
            let loosens = |new: &Boundary| {
                new.fields.is_empty() == old.fields.is_empty()
                    && new.allows_more_than(old)
                    && !is_as_before(new)
            };
            let change = match kept {
                None => "removes or narrows",
                Some(at) if self.boundary[at].allows_more_than(old) => "allows more owners in",
                Some(at) if self.boundary[..at].iter().any(loosens) => "puts an exception before",
                Some(_) => continue,
            };
            clauses.push(format!("{change} entry {} of the contract's boundary", index + 1));
        }
        clauses
    }
}

impl Boundary {
    pub fn covers(&self, id: &ObjectId) -> bool {
        let any = |patterns: &[String], text: &str| {
            patterns.is_empty() || patterns.iter().any(|pattern| glob::matches(pattern, text))
        };
        let is_kind = |pattern: &String| {
            let (kind, group) = pattern.split_once('.').unwrap_or((pattern, "*"));
            glob::matches(kind, &id.kind) && glob::matches(group, &id.group)
        };
        let namespace = if id.is("", "Namespace") { &id.name } else { &id.namespace };
        (self.kinds.is_empty() || self.kinds.iter().any(is_kind))
            && (self.namespaces.is_empty() || !namespace.is_empty())
            && any(&self.namespaces, namespace)
            && any(&self.names, &id.name)
    }

    pub fn allows(&self, system: System) -> bool {
        self.owners.iter().any(|party| party.system() == system)
    }

    fn allows_more_than(&self, other: &Self) -> bool {
        self.owners.iter().any(|party| !other.owners.contains(party))
    }

    /// Whether it covers at least what `other` does, judging by the patterns as they are written.
    fn has_scope_of(&self, other: &Self) -> bool {
        let includes = |wide: &[String], narrow: &[String]| {
            wide.is_empty() || (!narrow.is_empty() && narrow.iter().all(|it| wide.contains(it)))
        };
        includes(&self.kinds, &other.kinds)
            && includes(&self.namespaces, &other.namespaces)
            && includes(&self.names, &other.names)
            && self.fields.is_empty() == other.fields.is_empty()
            && other.fields.iter().all(|field| self.fields.contains(field))
    }
}

impl Party {
    pub fn system(self) -> System {
        match self {
            Self::Terraform => System::Terraform,
            Self::ArgoCd => System::ArgoCd,
            Self::Helm => System::Helm,
            Self::Flux => System::Flux,
            Self::Controller => System::Controller,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_entry_about_whole_objects_decides() {
        let contract: Contract = serde_json::from_value(json!({"boundary": [
            {"owners": ["controller"], "fields": ["/spec/replicas"]},
            {"owners": ["terraform"], "namespaces": ["argo*"]},
            {"owners": ["argocd"], "kinds": ["*.karpenter.sh", "Deployment"]},
            {"owners": [], "namespaces": ["*"]},
        ]}))
        .unwrap();
        let entry = |group, kind, namespace, name| {
            contract.boundary_of(&ObjectId::new(group, kind, namespace, name)).map(|found| found.0)
        };
        assert_eq!(entry("apps", "Deployment", "argocd", "web"), Some(1));
        assert_eq!(entry("", "Namespace", "", "argocd"), Some(1));
        assert_eq!(entry("apps", "Deployment", "shop", "web"), Some(2));
        assert_eq!(entry("karpenter.sh", "NodePool", "", "default"), Some(2));
        assert_eq!(entry("", "Secret", "shop", "web"), Some(3));
        assert_eq!(entry("storage.k8s.io", "StorageClass", "", "gp3"), None);
    }

    #[test]
    fn only_edits_that_allow_more_are_loosenings() {
        let contract = |value| serde_json::from_value::<Contract>(value).unwrap();
        let base = json!({"owners": ["terraform"], "namespaces": ["argocd"]});
        let rest = json!({"owners": ["argocd"]});
        let before = contract(json!({"terraform-budget": 2, "boundary": [base, rest]}));
        assert_eq!(before.loosened_since(&before), [""; 0]);
        assert_eq!(before.loosened_since(&Contract::default()), [""; 0]);

        let exception = json!({"owners": ["terraform"], "kinds": ["Secret"]});
        let after = json!({"terraform-budget": 3, "break-glass": ["ops"], "boundary": [base, exception, rest]});
        assert_eq!(
            contract(after).loosened_since(&before),
            [
                "raises the Terraform budget from 2 to 3",
                "makes ops a break-glass role",
                "puts an exception before entry 2 of the contract's boundary",
            ]
        );
        let after = contract(json!({"terraform-budget": 1, "boundary": [base]}));
        let removal = "removes or narrows entry 2 of the contract's boundary";
        assert_eq!(after.loosened_since(&before), [removal]);
    }
}
