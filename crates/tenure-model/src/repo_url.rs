//! The many spellings of one repository's URL.

use crate::unknown;

/// Hosts that are another door to the same service.
const HOST_ALIASES: &[(&str, &str)] = &[
    ("altssh.bitbucket.org", "bitbucket.org"),
    ("altssh.gitlab.com", "gitlab.com"),
    ("ssh.dev.azure.com", "dev.azure.com"),
    ("ssh.github.com", "github.com"),
    ("vs-ssh.visualstudio.com", "dev.azure.com"),
    ("www.github.com", "github.com"),
];

/// Query parameters that hold no secret.
const PUBLIC_PARAMETERS: &[&str] = &["archive", "depth", "ref", "version"];

/// One text for every spelling of a repository: `host/path`, or the path of a local one.
/// It holds no credentials, and drops a module source's `//subdirectory` and `?ref=`.
pub fn normalize(url: &str) -> String {
    let url = Url::split(url);
    let (place, _) = url.rest.split_once(['?', '#']).unwrap_or((url.rest, ""));
    let place = place.split_once("//").map_or(place, |(repository, _)| repository);
    let place = place.trim_end_matches('/');
    if url.scheme.ends_with("file://") || place.starts_with(['/', '.']) {
        return without_suffix(place).to_owned();
    }
    if unknown::is_blank(place) {
        return place.to_owned();
    }
    let place = place.to_lowercase();
    let (host, path) = host_and_path(&place, url.scheme.contains("://"));
    let mut segments: Vec<&str> = without_suffix(path).split('/').collect();
    segments.retain(|segment| !segment.is_empty());
    let mut host = HOST_ALIASES.iter().find(|(alias, _)| *alias == host).map_or(host, |(_, to)| to);
    if let Some(organization) = host.strip_suffix(".visualstudio.com") {
        segments.retain(|segment| *segment != "defaultcollection");
        segments.insert(0, organization);
        host = "dev.azure.com";
    }
    match (host, segments.as_slice()) {
        ("dev.azure.com", ["v3", rest @ ..]) => segments = rest.to_vec(),
        // A repository that is named after its project may leave the project out.
        ("dev.azure.com", &[owner, "_git", name]) => segments = vec![owner, name, name],
        // Bitbucket Data Center serves HTTP, and only HTTP, under `/scm`.
        (_, &["scm", project, name]) => segments = vec![project, name],
        _ => {}
    }
    segments.retain(|segment| *segment != "_git");
    segments.insert(0, host);
    segments.join("/")
}

/// The URL as written, fit to be shown. An SSH user such as `git@` is no secret and stays.
pub fn without_credentials(url: &str) -> String {
    let Url { scheme, user, rest } = Url::split(url);
    let user = if login(url).is_some() { "" } else { user };
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let is_public =
        |pair: &&str| pair.split_once('=').is_some_and(|(key, _)| PUBLIC_PARAMETERS.contains(&key));
    let query = query.split('&').filter(is_public).collect::<Vec<_>>().join("&");
    let mark = if query.is_empty() { "" } else { "?" };
    format!("{scheme}{user}{place}{mark}{query}")
}

/// What stands before the `@`, unless that is only an SSH user.
pub(crate) fn login(url: &str) -> Option<&str> {
    let Url { scheme, user, .. } = Url::split(url);
    let is_ssh = scheme.contains("ssh") || !scheme.contains("://");
    user.strip_suffix('@').filter(|user| !user.is_empty() && (!is_ssh || user.contains(':')))
}

/// Whether what follows an `@` is an image's digest, and so no host.
pub(crate) fn is_digest(text: &str) -> bool {
    text.starts_with("sha256:") || text.starts_with("sha512:")
}

/// Three stretches that together are the URL.
struct Url<'a> {
    /// Such as `git::https://`; may be empty.
    scheme: &'a str,
    /// With its `@`; may be empty.
    user: &'a str,
    rest: &'a str,
}

impl<'a> Url<'a> {
    fn split(url: &'a str) -> Self {
        let url = url.trim();
        let forced = if url.starts_with("git::") { "git::".len() } else { 0 };
        let (scheme, rest) = url.split_at(url.find("://").map_or(forced, |at| at + 3));
        let authority = &rest[..first_slash(rest).unwrap_or(rest.len())];
        // People leave the `/` in a password unescaped, so that it seems to end the authority.
        let is_cut_password = scheme.contains("://")
            && !authority.ends_with(']')
            && authority.rsplit_once(':').is_some_and(|(_, port)| !is_port(port));
        let at = authority.rfind('@').or_else(|| rest.find('@').filter(|_| is_cut_password));
        let at = at.filter(|at| !is_digest(&rest[at + 1..]));
        let (user, rest) = rest.split_at(at.map_or(0, |at| at + 1));
        Self { scheme, user, rest }
    }
}

/// The first `/` that is not inside a stand-in.
fn first_slash(text: &str) -> Option<usize> {
    let mut inside = false;
    text.find(|c| {
        inside = c == unknown::OPEN || (inside && c != unknown::CLOSE);
        c == '/' && !inside
    })
}

/// One host serves a repository on several ports, so a port counts only on this machine.
fn host_and_path(place: &str, has_scheme: bool) -> (&str, &str) {
    let (authority, path) = place.split_at(first_slash(place).unwrap_or(place.len()));
    match authority.rsplit_once(':') {
        Some((_, tail)) if tail.ends_with(']') => (authority, path),
        Some(("localhost" | "127.0.0.1" | "[::1]", port)) if is_port(port) => (authority, path),
        Some((host, port)) if is_port(port) && (has_scheme || !path.is_empty()) => (host, path),
        Some((host, _)) => (host, &place[host.len() + 1..]),
        None => (authority, path),
    }
}

fn is_port(text: &str) -> bool {
    text.parse::<u16>().is_ok()
}

fn without_suffix(path: &str) -> &str {
    path.strip_suffix(".git").unwrap_or(path).trim_end_matches('/')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::unknown::marked;

    fn assert_all(expected: &str, spellings: &[&str]) {
        for spelling in spellings {
            assert_eq!(normalize(spelling), expected, "{spelling}");
        }
    }

    #[test]
    fn spellings_of_one_repository_are_equal() {
        assert_all(
            "github.com/acme/platform",
            &[
                "https://github.com/Acme/Platform.git/",
                " git@github.com:acme/platform.git\n",
                "github.com:/acme/platform",
                "ssh://git@ssh.github.com:443/acme/platform",
                "ssh://git@github.com:acme/platform.git",
                "git://github.com/acme/platform",
                "git::https://user:p@ss@github.com/acme/platform.git//modules/x?ref=v1",
                "git::git@github.com:acme/platform.git?ref=a/b",
                "https://user:pa/ss@github.com/acme/platform",
                &marked("https://‹data.x(a/b).token›@github.com/acme/platform"),
                "github.com/acme/platform",
            ],
        );
        assert_all(
            "dev.azure.com/acme/ops/ops",
            &[
                "https://acme@dev.azure.com/acme/Ops/_git/ops",
                "https://dev.azure.com/acme/_git/ops",
                "git@ssh.dev.azure.com:v3/acme/ops/ops",
                "https://acme.visualstudio.com/DefaultCollection/ops/_git/ops",
                "acme@vs-ssh.visualstudio.com:v3/acme/ops/ops",
            ],
        );
        assert_all("git.test/a/b", &["https://git.test/scm/a/b.git", "ssh://git.test:7999/a/b"]);
        assert_all("ghcr.io/acme/charts", &["oci://ghcr.io/acme/charts/", "ghcr.io/acme/charts"]);
        assert_all("/srv/Repo", &["file:///srv/Repo.git", "/srv/Repo/.git", "/srv/Repo/"]);
        assert_ne!(normalize("http://127.0.0.1:81/a"), normalize("http://127.0.0.1:82/a"));
    }

    #[test]
    fn credentials_are_not_shown() {
        for (url, shown) in [
            ("https://token@git.test/a.git", "https://git.test/a.git"),
            ("https://me:a/b@git.test:8443/a", "https://git.test:8443/a"),
            ("git::ssh://git@git.test/a?sshkey=KEY&ref=v1", "git::ssh://git@git.test/a?ref=v1"),
            ("bot:pw@git.test:a.git", "git.test:a.git"),
            ("git@git.test:a/b.git", "git@git.test:a/b.git"),
            ("oci://registry.test:5000/a@sha256:00", "oci://registry.test:5000/a@sha256:00"),
        ] {
            assert_eq!(without_credentials(url), shown);
        }
    }
}
