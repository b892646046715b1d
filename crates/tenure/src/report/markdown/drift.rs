//! Drift, for a comment or an issue.

use anstream::adapter::strip_str;
use tenure_model::drift::Comparisons;
use tenure_model::estate::Estate;
use tenure_rules::drift::Drift;

use super::comment::{MAX_FINDING_BYTES, WIDTH, blind_spots, blocks};
use crate::report::text;

/// Lets a pipeline find its earlier comment and replace it.
const MARKER: &str = "<!-- tenure drift -->";

pub(crate) fn drift(estate: &Estate, comparisons: &Comparisons, drift: &Drift) -> String {
    let summary = text::drift::summary(comparisons, drift);
    let causes = text::drift::causes(estate, drift, WIDTH);
    let causes = causes.iter().map(|cause| strip_str(cause.trim_end()).to_string());
    format!(
        "{MARKER}\n### tenure drift\n\n**{}**\n{}{}",
        strip_str(&summary),
        blocks(causes, MAX_FINDING_BYTES, "more cause", "drift"),
        blind_spots(&comparisons.blind_spots, "drift")
    )
}
