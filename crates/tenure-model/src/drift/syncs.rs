//! Which revision an Application compares, and which one it last applied to each object.

use std::collections::HashSet;

use serde_json::Value;

use crate::argocd::Application;
use crate::{Json, ObjectId};

/// Sources, each with the commit or chart version that it resolved to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Revision<'a> {
    pub sources: Vec<&'a Value>,
    /// In the order of `sources`.
    pub names: Vec<&'a str>,
}

/// What a live Application's status says about its syncs.
pub struct Syncs<'a> {
    /// Without names when Argo CD has compared nothing.
    pub compared: Revision<'a>,
    last: Revision<'a>,
    /// What the last operation applied, which may be only some of the objects.
    in_last: HashSet<ObjectId>,
    last_full: Option<Revision<'a>>,
}

impl<'a> Revision<'a> {
    fn new(sources: &'a Value, names: &'a Value) -> Self {
        let several = |list: &'a Value, single: &'a Value| match list.items() {
            [] => vec![single],
            items => items.iter().collect(),
        };
        let names = several(&names["revisions"], &names["revision"]).into_iter().map(Json::text);
        Self {
            sources: several(&sources["sources"], &sources["source"]),
            names: names.filter(|name| !name.is_empty()).collect(),
        }
    }
}

impl<'a> Syncs<'a> {
    pub fn of(app: &'a Application) -> Self {
        let status = &app.manifest.body["status"];
        let operation = &status["operationState"];
        let result = &operation["syncResult"];
        let is_real = operation["operation"]["sync"]["dryRun"] != true;
        let applied = result["resources"].items().iter().filter(|entry| {
            // A sync that fails in its dry run lists the other objects as Synced.
            is_real && entry["status"] == "Synced" && !entry["message"].text().contains("dry run")
        });
        let id = |entry: &Value| {
            let [group, kind, namespace, name] =
                ["group", "kind", "namespace", "name"].map(|key| entry[key].text());
            ObjectId::new(group, kind, namespace, name)
        };
        Self {
            compared: Revision::new(&status["sync"]["comparedTo"], &status["sync"]),
            last: Revision::new(result, result),
            in_last: applied.map(id).collect(),
            last_full: status["history"].items().last().map(|entry| Revision::new(entry, entry)),
        }
    }

    /// `None` when no sync is on record for the object.
    pub fn applied_to(&self, id: &ObjectId) -> Option<&Revision<'a>> {
        if self.in_last.contains(id) { Some(&self.last) } else { self.last_full.as_ref() }
    }

    /// Whether the object was synced at the revision that is compared.
    pub fn is_current(&self, id: &ObjectId) -> bool {
        self.applied_to(id) == Some(&self.compared)
    }
}
