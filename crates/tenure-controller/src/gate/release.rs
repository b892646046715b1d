//! What a pinned Application would deploy without its pin. The controller has no checkout, so
//! Argo CD renders.

use anyhow::Result;
use serde_json::Value;
use tenure_argocd::Context;
use tenure_estate::{Reader, Sources};
use tenure_model::argocd::{Application, RegisteredCluster};
use tenure_model::pin::{Parent, Pin};
use tenure_model::{Json, Manifest};

use super::version::{Deployment, Version, same_settings, sources_of};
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
        Ok(self.render(self.app, revisions)? != self.render(self.app, &bad.revisions)?)
    }

    pub(super) fn wanted_sources(&self) -> Result<Vec<Value>> {
        self.wanted_by_parent()?.map_or_else(|| self.unpinned_sources(), Ok)
    }

    /// A new chart version or inline value comes through the parent, which the pin keeps out.
    pub(super) fn wanted_by_parent(&self) -> Result<Option<Vec<Value>>> {
        for parent in self.parents()? {
            let wanted = match &parent {
                Parent::Application(parent) => self.declared_by(parent)?,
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

    fn declared_by(&self, parent: &Application) -> Result<Option<Vec<Value>>> {
        // What nobody has synced yet must not be deployed by way of the gate.
        let synced = Deployment::newest(parent).filter(|_| !parent.auto_sync());
        let revisions = synced.map(|synced| synced.version.revisions.clone()).unwrap_or_default();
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
    fn a_template_gives_its_literals_and_leaves_the_rest() {
        let mut sources = json!([{"path": "apps/web", "targetRevision": "2.0.0"}]);
        let template = json!([{"path": "{{path}}", "targetRevision": "2.0.1", "helm": {"releaseName": "{{name}}"}}]);
        take_literals(&mut sources, &template);
        assert_eq!(sources, json!([{"path": "apps/web", "targetRevision": "2.0.1"}]));
    }
}
