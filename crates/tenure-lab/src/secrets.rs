//! Runs tenure where secrets are planted, and searches all that comes out.
//!
//! A planted secret is [`MARK`], a hyphen and its place, such as `planted-helm-set`.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::run::or_panic;
use crate::{Lab, Ran, Run, binary, tools};

pub const MARK: &str = "planted";

/// Gives tenure directories of its own, so that whatever it keeps can be searched.
pub struct Searcher {
    out: PathBuf,
    state: PathBuf,
}

impl Searcher {
    pub fn new(lab: &Lab) -> Self {
        Self { out: lab.scratch_dir("out"), state: lab.scratch_dir("state") }
    }

    /// Holds the cache and temporary files. Anything else that is put there is searched too.
    pub fn out(&self) -> &Path {
        &self.out
    }

    pub fn command(&self, lab: &Lab) -> Command {
        let mut command = lab.command(binary());
        command.env("TENURE_CACHE_DIR", self.out.join("cache")).env("TMPDIR", &self.out);
        command.env("TENURE_STATE_DIR", &self.state);
        command
    }

    /// Runs tenure in a checkout. Panics if it prints a secret, writes one to a file or commit that
    /// did not have it, or keeps one anywhere but in a private backup.
    #[track_caller]
    pub fn tenure(&self, lab: &Lab, dir: &Path, arguments: &str) -> Ran {
        let before = in_checkout(dir);
        let ran = Ran::of(self.command(lab), dir, arguments);
        let printed = format!("{}{}", ran.stdout, ran.stderr);
        let mut found = &in_checkout(dir) - &before;
        found.extend(leaks("the output", &printed));
        found.extend(self.kept());
        assert!(found.is_empty(), "after `tenure {arguments}`: {found:#?}\n{printed}");
        ran
    }

    /// The secrets in tenure's directories, apart from those in private backups.
    pub fn kept(&self) -> Vec<String> {
        let is_private_backup = |file: &PathBuf| {
            file.starts_with(self.state.join("backups"))
                && or_panic(file.metadata()).permissions().mode() & 0o777 == 0o600
        };
        let files = [&self.out, &self.state].into_iter().flat_map(|dir| files_under(dir));
        files.filter(|file| !is_private_backup(file)).flat_map(|file| in_file(&file)).collect()
    }

    /// Whether some backup holds a secret, which shows that a run had one in hand.
    pub fn has_backed_up_a_secret(&self) -> bool {
        files_under(&self.state.join("backups")).iter().any(|file| !in_file(file).is_empty())
    }
}

/// Each word of `text` that has the mark, plain or at any offset in base64.
pub fn leaks(what: &str, text: &str) -> Vec<String> {
    let encoded = (0..3).map(|offset: usize| {
        let bytes = [&[0; 2][..offset], MARK.as_bytes()].concat();
        STANDARD_NO_PAD.encode(&bytes)[(offset * 4).div_ceil(3)..bytes.len() * 4 / 3].to_owned()
    });
    let spellings: Vec<String> = encoded.chain([MARK.into()]).collect();
    let starts = spellings.iter().flat_map(|spelling| text.match_indices(spelling));
    let ends_word = |c: char| !c.is_ascii_alphanumeric() && c != '-';
    let words = starts.filter_map(|(start, _)| text[start..].split(ends_word).next());
    words.map(|word| format!("{what} has {word}")).collect()
}

/// The secrets in each file that Git does not ignore, now or in any commit, and in commit messages.
fn in_checkout(dir: &Path) -> BTreeSet<String> {
    let git = |words: &str| tools::command("git").current_dir(dir).args(words.split(' ')).run();
    let mut found = BTreeSet::new();
    for file in git("ls-files -z --cached --others --exclude-standard").split('\0') {
        found.extend(in_file(&dir.join(file)));
    }
    let mut place = String::new();
    for line in git("log --all --patch --unified=0 --no-renames --format=commit%n%B").lines() {
        match line.strip_prefix("diff --git ").and_then(|files| files.rsplit_once(" b/")) {
            Some((_, file)) => place = dir.join(file).display().to_string(),
            None if line == "commit" => place = "a commit message".into(),
            None => found.extend(leaks(&place, line)),
        }
    }
    found
}

fn in_file(file: &Path) -> Vec<String> {
    let content = std::fs::read(file).unwrap_or_default();
    leaks(&file.display().to_string(), &String::from_utf8_lossy(&content))
}

fn files_under(dir: &Path) -> Vec<PathBuf> {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let within = |entry: std::fs::DirEntry| match or_panic(entry.file_type()) {
        kind if kind.is_dir() => files_under(&entry.path()),
        kind => Vec::from_iter(kind.is_file().then(|| entry.path())),
    };
    entries.flat_map(within).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Project;

    #[test]
    fn the_search_sees_through_base64() {
        for before in ["", "a", "a:"] {
            let encoded = STANDARD_NO_PAD.encode(format!("{before}planted-here"));
            assert_eq!(leaks("it", &encoded).len(), 1);
        }
    }

    #[test]
    fn a_secret_is_found_in_a_new_file_a_past_commit_and_a_message() {
        let project = Project::new("-- a --\nplanted-own");
        let (repo, before) = (&project.repo, in_checkout(project.repo.dir()));
        repo.write("b", "planted-past").commit("Add planted-message");
        repo.write("b", "").commit("Empty it");
        repo.write("c", "planted-own");
        assert_eq!((&in_checkout(repo.dir()) - &before).len(), 3);
    }
}
