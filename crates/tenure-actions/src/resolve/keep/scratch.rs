//! A private copy of the working trees that an Application reads, in which edits are tried.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde_json::Value;
use tempfile::TempDir;
use tenure_estate::Reader;
use tenure_files::{MAX_SOURCE_BYTES, relative};
use tenure_model::argocd::{Application, RenderedSource, Settings};
use tenure_model::helm::Capabilities;
use tenure_model::{BlindSpot, FieldPath, Json, Manifest, ObjectId};

use crate::{Edits, Preview, private};

/// Directories that no render reads.
const NOT_COPIED: &[&str] = &[".git", ".terraform", ".terragrunt-cache", "node_modules"];

pub(super) struct Scratch {
    /// Each working tree, with its copy.
    trees: Vec<(PathBuf, PathBuf)>,
    reader: Reader,
    capabilities: Option<Capabilities>,
    _dir: TempDir,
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
        let dir = private::temporary_dir("scratch")?;
        let (mut sources, mut trees) = (reader.sources.clone(), Vec::<(PathBuf, PathBuf)>::new());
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
            let known =
                trees.iter().find(|(tree, _)| *tree == checkout.root).map(|(_, copy)| copy.clone());
            let copy =
                known.clone().unwrap_or(dir.path().canonicalize()?.join(trees.len().to_string()));
            if known.is_none() {
                let is_read = |path: &Path| {
                    checkout.sandbox.contains(path)
                        || sources.paths.iter().any(|given| given.starts_with(path))
                };
                copy_tree(&checkout.root, &copy, &is_read).with_context(|| {
                    format!("cannot copy {}", relative(&checkout.root).display())
                })?;
                trees.push((checkout.root, copy.clone()));
            }
            sources.repositories.push((url.to_owned(), copy));
        }
        Ok(Self { trees, reader: Reader::new(sources)?, capabilities, _dir: dir })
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
        self.trees.iter().find_map(|(tree, copy)| Some(tree.join(copied.strip_prefix(copy).ok()?)))
    }

    /// Whether a real file, with links resolved, is one that may be edited.
    pub(super) fn holds(&self, real: &Path) -> bool {
        self.copy_of(real).is_some_and(|copy| copy.exists())
    }

    pub(super) fn take(&self, edits: &Edits) -> Result<()> {
        edits.changed().try_for_each(|(path, text)| self.put(path, text.unwrap_or_default()))
    }

    /// Gives a file the text that it has with `edits`.
    pub(super) fn undo(&self, file: &Path, edits: &mut Edits) -> Result<()> {
        self.put(file, &edits.text(file)?.unwrap_or_default())
    }

    fn put(&self, real: &Path, text: &str) -> Result<()> {
        // A link in the copy could lead back to the user's own file.
        let is_own = |copy: &PathBuf| copy.canonicalize().is_ok_and(|resolved| resolved == *copy);
        Ok(self.copy_of(real).filter(is_own).map_or(Ok(()), |copy| std::fs::write(copy, text))?)
    }

    fn copy_of(&self, real: &Path) -> Option<PathBuf> {
        self.trees.iter().find_map(|(tree, copy)| Some(copy.join(real.strip_prefix(tree).ok()?)))
    }
}

fn copy_tree(from: &Path, to: &Path, is_read: &dyn Fn(&Path) -> bool) -> std::io::Result<()> {
    let mut waiting = vec![(from.to_owned(), to.to_owned())];
    while let Some((from, to)) = waiting.pop() {
        std::fs::create_dir(&to)?;
        for entry in from.read_dir()? {
            let entry = entry?;
            let (path, copy, metadata) =
                (entry.path(), to.join(entry.file_name()), entry.metadata()?);
            if !is_read(&path) || NOT_COPIED.iter().any(|name| entry.file_name() == *name) {
                continue;
            }
            if metadata.is_dir() {
                waiting.push((path, copy));
            } else if metadata.is_file() && metadata.len() <= MAX_SOURCE_BYTES {
                std::io::copy(&mut std::fs::File::open(path)?, &mut std::fs::File::create(copy)?)?;
            } else if metadata.is_symlink() {
                #[cfg(unix)]
                std::os::unix::fs::symlink(path.read_link()?, copy)?;
            }
        }
    }
    Ok(())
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
