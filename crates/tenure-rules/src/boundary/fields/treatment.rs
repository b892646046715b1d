//! Whether an owner leaves a field that it declares to others.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;
use tenure_model::argocd::{IgnoreRule, JqError};
use tenure_model::estate::{App, Claim, Estate, OwnerId, ReleaseClaim};
use tenure_model::terraform::{Code, Resource};
use tenure_model::{FieldPath, Json, Manifest, ObjectId, Step};

use super::declared::{KUBECTL_MANIFEST, KUBERNETES_MANIFEST, argument, code_of, is_typed};

pub(super) const IGNORE_FIELDS: &str = "ignore_fields";

#[derive(Clone, Debug, PartialEq)]
pub(in crate::boundary) enum Treatment {
    /// The owner writes its own value back.
    Enforced,
    /// The same, despite the entry at this path of the owner's declaration, which misses.
    Missed(FieldPath),
    /// Argo CD shows no difference, yet a sync writes it.
    Hidden,
    /// The owner keeps the live value.
    Released,
}

/// The ignore rules of every Application. Equal rules are read, and their jq compiled, once.
pub(in crate::boundary) struct Ignores<'e> {
    estate: &'e Estate,
    by_app: HashMap<OwnerId, [Rc<[IgnoreRule]>; 2]>,
}

impl<'e> Ignores<'e> {
    pub(in crate::boundary) fn new(estate: &'e Estate) -> Self {
        Self::of_apps(estate, &estate.apps)
    }

    pub(super) fn of_apps(estate: &'e Estate, apps: impl IntoIterator<Item = &'e App>) -> Self {
        let (mut own, mut shared) = (HashMap::new(), HashMap::new());
        let rules = |app: &App| {
            let text = app.spec.spec()["ignoreDifferences"].to_string();
            let own = own.entry((text, app.spec.generated_by.is_some()));
            let own = own.or_insert_with(|| Rc::from(app.spec.ignore_rules()));
            let shared = shared.entry(Arc::as_ptr(&app.settings));
            let shared = shared.or_insert_with(|| Rc::from(app.settings.ignore_rules()));
            (app.owner, [Rc::clone(own), Rc::clone(shared)])
        };
        Self { estate, by_app: apps.into_iter().map(rules).collect() }
    }

    /// An Application's own rules.
    pub(in crate::boundary) fn own(&self, app: OwnerId) -> &[IgnoreRule] {
        self.by_app.get(&app).map_or(&[], |[own, _]| own)
    }

    /// Its own rules, then those of `argocd-cm`.
    pub(in crate::boundary) fn all(&self, app: OwnerId) -> impl Iterator<Item = &IgnoreRule> {
        self.by_app.get(&app).into_iter().flatten().flat_map(|rules| rules.iter())
    }

    /// Whether a rule in an `argocd-cm` that is not known could make its syncs keep a field.
    pub(super) fn may_release_unseen(&self, owner: OwnerId) -> bool {
        let Some(app) = self.estate.app(owner) else { return false };
        let has_unknown_values = |release: &ReleaseClaim| {
            let mut layers = release.install.iter().flat_map(|install| &install.values);
            release.cluster == app.host
                && release.installs("argo-cd")
                && layers.any(|layer| layer.values.is_string())
        };
        let is_live = self.estate.live_cluster(app.host).is_some();
        // With rules of its own, the option is there for those.
        app.spec.respects_ignore_rules()
            && self.own(owner).is_empty()
            && (!app.settings.is_known
                || (!is_live && self.estate.releases.iter().any(has_unknown_values)))
    }

    /// `managers` are the field managers that are known to write the field.
    pub(in crate::boundary) fn treatment(
        &self,
        claim: &Claim,
        manifest: &Manifest,
        path: &FieldPath,
        managers: &[&str],
    ) -> Treatment {
        if let Some((resource, code)) = code_of(self.estate, claim.owner) {
            return in_terraform(resource, code, path);
        }
        let Some(app) = self.estate.app(claim.owner) else { return Treatment::Enforced };
        let covers = |rule: &IgnoreRule| covers(rule, &manifest.body, path, managers);
        if self.all(app.owner).any(|rule| rule.matches(&manifest.id) && covers(rule)) {
            let respects = app.spec.respects_ignore_rules();
            return if respects { Treatment::Released } else { Treatment::Hidden };
        }
        let mut own = self.own(app.owner).iter();
        match own.find(|rule| misses_by_group(rule, &manifest.id) && covers(rule)) {
            Some(rule) => Treatment::Missed(rule.field.clone()),
            None => Treatment::Enforced,
        }
    }
}

/// Whether a rule names this very kind, and lacks its group or has an `apiVersion` for one.
pub(in crate::boundary) fn misses_by_group(rule: &IgnoreRule, id: &ObjectId) -> bool {
    let is_slip = match rule.group.split_once('/') {
        Some((group, _)) => group == id.group,
        None if id.group.is_empty() => ["v1", "core"].contains(&rule.group.as_str()),
        None => rule.group.is_empty(),
    };
    is_slip
        && rule.kind == id.kind
        && rule.matches(&ObjectId { group: rule.group.clone(), ..id.clone() })
}

pub(in crate::boundary) fn covers(
    rule: &IgnoreRule,
    body: &Value,
    path: &FieldPath,
    managers: &[&str],
) -> bool {
    let around = |fields: Vec<FieldPath>| fields.iter().any(|field| path.starts_with(field));
    // An expression that tenure cannot run gets the benefit of the doubt.
    let may = |error| error != JqError::Syntax;
    rule.managers().any(|manager| managers.contains(&manager))
        || selected(rule, body).map_or_else(may, around)
}

/// What a rule's pointers and expressions select. Argo CD sees a Secret's `stringData` as `data`.
pub(in crate::boundary) fn selected(
    rule: &IgnoreRule,
    body: &Value,
) -> Result<Vec<FieldPath>, JqError> {
    let mut paths = rule.select(body)?;
    if body["kind"] == "Secret" && body["stringData"].is_object() {
        let stored = serde_json::json!({"data": body["stringData"]});
        for mut path in rule.select(&stored)?.into_iter().filter(|path| !path.0.is_empty()) {
            path.0[0] = Step::Key("stringData".to_owned());
            paths.push(path);
        }
    }
    Ok(paths)
}

/// The outermost fields of an object that its resource names as left to others. `all` names none,
/// and metadata is left out, since Argo CD minds only the keys that it declares there.
pub fn released_by_terraform(resource: &Resource, body: &Value) -> Vec<FieldPath> {
    let names_fields = |code: &&Code| code.ignore_changes.iter().all(|entry| !entry.0.is_empty());
    let Some(code) = resource.code.as_ref().filter(names_fields) else { return Vec::new() };
    let top = body.entries().filter(|(key, _)| *key != "metadata");
    let mut open: Vec<_> = top.map(|(key, value)| (FieldPath::default().key(key), value)).collect();
    let mut released = Vec::new();
    while let Some((path, value)) = open.pop() {
        if in_terraform(resource, code, &path) == Treatment::Released {
            released.push(path);
            continue;
        }
        open.extend(value.entries().map(|(key, value)| (path.key(key), value)));
        open.extend(value.items().iter().enumerate().map(|(at, value)| (path.index(at), value)));
    }
    released.reverse();
    released
}

fn in_terraform(resource: &Resource, code: &Code, path: &FieldPath) -> Treatment {
    let listed = |name: &str| {
        let flat = |text: &str| text.replace('[', ".").replace([']', '"'], "") + ".";
        let field = flat(&path.dotted());
        code.attributes[name].items().iter().any(|item| field.starts_with(&flat(item.text())))
    };
    let is_metadata = || {
        let maps = ["/metadata/labels", "/metadata/annotations"].map(FieldPath::parse);
        code.attributes["computed_fields"].is_null() && maps.iter().any(|it| path.starts_with(it))
    };
    let argument = argument(resource, code, path).unwrap_or_default();
    let ignored = code.ignore_changes.iter().find(|entry| argument.starts_with(entry));
    match (resource.type_name.as_str(), ignored) {
        (_, Some(entry)) if entry.0.is_empty() || is_typed(resource) => Treatment::Released,
        (KUBERNETES_MANIFEST, _) if listed("computed_fields") || is_metadata() => {
            Treatment::Released
        }
        (KUBERNETES_MANIFEST, Some(entry)) => Treatment::Missed(entry.clone()),
        // The provider leaves those out of its comparison, and applies all of `yaml_body`.
        (KUBECTL_MANIFEST, _) if listed(IGNORE_FIELDS) => {
            Treatment::Missed(FieldPath::default().key(IGNORE_FIELDS))
        }
        _ => Treatment::Enforced,
    }
}
