//! Against real repositories, made with `git`.
#![cfg(test)]
#![cfg(unix)]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tenure_git::Repositories;

const URL: &str = "https://git.test/acme/platform";

fn git(dir: &Path, line: &str) -> String {
    let output = tenure_files::program::command("git")
        .current_dir(dir)
        .envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
        .args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
        .args(line.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// `apps/version` says `1.0.0` and `1.1.0` at those tags and `edited` in the working tree.
fn repository() -> (TempDir, PathBuf) {
    let scratch = tempfile::tempdir().unwrap();
    let top = scratch.path().canonicalize().unwrap().join("platform");
    fs::create_dir_all(top.join("apps")).unwrap();
    git(&top, "init -b main");
    git(&top, "remote add origin git@git.test:Acme/platform.git");
    fs::write(top.join("private"), "private").unwrap();
    fs::write(top.join(".gitattributes"), "* filter=trap export-ignore").unwrap();
    for version in ["1.0.0", "1.1.0"] {
        fs::write(top.join("apps/version"), version).unwrap();
        git(&top, "add .");
        git(&top, "commit -m release");
        git(&top, &format!("tag -a -m release v{version}"));
    }
    git(&top, "branch stable v1.0.0");
    fs::write(top.join("apps/version"), "edited").unwrap();
    (scratch, top)
}

fn open(path: &Path) -> Repositories {
    Repositories::new(&[path.to_owned()], &[], None).unwrap()
}

fn version(repositories: &Repositories, url: &str, revision: &str) -> String {
    let checkout = repositories.checkout(url, revision).unwrap();
    checkout.sandbox.read_text(&checkout.root.join("apps/version")).unwrap()
}

#[test]
fn a_revision_is_the_working_tree_or_comes_from_git() {
    let (_scratch, top) = repository();
    git(&top, "checkout -b pull-request");
    let commit = git(&top, "rev-parse --short stable");
    let repositories = open(&top);
    for revision in ["", "HEAD", "main", "refs/heads/main", "pull-request"] {
        assert_eq!(version(&repositories, URL, revision), "edited", "{revision}");
    }
    for revision in ["v1.0.0", "refs/tags/v1.0.0", "stable", &commit, "1.0.*"] {
        assert_eq!(version(&repositories, URL, revision), "1.0.0", "{revision}");
    }
    assert_eq!(version(&repositories, URL, ">=1.0.0"), "1.1.0");
    for absent in ["v2.0.0", "master", "--output=x"] {
        assert!(repositories.checkout(URL, absent).unwrap_err().help.contains("git fetch"));
    }
    let exported = repositories.checkout(URL, "stable").unwrap().root;
    assert_eq!(repositories.shown_path(&exported.join("apps")), top.join("apps"));
    drop(repositories);
    assert!(!exported.exists());
}

#[test]
fn the_default_branch_is_found_in_ci_checkouts_and_worktrees() {
    let (scratch, top) = repository();
    git(&top, "checkout --detach");
    git(&top, "branch -D main");
    assert_eq!(version(&open(&top), URL, "master"), "edited");

    git(&top, "update-ref refs/remotes/origin/stable stable");
    git(&top, "symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/stable");
    git(&top, "worktree add --detach ../linked v1.1.0");
    assert_eq!(version(&open(&scratch.path().join("linked")), URL, "stable"), "1.1.0");
}

#[test]
fn a_subdirectory_knows_its_remotes_and_stays_the_limit() {
    let (_scratch, top) = repository();
    let repositories = open(&top.join("apps"));
    for (revision, expected) in [("main", "edited"), ("v1.0.0", "1.0.0")] {
        assert_eq!(version(&repositories, URL, revision), expected);
        let checkout = repositories.checkout(URL, revision).unwrap();
        assert!(checkout.sandbox.read_text(&checkout.root.join("private")).is_err());
    }
    assert_eq!(repositories.guess("other", "apps").unwrap().root, top);
    assert!(["private", ".", "absent"].iter().all(|p| repositories.guess("other", p).is_none()));
}

#[test]
fn a_plain_directory_stands_for_every_revision() {
    let (_scratch, top) = repository();
    fs::remove_dir_all(top.join(".git")).unwrap();
    let repositories = Repositories::new(&[], &[(format!("{URL}.git"), top)], None).unwrap();
    assert_eq!(version(&repositories, URL, "v9"), "edited");
    let unavailable = repositories.checkout("https://me:hunter2@git.test/other", "").unwrap_err();
    assert_eq!(unavailable.help, "pass --repo https://git.test/other=DIR, or --fetch");
}

#[test]
fn nothing_that_the_repository_configures_runs() {
    let (scratch, top) = repository();
    let mark = scratch.path().join("ran");
    let trap = format!("touch\t{}", mark.display());
    for key in ["filter.trap.smudge", "core.fsmonitor", "core.pager"] {
        git(&top, &format!("config {key} {trap}"));
    }
    let cache = Some(scratch.path().join("cache"));
    let repositories = Repositories::new(std::slice::from_ref(&top), &[], cache).unwrap();
    assert_eq!(version(&repositories, URL, "v1.0.0"), "1.0.0");
    assert!(repositories.checkout(&format!("ext::touch {}", mark.display()), "").is_err());
    assert!(!mark.exists());
}

/// Serves the files of a Git directory, which is all that Git's plain HTTP protocol needs.
fn serve(git_dir: PathBuf) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split([' ', '?']).nth(1).unwrap();
            let body = fs::read(git_dir.join(&path[1..]));
            let status = if body.is_ok() { 200 } else { 404 };
            write!(stream, "HTTP/1.0 {status} -\r\n\r\n").unwrap();
            stream.write_all(&body.unwrap_or_default()).unwrap();
        }
    });
    port
}

#[test]
fn fetching_keeps_no_credentials_and_reads_no_local_repository() {
    let (scratch, top) = repository();
    git(&top, "update-server-info");
    let url = format!("http://me:hunter2@127.0.0.1:{}/", serve(top.join(".git")));
    let cache = scratch.path().join("cache");
    let repositories = Repositories::new(&[], &[], Some(cache.clone())).unwrap();
    assert_eq!(version(&repositories, &url, ""), "1.1.0");
    assert_eq!(version(&repositories, &url, "~1.0"), "1.0.0");
    assert!(repositories.checkout(&url, "v3.0.0").unwrap_err().why.ends_with("no revision v3.0.0"));
    assert!(repositories.checkout(&format!("file://{}", top.display()), "").is_err());
    let search =
        tenure_files::program::command("grep").args(["-r", "hunter2"]).arg(cache).status().unwrap();
    assert_eq!(search.code(), Some(1));
}
