//! What is safe to repeat of a failed run's message. Providers put values even in a summary.

use std::path::Path;

use tenure_model::words;

const MOST_ERRORS: usize = 3;

/// The only wording that is repeated. The first that an error has counts, so causes come first.
const PHRASES: &[&str] = &[
    "already exists",
    "cannot re-use a name that is still in use",
    "connection refused",
    "context deadline exceeded",
    "is forbidden",
    "no such host",
    "AccessDenied",
    "ExpiredToken",
    "No valid credential sources found",
    "Unauthorized",
    "Backend initialization required",
    "Cannot import non-existent remote object",
    "Error acquiring the state lock",
    "Error locating chart",
    "Failed to get existing workspaces",
    "Failed to install provider",
    "Failed to query available provider packages",
    "Inconsistent dependency lock file",
    "Instance cannot be destroyed",
    "Invalid function argument",
    "Invalid value for variable",
    "Kubernetes cluster unreachable",
    "Missing required argument",
    "Module not installed",
    "No value for required variable",
    "Reference to undeclared",
    "Required plugins are not installed",
    "Resource postcondition failed",
    "Resource precondition failed",
    "Saved plan is stale",
    "Unsupported Terraform Core version",
    "Unsupported argument",
    "Unsupported attribute",
    "Unsupported block type",
    "Value for undeclared variable",
];

/// The kind and place of each error that a run in `dir` printed.
pub(super) fn outline(message: &str, dir: &Path) -> String {
    let message = format!("\n{message}");
    let errors = message.split("\nError: ").skip(1).map(|error| {
        // Source lines and values are indented.
        let prose: Vec<_> = error.lines().filter(|line| !line.starts_with(' ')).collect();
        let prose = prose.join(" ");
        let phrase = PHRASES.iter().find(|phrase| prose.contains(**phrase));
        let kind = phrase.map_or("an error".into(), |phrase| format!("\"{phrase}\""));
        let place = error.lines().find_map(|line| place(line, dir));
        kind + &place.unwrap_or_default()
    });
    Some(words::list(errors, MOST_ERRORS)).filter(|it| !it.is_empty()).unwrap_or("an error".into())
}

/// From `  on main.tf line 3, in resource …`, if that is a file.
fn place(line: &str, dir: &Path) -> Option<String> {
    let (file, rest) = line.strip_prefix("  on ")?.split_once(" line ")?;
    let number: u32 = rest.split([',', ':']).next()?.parse().ok()?;
    dir.join(file).is_file().then(|| format!(" at {file}:{number}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_words_and_real_places_are_repeated() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("main.tf"), "").unwrap();
        let message = "Error: hunter2 is wrong\n\n  with a.b,\n  on main.tf line 3, in resource:\n   \
                       3: note = \"already exists\"\n\n\
                       Error: Unsupported argument\n\n  on hunter2 line 1:\n\n\
                       Error: installation failed\n\ndial hunter2: connection\nrefused\n";
        assert_eq!(
            outline(message, dir.path()),
            r#"an error at main.tf:3, "Unsupported argument" and "connection refused""#
        );
        assert_eq!(outline("panic: hunter2", dir.path()), "an error");
    }
}
