//! An edit of the Application itself. Argo CD sees its commit at once, while the live Application
//! gets it only from a parent or by hand.

use anyhow::Result;
use serde_json::{Value, json};
use tenure_actions::{LiveApp, MANAGER, until_no_conflict};
use tenure_model::argocd::Application;
use tenure_model::{FieldPath, Json, secret};
use tenure_rules::drift::Difference;
use tenure_sync::IgnoreRule;

use crate::resolve::Situation;
use crate::resolve::restore::is_left_alone;

const RULE_LISTS: [&str; 2] = ["/spec/ignoreDifferences", "/spec/syncPolicy/syncOptions"];

#[derive(Clone, Copy, PartialEq)]
pub(in crate::resolve) enum Part {
    IgnoreRules,
    /// The Helm and Kustomize settings of its sources.
    Settings,
}

#[derive(Clone)]
pub(super) struct OwnEdit<'a> {
    pub(super) situation: &'a Situation,
    pub(super) part: Part,
    pub(super) settled: Vec<&'a Difference>,
    /// As it is declared before this run's edits, and after them.
    pub(super) before: &'a Application,
    pub(super) after: Application,
}

impl OwnEdit<'_> {
    pub(super) fn is_in(&self, live: &Application) -> bool {
        let is_ignored = |difference: &&Difference| match &difference.desired {
            // A rule selects nothing in an object that lacks the field.
            Some(_) if difference.live.is_none() => {
                live.respects_ignore_rules()
                    && IgnoreRule::of_application(live)
                        .iter()
                        .any(|rule| rule.matches(&difference.object))
            }
            _ => is_left_alone(self.situation, live, difference),
        };
        match self.part {
            Part::IgnoreRules => self.settled.iter().all(is_ignored),
            Part::Settings => settings(&live.manifest.body) == settings(&self.after.manifest.body),
        }
    }

    /// Writes it, unless that would lose settings that were made in the cluster.
    pub(super) fn put_on(&self, app: &LiveApp) -> Result<()> {
        until_no_conflict(|| {
            let live = app.get()?;
            let mut body = Value::clone(&live.manifest.body);
            match self.part {
                Part::IgnoreRules => self.add_rules(&mut body),
                Part::Settings if self.has_overrides(&live) => return Ok(()),
                Part::Settings => self.replace_settings(&mut body),
            }
            // A merge patch would take a null among Helm's values for a removal.
            let replace =
                |path| json!({"op": "replace", "path": path, "value": body.pointer(path)});
            let patch = json!(["/spec", "/metadata/resourceVersion"].map(replace));
            app.cluster.writer(MANAGER).json_patch(&app.id, &patch)?;
            Ok(())
        })
    }

    fn add_rules(&self, body: &mut Value) {
        for pointer in RULE_LISTS {
            let declared = self.after.manifest.body.pointer(pointer).map_or(&[][..], Json::items);
            let list = pointer.split('/').skip(1).fold(&mut *body, |map, key| &mut map[key]);
            let added = declared.iter().filter(|item| !list.items().contains(item));
            *list = list.items().iter().chain(added).cloned().collect();
        }
    }

    fn has_overrides(&self, live: &Application) -> bool {
        let applied = live.manifest.annotation(secret::LAST_APPLIED).unwrap_or_default();
        let applied: Value = serde_json::from_str(applied).unwrap_or_default();
        let now = settings(&live.manifest.body);
        now != settings(&self.before.manifest.body) && now != settings(&applied)
    }

    fn replace_settings(&self, body: &mut Value) {
        for (source, tool, value) in settings(&self.after.manifest.body) {
            if let Some(Value::Object(source)) = body.pointer_mut(&source.to_string()) {
                if value.is_null() {
                    source.remove(tool)
                } else {
                    source.insert(tool.into(), value.clone())
                };
            }
        }
    }
}

/// Each source's place, with the name and the settings of each tool.
fn settings(app: &Value) -> Vec<(FieldPath, &'static str, &Value)> {
    let many = app["spec"]["sources"].items().iter().enumerate();
    let many = many.map(|(index, source)| (FieldPath::parse("/spec/sources").index(index), source));
    let sources = many.chain([(FieldPath::parse("/spec/source"), &app["spec"]["source"])]);
    sources
        .flat_map(|(path, source)| {
            ["helm", "kustomize"].map(|tool| (path.clone(), tool, &source[tool]))
        })
        .collect()
}
