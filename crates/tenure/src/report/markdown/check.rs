//! A comment on a pull request.

use anstream::adapter::strip_str;

use super::comment::{MAX_FINDING_BYTES, WIDTH, blind_spots, blocks};
use crate::report::check::{CheckReport, MOST_PLACES};
use crate::report::text::diagnostic;

/// Lets a pipeline find its earlier comment and replace it.
const MARKER: &str = "<!-- tenure check -->";

pub(crate) fn check(report: &CheckReport) -> String {
    let summary = report.summary(|_, text| format!("**{text}**"));
    let mut output = format!("{MARKER}\n### tenure check\n\n{summary}\n");
    // A reviewer must see how the change relaxes the checks, however many findings come before.
    let mut shown: Vec<_> = report.shown().collect();
    shown.sort_by_key(|finding| finding.rule != tenure_rules::policy::LOOSENED_POLICY);
    let findings = shown.iter().map(|finding| {
        strip_str(&diagnostic(&report.entry(finding, MOST_PLACES), WIDTH)).to_string()
    });
    output += &blocks(findings, MAX_FINDING_BYTES, "more finding", "check");
    output + &blind_spots(&report.estate.blind_spots, "check")
}
