//! The checkout of a writing command. It is the user's own, so Git runs with their hooks, keys and
//! identity, and may ask them questions.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tenure_files::relative;
use tenure_model::repo_url;

use crate::command::users_git;

const BOM: &str = "\u{feff}";
const MOST_LINES_QUOTED: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkTree {
    pub top: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum WorkTreeError {
    #[error("cannot run git; is it installed? {0}")]
    NoGit(#[from] std::io::Error),
    #[error("`git {verb}` failed in {}: {said}", relative(top).display())]
    Failed { verb: String, top: PathBuf, said: String },
    #[error("`git {0}` printed what is not UTF-8 text")]
    NotText(String),
    #[error("{0} has no {1}; name one with --branch")]
    NoBranch(String, String),
}

type Result<T> = std::result::Result<T, WorkTreeError>;

impl WorkTree {
    pub fn around(path: &Path) -> Option<Self> {
        path.ancestors().find(|dir| dir.join(".git").exists()).map(|top| Self { top: top.into() })
    }

    /// For questions whose paths are relative to the working directory, which need be in no checkout.
    pub fn here() -> Self {
        Self { top: ".".into() }
    }

    pub fn holds(&self, path: &Path) -> bool {
        Self::around(path).as_ref() == Some(self)
    }

    /// A path as a repository names it.
    pub fn name_of(&self, path: &Path) -> String {
        let inside = path.strip_prefix(&self.top).unwrap_or(path).iter();
        let name = inside.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        if name.is_empty() { ".".into() } else { name }
    }

    fn remote(&self) -> Result<Option<String>> {
        let remotes = self.run(&["remote"])?;
        let origin = remotes.lines().find(|name| *name == "origin");
        Ok(origin.or(remotes.lines().next()).map(str::to_owned))
    }

    /// Its remote's URL, less any password or token.
    pub fn url(&self) -> Result<Option<String>> {
        let Some(remote) = self.remote()? else { return Ok(None) };
        let url = self.run(&["config", "--get", &format!("remote.{remote}.url")])?;
        let url = url.trim();
        Ok(Some(if url.starts_with("http") {
            repo_url::without_credentials(url)
        } else {
            url.into()
        }))
    }

    /// Fetches, and gives the commit at the tip of `branch` or of the default one. `None` for a
    /// checkout with no remote, where there is nothing to merge into.
    pub fn fetch(&self, branch: Option<&str>) -> Result<Option<String>> {
        let Some(remote) = self.remote()? else { return Ok(None) };
        let wanted = branch.map_or("HEAD".into(), |branch| format!("refs/heads/{branch}"));
        let listed = self.run(&["ls-remote", "--", &remote, &wanted])?;
        let tip = listed.lines().find_map(|line| line.strip_suffix(&format!("\t{wanted}")));
        let tip = tip.ok_or_else(|| WorkTreeError::NoBranch(remote.clone(), wanted.clone()))?;
        if !self.has(tip) {
            self.run(&["fetch", "--quiet", "--", &remote, &wanted])?;
        }
        Ok(Some(tip.to_owned()))
    }

    /// Fetches unless the commit is here. Whoever then reads it reports its absence.
    pub fn seek(&self, commit: &str) {
        if !self.has(commit) {
            let _ = self.run(&["fetch", "--quiet"]);
        }
    }

    fn has(&self, object: &str) -> bool {
        self.run(&["cat-file", "-e", "--end-of-options", object]).is_ok()
    }

    pub fn text_at(&self, commit: &str, file: &Path) -> Result<Option<String>> {
        let object = format!("{commit}:{}", self.name_of(file));
        self.has(&object).then(|| self.content(&object, file)).transpose()
    }

    /// The branches that somebody could yet merge: this one, its upstream, and any with other commits.
    pub fn open_branches(&self) -> Result<Vec<String>> {
        let list = |which| {
            self.run(&[
                "for-each-ref",
                which,
                "--format=%(refname:short) %(upstream:short)",
                "refs/heads",
                "refs/remotes",
            ])
        };
        let listed = list("--no-merged=HEAD")? + &list("--points-at=HEAD")?;
        Ok(listed.split_whitespace().chain(["HEAD"]).map(str::to_owned).collect())
    }

    pub fn files_named(&self, name: &str) -> Result<Vec<PathBuf>> {
        let listed = self.run(&["ls-files", "-z", "--", &format!(":(glob)**/{name}")])?;
        Ok(listed.split_terminator('\0').map(|path| self.top.join(path)).collect())
    }

    /// The hash of the commit that a revision names.
    pub fn commit(&self, revision: &str) -> Result<Option<String>> {
        self.ask(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
    }

    /// A branch as it was last fetched or pushed, on whichever remote has it.
    pub fn published(&self, branch: &str) -> Result<Option<String>> {
        let remotes = self.ask(&["remote"])?.unwrap_or_default();
        let remotes = ["origin"].into_iter().chain(remotes.lines());
        let mut commits = remotes.map(|it| self.commit(&format!("refs/remotes/{it}/{branch}")));
        commits.find_map(Result::transpose).transpose()
    }

    /// The files under `paths` that are not as in a commit, untracked ones included.
    pub fn differing_from(&self, commit: &str, paths: &[&str]) -> Result<Vec<String>> {
        let changed = self.run(&[&["diff", "--name-only", commit, "--"], paths].concat())?;
        let new =
            self.run(&[&["ls-files", "--others", "--exclude-standard", "--"], paths].concat())?;
        Ok(changed.lines().chain(new.lines()).map(str::to_owned).collect())
    }

    /// Every line that a file has ever had.
    pub fn history_of(&self, file: &Path) -> Result<String> {
        let log = ["log", "--follow", "--patch", "--format=", "--no-color", "--no-ext-diff", "--"];
        self.run_on(&log, &[file])
    }

    /// The blob that `file` would be with this text. With `keep`, Git stores it.
    pub fn blob(&self, file: &Path, text: &str, keep: bool) -> Result<String> {
        let has_mark = std::fs::read(file).is_ok_and(|old| old.starts_with(BOM.as_bytes()));
        let path = format!("--path={}", self.name_of(file));
        let words = ["hash-object", "--stdin", &path, "-w"];
        let content = format!("{}{text}", if has_mark { BOM } else { "" });
        let printed = self.start(&words[..words.len() - usize::from(!keep)], &[], &content)?;
        Ok(String::from_utf8_lossy(&printed).trim().to_owned())
    }

    /// A blob's text, as it would be checked out at `file`.
    pub fn content(&self, object: &str, file: &Path) -> Result<String> {
        let path = format!("--path={}", self.name_of(file));
        let text = self.run(&["cat-file", "--filters", &path, "--end-of-options", object])?;
        Ok(text.trim_start_matches(BOM).to_owned())
    }

    /// `ours` with the change from `base` to `theirs`, unless they conflict.
    pub fn merge(&self, [ours, base, theirs]: [&str; 3]) -> Result<Option<String>> {
        let dir = tenure_files::private_directory()?;
        let mut files = Vec::new();
        for (name, text) in [("ours", ours), ("base", base), ("theirs", theirs)] {
            std::fs::write(dir.path().join(name), text)?;
            files.push(dir.path().join(name).display().to_string());
        }
        Ok(self.run(&["merge-file", "--stdout", &files[0], &files[1], &files[2]]).ok())
    }

    /// Those of `words` that the last commit has in some file.
    pub fn committed_among(&self, words: &[&str]) -> Result<Vec<String>> {
        // On the command line, anybody on this machine could read them.
        let search = ["grep", "--fixed-strings", "--only-matching", "-h", "-I", "-f", "-", "HEAD"];
        match self.start(&search, &[], &words.join("\n")) {
            Err(WorkTreeError::Failed { .. }) => Ok(Vec::new()),
            found => Ok(String::from_utf8_lossy(&found?).lines().map(str::to_owned).collect()),
        }
    }

    /// What Git answers, trimmed; `None` if it says no.
    pub fn ask(&self, words: &[&str]) -> Result<Option<String>> {
        match self.run_on(words, &[]) {
            Err(WorkTreeError::Failed { .. }) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// What Git prints, trimmed. `paths` are taken literally.
    pub fn run_on(&self, words: &[&str], paths: &[&Path]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.start(words, paths, "")?).trim().to_owned())
    }

    fn run(&self, words: &[&str]) -> Result<String> {
        let printed = self.start(words, &[], "")?;
        String::from_utf8(printed).map_err(|_| WorkTreeError::NotText(words[0].to_owned()))
    }

    fn start(&self, words: &[&str], paths: &[&Path], input: &str) -> Result<Vec<u8>> {
        let mut command = users_git();
        command.current_dir(&self.top).arg("--no-optional-locks");
        command.args((!paths.is_empty()).then_some("--literal-pathspecs"));
        command.args(words).args(paths.iter().map(OsStr::new));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes())).transpose()?;
        let output = child.wait_with_output()?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let said =
            said.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with("hint:"));
        let said = said.take(MOST_LINES_QUOTED).collect::<Vec<_>>().join(" ");
        Err(WorkTreeError::Failed { verb: words[0].to_owned(), top: self.top.clone(), said })
    }
}
