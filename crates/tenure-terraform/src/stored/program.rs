//! Running `terraform` or `tofu` for a state or plan that the user named.

use std::path::Path;
use std::time::Duration;

use tenure_files::program::{self, Limits, Stopped};
use tenure_files::{FileError, MAX_SOURCE_BYTES, read_text};

use super::MAX_BYTES;
use crate::Problem;

const LIMITS: Limits = Limits { time: Duration::from_secs(300), bytes: MAX_BYTES };

/// What a failure means, by words in its message, which is never shown because it can quote secrets.
const CAUSES: &[(&[&str], &str)] = &[
    (
        &["initialization required", "terraform init", "tofu init", "plugin schemas"],
        "the directory is not initialized, so run `init` there first",
    ),
    (&["encrypt"], "it is encrypted, and the key is missing or wrong"),
    (
        &["credential", "expired", "unauthorized", "accessdenied", "forbidden", "login"],
        "the backend's credentials are missing, expired or refused",
    ),
    (&["connection refused", "no such host", "timeout"], "the backend cannot be reached"),
    (&["created by", "different version"], "another version or program wrote it"),
    (&["zip", "unsupported state file", "could not be parsed"], "the file is damaged"),
];

/// `tofu` for a directory that was written for it or initialized by it, else whichever is installed.
pub fn program_for(dir: &Path) -> &'static str {
    let lock = read_text(&dir.join(".terraform.lock.hcl"), MAX_SOURCE_BYTES).unwrap_or_default();
    let mut names = dir.read_dir().into_iter().flatten().flatten().map(|file| file.file_name());
    let is_tofu = lock.contains("registry.opentofu.org")
        || names.any(|name| name.to_string_lossy().trim_end_matches(".json").ends_with(".tofu"));
    let (fitting, other) = if is_tofu { ("tofu", "terraform") } else { ("terraform", "tofu") };
    if !is_installed(fitting) && is_installed(other) { other } else { fitting }
}

fn is_installed(program: &str) -> bool {
    program::find(program, &std::env::var_os("PATH").unwrap_or_default()).is_some()
}

/// The workspace that is selected in `dir`.
pub(super) fn workspace(dir: &Path) -> String {
    let data = std::env::var_os("TF_DATA_DIR").unwrap_or_else(|| ".terraform".into());
    let selected = || read_text(&dir.join(data).join("environment"), MAX_SOURCE_BYTES).ok();
    let name = std::env::var("TF_WORKSPACE").ok().filter(|name| !name.is_empty()).or_else(selected);
    name.map_or_else(|| "default".into(), |name| name.trim().to_owned())
}

/// What the command prints in `dir`. `file` is absolute, so it cannot pass for a flag.
pub(super) fn run(dir: &Path, words: &[&str], file: Option<&Path>) -> Result<String, Problem> {
    let program =
        if dir.join("terragrunt.hcl").is_file() { "terragrunt" } else { program_for(dir) };
    let failed =
        |cause| Problem::Program { command: format!("{program} {}", words.join(" ")), cause };
    let mut command = program::command(program);
    command
        .args(words)
        .args(file)
        .current_dir(dir)
        .envs([("CHECKPOINT_DISABLE", "1"), ("TF_INPUT", "0")]);
    let printed = program::run_within(&mut command, LIMITS).map_err(|stopped| match stopped {
        Stopped::NotInstalled => Problem::NoProgram(program),
        Stopped::TimedOut(_) => failed("it did not finish within five minutes"),
        Stopped::TooLoud(limit) => FileError::TooLarge(limit).into(),
        Stopped::Io(error) => FileError::Io(error).into(),
    })?;
    if printed.status.success() {
        return Ok(printed.stdout);
    }
    let message = printed.stderr.to_lowercase();
    let cause = CAUSES.iter().find(|(signs, _)| signs.iter().any(|sign| message.contains(sign)));
    Err(failed(cause.map_or("its message is withheld, as it may hold secrets", |(_, cause)| cause)))
}
