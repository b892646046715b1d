//! One JSON object for each line, on stderr.

use std::io::Write;

use jiff::Timestamp;
use serde_json::json;
use tenure_model::secret;

/// `subject` is what the line is about: a gate, an object, a part of the controller.
pub(crate) fn info(subject: &str, message: &str) {
    write("info", subject, message);
}

pub(crate) fn warn(subject: &str, message: &str) {
    write("warn", subject, message);
}

fn write(level: &str, subject: &str, message: &str) {
    let (time, message) = (format!("{:.3}", Timestamp::now()), secret::hide(message));
    let subject = secret::hide(subject);
    let line = json!({"time": time, "level": level, "subject": subject, "message": message});
    // With stderr gone there is nobody left to tell.
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Logs a failure that repeats only when its text changes.
#[derive(Default)]
pub(crate) struct Repeating(Option<String>);

impl Repeating {
    pub(crate) fn report<T>(&mut self, subject: &str, outcome: &anyhow::Result<T>) {
        let failure = outcome.as_ref().err().map(|error| format!("{error:#}"));
        if let Some(message) = failure.as_ref().filter(|_| failure != self.0) {
            warn(subject, message);
        }
        self.0 = failure;
    }
}
