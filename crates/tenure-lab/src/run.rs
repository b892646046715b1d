//! Running a program that is expected to succeed.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Runs a [`Command`] to its end and gives its standard output.
pub trait Run {
    /// The error holds the command and everything that it printed.
    fn try_run(&mut self) -> Result<String>;

    /// Panics unless the program succeeds.
    #[track_caller]
    fn run(&mut self) -> String {
        or_panic(self.try_run())
    }

    /// Sets the text that the program reads from its standard input.
    fn input(&mut self, text: &str) -> &mut Self;
}

impl Run for Command {
    fn try_run(&mut self) -> Result<String> {
        let words = std::iter::once(self.get_program()).chain(self.get_args());
        let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let output = self.output().with_context(|| format!("cannot start `{line}`"))?;
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        let stderr = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`{line}` failed ({}):\n{stdout}{stderr}", output.status);
        Ok(stdout)
    }

    fn input(&mut self, text: &str) -> &mut Self {
        // A file, since a pipe would block on long input.
        let file = || -> Result<Stdio> {
            let mut file = tempfile::tempfile()?;
            file.write_all(text.as_bytes())?;
            file.rewind()?;
            Ok(file.into())
        };
        self.stdin(or_panic(file()))
    }
}

/// Unlike `unwrap`, keeps a program's output readable.
#[track_caller]
pub(crate) fn or_panic<T>(result: Result<T, impl Into<anyhow::Error>>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{:#}", error.into()),
    }
}
