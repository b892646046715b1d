//! Who must review a change to each path, as GitHub and GitLab read `CODEOWNERS`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

#[derive(Clone, Debug, Default)]
pub struct CodeOwners {
    /// The checkouts whose top directory may be read.
    pub checkouts: Vec<Checkout>,
}

#[derive(Clone, Debug)]
pub struct Checkout {
    pub top: PathBuf,
    pub rules: Rules,
}

#[derive(Clone, Debug)]
pub enum Rules {
    Absent,
    Unreadable { file: PathBuf, why: String },
    Read { file: PathBuf, sections: Vec<Section> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    GitHub,
    GitLab,
}

/// Entries of which the last that matches decides. GitHub's file is one section.
#[derive(Clone, Debug)]
pub struct Section {
    patterns: GlobSet,
    /// One for each pattern.
    effects: Vec<Effect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Effect {
    Owned,
    Unowned,
    /// GitLab's `!`, which no later entry of the section undoes.
    Excluded,
}

impl CodeOwners {
    /// The checkout and the path within it, for a file that is not known to have an owner there.
    pub fn unowned<'f>(&self, file: &'f Path) -> Option<(&Checkout, &'f Path)> {
        let holders = self.checkouts.iter().filter(|checkout| file.starts_with(&checkout.top));
        let checkout = holders.max_by_key(|checkout| checkout.top.as_os_str().len())?;
        let path = file.strip_prefix(&checkout.top).ok()?;
        match &checkout.rules {
            Rules::Read { sections, .. } if sections.iter().any(|it| it.owns(path)) => None,
            _ => Some((checkout, path)),
        }
    }
}

impl Rules {
    /// A file with sections is GitLab's, whatever `dialect` says.
    pub fn parse(file: PathBuf, text: &str, dialect: Dialect) -> Self {
        let lines = || text.lines().map(str::trim).filter(|it| !it.starts_with('#'));
        let dialect =
            if lines().any(|it| header(it).is_some()) { Dialect::GitLab } else { dialect };
        let mut sections: BTreeMap<String, Vec<(Glob, Effect)>> = BTreeMap::new();
        let mut current = Header { name: "", optional: false, has_owners: false };
        for line in lines().filter(|line| !line.is_empty()) {
            match header(line) {
                Some(header) => current = header,
                None if current.optional => {}
                None => (sections.entry(current.name.to_lowercase()).or_default()).extend(entry(
                    line,
                    current.has_owners,
                    dialect,
                )),
            }
        }
        match sections.into_values().map(Section::new).collect() {
            Some(sections) => Self::Read { file, sections },
            None => Self::Unreadable { file, why: "its patterns are too large".into() },
        }
    }
}

impl Section {
    fn new(entries: Vec<(Glob, Effect)>) -> Option<Self> {
        let (mut patterns, mut effects) = (GlobSetBuilder::new(), Vec::new());
        for (glob, effect) in entries {
            patterns.add(glob);
            effects.push(effect);
        }
        Some(Self { patterns: patterns.build().ok()?, effects })
    }

    fn owns(&self, path: &Path) -> bool {
        let matches = self.patterns.matches(path);
        matches.iter().all(|&index| self.effects[index] != Effect::Excluded)
            && matches.iter().max().is_some_and(|&last| self.effects[last] == Effect::Owned)
    }
}

struct Header<'t> {
    name: &'t str,
    optional: bool,
    has_owners: bool,
}

/// GitLab's `^[Name][2] @default-owner`.
fn header(line: &str) -> Option<Header<'_>> {
    let (name, rest) = line.trim_start_matches('^').strip_prefix('[')?.split_once(']')?;
    let rest = rest.strip_prefix('[').and_then(|it| it.split_once(']')).map_or(rest, |it| it.1);
    (rest.is_empty() || rest.starts_with(char::is_whitespace)).then(|| Header {
        name,
        optional: line.starts_with('^'),
        has_owners: names_owner(rest),
    })
}

fn names_owner(text: &str) -> bool {
    text.split_whitespace().take_while(|word| !word.starts_with('#')).any(|it| it.contains('@'))
}

/// A line that the host would skip gives nothing.
fn entry(line: &str, has_default_owners: bool, dialect: Dialect) -> Vec<(Glob, Effect)> {
    let is_gap = |&(at, c): &(usize, char)| c.is_whitespace() && !line[..at].ends_with('\\');
    let (pattern, owners) =
        line.split_at(line.char_indices().find(is_gap).map_or(line.len(), |it| it.0));
    let (pattern, effect) = match pattern.strip_prefix('!') {
        _ if dialect == Dialect::GitHub && (pattern.starts_with('!') || pattern.contains('[')) => {
            return Vec::new();
        }
        Some(pattern) => (pattern, Effect::Excluded),
        None if names_owner(owners) || has_default_owners => (pattern, Effect::Owned),
        None => (pattern, Effect::Unowned),
    };
    let name = pattern.trim_matches('/').replace('{', r"\{").replace('}', r"\}");
    let anchored = pattern.starts_with('/') || (dialect == Dialect::GitHub && name.contains('/'));
    let base = if anchored { name } else { format!("**/{name}") };
    let inside = format!("{base}/**").trim_start_matches('/').to_owned();
    let globs = match dialect {
        _ if pattern.ends_with('/') => vec![inside],
        Dialect::GitHub if !pattern.ends_with("/*") => vec![base, inside],
        _ => vec![base],
    };
    let build = |glob: &String| {
        GlobBuilder::new(glob).literal_separator(true).backslash_escape(true).build().ok()
    };
    globs.iter().filter_map(build).map(|glob| (glob, effect)).collect()
}

#[cfg(test)]
mod tests {
    use super::Dialect::{GitHub, GitLab};
    use super::*;

    fn owned(text: &str, dialect: Dialect, path: &str) -> bool {
        let rules = Rules::parse(PathBuf::new(), text, dialect);
        let owners = CodeOwners { checkouts: vec![Checkout { top: "/r".into(), rules }] };
        owners.unowned(&Path::new("/r").join(path)).is_none()
    }

    #[test]
    fn the_two_hosts_read_patterns_differently() {
        for (text, on_github, on_gitlab) in [
            ("* @a", true, true),
            ("/gitops/ a@example.com\r\n", true, true),
            ("apps/ @a", true, true),
            ("*.yaml @a", true, true),
            ("/gitops/**/*.yaml @a", true, true),
            ("/gitops @a", true, false),
            ("apps/*.yaml @a", false, true),
            ("/gitops/* @a", false, false),
            ("/apps/ @a", false, false),
            ("* @a\n/gitops/apps/", false, false),
            ("/gitops/ # @a", false, false),
            ("* @a\n!*.yaml\n/gitops/ @a", true, false),
            ("/gitops/app[s]/ @a", false, true),
        ] {
            let found = [GitHub, GitLab].map(|it| owned(text, it, "gitops/apps/web.yaml"));
            assert_eq!(found, [on_github, on_gitlab], "{text}");
        }
        assert!(owned(r"/my\ apps/ @a", GitHub, "my apps/web.yaml"));
    }

    #[test]
    fn any_required_section_can_own_a_file() {
        for (text, expected) in [
            ("[Platform][2] @a\n/apps/", true),
            ("[Platform]\n/apps/ @a\n[Docs]\n/apps/", true),
            ("[Platform]\n/apps/ @a\n[platform]\n/apps/", false),
            ("^[Platform] @a\n/apps/ @b", false),
        ] {
            assert_eq!(owned(text, GitHub, "apps/web.yaml"), expected, "{text}");
        }
    }
}
