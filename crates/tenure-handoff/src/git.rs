//! What a handoff asks of Git beyond committing: what is merged, and how to undo an edit.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tenure_model::repo_url;

use crate::files::shown;

const BOM: &str = "\u{feff}";

/// Stands for the blob of a file that does not exist.
const NO_FILE: &str = "none";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Git {
    pub(crate) top: PathBuf,
}

impl Git {
    pub(crate) fn around(path: &Path) -> Option<Self> {
        path.ancestors().find(|dir| dir.join(".git").exists()).map(|top| Self { top: top.into() })
    }

    /// A path as a repository names it.
    pub(crate) fn name_of(&self, path: &Path) -> String {
        let inside = path.strip_prefix(&self.top).unwrap_or(path).iter();
        let name = inside.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        if name.is_empty() { ".".into() } else { name }
    }

    fn remote(&self) -> Result<Option<String>> {
        let remotes = self.run(&["remote"], "")?;
        let origin = remotes.lines().find(|name| *name == "origin");
        Ok(origin.or(remotes.lines().next()).map(str::to_owned))
    }

    /// Its remote's URL, less any password or token.
    pub(crate) fn url(&self) -> Result<Option<String>> {
        let Some(remote) = self.remote()? else { return Ok(None) };
        let url = self.run(&["config", "--get", &format!("remote.{remote}.url")], "")?;
        let url = url.trim();
        Ok(Some(if url.starts_with("http") {
            repo_url::without_credentials(url)
        } else {
            url.into()
        }))
    }

    /// Fetches, and gives the commit at the tip of `branch` or of the default one. `None` for a
    /// checkout with no remote, where there is nothing to merge into.
    pub(crate) fn fetch(&self, branch: Option<&str>) -> Result<Option<String>> {
        let Some(remote) = self.remote()? else { return Ok(None) };
        let wanted = branch.map_or("HEAD".into(), |branch| format!("refs/heads/{branch}"));
        let listed = self.run(&["ls-remote", "--", &remote, &wanted], "")?;
        let tip = listed.lines().find_map(|line| line.strip_suffix(&format!("\t{wanted}")));
        let tip =
            tip.with_context(|| format!("{remote} has no {wanted}; name one with --branch"))?;
        if !self.has(tip) {
            self.run(&["fetch", "--quiet", "--", &remote, &wanted], "")?;
        }
        Ok(Some(tip.to_owned()))
    }

    /// Fetches unless the commit is here. Whoever then reads it reports its absence.
    pub(crate) fn seek(&self, commit: &str) {
        if !self.has(commit) {
            let _ = self.run(&["fetch", "--quiet"], "");
        }
    }

    fn has(&self, object: &str) -> bool {
        self.run(&["cat-file", "-e", "--end-of-options", object], "").is_ok()
    }

    pub(crate) fn text_at(&self, commit: &str, file: &Path) -> Result<Option<String>> {
        let object = format!("{commit}:{}", self.name_of(file));
        self.has(&object).then(|| self.content(&object, file)).transpose()
    }

    /// The branches that somebody could yet merge: this one, its upstream, and any with other commits.
    pub(crate) fn open_branches(&self) -> Result<Vec<String>> {
        let list = |which| {
            self.run(
                &[
                    "for-each-ref",
                    which,
                    "--format=%(refname:short) %(upstream:short)",
                    "refs/heads",
                    "refs/remotes",
                ],
                "",
            )
        };
        let listed = list("--no-merged=HEAD")? + &list("--points-at=HEAD")?;
        Ok(listed.split_whitespace().chain(["HEAD"]).map(str::to_owned).collect())
    }

    pub(crate) fn files_named(&self, name: &str) -> Result<Vec<PathBuf>> {
        let listed = self.run(&["ls-files", "-z", "--", &format!(":(glob)**/{name}")], "")?;
        Ok(listed.split_terminator('\0').map(|path| self.top.join(path)).collect())
    }

    /// The blob that `file` would be with this text. With `keep`, Git stores it.
    pub(crate) fn blob(&self, file: &Path, text: Option<&str>, keep: bool) -> Result<String> {
        let Some(text) = text else { return Ok(NO_FILE.into()) };
        let has_mark = std::fs::read(file).is_ok_and(|old| old.starts_with(BOM.as_bytes()));
        let path = format!("--path={}", self.name_of(file));
        let words = ["hash-object", "--stdin", &path, "-w"];
        let content = format!("{}{text}", if has_mark { BOM } else { "" });
        Ok(self.run(&words[..words.len() - usize::from(!keep)], &content)?.trim().to_owned())
    }

    /// `now` without the change from one blob to the other, and with any made since.
    pub(crate) fn undo(
        &self,
        file: &Path,
        now: Option<String>,
        [before, after]: [&str; 2],
    ) -> Result<Option<String>> {
        let read = |blob| (blob != NO_FILE).then(|| self.content(blob, file)).transpose();
        let current = self.blob(file, now.as_deref(), false)?;
        if current == before {
            return Ok(now);
        }
        if current == after {
            return read(before);
        }
        if let (Some(now), Ok(Some(after)), Ok(Some(before))) = (now, read(after), read(before)) {
            let dir = tenure_files::private_directory()?;
            let versions = [("now", now), ("after", after), ("before", before)];
            let mut words = vec!["merge-file".to_owned(), "--stdout".to_owned()];
            for (name, text) in versions {
                std::fs::write(dir.path().join(name), text)?;
                words.push(dir.path().join(name).display().to_string());
            }
            if let Ok(merged) = self.run(&words.iter().map(String::as_str).collect::<Vec<_>>(), "")
            {
                return Ok(Some(merged));
            }
        }
        refuse!(
            "{} has changed since, in a way that tenure cannot undo its own edit", shown(file);
            "undo it by hand (`git diff {before} {after}` shows it), take the file out of the entry's `files` in tenure.toml, and run this again"
        )
    }

    fn content(&self, object: &str, file: &Path) -> Result<String> {
        let path = format!("--path={}", self.name_of(file));
        let text = self.run(&["cat-file", "--filters", &path, "--end-of-options", object], "")?;
        Ok(text.trim_start_matches(BOM).to_owned())
    }

    fn run(&self, words: &[&str], input: &str) -> Result<String> {
        let mut command = Command::new("git");
        command.current_dir(&self.top).args(words);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot run git; is it installed?")?;
        child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes())).transpose()?;
        let output = child.wait_with_output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        let said = said.lines().next().unwrap_or_default();
        ensure!(
            output.status.success(),
            "`git {}` failed in {}: {said}",
            words[0],
            shown(&self.top)
        );
        Ok(String::from_utf8(output.stdout)?)
    }
}
