use std::time::Duration;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use tenure_actions::{Console, Ending, LiveApp, pause, refuse};
use tenure_model::words;

use super::AppArgument;
use crate::commands::writing::{Terminal, WriteFlags, duration, is_interactive, one_cluster};
use crate::sources::SourceFlags;

/// Stop an Application's automatic syncs during an incident, in a way that its parent does not undo
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tenure pause web --for 2h --reason 'INC-412: scaling by hand' --apply
  tenure resume web                     shows the live edits that would be reverted")]
pub(crate) struct Pause {
    #[command(flatten)]
    app: AppArgument,

    /// After this long, such as 45m or 2h, `tenure check --live` reports the pause as overdue
    #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
    length: Duration,

    /// Why, for whoever finds it paused
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    reason: String,

    /// Also pause the Applications that would undo the pause
    #[arg(long)]
    with_parents: bool,

    #[command(flatten)]
    write: WriteFlags,

    #[command(flatten)]
    sources: SourceFlags,
}

/// End a pause, after showing the live edits that Argo CD would then revert
#[derive(clap::Args)]
pub(crate) struct Resume {
    #[command(flatten)]
    app: AppArgument,

    #[command(flatten)]
    write: WriteFlags,

    #[command(flatten)]
    sources: SourceFlags,
}

impl Pause {
    pub(super) fn run(self) -> Result<Ending> {
        let app = LiveApp::find(&one_cluster(&self.sources)?, &self.app.qualified())?;
        let holding = pause::holding(&app)?;
        if let Some((_, why)) = holding.parents.first().filter(|_| !self.with_parents) {
            let parents = words::list(holding.parents.iter().map(|(parent, _)| parent.name()), 5);
            let may_ask = self.write.apply && !self.write.yes && is_interactive();
            if !(may_ask && Terminal.confirm(&format!("{why}. Pause {parents} too?"))?) {
                return Err(refuse(why, format!("add --with-parents to pause {parents} too")));
            }
        }
        self.write.run(&pause::pause_plan(
            &app,
            &holding,
            self.length,
            &self.reason,
            self.write.timeout,
        )?)
    }
}

impl Resume {
    pub(super) fn run(self) -> Result<Ending> {
        let app = pause::find(&one_cluster(&self.sources)?, &self.app.qualified())?;
        self.write.run(&pause::resume_plan(&app, &[])?)
    }
}
