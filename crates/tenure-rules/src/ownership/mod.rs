//! Rules about who holds an object.

mod double_ownership;

use crate::Rule;

pub(crate) const RULES: &[Rule] = &[double_ownership::RULE];
