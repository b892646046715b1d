//! `check` in a team's pipeline: changes, waivers, fixes, report formats and the reference.

mod base;
mod fix;
mod formats;
mod pieces;
mod reference;
mod waivers;
