//! Signals and child processes.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait, waitpid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::{flag, iterator::Signals, low_level::emulate_default_handler};

static SIGNALLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From here on Ctrl-C, SIGTERM and SIGHUP go through [`clean_up_and`](super::clean_up_and).
pub fn clean_up_on_signals(on_waiting: fn()) -> std::io::Result<()> {
    // A second Ctrl-C does not wait. SIGTERM often comes twice, to the process and to its group.
    flag::register_conditional_default(SIGINT, SIGNALLED.clone())?;
    let ending: &[_] =
        if is_hangup_ignored() { &[SIGINT, SIGTERM] } else { &[SIGINT, SIGTERM, SIGHUP] };
    let mut signals = Signals::new(ending)?;
    for &signal in ending {
        flag::register(signal, SIGNALLED.clone())?;
    }
    std::thread::Builder::new().spawn(move || {
        if let Some(signal) = signals.forever().next() {
            // Dying of the signal is what stops a shell's loop too.
            super::clean_up_and(on_waiting, || drop(emulate_default_handler(signal)));
        }
    })?;
    Ok(())
}

/// As under `nohup`, which a handler would undo for the children too. Only Linux tells; elsewhere
/// the sign is that `nohup` never leaves stderr on a terminal.
fn is_hangup_ignored() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    match mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()) {
        Some(mask) => mask & (1 << (SIGHUP - 1)) != 0,
        None => !std::io::stderr().is_terminal(),
    }
}

/// Never returns after a signal, which also reaches the children: their failure is not the outcome.
pub fn yield_to_a_signal() {
    while SIGNALLED.load(Ordering::SeqCst) {
        std::thread::park();
    }
}

/// Kills the `readers` and waits for the rest: Terraform loses state if its pipes close early.
pub(super) fn end_children(readers: &[u32], on_waiting: fn()) {
    for pid in readers.iter().filter_map(|&id| Pid::from_raw(id.try_into().ok()?)) {
        _ = kill_process(pid, Signal::KILL);
        _ = waitpid(Some(pid), WaitOptions::empty());
    }
    if wait(WaitOptions::NOHANG).is_ok_and(|ended| ended.is_none()) {
        on_waiting();
    }
    while matches!(wait(WaitOptions::empty()), Ok(_) | Err(Errno::INTR)) {}
}
