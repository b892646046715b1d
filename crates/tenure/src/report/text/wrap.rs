//! Fits prose to the terminal.

use anstream::adapter::strip_str;
use terminal_size::{Width, terminal_size_of};

/// Narrower than this, wrapping does more harm than good.
const LEAST_WIDTH: usize = 30;
/// What starts a command that somebody may copy. It runs to the end of the line and stays whole.
const COMMANDS: &[&str] = &[": tenure ", ": kubectl ", ": helm ", ": terraform ", ": argocd "];

/// `COLUMNS`, or else the terminal's. A pipe has no end, so that `grep` finds whole sentences.
pub(crate) fn terminal_width() -> usize {
    let chosen = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let actual = || terminal_size_of(std::io::stdout()).map(|(Width(width), _)| width.into());
    chosen.or_else(actual).unwrap_or(usize::MAX)
}

/// Breaks lines at spaces, but not within backticks or a command.
pub(crate) fn wrap(text: &str, width: usize) -> String {
    let lines = text.split('\n').map(|line| wrap_line(line, width.max(LEAST_WIDTH)));
    lines.collect::<Vec<_>>().join("\n")
}

fn wrap_line(line: &str, width: usize) -> String {
    let command = COMMANDS.iter().filter_map(|start| line.find(start)).min().unwrap_or(line.len());
    let (mut wrapped, mut offset, mut used, mut in_code) = (String::new(), 0, 0, false);
    let mut is_break = |(at, c): (usize, char)| {
        in_code ^= c == '`';
        (c == ' ' && !in_code && at <= command + 1).then_some(at)
    };
    for end in line.char_indices().filter_map(&mut is_break).chain([line.len()]) {
        let piece = &line[offset..end];
        let length: usize = strip_str(piece).map(|shown| shown.chars().count()).sum();
        if used > 0 && used + length > width {
            wrapped.extend(["\n", piece.trim_start()]);
            used = length.saturating_sub(1);
        } else {
            wrapped += piece;
            used += length;
        }
        offset = end;
    }
    wrapped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_breaks_and_commands_stay_whole() {
        assert_eq!(wrap_line("one two three four", 9), "one two\nthree\nfour");
        assert_eq!(wrap_line("run `git fetch --tags` now", 9), "run\n`git fetch --tags`\nnow");
        assert_eq!(wrap_line("keep one: tenure pin a b", 9), "keep one:\ntenure pin a b");
        assert_eq!(wrap_line("  é  b", usize::MAX), "  é  b");
    }
}
