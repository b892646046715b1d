//! Rules about who holds an object.

mod double_ownership;
mod duplicate_application;
mod self_management;
mod topic;
mod tracking_collision;

use crate::Rule;

pub(crate) const RULES: &[Rule] = &[
    double_ownership::RULE,
    self_management::RULE,
    duplicate_application::RULE,
    tracking_collision::RULE,
];
