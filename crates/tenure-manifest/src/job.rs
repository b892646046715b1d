//! One run of a program, described by everything that goes into it.

use std::collections::BTreeMap;
use std::ffi::OsString;

use tenure_model::BlindSpot;

use crate::cache::{Cache, Key};
use crate::input::Bytes;
use crate::program::{self, Program, ProgramError};

/// The last byte of a cache entry says whether it is output or an error message.
const PRINTED: char = '0';
const REFUSED: char = '1';

#[derive(Clone, Default)]
pub(crate) struct Job {
    /// The working directory's content, by relative path.
    pub(crate) files: BTreeMap<String, Bytes>,
    pub(crate) args: Vec<String>,
    /// For a job that talks to a cluster: the variables with which it gets there.
    pub(crate) environment: Option<Vec<(OsString, OsString)>>,
}

impl Job {
    pub(crate) fn add(&mut self, path: impl Into<String>, text: &str) {
        self.files.insert(path.into(), text.as_bytes().into());
    }

    /// What `program` prints for this job, now or in an earlier run.
    pub(crate) fn output(&self, program: &Program, cache: &Cache) -> Result<String, ProgramError> {
        let key = self.key(program);
        let cached = cache.get(&key).and_then(|entry| String::from_utf8(entry).ok());
        let mut entry = match cached {
            Some(entry) => entry,
            None => {
                let entry = match self.run(program) {
                    Ok(output) => format!("{output}{PRINTED}"),
                    Err(ProgramError::Refused(message)) => format!("{message}{REFUSED}"),
                    Err(failure) => return Err(failure),
                };
                cache.put(&key, entry.as_bytes());
                entry
            }
        };
        if entry.pop() == Some(PRINTED) { Ok(entry) } else { Err(ProgramError::Refused(entry)) }
    }

    fn key(&self, program: &Program) -> Key {
        let header = format!("{} {:?}", program.identity, self.args);
        let files = self.files.iter().flat_map(|(path, bytes)| [path.as_bytes(), bytes]);
        Key::of([header.as_bytes()].into_iter().chain(files))
    }

    pub(crate) fn run(&self, program: &Program) -> Result<String, ProgramError> {
        let scratch = tenure_files::private_directory()?;
        let mut command = program.command(scratch.path())?;
        for (path, bytes) in &self.files {
            let path = scratch.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap_or(scratch.path()))?;
            std::fs::write(path, bytes)?;
        }
        program::run(command.envs(self.environment.iter().flatten().cloned()).args(&self.args))
    }
}

impl ProgramError {
    /// The blind spot that this leaves. `explain` turns the program's message into a safe one.
    pub(crate) fn blind_spot(
        &self,
        program: &str,
        what: &str,
        explain: impl FnOnce(&str) -> String,
    ) -> BlindSpot {
        let by_hand = format!("run {program} on it by hand to see the whole message");
        let (why, help) = match self {
            Self::NotInstalled => {
                (format!("{program} is not on the PATH"), format!("install {program}"))
            }
            Self::Stopped(why) => (format!("{program} {why}"), by_hand),
            Self::Refused(message) => (format!("{program} failed: {}", explain(message)), by_hand),
        };
        BlindSpot::new(what, why, help)
    }
}

/// Our own words for a program's message, from a table of its phrases.
pub(crate) fn cause(message: &str, causes: &[(&str, &'static str)]) -> &'static str {
    let known = causes.iter().find(|(phrase, _)| message.contains(phrase));
    known.map_or("its message is withheld, as it may quote a secret", |(_, cause)| cause)
}
