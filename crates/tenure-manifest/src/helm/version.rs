//! Helm's version constraints, which differ from Cargo's: `1.2.3` is exact, spaces mean "and".

use semver::{Version, VersionReq};

pub(super) fn parse(version: &str) -> Option<Version> {
    Version::parse(version.trim().trim_start_matches('v')).ok()
}

pub(super) fn satisfies(version: &str, constraint: &str) -> bool {
    if constraint.is_empty() || constraint == version {
        return true;
    }
    parse(version).is_some_and(|version| {
        constraint.split("||").any(|all| comparisons(all).iter().all(|one| holds(one, &version)))
    })
}

/// The first major version that a constraint names.
pub(super) fn major(constraint: &str) -> Option<u64> {
    constraint.trim_start_matches(['v', '=', '^', '~', ' ']).split('.').next()?.parse().ok()
}

fn comparisons(constraint: &str) -> Vec<(String, &str)> {
    if let Some((low, high)) = constraint.split_once(" - ") {
        return vec![(">=".into(), low.trim()), ("<=".into(), high.trim())];
    }
    let (mut comparisons, mut operator) = (Vec::new(), String::new());
    for word in constraint.split([' ', ',']) {
        let version = word.trim_start_matches(['<', '>', '=', '!', '~', '^']);
        operator.push_str(&word[..word.len() - version.len()]);
        if !version.is_empty() {
            comparisons.push((std::mem::take(&mut operator), version));
        }
    }
    comparisons
}

fn holds((operator, bound): &(String, &str), version: &Version) -> bool {
    let bound = bound.trim_start_matches('v');
    let requirement = match operator.as_str() {
        _ if matches!(bound, "*" | "x" | "X") => "*".into(),
        "" | "!=" => format!("={bound}"),
        "~>" => format!("~{bound}"),
        _ => format!("{operator}{bound}"),
    };
    VersionReq::parse(&requirement).is_ok_and(|it| it.matches(version) != (operator == "!="))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_mean_what_they_do_to_helm() {
        let met = [
            "",
            "*",
            "1.2.3",
            "v1.2.3",
            "1.x.x",
            "1.2",
            "~1.2.0",
            ">= 1.0 < 2",
            "1 - 2",
            "3 || ^1",
        ];
        for constraint in met {
            assert!(satisfies("v1.2.3", constraint), "{constraint}");
        }
        for constraint in ["1.2.0", "1.1.*", "~1.1", ">=1, <1.2", "!=1.2.3", "‹var.version›"] {
            assert!(!satisfies("1.2.3", constraint), "{constraint}");
        }
    }
}
