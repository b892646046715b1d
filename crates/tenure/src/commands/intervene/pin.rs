use anyhow::Result;
use tenure_actions::{Ending, LiveApp};
use tenure_cluster::Selection;
use tenure_estate::Sources;
use tenure_intervene::pin::{self, Author, Care, InGit, Target};
use tenure_model::estate::Estate;
use tenure_model::pin::MANAGER;

use super::AppArgument;
use crate::commands::writing::{PushFlag, WriteFlags, one_cluster, open};
use crate::sources::{SourceFlags, read_all, working_directory};

/// Roll an Application back, in a way that holds under auto-sync and a parent
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tenure pin web                        to what it deployed before; shows the steps
  tenure pin web --to 1.4.2 --apply
  tenure pin web --push --apply         as a commit to the Application's file")]
pub(crate) struct Pin {
    /// A commit, a tag or a chart version [default: what it deployed before]
    #[arg(long, value_name = "REV")]
    to: Option<String>,

    /// An id from `argocd app history`, which also restores that entry's inline values
    #[arg(long, value_name = "ID", conflicts_with = "to")]
    history: Option<u64>,

    /// Why, for whoever finds it pinned
    #[arg(long)]
    reason: Option<String>,

    #[command(flatten)]
    common: Unpin,
}

/// Let a pinned Application follow its source again
#[derive(clap::Args)]
pub(crate) struct Unpin {
    #[command(flatten)]
    app: AppArgument,

    /// Edit the Application's file and not the live object; --push implies this
    #[arg(long)]
    in_git: bool,

    /// Let this object lose its data, a protection or a live edit, as a refusal names it; may be repeated
    #[arg(long, value_name = "NAME")]
    accept: Vec<String>,

    #[command(flatten)]
    write: WriteFlags,

    #[command(flatten)]
    git: PushFlag,

    #[command(flatten)]
    sources: SourceFlags,
}

impl Pin {
    pub(super) fn run(self) -> Result<Ending> {
        let (app, estate) = self.common.find()?;
        let target = match (self.to, self.history) {
            (Some(revision), _) => Target::Revision(revision),
            (_, Some(id)) => Target::History(id),
            _ => Target::Previous,
        };
        let (version, origin) = pin::choose(&app.get()?, &target)?;
        let by = tenure_actions::user();
        let author = Author {
            manager: MANAGER,
            by: &by,
            reason: &tenure_model::secret::hide(self.reason.as_deref().unwrap_or_default()),
        };
        let sources = self.common.checkout();
        let mut plan = pin::pin_plan(
            &app,
            &version,
            author,
            self.common.in_git(&estate, &sources),
            Care { sources: sources.as_ref(), accepted: &self.common.accept },
            self.common.write.timeout,
        )?;
        self.common.write.run(plan.note(origin))
    }
}

impl Unpin {
    pub(super) fn run(self) -> Result<Ending> {
        let (app, estate) = self.find()?;
        let sources = self.checkout();
        let care = Care { sources: sources.as_ref(), accepted: &self.accept };
        self.write.run(&pin::unpin_plan(
            &app,
            self.in_git(&estate, &sources),
            care,
            self.write.timeout,
        )?)
    }

    /// A rollback must not fail over a checkout that it seldom needs.
    fn checkout(&self) -> Option<Sources> {
        self.sources.sources(working_directory()).ok()
    }

    /// A pin in the cluster needs no checkout, so none is read.
    fn find(&self) -> Result<(LiveApp, Option<Estate>)> {
        let app = LiveApp::find(&one_cluster(&self.sources)?, &self.app.qualified())?;
        let selection = Selection { only: Some(app.id.clone()), ..Selection::default() };
        let read = || {
            open(&self.sources)?.read(|| read_all(std::slice::from_ref(&app.cluster), &selection))
        };
        let estate = (self.in_git || self.git.push).then(read).transpose()?;
        Ok((app, estate))
    }

    fn in_git<'e>(
        &'e self,
        estate: &'e Option<Estate>,
        sources: &'e Option<Sources>,
    ) -> Option<InGit<'e>> {
        let (estate, sources) = estate.as_ref().zip(sources.as_ref())?;
        Some(InGit { estate, sources, push: self.git.push, accepted: &self.accept })
    }
}
