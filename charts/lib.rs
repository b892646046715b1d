//! The controller's chart. This folder is a crate so that the chart has one copy, and is packaged.

use include_dir::{Dir, include_dir};

pub static CONTROLLER: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/tenure");

pub const GATE_CRD: &str = include_str!("tenure/crds/rolloutgates.yaml");
