//! Rules about what belongs to Terraform, to Argo CD and to controllers.

use crate::Rule;

pub(crate) const RULES: &[Rule] = &[];
