//! What a pinned Application would deploy without its pin. The controller has no checkout, so
//! Argo CD renders.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;
use tenure_argocd::Context;
use tenure_estate::{Reader, Sources};
use tenure_model::argocd::{Application, RegisteredCluster};
use tenure_model::pin::{Parent, Pin};
use tenure_model::{Json, Manifest};

use super::version::{COMMIT_LENGTH, Version, same_settings, sources_of, time};
use super::world::Live;

impl Live<'_> {
    /// Both are rendered under the Application's present settings: the API takes only revisions.
    pub(super) fn differs(
        &self,
        bad: &Version,
        sources: &[Value],
        revisions: &[&str],
    ) -> Result<bool> {
        if !same_settings(sources, &bad.sources) {
            return Ok(true);
        }
        if revisions == bad.revisions || revisions.len() != self.app.sources().len() {
            return Ok(false);
        }
        let new = self.rendered(revisions)?;
        let old = self.rendered(&bad.revisions)?;
        if new == old {
            return Ok(false);
        }
        // Argo CD caches a render by the revision's spelling. Under another, it renders afresh,
        // which shows what a chart makes up at random and would make any commit look like a change.
        let respelt: Vec<_> = bad.revisions.iter().map(|revision| shortened(revision)).collect();
        let again = self.rendered(&respelt).unwrap_or_else(|_| old.clone());
        Ok(differs_beyond_chance(&new, &old, &again))
    }

    fn rendered(&self, revisions: &[impl AsRef<str>]) -> Result<Value> {
        let manifests = self.render(self.app, revisions)?.into_iter();
        Ok(manifests.map(|manifest| Arc::unwrap_or_clone(manifest.body)).collect())
    }

    pub(super) fn wanted_sources(&self) -> Result<Vec<Value>> {
        self.news_from_parent()?.map_or_else(|| self.unpinned_sources(), Ok)
    }

    /// A new chart version or inline value comes through the parent, which the pin keeps out.
    /// The parent is compared with itself, since others, such as an image updater, may have added
    /// to what it asked for.
    pub(super) fn news_from_parent(&self) -> Result<Option<Vec<Value>>> {
        let before = self.status.rollout.as_ref().and_then(|rollout| rollout.declared.as_ref());
        Ok(self
            .wanted_by_parent(None)?
            .filter(|wanted| before.is_some_and(|before| before != wanted)))
    }

    pub(super) fn wanted_by_parent(&self, at: Option<Timestamp>) -> Result<Option<Vec<Value>>> {
        for parent in self.parents()? {
            let wanted = match &parent {
                Parent::Application(parent) => self.declared_by(parent, at)?,
                Parent::Set(set) => Some(self.generated_by(set)?),
            };
            if wanted.is_some() {
                return Ok(wanted);
            }
        }
        Ok(None)
    }

    fn unpinned_sources(&self) -> Result<Vec<Value>> {
        Ok(sources_of(
            &Pin::of(self.app)?.map_or_else(|| self.app.clone(), |pin| pin.unpinned(self.app)),
        ))
    }

    fn declared_by(
        &self,
        parent: &Application,
        at: Option<Timestamp>,
    ) -> Result<Option<Vec<Value>>> {
        let mut history = parent.manifest.body["status"]["history"].items().iter().rev();
        let synced = history.find(|entry| at.is_none() || time(&entry["deployStartedAt"]) <= at);
        // What nobody has synced yet must not be deployed by way of the gate.
        let synced = synced.filter(|_| at.is_some() || !parent.auto_sync()).and_then(Version::of);
        let revisions = synced.map(|synced| synced.revisions.clone()).unwrap_or_default();
        let child =
            self.render(parent, &revisions)?.into_iter().find(|child| child.id == self.handle.id);
        Ok(child.and_then(Application::from_manifest).map(|child| sources_of(&child)))
    }

    fn generated_by(&self, set: &Manifest) -> Result<Vec<Value>> {
        let (reader, settings) = (Reader::new(Sources::default())?, self.handle.settings()?);
        let context = Context {
            repositories: &reader.repositories,
            renderer: &reader.renderer,
            settings: &settings,
        };
        let no_clusters: &[RegisteredCluster] = &[];
        let mut generated =
            tenure_argocd::generate(set, no_clusters, &context).applications.into_iter();
        let certain = generated
            .find(|(app, assumption)| app.name() == self.app.name() && assumption.is_none());
        let spec = &set.body["spec"];
        let is_plain = |generator: &Value| {
            generator.entries().all(|(_, part)| part["template"]["spec"].is_null())
        };
        match certain {
            Some((app, _)) if only_lists(&spec["generators"]) => Ok(sources_of(&app)),
            _ if spec["templatePatch"].is_null()
                && spec["generators"].items().iter().all(is_plain) =>
            {
                let template = Manifest::new(spec["template"].clone(), "", None);
                let template = Application { manifest: template, generated_by: None };
                let mut sources = Value::from(self.unpinned_sources()?);
                take_literals(&mut sources, &sources_of(&template).into());
                Ok(sources.items().to_vec())
            }
            _ => self.unpinned_sources(),
        }
    }
}

/// A commit without its last digit.
fn shortened(revision: &str) -> &str {
    let is_commit =
        revision.len() == COMMIT_LENGTH && revision.bytes().all(|b| b.is_ascii_hexdigit());
    if is_commit { &revision[..COMMIT_LENGTH - 1] } else { revision }
}

/// Whether `new` differs from `old` anywhere that a second render of `old` does not.
fn differs_beyond_chance(new: &Value, old: &Value, again: &Value) -> bool {
    match (new, old) {
        _ if old == again => new != old,
        (Value::Object(a), Value::Object(b)) => a
            .keys()
            .chain(b.keys().filter(|key| !a.contains_key(*key)))
            .any(|key| differs_beyond_chance(&new[key], &old[key], &again[key])),
        (Value::Array(a), Value::Array(b)) => (0..a.len().max(b.len()))
            .any(|at| differs_beyond_chance(&new[at], &old[at], &again[at])),
        // A text with something random in it may also hold the fix, so only a whole word is excused.
        (Value::String(new), Value::String(old)) => {
            let [new, old, again] =
                [new, old, again.text()].map(|text| Vec::from_iter(text.split_whitespace()));
            new.len() != old.len()
                || new
                    .iter()
                    .zip(&old)
                    .zip(&again)
                    .any(|((new, old), again)| old == again && new != old)
        }
        _ => new.is_null() != old.is_null(),
    }
}

/// Other generators read Git, Secrets or a service, which only Argo CD can.
fn only_lists(generators: &Value) -> bool {
    let mut parts = generators.items().iter().flat_map(Json::entries);
    parts.all(|(kind, settings)| match kind.as_str() {
        "matrix" | "merge" => only_lists(&settings["generators"]),
        kind => matches!(kind, "list" | "selector"),
    })
}

/// Copies the parts of a template that no parameter enters.
fn take_literals(value: &mut Value, template: &Value) {
    match (value, template) {
        (value, _) if !template.to_string().contains("{{") => *value = template.clone(),
        (Value::Object(fields), Value::Object(wanted)) => {
            for (key, part) in wanted.iter().filter(|(key, _)| !key.contains("{{")) {
                if fields.contains_key(key) || !part.to_string().contains("{{") {
                    take_literals(fields.entry(key).or_insert(Value::Null), part);
                }
            }
        }
        (Value::Array(items), Value::Array(wanted)) if items.len() == wanted.len() => {
            items.iter_mut().zip(wanted).for_each(|(item, part)| take_literals(item, part));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_random_is_no_change_and_hides_none() {
        let render = |token: &str, level: &str| json!([{"token": token, "file": format!("key: {token}\nlevel: {level}")}]);
        let (old, again) = (render("a", "debug"), render("b", "debug"));
        assert!(!differs_beyond_chance(&render("c", "debug"), &old, &again));
        assert!(differs_beyond_chance(&render("c", "info"), &old, &again));
        assert!(differs_beyond_chance(&json!([]), &old, &again));
    }

    #[test]
    fn a_template_gives_its_literals_and_leaves_the_rest() {
        let mut sources = json!([{"path": "apps/web", "targetRevision": "2.0.0"}]);
        let template = json!([{"path": "{{path}}", "targetRevision": "2.0.1", "helm": {"releaseName": "{{name}}"}}]);
        take_literals(&mut sources, &template);
        assert_eq!(sources, json!([{"path": "apps/web", "targetRevision": "2.0.1"}]));
    }
}
