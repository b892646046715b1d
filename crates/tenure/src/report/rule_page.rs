//! A rule's page.

use tenure_rules::Rule;

use super::text::style::{BOLD, DIM, paint};
use super::text::wrap::{terminal_width, wrap};

/// Prose is hard to read when it is wider.
const MOST_COLUMNS: usize = 100;

fn sections(rule: &Rule) -> [(&str, &str); 4] {
    [
        ("What happens", rule.explanation),
        ("Before", rule.before),
        ("After", rule.after),
        ("What to do", rule.remedy),
    ]
}

pub(crate) fn markdown(rule: &Rule) -> String {
    let sections = sections(rule).map(|(title, text)| format!("\n## {title}\n\n{}\n", text.trim()));
    format!("# {}\n\n{}.\n{}", rule.name, rule.summary.trim_end_matches('.'), sections.concat())
}

pub(crate) fn text(rule: &Rule) -> String {
    let width = terminal_width().min(MOST_COLUMNS);
    let mut output = format!("{}: {}\n", paint(BOLD, rule.name), rule.summary);
    for (title, text) in sections(rule) {
        output += &format!("\n{}\n", paint(BOLD, title));
        let mut in_code = false;
        for line in text.trim().lines() {
            match line {
                _ if line.starts_with("```") => in_code = !in_code,
                _ if in_code => output += &format!("  {} {line}\n", paint(DIM, "│")),
                "" => output.push('\n'),
                _ if line.starts_with('|') => output += &format!("  {line}\n"),
                _ => {
                    output += &format!(
                        "  {}\n",
                        wrap(line, width.saturating_sub(2)).replace('\n', "\n  ")
                    )
                }
            }
        }
    }
    output
}

/// Every rule's name and summary.
pub(crate) fn index() -> String {
    let widest = tenure_rules::rules().map(|rule| rule.name.len()).max().unwrap_or_default() + 2;
    let (room, indent) = (terminal_width().saturating_sub(widest), format!("\n{:widest$}", ""));
    let mut rules: Vec<&Rule> = tenure_rules::rules().collect();
    rules.sort_by_key(|rule| rule.name);
    let row = |rule: &Rule| {
        let name = paint(BOLD, &format!("{:widest$}", rule.name));
        format!("{name}{}\n", wrap(rule.summary, room).replace('\n', &indent))
    };
    rules.into_iter().map(row).collect()
}
