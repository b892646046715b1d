//! Running `terraform` or `tofu` for a state or plan that the user named.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use tenure_files::{FileError, MAX_SOURCE_BYTES, Reading, read_text};

use super::MAX_BYTES;
use crate::Problem;

const TIMEOUT: Duration = Duration::from_secs(300);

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
    let name = format!("{program}{}", std::env::consts::EXE_SUFFIX);
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|dir| dir.join(&name).is_file())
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
    let mut command = Command::new(program);
    command
        .args(words)
        .args(file)
        .current_dir(dir)
        .envs([("CHECKPOINT_DISABLE", "1"), ("TF_INPUT", "0")])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let child = Reading::spawn(&mut command).map_err(|_| Problem::NoProgram(program))?;
    finish(child, TIMEOUT, failed)
}

fn finish(
    mut child: Reading,
    timeout: Duration,
    failed: impl Fn(&'static str) -> Problem,
) -> Result<String, Problem> {
    let (stdout, stderr) = (drain(child.stdout.take()), drain(child.stderr.take()));
    let printed = stdout.recv_timeout(timeout);
    if !printed.as_ref().is_ok_and(|text| (text.len() as u64) < MAX_BYTES) {
        child.kill().ok();
    }
    let status = child.wait().map_err(FileError::Io)?;
    let printed = printed.map_err(|_| failed("it did not finish within five minutes"))?;
    if status.success() {
        return Ok(printed);
    }
    let message = stderr.recv_timeout(timeout).unwrap_or_default().to_lowercase();
    let cause = CAUSES.iter().find(|(signs, _)| signs.iter().any(|sign| message.contains(sign)));
    Err(failed(cause.map_or("its message is withheld, as it may hold secrets", |(_, cause)| cause)))
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let text = pipe.and_then(|pipe| std::io::read_to_string(pipe.take(MAX_BYTES)).ok());
        sender.send(text.unwrap_or_default()).ok();
    });
    receiver
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_hangs_is_ended() {
        let child = Reading::spawn(Command::new("sleep").arg("999").stdout(Stdio::piped()));
        let failed = |cause| Problem::Program { command: "sleep".into(), cause };
        let problem = finish(child.unwrap(), Duration::from_millis(20), failed).unwrap_err();
        assert!(problem.to_string().contains("did not finish within"), "{problem}");
    }
}
