//! Rules about who holds an object.

mod double_ownership;
mod duplicate_application;
mod self_management;
mod topic;
mod tracking_collision;

pub(crate) use topic::open_conflicts;

use crate::Rule;

pub(crate) const RULES: &[Rule] = &[
    double_ownership::RULE,
    self_management::RULE,
    duplicate_application::RULE,
    tracking_collision::RULE,
];
