//! Reads Kubernetes audit logs, a line at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tenure_model::audit::AuditLog;
use tenure_model::{BlindSpot, words};

/// An event with both bodies is a few MiB at most.
const MAX_LINE_BYTES: u64 = 64 << 20;

pub(crate) fn read(files: &[PathBuf]) -> Result<(AuditLog, Vec<BlindSpot>)> {
    let (mut log, mut blind_spots) = (AuditLog::default(), Vec::new());
    for file in files {
        let shown = file.display();
        let skipped = add(&mut log, file).with_context(|| format!("cannot read {shown}"))?;
        if skipped > 0 {
            log.has_gaps = true;
            blind_spots.push(BlindSpot::new(
                format!("{} of {shown}", words::count(skipped, "line")),
                "not an audit event, so no user is named as certain",
                "give the log as the API server writes it, with one JSON event on each line",
            ));
        }
    }
    Ok((log, blind_spots))
}

/// Returns how many lines were no events.
fn add(log: &mut AuditLog, file: &Path) -> Result<usize> {
    let mut lines = BufReader::new(File::open(file)?);
    let (mut line, mut read, mut skipped) = (String::new(), 0, 0);
    while lines.by_ref().take(MAX_LINE_BYTES).read_line(&mut line)? > 0 {
        let is_whole = (line.len() as u64) < MAX_LINE_BYTES;
        ensure!(is_whole, "a line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20);
        match line.trim_start_matches('\u{feff}').trim() {
            "" => {}
            text if log.add_line(text) => read += 1,
            // The server may be writing its last line at this moment.
            _ if read > 0 && !line.ends_with('\n') => {}
            _ => skipped += 1,
        }
        line.clear();
    }
    ensure!(
        read > 0,
        "it holds no Kubernetes audit event; it should have one on each line, as JSON"
    );
    Ok(skipped)
}
