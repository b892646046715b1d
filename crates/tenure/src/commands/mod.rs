//! One file for each command: its flags, and the few lines that join readers, rules and reports.

pub(crate) mod check;
pub(crate) mod map;
pub(crate) mod who;
