//! Markdown, as GitHub and GitLab render it.

mod check;

pub(crate) use check::check;

/// A block of code. Only there does no text become markup, a link, a mention or a quick action.
pub(crate) fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}\n", super::text::style::lines(text))
}
