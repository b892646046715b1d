//! Says on a terminal what a slow command is waiting for.

use std::io::{IsTerminal, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

/// Work that is quicker than this says nothing.
const TICK: Duration = Duration::from_millis(700);
/// The line must not wrap, or it could not be wiped.
const MOST_DOTS: usize = 20;

/// Runs `work`. Meanwhile `doing`, which is short, stands on stderr if that is a terminal.
pub(crate) fn during<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    if !std::io::stderr().is_terminal() {
        return work();
    }
    std::thread::scope(|scope| {
        let (_running, done) = channel();
        scope.spawn(move || show(doing, &done, TICK, &mut std::io::stderr()));
        work()
    })
}

/// Only appends until the end, so that a prompt from git or a credential plugin stays readable.
fn show(doing: &str, done: &Receiver<()>, tick: Duration, terminal: &mut impl Write) {
    let mut pieces = [doing].into_iter().chain(["."; MOST_DOTS]);
    let mut columns = 0;
    // With stderr gone there is nobody left to tell.
    while done.recv_timeout(tick) == Err(RecvTimeoutError::Timeout) {
        let piece = pieces.next().unwrap_or_default();
        columns += piece.len();
        let _ = terminal.write_all(piece.as_bytes());
    }
    if columns > 0 {
        let _ = write!(terminal, "\r{:columns$}\r", "");
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn quick_work_says_nothing() {
        let (mut terminal, (_, done)) = (Vec::new(), channel());
        show("Reading", &done, TICK, &mut terminal);
        assert!(terminal.is_empty());
    }

    #[test]
    fn slow_work_is_named_and_then_wiped() {
        let ((mut screen, mut terminal), (running, done)) = (std::io::pipe().unwrap(), channel());
        std::thread::spawn(move || show("Reading", &done, Duration::from_millis(1), &mut terminal));
        let mut line = [0; "Reading".len() + MOST_DOTS];
        screen.read_exact(&mut line).unwrap();
        assert!(line.starts_with(b"Reading..."));
        drop(running);
        let wipe = format!("\r{}\r", " ".repeat(line.len()));
        assert_eq!(std::io::read_to_string(screen).unwrap(), wipe);
    }
}
