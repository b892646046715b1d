//! Shows, before anything changes, that a handoff changes nothing but the owner.

mod cluster;
mod objects;
mod plan;
mod render;
mod secrets;

use std::collections::BTreeMap;

use anyhow::Result;
use tenure_model::words::{self, shell_word};

pub(crate) use self::cluster::require_same_cluster;
pub(crate) use self::objects::{Writer, compare};
pub(crate) use self::plan::{is_expected, judge_plan};
pub(crate) use self::render::{Desired, render_application, render_chart};
pub(crate) use self::secrets::{SUPPLY, require_public_object, require_public_values};
use crate::job::Job;

const MOST_SHOWN: usize = 20;

/// What the move would change. Each has a name by which `--accept` lets it pass.
#[derive(Default)]
pub(crate) struct Differences {
    named: BTreeMap<String, String>,
    /// Those that would delete or rebuild something, which no flag accepts.
    fatal: Vec<String>,
}

impl Differences {
    pub(crate) fn add(&mut self, name: impl Into<String>, what: impl Into<String>) {
        self.named.entry(name.into()).or_insert_with(|| what.into());
    }

    pub(crate) fn fatal(&mut self, what: String) {
        self.fatal.push(what);
    }

    /// Refuses unless all are accepted, and then gives a line about each.
    pub(crate) fn settle(self, job: &Job<'_>) -> Result<Vec<String>> {
        let line = |(name, what): &(String, String)| format!("{name}: {what}");
        let (accepted, open): (Vec<_>, Vec<_>) =
            self.named.into_iter().partition(|(name, _)| job.accepts(name));
        let lines: Vec<String> = self.fatal.iter().cloned().chain(open.iter().map(line)).collect();
        if lines.is_empty() {
            return Ok(accepted.iter().map(|it| format!("Accepted: {}", line(it))).collect());
        }
        let mut listed: String =
            lines.iter().take(MOST_SHOWN).map(|line| format!("\n    {line}")).collect();
        if lines.len() > MOST_SHOWN {
            listed += &format!("\n    and {} more", lines.len() - MOST_SHOWN);
        }
        let count = words::count(lines.len(), "difference");
        let help = match open.first().filter(|_| self.fatal.is_empty()) {
            Some(_) if open.iter().all(|(name, _)| name.starts_with("hook:")) => {
                "if they are safe to repeat, add --accept hook".to_owned()
            }
            Some((name, _)) => format!(
                "make the new owner's source match what is live, or accept each by its name: --accept {}",
                shell_word(name)
            ),
            None => "mend that first: no flag lets a handoff delete or rebuild anything".to_owned(),
        };
        refuse!("the handoff would change more than the owner ({count}):{listed}"; "{help}")
    }
}

impl Job<'_> {
    /// A name is accepted by itself, or by a start of it that ends before a `:` or `/`.
    pub(crate) fn accepts(&self, name: &str) -> bool {
        let mut rests = self.entry.accepted.iter().filter_map(|given| name.strip_prefix(given));
        rests.any(|rest| rest.is_empty() || rest.starts_with([':', '/']))
    }
}
