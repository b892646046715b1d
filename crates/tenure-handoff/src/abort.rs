//! Going back to the old owner, for as long as that has not let go.

use anyhow::Result;
use serde_json::json;
use tenure_actions::{Edits, MANAGER, Plan, Step};
use tenure_model::config::handoff::Handoff;
use tenure_model::words::shell_word;

use crate::application::{self, declares, refresh};
use crate::files;
use crate::job::{Job, Stage};
use crate::to_argocd::protection;

pub(crate) fn steps<'j>(job: &'j Job<'j>, plan: &mut Plan<'j>) -> Result<()> {
    let (world, entry) = (job.world, &job.entry);
    let was_merged = job.merged_entry()?.is_some();
    require_not_let_go(job, was_merged)?;

    let mut edits = job.edits(Stage::Undo);
    if !entry.aborted {
        for (path, blobs) in job.edited_files()? {
            let (Some(git), Some(blobs)) = (crate::git::Git::around(&path), blobs.split_once(".."))
            else {
                continue;
            };
            match git.undo(&path, edits.text(&path)?, blobs.into())? {
                Some(text) => edits.write(&path, text)?,
                None => edits.remove(&path)?,
            }
        }
        job.write_entry(&mut edits, &Handoff { aborted: true, ..entry.clone() })?;
    }
    // What was never merged has reached nobody, so putting the files back is all there is to it.
    match was_merged {
        true => plan
            .steps(job.publishing_steps(edits, Stage::Undo)?)
            .step(Step::check("Check that this is merged", || job.require_merged())),
        false => plan.steps((!edits.is_empty()).then(|| edits.write_step())),
    };
    plan.steps(
        job.target()?.filter(|_| entry.creates).map(|app| application::delete_step(world, app)),
    );
    if let Some(app) = job.source()? {
        plan.step(protection::lift_step(job, None));
        let (id, handle) = (&app.spec.manifest.id, world.handle(&app.spec.manifest.id));
        // A parent puts the finalizer back by itself, at its next sync.
        if let Some(file) = application::file_of(app)?.filter(|_| app.parent.is_none()) {
            let declared = move || {
                let manifest = files::find(&mut Edits::new(""), &file, id)?;
                anyhow::Ok(
                    manifest
                        .map(|it| it.body["metadata"]["finalizers"].clone())
                        .unwrap_or_default(),
                )
            };
            let (wanted, seen) = (declared.clone(), handle.clone());
            plan.step(Step::new(
                format!("Give Application {} the finalizers that its file has", id.name),
                move || Ok(wanted()?.is_null() || seen.get()?.cascades()),
                move || {
                    handle
                        .update(MANAGER, |_| {
                            Ok(Some(json!({"metadata": {"finalizers": declared()?}})))
                        })
                        .map(drop)
                },
            ));
        }
    }
    let without_entry = || job.without_entry(Stage::Aborted);
    let (what, is_gone) = ("Remove the entry from tenure.toml", || Ok(job.recorded()?.is_none()));
    plan.step(match was_merged {
        true => job.late_step(Stage::Aborted, what, is_gone, without_entry),
        false => Step::new(what, is_gone, move || without_entry()?.write_step().carry_out()),
    });
    plan.afterwards("The old owner keeps it all.");
    if !was_merged {
        plan.afterwards("If the edits are in a pull request, close it.");
    }
    Ok(())
}

/// Undoing the files after that would have Terraform install again, or an Application prune.
fn require_not_let_go(job: &Job<'_>, was_merged: bool) -> Result<()> {
    let (world, entry) = (job.world, &job.entry);
    let source = job.source()?;
    let target = job.target()?;
    let source_keeps_all = match source.filter(|app| app.live.is_some()) {
        Some(app) => {
            let live = refresh(world, &app.spec.manifest.id)?;
            job.ids().iter().all(|id| declares(&live, id))
        }
        None => entry.source_app().is_none(),
    };
    let has_synced = |app: &tenure_model::estate::App| {
        app.live.as_ref().is_some_and(|live| {
            live.auto_sync() || !live.manifest.body["status"]["operationState"].is_null()
        })
    };
    let wrote_for_it = entry.creates
        || job.edited_files()?.iter().any(|(path, _)| {
            target.is_some_and(|app| {
                app.sources
                    .iter()
                    .filter_map(|it| it.directory.as_ref())
                    .any(|dir| path.starts_with(dir))
            })
        });
    let why = if world.root().is_some()
        && job.is_applied()
        && (entry.creates || entry.target_app().is_some())
    {
        "Terraform's state has changed hands"
    } else if !source_keeps_all {
        "the old Application has let go"
    } else if was_merged && wrote_for_it && !entry.aborted && target.is_some_and(has_synced) {
        "the new Application may have synced, and would prune what is taken from it"
    } else {
        return Ok(());
    };
    let reverse = match (entry.target_app(), entry.source_app()) {
        (Some(new), Some(old)) => {
            let only: String =
                entry.only.iter().map(|it| format!(" --only {}", shell_word(it))).collect();
            format!("tenure handoff app/{new}{only} --to argocd:{old}")
        }
        (Some(new), None) if entry.root.is_empty() => {
            format!("tenure handoff app/{new} --to terraform")
        }
        (Some(new), None) => format!(
            "tenure handoff app/{new} --to terraform:{}",
            shell_word(&files::shown(&job.root()?.path))
        ),
        (None, old) => {
            let app = old.map(|name| format!(":{name}")).unwrap_or_default();
            format!(
                "tenure handoff {} --to argocd{app}",
                shell_word(entry.addresses.first().map_or("", String::as_str))
            )
        }
    };
    refuse!("it is too late to abort: {why}"; "finish it with `{}`; then `{reverse}` reverses it", entry.command())
}
