//! Rules about pauses, pins and gates.

use crate::Rule;

pub(crate) const RULES: &[Rule] = &[];
