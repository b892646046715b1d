//! How well a state or plan fits a root.

use std::collections::BTreeSet;

use tenure_model::terraform::{Root, is_within, without_keys};
use tenure_model::{Json, unknown};

use super::Sources;
use crate::code::Options;
use crate::stored::Stored;

/// Arguments that tell two uses of the same code apart.
const NAMES: &[&str] = &[
    "/manifest/metadata/name",
    "/manifest/metadata/namespace",
    "/metadata/0/name",
    "/metadata/0/namespace",
    "/name",
    "/namespace",
    "/yaml_body",
];

/// Evidence, the strongest first.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Fit {
    same_directory: bool,
    /// It is a plan that starts from the root's state.
    same_state: bool,
    /// How many of its resource blocks the code has.
    blocks: usize,
    /// Names that are equal, less those that cannot be.
    names: isize,
    /// The file's path names the root's environment or directory.
    mentions: usize,
}

impl Fit {
    /// `None` when it does not fit at all.
    pub(super) fn of(stored: &Stored, sources: &Sources, options: &Options) -> Option<Self> {
        let same_state = sources.state.as_ref().is_some_and(|state| state.is_same_state(stored));
        let Some(root) = sources.code_alone(options) else {
            return same_state.then(|| Self { same_state, ..Self::default() });
        };
        let managed = stored.instances.iter().filter(|(_, instance)| !instance.is_data);
        let theirs: BTreeSet<_> = managed.map(|(address, _)| without_keys(address)).collect();
        let ours: BTreeSet<_> = root.resources.iter().map(|it| without_keys(&it.address)).collect();
        let unread = root.code.iter().flat_map(|code| &code.unread_modules);
        let unread: Vec<_> = unread.map(|module| without_keys(&module.name)).collect();
        let has = |block: &&String| {
            ours.contains(*block) || unread.iter().any(|module| is_within(block, module))
        };
        let blocks = theirs.iter().filter(has).count();
        // A plan lies where it was made, even if the change deletes every resource.
        let same_directory = root.path == stored.dir
            && (blocks > 0
                || theirs.is_empty()
                || stored.plan.is_some()
                || stored.workspace.is_some());
        let fits = same_directory || same_state || (blocks > 0 && blocks * 2 >= theirs.len());
        let (names, mentions) = (names(stored, root), mentions(stored, root));
        fits.then_some(Self { same_directory, same_state, blocks, names, mentions })
    }
}

fn names(stored: &Stored, root: &Root) -> isize {
    let pairs = root.resources.iter().filter_map(|resource| {
        Some((
            &resource.code.as_ref()?.attributes,
            stored.instances.get(&resource.address)?.latest()?,
        ))
    });
    let texts = pairs.flat_map(|(code, state)| {
        NAMES
            .iter()
            .filter_map(|name| Some((code.pointer(name)?.text(), state.pointer(name)?.text())))
    });
    texts
        .map(|(code, state)| {
            isize::from(code == state) - isize::from(!unknown::may_equal(code, state))
        })
        .sum()
}

fn mentions(stored: &Stored, root: &Root) -> usize {
    let tail: Vec<_> =
        stored.path.iter().rev().take(2).map(|part| part.to_string_lossy()).collect();
    let directory = root.path.file_name().and_then(|name| name.to_str());
    let is_mentioned = |name: &&str| {
        tail.iter().any(|part| {
            part.split('.').chain(part.split(['.', '-', '_'])).any(|word| word == *name)
        })
    };
    root.environment.as_deref().into_iter().chain(directory).filter(is_mentioned).count()
}
