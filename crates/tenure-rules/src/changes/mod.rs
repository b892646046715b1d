//! Rules that judge a plan or a change before it is applied.

use crate::Rule;

pub(crate) const RULES: &[Rule] = &[];
