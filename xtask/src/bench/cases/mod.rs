//! One file for each case. A case builds its input, checks that nothing is skipped,
//! and says what to time.

mod check;
mod drift;
mod map;
mod who;

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;
use tenure_lab::Run;

use super::Bench;
use super::comparison::Comparison;

pub(super) struct Case {
    pub(super) name: &'static str,
    pub(super) prepare: fn(&Bench) -> Result<Comparison<'_>>,
}

pub(super) const CASES: &[Case] = &[check::CASE, drift::FEW, drift::MANY, map::CASE, who::CASE];

/// Fails unless a `tenure map` command lists at least so many objects and has no blind spot.
fn ensure_nothing_skipped(mut map: Command, objects: usize) -> Result<()> {
    let report: Value = serde_json::from_str(&map.args(["-o", "json"]).try_run()?)?;
    let found = report["objects"].as_array().map_or(0, Vec::len);
    ensure!(found >= objects, "tenure maps {found} objects, not {objects}");
    ensure!(
        report["blind_spots"].get(0).is_none(),
        "tenure has blind spots: {:#}",
        report["blind_spots"]
    );
    Ok(())
}
