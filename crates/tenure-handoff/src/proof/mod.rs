//! Shows, before anything changes, that a handoff changes nothing but the owner.

mod cluster;
mod helm;
mod hooks;
mod objects;
mod plan;
mod render;
mod secrets;

use anyhow::Result;
use tenure_actions::harm::{self, Harms};

pub(crate) use self::cluster::require_same_cluster;
pub(crate) use self::helm::compare_with_terraform;
pub(crate) use self::objects::{Writer, compare};
pub(crate) use self::plan::{is_expected, judge_plan};
pub(crate) use self::render::{Desired, render_application};
pub(crate) use self::secrets::{
    SUPPLY, require_public_object, require_public_values, require_unmarked,
};
use crate::job::Job;

impl Job<'_> {
    pub(crate) fn accepts(&self, name: &str) -> bool {
        harm::accepts(&self.entry.accepted, name)
    }

    /// Refuses unless all are accepted, and then gives a line about each.
    pub(crate) fn settle(&self, harms: Harms) -> Result<Vec<String>> {
        let why = "the handoff would change more than the owner";
        harms.settle(&self.entry.accepted, why, "make the new owner's source match what is live")
    }
}
