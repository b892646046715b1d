//! The rules about plans, changes and leftovers: from Git alone, and against the real tools.

mod access;
mod cloud_plans;
mod deletions;
mod leftovers;
mod merges;
mod other_providers;
mod pieces;
mod reverts;
