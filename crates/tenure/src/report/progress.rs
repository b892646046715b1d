//! Says on a terminal what a slow command is waiting for.

use std::io::{IsTerminal, Write, stderr};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Work that is quicker than this says nothing.
const TICK: Duration = Duration::from_millis(700);
/// The line must not wrap, or it could not be wiped.
const MOST_COLUMNS: usize = 78;
const MOST_DOTS: usize = 20;

static LINE: Mutex<Line> = Mutex::new(Line::new());

/// Runs `work`. Meanwhile `doing` stands on stderr, if that is a terminal and no work within this
/// one has the line. With nothing for `doing`, the line stays clear.
pub(crate) fn during<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    if !stderr().is_terminal() {
        return work();
    }
    let id = line().begin(doing, &mut stderr());
    let result = std::thread::scope(|scope| {
        let (_running, done) = channel::<()>();
        scope.spawn(move || {
            while done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                line().tick(id, doing, &mut stderr());
            }
        });
        work()
    });
    line().end(id, &mut stderr());
    result
}

/// Runs work that uses the terminal itself.
pub(crate) fn aside<T>(work: impl FnOnce() -> T) -> T {
    during("", work)
}

fn line() -> MutexGuard<'static, Line> {
    LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The terminal's last line. With stderr gone there is nobody left to tell, so no write can fail.
struct Line {
    begun: usize,
    /// The work under way, the innermost last.
    running: Vec<usize>,
    /// The work that the line names.
    shown: Option<usize>,
    columns: usize,
    dots: usize,
}

impl Line {
    const fn new() -> Self {
        Self { begun: 0, running: Vec::new(), shown: None, columns: 0, dots: 0 }
    }

    fn begin(&mut self, doing: &str, terminal: &mut impl Write) -> usize {
        if doing.is_empty() {
            self.wipe(terminal);
        }
        self.begun += 1;
        self.running.push(self.begun);
        self.begun
    }

    /// Only appends, so that a prompt from git or a credential plugin stays readable.
    fn tick(&mut self, id: usize, doing: &str, terminal: &mut impl Write) {
        if self.running.last() != Some(&id) || doing.is_empty() {
            return;
        }
        if self.shown != Some(id) {
            self.wipe(terminal);
            let width = terminal_size::terminal_size_of(stderr());
            let width = width.map_or(MOST_COLUMNS, |(it, _)| MOST_COLUMNS.min(it.0.into()));
            let text: String = doing.chars().take(width.saturating_sub(MOST_DOTS + 1)).collect();
            (self.shown, self.columns, self.dots) = (Some(id), text.chars().count(), 0);
            _ = terminal.write_all(text.as_bytes());
        } else if self.dots < MOST_DOTS {
            self.dots += 1;
            _ = terminal.write_all(b".");
        }
    }

    fn end(&mut self, id: usize, terminal: &mut impl Write) {
        self.running.retain(|other| *other != id);
        if self.shown == Some(id) {
            self.wipe(terminal);
        }
    }

    fn wipe(&mut self, terminal: &mut impl Write) {
        if self.shown.take().is_some() {
            _ = write!(terminal, "\r{}\r", " ".repeat(self.columns + self.dots));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quick_work_says_nothing() {
        let (mut line, mut terminal) = (Line::new(), Vec::new());
        let id = line.begin("Reading", &mut terminal);
        line.end(id, &mut terminal);
        assert!(terminal.is_empty());
    }

    #[test]
    fn slow_work_is_named_and_then_wiped() {
        let (mut line, mut terminal) = (Line::new(), Vec::new());
        let id = line.begin("Reading", &mut terminal);
        (0..100).for_each(|_| line.tick(id, "Reading", &mut terminal));
        line.end(id, &mut terminal);
        let shown = format!("Reading{}", ".".repeat(MOST_DOTS));
        assert_eq!(terminal, format!("{shown}\r{}\r", " ".repeat(shown.len())).as_bytes());
    }

    #[test]
    fn inner_work_and_questions_have_the_line_to_themselves() {
        for (doing, expected) in [("In", "Out\r   \rIn\r  \rOut"), ("", "Out\r   \rOut")] {
            let (mut line, mut terminal) = (Line::new(), Vec::new());
            let outer = line.begin("Out", &mut terminal);
            line.tick(outer, "Out", &mut terminal);
            let inner = line.begin(doing, &mut terminal);
            line.tick(outer, "Out", &mut terminal);
            line.tick(inner, doing, &mut terminal);
            line.end(inner, &mut terminal);
            line.tick(outer, "Out", &mut terminal);
            assert_eq!(String::from_utf8(terminal).unwrap(), expected);
        }
    }
}
