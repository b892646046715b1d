//! Gives control back, once Git renders what is running.

use anyhow::{Context, Result};
use tenure_actions::{LiveApp, SyncRequest, stop_short};
use tenure_intervene::pause;
use tenure_model::argocd::Revision;
use tenure_model::{Json, words};
use tenure_sync::pin::Parent;

use super::Recovery;
use super::version::Render;

impl Recovery<'_> {
    pub(super) fn hand_back(&self) -> Result<()> {
        let (app, timeout) = (self.app()?, self.timeout);
        // A reinstalled Application has just been made from Git.
        for parent in if self.reinstall.is_some() { Vec::new() } else { app.parents()? } {
            if let Parent::Application(parent) = parent {
                self.update_from(&LiveApp::new(&app.cluster, parent.namespace(), parent.name()))?;
            }
        }
        let now = app.refresh(timeout)?;
        let compared = Revision { sources: now.sources(), ..now.status().compared() };
        let tip = compared.version().filter(|_| now.status().is_compared());
        let tip =
            tip.ok_or_else(|| still_paused("it cannot render what Git has now".into(), "REV"))?;
        let render = Render::of(&now, &tip, &self.settings, &app.cluster, self.reader)
            .context("cannot compare Git with what is running")?;
        let differing = self.render.differences(&render);
        if !differing.is_empty() {
            let mut commits = tip.sources.iter().zip(&tip.revisions);
            let commit = commits.find(|(source, _)| source["chart"].text().is_empty());
            return Err(still_paused(
                format!("Git, at {tip}, still differs in {}", words::list(differing, 3)),
                commit.map_or(&tip.revisions[0], |(_, revision)| revision),
            ));
        }
        // The controller may have written over the earlier request to end its operation.
        app.terminate(timeout)?;
        // At the revisions that were compared, in case somebody has pushed since.
        app.sync(&SyncRequest { revisions: tip.revisions, ..SyncRequest::default() }, timeout)?;
        pause::end(&app)
    }

    /// A parent that waits for the bad version to get healthy would never apply the revert.
    fn update_from(&self, parent: &LiveApp) -> Result<()> {
        let now = parent.refresh(self.timeout)?;
        let is_behind = now.resources().iter().any(|it| it.id == self.id && it.is_out_of_sync());
        if is_behind && now.auto_sync() {
            parent.terminate(self.timeout)?;
            parent.sync(
                &SyncRequest { resources: vec![self.id.clone()], ..SyncRequest::default() },
                self.timeout,
            )?;
        }
        Ok(())
    }
}

fn still_paused(why: String, tip: &str) -> anyhow::Error {
    stop_short(
        format!("Argo CD runs again, and its own syncs stay paused, because {why}"),
        format!(
            "revert the bad commit, push, and run this again; to try a fix in place of a revert, add --to {tip}"
        ),
    )
}
