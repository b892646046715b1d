//! Levels and waivers.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::{Location, Severity};

/// It covers a finding of its rule when each list that it gives names all that the finding is
/// about. In a name, `*` stands for any text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Waiver {
    /// The rule whose findings are accepted.
    pub rule: String,
    /// Why they are accepted.
    #[serde(deserialize_with = "reason")]
    pub reason: String,
    /// The last day on which it holds, in UTC: `2030-01-31`, with or without quotes.
    #[serde(default, deserialize_with = "date")]
    #[schemars(with = "Option<String>")]
    pub expires: Option<Date>,
    /// Terraform addresses, Applications, `namespace/release` or field managers.
    #[serde(default)]
    pub owners: Vec<String>,
    /// Objects, as `Deployment prod/web` or `Namespace prod`.
    #[serde(default)]
    pub objects: Vec<String>,
    /// Files or directories, one of which holds the first place that the finding points at.
    #[serde(default)]
    pub paths: Vec<String>,
    /// The sources without which the finding does not turn up. A run that lacks one never calls
    /// the waiver unused.
    pub needs: Option<Vec<Source>>,
}

/// Something that a run may have read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Files,
    State,
    Plan,
    Live,
    Base,
}

impl Source {
    pub const ALL: [Self; 5] = [Self::Files, Self::State, Self::Plan, Self::Live, Self::Base];

    pub fn name(self) -> &'static str {
        match self {
            Self::Files => "files",
            Self::State => "state",
            Self::Plan => "plan",
            Self::Live => "live",
            Self::Base => "base",
        }
    }
}

/// A `tenure: waive` comment.
#[derive(Clone, Debug)]
pub struct Comment {
    pub location: Location,
    /// The lines of the YAML document or Terraform block that it speaks for.
    pub lines: RangeInclusive<u32>,
    /// What that document or block declares, which stays the same when it moves.
    pub subject: String,
    /// Or what is wrong with it.
    pub waiver: Result<Waiver, &'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Off,
    Note,
    Warning,
    Error,
}

impl Level {
    pub fn severity(self) -> Option<Severity> {
        match self {
            Self::Off => None,
            Self::Note => Some(Severity::Note),
            Self::Warning => Some(Severity::Warning),
            Self::Error => Some(Severity::Error),
        }
    }
}

fn reason<'d, D: Deserializer<'d>>(deserializer: D) -> Result<String, D::Error> {
    let reason = String::deserialize(deserializer)?;
    if reason.trim().is_empty() {
        Err(Error::custom("a waiver needs a reason"))
    } else {
        Ok(reason)
    }
}

fn date<'d, D: Deserializer<'d>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    /// TOML's own dates reach serde as a map of one entry.
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Written {
        Quoted(String),
        Bare(BTreeMap<String, String>),
    }
    let text = match Written::deserialize(deserializer) {
        Ok(Written::Quoted(text)) => Some(text),
        Ok(Written::Bare(entry)) => entry.into_values().next(),
        Err(_) => None,
    };
    let date = text.and_then(|text| text.parse().ok());
    date.map(Some).ok_or_else(|| Error::custom("expected a date, such as 2030-01-31"))
}
