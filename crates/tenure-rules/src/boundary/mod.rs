//! Rules about what belongs to Terraform, to Argo CD and to controllers.

mod causes;
mod fields;
mod ignores;

pub use fields::controllers::{CONTROLLER_FIELDS, ControllerField, controller_of};
pub use fields::delegate::{Delegation, delegate};

use crate::Rule;

pub(crate) const RULES: &[Rule] = &[
    fields::autoscaled_replicas::RULE,
    fields::controller_owned_field::RULE,
    ignores::ignore_not_respected::RULE,
    ignores::broad_ignore::RULE,
    ignores::dead_ignore::RULE,
];
