use std::time::Duration;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use tenure_actions::{Console, Ending, LiveApp, refuse};
use tenure_intervene::{pause, resolve};
use tenure_model::words;

use super::{AppArgument, situation};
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

    /// Let this object lose its data or a protection, as a refusal names it; may be repeated
    #[arg(long, value_name = "NAME")]
    accept: Vec<String>,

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
            &tenure_model::secret::hide(&self.reason),
            self.write.timeout,
        )?)
    }
}

impl Resume {
    pub(super) fn run(self) -> Result<Ending> {
        let app = pause::find(&one_cluster(&self.sources)?, &self.app.qualified())?;
        let own = (app.try_get()?.is_some() && app.is_paused()?).then(|| app.clone());
        let mut resuming = pause::Resuming::default();
        for woken in own.into_iter().chain(pause::paused_for(&app)?) {
            let Some(now) = woken.try_get()? else { continue };
            if woken.id != app.id {
                resuming.reverts.push(format!("Application {} is resumed too.", woken.name()));
            }
            let (lines, objects) = self.reverts(&woken)?;
            resuming.reverts.extend(lines);
            resuming.at_risk.extend(objects);
            resuming.judged.extend(now.auto_sync().then_some((woken, now)));
        }
        let loses = |app: &LiveApp| Ok(!self.reverts(app)?.1.is_empty());
        self.write.run(&pause::resume_plan(&app, resuming, &loses, self.write.timeout)?)
    }

    /// A pause must be possible to end when the drift cannot be read.
    fn reverts(&self, app: &LiveApp) -> Result<(Vec<String>, Vec<serde_json::Value>)> {
        let subject = AppArgument { name: app.id.qualified_name(), namespace: None };
        let error =
            match situation::read(&self.sources, std::slice::from_ref(&app.cluster), &subject) {
                Ok(situation) => {
                    let (accepted, lost) = resolve::lost_by_resume(&situation, &self.accept)?;
                    return Ok(([resolve::reverted_by_sync(&situation), accepted].concat(), lost));
                }
                Err(error) => error,
            };
        let mut resources = app.get()?.resources();
        resources.retain(|resource| resource.is_out_of_sync());
        let objects = resources.iter().map(|resource| {
            format!("  {} is OutOfSync, and a sync will overwrite it", resource.id)
        });
        let unknown = format!("Which fields would be reverted is not known: {error:#}.");
        let (accepted, lost) = resolve::lost_by_blind_resume(app, &self.accept)?;
        Ok(([unknown].into_iter().chain(objects).chain(accepted).collect(), lost))
    }
}
