//! Tells the user what is going on, on stderr.

use std::io::Write;
use std::sync::OnceLock;

use tenure_model::secret;

static INDICATOR: OnceLock<Indicator> = OnceLock::new();

/// Shows a text for as long as some work takes. For an empty text it keeps out of the work's way.
pub type Indicator = fn(&str, &mut dyn FnMut());

/// From here on, waits and programs are named through `indicator`.
pub fn indicate_with(indicator: Indicator) {
    INDICATOR.get_or_init(|| indicator);
}

/// A line that stays.
pub fn progress(message: impl AsRef<str>) {
    // With stderr gone there is nobody left to tell.
    _ = during("", || writeln!(std::io::stderr(), "{}", printable(message.as_ref())));
}

pub(crate) fn during<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    let Some(indicator) = INDICATOR.get() else { return work() };
    let (mut work, mut result) = (Some(work), None);
    indicator(&printable(doing), &mut || result = work.take().map(|work| work()));
    result.expect("an indicator runs the work once")
}

fn printable(text: &str) -> String {
    secret::hide(text).replace(|c: char| c.is_control() && c != '\n', " ")
}
