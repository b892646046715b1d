//! Output for a terminal. Colours are dropped where there is none.

mod check;
pub(crate) mod drift;
mod map;
pub(crate) mod style;
mod who;
mod yaml_lines;

use std::collections::BTreeMap;

use tenure_model::estate::{Estate, Owner};
use tenure_model::secret::Redactor;
use tenure_model::words;

pub(crate) use check::check;
pub(crate) use map::map;
pub(crate) use who::who;

use super::excerpt::file_name;
use style::{BLIND, BOLD, paint, plain};

/// Blind spots that share a cause are listed up to this many.
const MOST_PER_CAUSE: usize = 8;

/// The blind spots, grouped by cause, each group followed by an empty line.
pub(crate) fn blind_spots(estate: &Estate) -> String {
    let redactor = Redactor::new(&estate.sensitive);
    let mut causes: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
    for spot in &estate.blind_spots {
        causes.entry((&spot.why, &spot.help)).or_default().push(&spot.what);
    }
    let clean = |text: &str| plain(&redactor.text(text)).into_owned();
    let group = |((why, help), what): ((&str, &str), Vec<&str>)| {
        format!(
            "{}: {}\n   = why: {}\n   = help: {}\n\n",
            paint(BLIND, "blind spot"),
            paint(BOLD, &clean(&words::list(what, MOST_PER_CAUSE))),
            clean(why),
            clean(help),
        )
    };
    causes.into_iter().map(group).collect()
}

/// Where an owner is declared, as `file:line`, or else its scope.
pub(crate) fn whereabouts(owner: &Owner) -> String {
    let declared = owner.location.as_ref().map(|at| format!("{}:{}", file_name(at), at.line));
    declared.unwrap_or_else(|| owner.scope.clone())
}
