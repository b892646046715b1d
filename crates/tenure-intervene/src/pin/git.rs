//! A pin as an edit of the Application's own file, which its parent then applies.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;
use tenure_actions::harm::Publishing;
use tenure_actions::{Edits, LiveApp, Step, refuse, stop_short, written_application};
use tenure_estate::Sources;
use tenure_git::WorkTree;
use tenure_manifest::yaml::{self, Edit};
use tenure_model::argocd::Application;
use tenure_model::estate::Estate;
use tenure_model::pin::{Pin, Version, changes};
use tenure_model::{FieldPath, Json, Location, secret, words};
use tenure_sync::pin::Parent;

use super::plan::sync_child;
use super::{Author, is_pinned_to, record_path};

/// The checkout that declares the Application.
pub struct InGit<'a> {
    pub estate: &'a Estate,
    pub sources: &'a Sources,
    pub push: bool,
    pub accepted: &'a [String],
}

impl<'a> InGit<'a> {
    pub(super) fn pin_steps(
        &self,
        app: &'a LiveApp,
        version: &'a Version,
        author: Author<'_>,
        timeout: Duration,
    ) -> Result<Vec<Step<'a>>> {
        let mut edits = Edits::new(format!("Pin {} to {version}", app.name()));
        let (declared, location) = self.declaration(app, &mut edits)?;
        if !is_pinned_to(&declared, version) {
            let pin =
                Pin::new(&declared, version, None, (author.by, author.reason), Timestamp::now())?;
            require_once_in_git(&declared, version, &location)?;
            edits.mark_as_copied(&location.file);
            let record = Edit::Set(record_path(), pin.to_annotation().into());
            edits.yaml(
                &location,
                &[source_edits(&declared, &version.applied_to(&declared)), vec![record]].concat(),
            )?;
        }
        self.steps(app, edits, timeout, move |now| is_pinned_to(now, version))
    }

    pub(super) fn unpin_steps(&self, app: &'a LiveApp, timeout: Duration) -> Result<Vec<Step<'a>>> {
        let mut edits = Edits::new(format!("Unpin {}", app.name()));
        let (declared, location) = self.declaration(app, &mut edits)?;
        if let Some(pin) = Pin::of(&declared)? {
            edits.mark_as_copied(&location.file);
            let only_one = declared.manifest.body["metadata"]["annotations"].entries().count() == 1;
            let record = Edit::Remove(if only_one {
                FieldPath::parse("/metadata/annotations")
            } else {
                record_path()
            });
            edits.yaml(
                &location,
                &[source_edits(&declared, &pin.unpinned(&declared)), vec![record]].concat(),
            )?;
        }
        self.steps(app, edits, timeout, |now| matches!(Pin::of(now), Ok(None)))
    }

    fn steps(
        &self,
        app: &'a LiveApp,
        edits: Edits,
        timeout: Duration,
        arrived: impl Fn(&Application) -> bool + Copy + 'a,
    ) -> Result<Vec<Step<'a>>> {
        if Pin::of(&app.get()?)?.is_some_and(|pin| pin.manager.is_some()) {
            return Err(refuse(
                format!("{} is pinned in the cluster, not in Git", app.name()),
                "run `tenure unpin` without --push",
            ));
        }
        let Some(Parent::Application(parent)) = app.parents()?.into_iter().next() else {
            return Err(refuse(
                format!("no Application applies {} from Git", app.name()),
                "leave out --push and --in-git",
            ));
        };
        let parent = app.sibling(&parent);
        let objects = app.get()?.resources().into_iter().map(|it| it.id);
        let Self { sources, push, accepted, .. } = *self;
        let subjects = objects.chain([app.id.clone()]).collect();
        let mut steps =
            edits.steps(&Publishing { push, host: &app.cluster, sources, accepted, subjects })?;
        steps.push(Step::new(
            format!("Have {} apply it, and end an operation in flight", parent.id),
            move || Ok(arrived(&app.get()?)),
            move || {
                let before = app.get()?;
                sync_child(&parent, app, timeout)?;
                let now = app.get()?;
                if !arrived(&now) {
                    return Err(stop_short(
                        format!("{} has synced, and the edit has not reached {}", parent.id, app.name()),
                        "merge it into the branch that the parent follows, and see that the parent does not ignore the source",
                    ));
                }
                if now.is_busy() && now.operation() == before.operation() { app.terminate(timeout) } else { Ok(()) }
            },
        ));
        Ok(steps)
    }

    /// The YAML document that is this Application, as it is written.
    fn declaration(&self, app: &LiveApp, edits: &mut Edits) -> Result<(Application, Location)> {
        let is_it = |known: &&tenure_model::estate::App| {
            known.live.is_some() && known.spec.manifest.id == app.id
        };
        let rendered = self
            .estate
            .apps
            .iter()
            .find(is_it)
            .filter(|known| known.declared)
            .map(|known| &known.spec);
        let Some((rendered, location)) =
            rendered.and_then(|spec| Some((spec, spec.manifest.location.clone()?)))
        else {
            return Err(refuse(
                format!("no file here declares {}", app.id),
                "run this in the checkout that does, or name it with -C DIR",
            ));
        };
        if let Some(set) = &rendered.generated_by {
            return Err(refuse(
                format!(
                    "{set} generates {}, and an edit of its template would pin them all",
                    app.name()
                ),
                "pin it in the cluster: leave out --push and --in-git",
            ));
        }
        match written_application(rendered, edits)? {
            Some(written) => Ok((written, location)),
            None => Err(refuse(
                format!("the source of {} comes from a template, a patch or Terraform", app.name()),
                format!(
                    "set its targetRevision by hand, starting from {}",
                    tenure_files::relative(&location.file).display()
                ),
            )),
        }
    }
}

/// A history entry can hold values that were set with `argocd app set`, to keep them out of Git.
fn require_once_in_git(declared: &Application, version: &Version, at: &Location) -> Result<()> {
    let mut changed = changes(declared, &version.applied_to(declared));
    changed.retain(|change| !change.is_of_revision());
    if changed.is_empty() {
        return Ok(());
    }
    let [now, next] =
        [declared, &version.applied_to(declared)].map(|it| yaml::to_string(it.spec()));
    let history = WorkTree::around(&at.file).map(|git| git.history_of(&at.file));
    let history = history.transpose()?.unwrap_or_default();
    let unknown = changed.iter().filter(|it| it.to.as_ref().is_some_and(|to| !is_in(&history, to)));
    match words::list(unknown.map(|change| FieldPath::parse(&change.path).dotted()), 3) {
        none if none.is_empty() => {
            match secret::credentials_in(&next).into_iter().all(|it| now.contains(&next[it])) {
                true => Ok(()),
                false => Err(refuse(
                    "that version has a secret that has since left Git",
                    "pin in the cluster, without --push and --in-git",
                )),
            }
        }
        fields => Err(refuse(
            format!(
                "that version's {fields} was never in {}, and may hold a secret",
                tenure_files::relative(&at.file).display()
            ),
            "pin in the cluster, without --push and --in-git; or name a version that came from Git",
        )),
    }
}

/// Whether each line of each text in `value` is a whole word or phrase of `history`.
fn is_in(history: &str, value: &Value) -> bool {
    let has_line = |line: &str| {
        history.match_indices(line).any(|(at, _)| {
            !history[..at].ends_with(char::is_alphanumeric)
                && !history[at + line.len()..].starts_with(char::is_alphanumeric)
        })
    };
    match value {
        Value::String(text) => {
            text.lines().map(str::trim).filter(|it| !it.is_empty()).all(has_line)
        }
        Value::Number(number) => has_line(&number.to_string()),
        _ => value.entries().map(|(_, it)| it).chain(value.items()).all(|it| is_in(history, it)),
    }
}

fn source_edits(from: &Application, to: &Application) -> Vec<Edit> {
    let edits = changes(from, to).into_iter().map(|change| match change.to {
        Some(value) => Edit::Set(FieldPath::parse(&change.path), value),
        None => Edit::Remove(FieldPath::parse(&change.path)),
    });
    edits.collect()
}
