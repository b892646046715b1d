//! Version ranges as Argo CD and Helm write them.

use semver::{Version, VersionReq};

/// The highest of `versions` that satisfies a range such as `1.x`, `>=1.2 <2` or `~1.2 || ^3`.
pub fn highest_in_range<'a>(
    range: &str,
    versions: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let choices = range.split("||").map(requirement).collect::<Option<Vec<_>>>()?;
    let parsed = versions.into_iter().filter_map(|text| Some((version(text)?, text)));
    let fitting = parsed.filter(|(version, _)| choices.iter().any(|one| one.matches(version)));
    fitting.max().map(|(_, text)| text)
}

/// Reads `v1.2` as 1.2.0.
pub(crate) fn version(text: &str) -> Option<Version> {
    let text = text.strip_prefix('v').unwrap_or(text);
    ["", ".0", ".0.0"].iter().find_map(|padding| format!("{text}{padding}").parse().ok())
}

fn requirement(range: &str) -> Option<VersionReq> {
    if let Some((low, high)) = range.split_once(" - ") {
        return VersionReq::parse(&format!(">={low}, <={high}").replace("=v", "=")).ok();
    }
    let mut comparators = Vec::new();
    let mut operator = "";
    for word in range.split([' ', ',']).filter(|word| !word.is_empty()) {
        let number = word.trim_start_matches(['<', '>', '=', '~', '^']);
        if number.len() < word.len() {
            operator = &word[..word.len() - number.len()];
        }
        if !number.is_empty() {
            let number = number.trim_start_matches('v');
            // Cargo reads a bare version as `^`; these tools read it as `=`.
            let bare = if number.starts_with(['*', 'x', 'X']) { "" } else { "=" };
            let sign = if operator.is_empty() { bare } else { operator };
            comparators.push(format!("{}{number}", sign.replace("~>", "~")));
            operator = "";
        }
    }
    VersionReq::parse(&comparators.join(", ")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_pick_the_highest_release() {
        let tags = ["v1.2.0", "1.2.10", "v1.3", "2.0.0", "2.1.0-rc.1", "nightly"];
        for (range, expected) in [
            ("*", Some("2.0.0")),
            ("v1.2.*", Some("1.2.10")),
            ("1.x", Some("v1.3")),
            (">= 1.0.0 <1.3", Some("1.2.10")),
            ("~1.2 || ^3", Some("1.2.10")),
            ("1.0 - 1.2.5", Some("v1.2.0")),
            ("3.x", None),
            ("main", None),
        ] {
            assert_eq!(highest_in_range(range, tags), expected, "{range}");
        }
    }
}
