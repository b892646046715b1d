//! Runs the `tenure` binary, from the tests of its own crate.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::{GitRepo, Lab, tools, write_file};

/// The origin of every [`Project`].
pub const PLATFORM_URL: &str = "https://git.example.com/platform.git";

/// A checkout of [`PLATFORM_URL`] that needs no lab.
pub struct Project {
    pub repo: GitRepo,
    _dir: TempDir,
}

impl Project {
    /// `files` is one text in which a line `-- path --` starts each file.
    pub fn new(files: &str) -> Self {
        let dir = tempfile::tempdir().expect("cannot create a directory");
        write_files(dir.path(), files);
        Self { repo: GitRepo::init(dir.path(), PLATFORM_URL), _dir: dir }
    }

    /// Runs tenure in the checkout, with git as the only program on its `PATH`.
    pub fn tenure(&self, arguments: &str) -> Ran {
        let mut command = tools::command(binary());
        command.env("PATH", git_directory());
        Ran::of(command, self.repo.dir(), arguments)
    }

    /// The same with helm, kustomize and terraform, for tests that need the lab's programs.
    pub fn tenure_with_tools(&self, arguments: &str) -> Ran {
        assert!(tools::bin_dir().join("helm").exists(), "`cargo xtask test` installs the programs");
        Ran::of(tools::command(binary()), self.repo.dir(), arguments)
    }
}

impl Lab {
    /// Runs tenure in `dir`, as this lab's administrator. `arguments` are split at spaces.
    pub fn tenure(&self, dir: impl AsRef<Path>, arguments: &str) -> Ran {
        Ran::of(self.command(binary()), dir.as_ref(), arguments)
    }
}

/// Writes the files of a text in which a line `-- path --` starts each.
pub fn write_files(dir: impl AsRef<Path>, files: &str) {
    for file in format!("\n{files}").split("\n-- ").skip(1) {
        let (path, text) = file.split_once(" --\n").expect("a file starts with `-- path --`");
        write_file(dir.as_ref().join(path), &format!("{}\n", text.trim_end()));
    }
}

pub fn binary() -> PathBuf {
    std::env::var_os("CARGO_BIN_EXE_tenure").expect("only tenure's own tests can run it").into()
}

fn git_directory() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .find(|dir| dir.join("git").exists())
        .expect("git is not on the PATH")
}

/// A finished run.
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(mut command: Command, dir: &Path, arguments: &str) -> Self {
        command.current_dir(dir).args(arguments.split_whitespace());
        let output = command.output().expect("cannot start tenure");
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    /// Panics, with all that it printed, unless it ended with this code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    /// Panics unless it printed `text`, on either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let printed = format!("{}{}", self.stdout, self.stderr);
        assert!(printed.contains(text), "{text:?} is not in:\n{printed}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        let parsed = serde_json::from_str(&self.stdout);
        parsed.unwrap_or_else(|error| panic!("{error}:\n{}{}", self.stdout, self.stderr))
    }

    /// What one rule found, from `check -o json`.
    #[track_caller]
    pub fn findings(&self, rule: &str) -> Vec<Value> {
        let all = self.json()["findings"].as_array().cloned().expect("no list of findings");
        all.into_iter().filter(|finding| finding["rule"] == rule).collect()
    }

    /// The same, each as `severity: message`.
    #[track_caller]
    pub fn headlines(&self, rule: &str) -> Vec<String> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let headline = |f: &Value| format!("{}: {}", text(&f["severity"]), text(&f["message"]));
        self.findings(rule).iter().map(headline).collect()
    }
}
