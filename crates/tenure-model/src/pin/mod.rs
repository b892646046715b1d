//! Holding an Application at an earlier version, and the record that lets it go again.

mod version;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::argocd::Application;
use crate::compare::{Depth, differences};
use crate::{FieldPath, PathStep};

pub use self::version::Version;

/// The field manager of every pin, so that one ignore rule on a parent serves people and the gate.
pub const MANAGER: &str = "tenure-gate";

/// On the Application: a [`Pin`] as JSON. It can hold inline Helm values.
pub const ANNOTATION: &str = "tenure.dev/pin";

const SCHEMA: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    schema: u32,
    pub by: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    pub since: Timestamp,
    /// The field manager that wrote it; `None` for a pin that is committed to Git.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
    pub changes: Vec<PinnedField>,
}

/// One field that a pin changes. `None` is a field that is absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PinnedField {
    /// A JSON pointer into the Application.
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<Value>,
}

impl PinnedField {
    /// Any other field may be a Helm value, and is never shown.
    pub fn is_of_revision(&self) -> bool {
        self.path.ends_with("/targetRevision") && !self.path.contains("/helm/")
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the annotation {0} is damaged, or was written by a newer tenure")]
pub struct UnreadableRecord(pub &'static str);

impl Pin {
    /// A pin of `app` to `version`. Over an earlier pin, it still leads back to what was there first.
    pub fn new(
        app: &Application,
        version: &Version,
        manager: Option<&str>,
        (by, reason): (&str, &str),
        since: Timestamp,
    ) -> Result<Self, UnreadableRecord> {
        let unpinned = Self::of(app)?.map_or_else(|| app.clone(), |earlier| earlier.unpinned(app));
        let changes = changes(&unpinned, &version.applied_to(app));
        Ok(Self {
            schema: SCHEMA,
            by: by.into(),
            reason: reason.into(),
            since,
            manager: manager.map(Into::into),
            changes,
        })
    }

    pub fn of(app: &Application) -> Result<Option<Self>, UnreadableRecord> {
        let Some(text) = app.manifest.annotation(ANNOTATION) else { return Ok(None) };
        let sound = |pin: &Self| {
            pin.schema == SCHEMA && pin.changes.iter().all(|c| c.path.starts_with("/spec/source"))
        };
        serde_json::from_str(text).ok().filter(sound).map(Some).ok_or(UnreadableRecord(ANNOTATION))
    }

    /// The pin that the Application records, unless something has undone it.
    pub fn in_force(app: &Application) -> Option<Self> {
        Self::of(app).ok().flatten().filter(|pin| pin.undone(app).is_none())
    }

    /// A revision that this pin fixed, and that the Application no longer has.
    pub fn undone(&self, app: &Application) -> Option<&PinnedField> {
        self.changes.iter().find(|change| {
            change.is_of_revision()
                && FieldPath::parse(&change.path).get(&app.manifest.body) != change.to.as_ref()
        })
    }

    pub fn to_annotation(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// The Application as it was before. A field that somebody has changed since keeps their value.
    pub fn unpinned(&self, app: &Application) -> Application {
        undo(app, self.changes.iter())
    }

    /// The Application without the fields that the pin added, which no parent would remove.
    pub fn without_additions(&self, app: &Application) -> Application {
        undo(app, self.changes.iter().filter(|change| change.from.is_none()))
    }
}

fn undo<'c>(app: &Application, changes: impl Iterator<Item = &'c PinnedField>) -> Application {
    edited(app, |body| {
        for change in changes {
            let path = FieldPath::parse(&change.path);
            if path.get(body).filter(|value| !value.is_null()) == change.to.as_ref() {
                put(body, &path, change.from.clone());
            }
        }
    })
}

/// How the sources of one Application differ from another's.
pub fn changes(from: &Application, to: &Application) -> Vec<PinnedField> {
    let of = |key: &str| {
        let (sides, field) =
            ([from, to].map(|app| &app.spec()[key]), FieldPath::parse("/spec").key(key));
        differences(sides[0], sides[1], Depth::Patch).into_iter().map(move |path| {
            let [from, to] = sides.map(|side| path.get(side).filter(|it| !it.is_null()).cloned());
            PinnedField { path: field.join(&path).to_string(), from, to }
        })
    };
    of("source").chain(of("sources")).collect()
}

pub fn edited(app: &Application, edit: impl FnOnce(&mut Value)) -> Application {
    let mut app = app.clone();
    edit(std::sync::Arc::make_mut(&mut app.manifest.body));
    app
}

/// Sets or removes a field whose parent exists.
pub fn put(body: &mut Value, path: &FieldPath, value: Option<Value>) {
    let Some((last, parent)) = path.0.split_last() else { return };
    let key = match last {
        PathStep::Key(key) => key.clone(),
        PathStep::Index(index) => index.to_string(),
    };
    match (body.pointer_mut(&FieldPath(parent.to_vec()).to_string()), last, value) {
        (Some(Value::Object(map)), _, Some(value)) => drop(map.insert(key, value)),
        (Some(Value::Object(map)), _, None) => drop(map.remove(&key)),
        (Some(Value::Array(items)), PathStep::Index(index), Some(value))
            if *index < items.len() =>
        {
            items[*index] = value
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Manifest;

    pub(super) fn application(name: &str, spec: Value) -> Application {
        let body = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": name}, "spec": spec});
        Application::from_manifest(Manifest::new(body, "argocd", None)).unwrap()
    }

    pub(super) fn version(revision: &str, source: Value) -> Version {
        Version { revisions: vec![revision.into()], sources: vec![source] }
    }

    fn pinned(app: &Application, version: &Version) -> Application {
        let pin = Pin::new(app, version, None, ("", ""), Timestamp::UNIX_EPOCH).unwrap();
        edited(&version.applied_to(app), |body| {
            body["metadata"]["annotations"][ANNOTATION] = pin.to_annotation().into()
        })
    }

    #[test]
    fn a_second_pin_still_leads_back_to_the_branch() {
        let app =
            application("web", json!({"source": {"path": "web", "helm": {"values": "a: 2"}}}));
        let once =
            pinned(&app, &version("bbb", json!({"path": "web", "helm": {"values": "a: 1"}})));
        let twice = pinned(&once, &version("aaa", json!({"path": "old"})));
        assert_eq!(twice.spec()["source"], json!({"path": "old", "targetRevision": "aaa"}));
        assert_eq!(Pin::of(&twice).unwrap().unwrap().unpinned(&twice).spec(), app.spec());
    }

    #[test]
    fn a_later_edit_by_somebody_else_outlasts_the_pin() {
        let app = application("web", json!({"source": {"targetRevision": "main"}}));
        let moved = edited(&pinned(&app, &version("aaa", json!({}))), |body| {
            body["spec"]["source"]["targetRevision"] = json!("v2")
        });
        assert_eq!(Pin::of(&moved).unwrap().unwrap().unpinned(&moved).spec(), moved.spec());
        assert!(Pin::in_force(&moved).is_none());
        assert!(Pin::in_force(&pinned(&app, &version("aaa", json!({})))).is_some());
    }

    #[test]
    fn a_newer_record_is_not_guessed_at() {
        let app = pinned(&application("web", json!({"source": {}})), &version("aaa", json!({})));
        let newer =
            app.manifest.annotation(ANNOTATION).unwrap().replace(r#""schema":1"#, r#""schema":2"#);
        assert!(
            Pin::of(
                &edited(&app, |body| body["metadata"]["annotations"][ANNOTATION] = newer.into())
            )
            .is_err()
        );
    }
}
