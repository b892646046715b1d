//! Waiting for the world to reach a state.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// Long enough for a machine that is busy compiling; only a failing test waits for all of it.
pub(crate) const PATIENCE: Duration = Duration::from_secs(300);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Polls until `condition` holds. Panics with the description if it never does.
#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    wait_for(description, || {
        ensure!(condition(), "it never happened");
        Ok(())
    });
}

/// Polls until `attempt` gives a value. Panics with the description and the last error if it never does.
#[track_caller]
pub fn wait_for<T>(description: &str, mut attempt: impl FnMut() -> Result<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = FIRST_PAUSE;
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(error) if Instant::now() > deadline => {
                panic!("waited {PATIENCE:?} for {description}: {error:#}")
            }
            Err(_) => sleep(pause),
        }
        pause = LONGEST_PAUSE.min(pause * 3 / 2);
    }
}
