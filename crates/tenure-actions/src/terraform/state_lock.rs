//! The lock on a state, as a run that could not get it describes it.

use std::path::Path;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::turn::Span;
use crate::{Poll, wait_for};

/// A run may take the lock between its last heartbeat and its death.
const UNSEEN: SignedDuration = SignedDuration::from_millis(500);
const WAIT_FOR_OTHERS: Duration = Duration::from_secs(120);
/// A backend holds the lock of a new state only while it writes an empty one.
const LONGEST_CREATION: SignedDuration = SignedDuration::from_secs(10);

/// On a failed run: the id of a lock that a killed run left, and that Terraform could not release.
/// It cannot while the state has never been written.
#[derive(Debug)]
pub struct AbandonedLock(pub String);

impl std::fmt::Display for AbandonedLock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a killed run left state lock {}", self.0)
    }
}

pub(super) struct StateLock {
    pub(super) id: String,
    /// `USER@HOST`
    who: String,
    created: Timestamp,
    creates_state: bool,
}

impl StateLock {
    pub(super) fn in_message(message: &[u8]) -> Option<Self> {
        let message = String::from_utf8_lossy(message);
        let (_, info) = message.split_once("Lock Info:")?;
        let field =
            |name| info.lines().find_map(|line| Some(line.trim().strip_prefix(name)?.trim()));
        let id = field("ID:").filter(|id| id.chars().all(|c| c.is_ascii_hexdigit() || c == '-'))?;
        let created = format!("{}Z", field("Created:")?.strip_suffix(" +0000 UTC")?);
        let creates_state = field("Operation:") == Some("init");
        Some(Self {
            id: id.into(),
            who: field("Who:")?.into(),
            created: created.parse().ok()?,
            creates_state,
        })
    }

    /// Whether this user took it on this machine during a run that was killed, and no Terraform
    /// that is old enough to have taken it, such as one started by hand, still runs here.
    pub(super) fn was_left_by(&self, killed: &[Span], root: &Path) -> bool {
        let me = said("id", &["-un"]).zip(said("uname", &["-n"]));
        if !me.is_some_and(|(user, host)| self.was_taken_in(killed, &format!("{user}@{host}"))) {
            return false;
        }
        // Where there is no /proc, any Terraform may be working on this state.
        let shares_state = |pid: &str| {
            let dir = std::fs::read_link(format!("/proc/{pid}/cwd"));
            dir.ok().is_none_or(|dir| initialized_backend(&dir) == initialized_backend(root))
        };
        let look = || {
            let now = Timestamp::now();
            let is_held = match self.creates_state {
                true => Some(now < self.created + LONGEST_CREATION),
                false => {
                    said("ps", &["-A", "-o", "pid=", "-o", "etime=", "-o", "stat=", "-o", "comm="])
                        .map(|all| self.possible_holders(&all, now).into_iter().any(shares_state))
                }
            };
            Ok(match is_held {
                Some(true) => Poll::Pending("it may be alive".into()),
                known => Poll::Ready(known.is_some()),
            })
        };
        wait_for("the holder of the state's lock", WAIT_FOR_OTHERS, look).unwrap_or(false)
    }

    fn was_taken_in(&self, runs: &[Span], by: &str) -> bool {
        let is_within = |(start, end): &Span| (*start..=*end + UNSEEN).contains(&self.created);
        self.who == by && runs.iter().any(is_within)
    }

    /// The ids of the living Terraforms that are at least as old as the lock.
    fn possible_holders<'p>(&self, processes: &'p str, now: Timestamp) -> Vec<&'p str> {
        // `ps` rounds an age down to the second.
        let age = now.duration_since(self.created).as_secs() - 1;
        let holder = |line: &'p str| {
            let [pid, elapsed, state, .., program] =
                line.split_whitespace().collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let may_hold = matches!(program.rsplit('/').next(), Some("terraform" | "tofu"))
                && !state.starts_with('Z')
                && seconds(elapsed).is_none_or(|it| it >= age);
            may_hold.then_some(pid)
        };
        processes.lines().filter_map(holder).collect()
    }
}

/// The backend with which a root was initialised.
pub fn initialized_backend(root: &Path) -> Value {
    let dir = root.join(std::env::var_os("TF_DATA_DIR").unwrap_or(".terraform".into()));
    let text = std::fs::read(dir.join("terraform.tfstate")).unwrap_or_default();
    serde_json::from_slice::<Value>(&text).unwrap_or_default()["backend"].clone()
}

/// From `[[DAYS-]HOURS:]MINUTES:SECONDS`.
fn seconds(elapsed: &str) -> Option<i64> {
    let parts = elapsed.rsplit([':', '-']).zip([1, 60, 3600, 86400]);
    parts.map(|(part, unit)| Some(part.parse::<i64>().ok()? * unit)).sum()
}

fn said(program: &str, arguments: &[&str]) -> Option<String> {
    let output = tenure_files::program::command(program).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_lock_of_a_killed_run_of_this_machine_is_abandoned() {
        let message = "Error message: locked\nLock Info:\n  ID:        0a-1b\n  Who:       me@here\n  \
                       Created:   2026-01-01 10:00:05.25 +0000 UTC\n";
        let lock = StateLock::in_message(message.as_bytes()).unwrap();
        let at = |time: &str| format!("2026-01-01T10:{time}Z").parse::<Timestamp>().unwrap();
        let (during, now) = ([(at("00:04"), at("00:09"))], at("02:05"));
        assert!(lock.was_taken_in(&during, "me@here") && !lock.was_taken_in(&during, "me@there"));
        assert!(!lock.was_taken_in(&[(at("00:01"), at("00:03"))], "me@here"));
        let processes =
            "1 1-00:00:00 S sh\n2 00:10 S terraform\n3 02:00 Z terraform\n4 02:00 Sl /bin/tofu";
        assert_eq!(lock.possible_holders(processes, now), ["4"]);
    }
}
