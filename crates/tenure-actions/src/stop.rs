use std::fmt;

/// A command's decision not to go on: exit 1, where any other error is exit 2.
#[derive(Clone, Debug)]
pub struct Stop {
    /// False when the work is sound so far and waits for something, such as a merge.
    pub refused: bool,
    pub why: String,
    pub help: String,
}

/// Going on would be unsafe.
pub fn refuse(why: impl Into<String>, help: impl Into<String>) -> anyhow::Error {
    Stop { refused: true, why: why.into(), help: help.into() }.into()
}

/// The rest has to wait; the same command will continue.
pub fn stop_short(why: impl Into<String>, help: impl Into<String>) -> anyhow::Error {
    Stop { refused: false, why: why.into(), help: help.into() }.into()
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.why, self.help)
    }
}

impl std::error::Error for Stop {}
