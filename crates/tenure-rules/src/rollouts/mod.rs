//! Rules about pauses, pins and gates.

mod gate_wont_hold;
mod overdue_pause;
mod undone_pin;

use crate::Rule;

pub(crate) const RULES: &[Rule] = &[gate_wont_hold::RULE, overdue_pause::RULE, undone_pin::RULE];
