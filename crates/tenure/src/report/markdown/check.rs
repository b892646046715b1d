//! A comment on a pull request.

use anstream::adapter::strip_str;
use tenure_model::BlindSpot;
use tenure_model::words::count;

use super::fenced;
use crate::report::check::{CheckReport, MOST_PLACES, grouped_blind_spots};
use crate::report::text::{diagnostic, style::plain};

/// Lets a pipeline find its earlier comment and replace it.
const MARKER: &str = "<!-- tenure check -->";
/// GitHub refuses a comment of more than 65,536 characters.
const MAX_FINDING_BYTES: usize = 48_000;
const MAX_BLIND_SPOT_BYTES: usize = 12_000;
const MAX_BLOCK_BYTES: usize = 3_000;
/// What a comment shows without scrolling.
const WIDTH: usize = 100;

pub(crate) fn check(report: &CheckReport) -> String {
    let summary = report.summary(|_, text| format!("**{text}**"));
    let mut output = format!("{MARKER}\n### tenure check\n\n{summary}\n");
    // A reviewer must see how the change relaxes the checks, however many findings come before.
    let mut shown: Vec<_> = report.shown().collect();
    shown.sort_by_key(|finding| finding.rule != tenure_rules::policy::LOOSENED_POLICY);
    let findings = shown.iter().map(|finding| {
        strip_str(&diagnostic(&report.entry(finding, MOST_PLACES), WIDTH)).to_string()
    });
    output += &blocks(findings, MAX_FINDING_BYTES, "more finding");

    let spots = grouped_blind_spots(report.estate);
    if !spots.is_empty() {
        let text = |BlindSpot { what, why, help }: &BlindSpot| {
            format!("{}\n  why: {}\n  help: {}", plain(what), plain(why), plain(help))
        };
        let title = count(report.estate.blind_spots.len(), "blind spot");
        let blocks = blocks(spots.iter().map(text), MAX_BLIND_SPOT_BYTES, "more cause");
        output += &format!("\n<details><summary>{title}</summary>\n{blocks}\n</details>\n");
    }
    output
}

/// As many of the texts as fit, and a count of the rest.
fn blocks(texts: impl ExactSizeIterator<Item = String>, room: usize, more: &str) -> String {
    let (mut output, total) = (String::new(), texts.len());
    for (done, mut text) in texts.enumerate() {
        if text.len() > MAX_BLOCK_BYTES {
            text.truncate(text.floor_char_boundary(MAX_BLOCK_BYTES));
            text.push('…');
        }
        let block = fenced(&text);
        if output.len() + block.len() > room {
            let rest = count(total - done, more);
            return format!("{output}\nAnd {rest}, which `tenure check` lists.\n");
        }
        output.extend(["\n", &block]);
    }
    output
}
