//! Turns results into output. The files here select and arrange; each folder is one format.

pub(crate) mod excerpt;
pub(crate) mod json;
pub(crate) mod map;
pub(crate) mod text;
pub(crate) mod who;

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use tenure_model::secret;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

/// Writes a result. A reader that leaves early, such as `head`, is no failure.
pub(crate) fn print(output: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(output.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the result"),
    }
}

pub(crate) fn print_error(error: &anyhow::Error) {
    let message = secret::redact(&format!("{error:#}"), &[]);
    let style = text::style::ERROR;
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{style}error{style:#}: {}", text::style::lines(&message));
}
