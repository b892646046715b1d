//! Steps that act on one owner: settle its drift, pause its syncs, or pin it to an earlier version.

pub mod pause;
pub mod pin;
pub mod resolve;
