//! The rules about plans, changes and leftovers: from Git alone, and against the real tools.

mod cloud_plans;
mod destructive_change;
mod destructive_plan;
mod leftovers;
mod manual_write_access;
mod other_providers;
mod pending_cascade;
mod pieces;
mod plan_reverts_owner;
