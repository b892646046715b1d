//! Rules about how Applications and Argo CD itself are set up.

use crate::Rule;

pub(crate) const RULES: &[Rule] = &[];
