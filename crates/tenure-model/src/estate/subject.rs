//! How a person names an owner on the command line.

use super::{Estate, OwnerId, Role};

/// What follows `app/` or `application/`. Without such a prefix a name may be an Application's too.
pub fn without_app_prefix(text: &str) -> Option<&str> {
    text.strip_prefix("app/").or_else(|| text.strip_prefix("application/"))
}

impl Estate {
    /// Those of `candidates` that `text` names: `[app/][NAMESPACE/]NAME`, `release/[NAMESPACE/]NAME`,
    /// or a Terraform address or module as `[ROOT:]ADDRESS`. `namespace` chooses among namesakes.
    pub fn owners_named(
        &self,
        candidates: &[OwnerId],
        text: &str,
        namespace: Option<&str>,
    ) -> Vec<OwnerId> {
        let called = |text: &str, only_apps: bool| -> Vec<_> {
            let fitting = candidates.iter().filter(|id| !only_apps || self.app(**id).is_some());
            fitting.filter_map(|&id| Some((id, self.namespace_if_named(id, text)?))).collect()
        };
        // A namespace can be called `app`.
        let mut named = called(text, false);
        if let Some(name) = without_app_prefix(text).filter(|_| named.is_empty()) {
            named = called(name, true);
        }
        let is_there = |(_, own): &(OwnerId, &str)| Some(*own) == namespace;
        if named.iter().any(is_there) || (text.starts_with("release/") && namespace.is_some()) {
            named.retain(is_there);
        }
        named.into_iter().map(|(id, _)| id).collect()
    }

    /// The spelling that names this owner alone.
    pub fn full_name(&self, id: OwnerId) -> String {
        let owner = self.owner(id);
        match owner.role {
            Role::Application(_) => format!("{}/{}", owner.scope, owner.name),
            Role::Resource { .. } => format!("{}:{}", owner.scope, owner.name),
            _ => format!("release/{}", owner.name),
        }
    }

    /// The namespace of the Application or release, when `text` is one of the owner's names.
    fn namespace_if_named(&self, id: OwnerId, text: &str) -> Option<&str> {
        let owner = self.owner(id);
        let is = |given: &str, namespace: &str, own: &str| {
            given == own || given.split_once('/') == Some((namespace, own))
        };
        if let Role::Application(_) = owner.role {
            return is(text, &owner.scope, &owner.name).then_some(&owner.scope);
        }
        let address = text.strip_prefix(&owner.scope).and_then(|it| it.strip_prefix(':'));
        if matches!(owner.role, Role::Resource { .. })
            && crate::terraform::is_within(&owner.name, address.unwrap_or(text))
        {
            return Some("");
        }
        let release = &self.releases[self.claims_of(id).find_map(|(_, claim)| claim.release)?];
        let given = text.strip_prefix("release/");
        (text == owner.name || given.is_some_and(|it| is(it, &release.namespace, &release.name)))
            .then_some(&release.namespace)
    }
}
