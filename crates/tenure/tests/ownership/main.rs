//! `check`, `map` and `who` on double ownership: from Git alone, and against the real tools.

mod bad_input;
mod cache;
mod clusters;
mod double_ownership;
mod entry_points;
mod example;
mod fields;
mod installations;
mod live;
mod look_alikes;
mod pieces;
