//! The table that says whether a handoff did what it promised.

use std::fmt::Display;

use tenure_model::{ObjectId, words};

pub(crate) struct Row {
    check: String,
    outcome: Outcome,
    result: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Passed,
    /// Something changed, as the user had agreed.
    Accepted,
    Failed,
    Unchecked,
}

impl Row {
    /// Passes if there are no faults.
    pub(crate) fn of(
        check: impl Into<String>,
        fine: &str,
        wrong: &str,
        faults: impl IntoIterator<Item = impl Display>,
    ) -> Self {
        let faults = words::list(faults, 3);
        let result = if faults.is_empty() { fine.to_owned() } else { format!("{wrong} {faults}") };
        let outcome = if faults.is_empty() { Outcome::Passed } else { Outcome::Failed };
        Self { check: check.into(), outcome, result }
    }

    /// The name of the check, if it failed.
    pub(crate) fn failure(&self) -> Option<&str> {
        (self.outcome == Outcome::Failed).then_some(&self.check)
    }

    pub(crate) fn unchecked(check: &str, why: &str) -> Self {
        Self { check: check.into(), outcome: Outcome::Unchecked, result: why.into() }
    }

    /// A row that would pass names the changes that were accepted, if there are any.
    pub(crate) fn or_accepted(self, what: &str, changed: Vec<&ObjectId>) -> Self {
        if self.outcome != Outcome::Passed || changed.is_empty() {
            return self;
        }
        Self {
            outcome: Outcome::Accepted,
            result: format!("{what} {}", words::list(changed, 3)),
            ..self
        }
    }
}

pub(crate) fn table(rows: &[Row]) -> String {
    let width = rows.iter().map(|row| row.check.chars().count()).max().unwrap_or(0);
    let line = |Row { check, outcome, result }: &Row| {
        let mark = match outcome {
            Outcome::Passed => "ok",
            Outcome::Accepted => "agreed",
            Outcome::Failed => "FAILED",
            Outcome::Unchecked => "-",
        };
        format!("  {check:width$}  {mark:6}  {result}\n")
    };
    format!("\n{}\n", rows.iter().map(line).collect::<String>())
}
