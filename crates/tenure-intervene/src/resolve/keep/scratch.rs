//! A private copy of the working trees that an Application reads, in which edits are tried.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde_json::Value;
use tenure_actions::{Edits, Preview, temporary_dir};
use tenure_estate::Reader;
use tenure_files::{MAX_SOURCE_BYTES, Mirror, shown};
use tenure_model::argocd::{Application, RenderedSource, Settings};
use tenure_model::helm::Capabilities;
use tenure_model::{BlindSpot, FieldPath, Json, Manifest, ObjectId};

/// Directories that no render reads.
const NOT_COPIED: &[&str] = &[".git", ".terraform", ".terragrunt-cache", "node_modules"];

pub(super) struct Scratch {
    trees: Vec<Mirror>,
    reader: Reader,
    capabilities: Option<Capabilities>,
}

pub(super) struct Rendered {
    pub(super) objects: BTreeMap<ObjectId, Manifest>,
    pub(super) unstable: Vec<(ObjectId, FieldPath)>,
    pub(super) blind_spots: Vec<BlindSpot>,
    /// Their paths lie in the copy.
    pub(super) sources: Vec<RenderedSource>,
}

impl Scratch {
    /// A source that is fixed at a tag or a commit is read as before, so no edit reaches it.
    pub(super) fn new(
        reader: &Reader,
        app: &Application,
        capabilities: Option<Capabilities>,
    ) -> Result<Self> {
        let (mut sources, mut trees) = (reader.sources.clone(), Vec::<Mirror>::new());
        for source in app.sources().into_iter().filter(|source| source["chart"].is_null()) {
            let url = source["repoURL"].text();
            let Some(checkout) = reader
                .repositories
                .checkout(url, source["targetRevision"].text())
                .ok()
                .filter(|it| it.commit.is_none())
            else {
                continue;
            };
            if trees.iter().all(|tree| tree.original != checkout.root) {
                let is_read = |path: &Path| {
                    (checkout.sandbox.contains(path)
                        || sources.paths.iter().any(|given| given.starts_with(path)))
                        && !NOT_COPIED.iter().any(|name| path.ends_with(name))
                        && path.symlink_metadata().is_ok_and(|it| it.len() <= MAX_SOURCE_BYTES)
                };
                let tree = Mirror::new(&checkout.root, temporary_dir("scratch")?)?;
                tree.add(&checkout.root, is_read)
                    .with_context(|| format!("cannot copy {}", shown(&checkout.root)))?;
                trees.push(tree);
            }
            let tree = trees.iter().find(|tree| tree.original == checkout.root);
            sources.repositories.extend(tree.map(|tree| (url.to_owned(), tree.copy.clone())));
        }
        Ok(Self { trees, reader: Reader::new(sources)?, capabilities })
    }

    pub(super) fn render(&self, app: &Application, settings: &Settings) -> Rendered {
        // A renderer remembers what it has read, so each render gets a new one.
        let fresh = Reader::new(self.reader.sources.clone());
        let reader = fresh.as_ref().unwrap_or(&self.reader);
        let sources = reader.render(app, settings, self.capabilities.as_ref());
        let renderings = || sources.iter().map(|source| &source.rendering);
        Rendered {
            objects: renderings()
                .flat_map(|it| &it.manifests)
                .map(|it| (it.id.clone(), it.clone()))
                .collect(),
            unstable: renderings().flat_map(|it| it.unstable.clone()).collect(),
            blind_spots: renderings().flat_map(|it| it.blind_spots.clone()).collect(),
            sources,
        }
    }

    /// The real file behind one of the copy.
    pub(super) fn original(&self, copied: &Path) -> Option<PathBuf> {
        self.trees.iter().find_map(|tree| tree.original_of(copied))
    }

    /// Whether a real file, with links resolved, is one that may be edited.
    pub(super) fn holds(&self, real: &Path) -> bool {
        self.trees.iter().filter_map(|tree| tree.copy_of(real)).any(|copy| copy.exists())
    }

    pub(super) fn take(&self, edits: &Edits) -> Result<()> {
        edits.changed().try_for_each(|(path, text)| self.put(path, text))
    }

    /// Gives a file the text that it has with `edits`.
    pub(super) fn undo(&self, file: &Path, edits: &mut Edits) -> Result<()> {
        self.put(file, edits.text(file)?.as_deref())
    }

    fn put(&self, real: &Path, text: Option<&str>) -> Result<()> {
        Ok(self.trees.iter().try_for_each(|tree| tree.write(real, text))?)
    }
}

impl Rendered {
    /// A render cannot tell that a custom kind has no namespace.
    pub(super) fn is(&self, rendered: &ObjectId, live: &ObjectId) -> bool {
        rendered == live
            || (live.namespace.is_empty()
                && rendered.is(&live.group, &live.kind)
                && rendered.name == live.name)
    }

    pub(super) fn manifest(&self, live: &ObjectId) -> Option<&Manifest> {
        self.objects.values().find(|manifest| self.is(&manifest.id, live))
    }

    pub(super) fn body(&self, live: &ObjectId) -> Option<&Value> {
        Some(&self.manifest(live)?.body)
    }

    pub(super) fn same_as(&self, other: &Self) -> bool {
        let is_unstable = |id, path: &FieldPath| {
            self.unstable.iter().any(|(of, field)| of == id && path.starts_with(field))
        };
        self.objects.keys().eq(other.objects.keys())
            && self.objects.iter().all(|(id, manifest)| {
                let changes = Preview::between(id, &manifest.body, &other.objects[id].body).changes;
                changes.iter().all(|change| is_unstable(id, &change.path))
            })
    }
}
