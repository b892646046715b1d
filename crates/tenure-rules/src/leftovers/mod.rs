//! Rules about what earlier owners and people have left in a cluster.

use crate::Rule;

pub(crate) const RULES: &[Rule] = &[];
