//! Rules that judge a plan or a change before it is applied, and what goes with a deletion.

mod cloud;
mod destructive_change;
mod destructive_plan;
mod fallout;
mod handoff_under_way;
pub(crate) mod harm;
pub(crate) mod plan;
mod plan_reverts_owner;
mod values;

pub(crate) use destructive_plan::let_go;
pub use fallout::{Deletions, Fallout, Loss, holds_data, is_workload};
pub(crate) use fallout::{arguments, release_in};

use crate::Rule;

pub(crate) const RULES: &[Rule] = &[
    destructive_plan::RULE,
    plan_reverts_owner::RULE,
    destructive_change::RULE,
    handoff_under_way::RULE,
];
