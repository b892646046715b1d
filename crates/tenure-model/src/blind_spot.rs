/// Something that could not be read or evaluated, so the answer may be short.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlindSpot {
    /// What was not seen: a file, a chart, a kind.
    pub what: String,
    pub why: String,
    /// How to close it. Spots that share `why` and `help` are shown as one group.
    pub help: String,
}

impl BlindSpot {
    pub fn new(what: impl Into<String>, why: impl Into<String>, help: impl Into<String>) -> Self {
        Self { what: what.into(), why: why.into(), help: help.into() }
    }
}
