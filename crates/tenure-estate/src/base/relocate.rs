//! Rewrites an estate that was read from a copy, as if it had been read from the checkout.

use std::collections::HashMap;
use std::path::{MAIN_SEPARATOR, PathBuf};
use std::sync::Arc;

use tenure_files::{Mirror, relative};
use tenure_model::argocd::RenderedSource;
use tenure_model::code_owners::Rules;
use tenure_model::config::Config;
use tenure_model::estate::{App, Estate};
use tenure_model::helm::{ChartInstall, ChartSource, Rendering};
use tenure_model::terraform::{Declaration, Root};
use tenure_model::{Location, Manifest, Recorded};

pub(super) struct Relocation<'m> {
    mirror: &'m Mirror,
    /// The copy, as messages name it.
    shown: String,
}

impl<'m> Relocation<'m> {
    pub(super) fn new(mirror: &'m Mirror) -> Self {
        Self { mirror, shown: relative(&mirror.copy).display().to_string() }
    }

    pub(super) fn estate(&self, estate: &mut Estate) {
        self.config(&mut estate.config);
        for checkout in &mut estate.code_owners.checkouts {
            self.path(&mut checkout.top);
            if let Rules::Read { file, .. } | Rules::Unreadable { file, .. } = &mut checkout.rules {
                self.path(file);
            }
        }
        estate.clusters.0.iter_mut().for_each(|cluster| cluster.name = self.text(&cluster.name));
        for spot in &mut estate.blind_spots {
            for text in [&mut spot.what, &mut spot.why, &mut spot.help] {
                *text = self.text(text);
            }
        }
        for owner in &mut estate.owners {
            owner.scope = self.text(&owner.scope);
            self.locations(&mut owner.location);
        }
        for claim in estate.objects.iter_mut().flat_map(|object| &mut object.claims) {
            self.manifests(&mut claim.desired);
            self.locations(claim.recorded.as_mut().and_then(Recorded::location_mut));
        }
        for conflict in &mut estate.conflicts {
            conflict.assumptions.iter_mut().for_each(|clause| *clause = self.text(clause));
        }
        for release in &mut estate.releases {
            release.install.iter_mut().for_each(|install| self.install(install));
            self.rendering(Arc::make_mut(&mut release.rendering));
        }
        // Applications on many clusters share what they render, and go on sharing it.
        let mut done = HashMap::new();
        for app in &mut estate.apps {
            let original = app.sources.clone();
            let (_, sources) = done.entry(Arc::as_ptr(&original)).or_insert_with(|| {
                let sources: Vec<_> =
                    original.iter().map(|source| self.source(source.clone())).collect();
                (original.clone(), Arc::new(sources))
            });
            app.sources = sources.clone();
            self.app(app);
        }
        estate.roots.iter_mut().for_each(|root| self.root(root));
    }

    /// A text that may name a file of the copy.
    pub(super) fn text(&self, text: &str) -> String {
        let mut parts = text.split(&self.shown);
        let mut result = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let end = part.find([' ', '"', '@', ':']).unwrap_or(part.len());
            let original = self.mirror.original.join(part[..end].trim_matches(MAIN_SEPARATOR));
            result += &format!("{}{}", relative(&original).display(), &part[end..]);
        }
        result
    }

    fn path(&self, path: &mut PathBuf) {
        if let Some(original) = self.mirror.original_of(path) {
            *path = original;
        }
    }

    fn locations<'l>(&self, locations: impl IntoIterator<Item = &'l mut Location>) {
        for location in locations {
            if let Some(file) = self.mirror.original_of(&location.file) {
                location.file = file.into();
            }
        }
    }

    fn manifests<'l>(&self, manifests: impl IntoIterator<Item = &'l mut Manifest>) {
        self.locations(manifests.into_iter().flat_map(|manifest| &mut manifest.location));
    }

    fn config(&self, config: &mut Config) {
        config.file.iter_mut().chain(&mut config.paths).for_each(|path| self.path(path));
        self.locations(config.comments.iter_mut().map(|comment| &mut comment.location));
    }

    fn app(&self, app: &mut App) {
        let duplicates = app.duplicates.iter_mut().map(|(duplicate, _)| &mut duplicate.manifest);
        self.manifests(duplicates.chain([&mut app.spec.manifest]).chain(&mut app.project));
    }

    fn source(&self, mut source: RenderedSource) -> RenderedSource {
        source.install.iter_mut().for_each(|install| self.install(install));
        source.directory.iter_mut().for_each(|directory| self.path(directory));
        self.rendering(&mut source.rendering);
        source
    }

    fn install(&self, install: &mut ChartInstall) {
        if let ChartSource::Local(chart) = &mut install.chart {
            self.path(chart);
        }
        self.locations(install.values.iter_mut().flat_map(|layer| &mut layer.location));
    }

    fn rendering(&self, rendering: &mut Rendering) {
        let conditional = rendering.conditional.iter_mut().map(|(manifest, _)| manifest);
        self.manifests(rendering.manifests.iter_mut().chain(conditional));
        self.locations(&mut rendering.lookups);
    }

    fn root(&self, root: &mut Root) {
        self.path(&mut root.path);
        if let Some(code) = &mut root.code {
            let blocks = code.backend.iter_mut().chain(&mut code.unread_modules);
            self.locations(blocks.map(|block| &mut block.location).chain(&mut code.location));
        }
        for resource in &mut root.resources {
            if let Some(code) = &mut resource.code {
                self.path(&mut code.base_dir);
                let provider = code.provider.as_mut().map(|p| &mut Arc::make_mut(p).location);
                let calls = code.unstable.iter_mut().map(|(_, _, location)| location);
                self.locations(calls.chain(provider).chain([&mut code.location]));
            }
            for declaration in resource.declared.iter_mut().chain(&mut resource.recorded) {
                match declaration {
                    Declaration::Object { manifest, .. } | Declaration::Fields { manifest, .. } => {
                        self.manifests([manifest]);
                    }
                    Declaration::Release { install, .. } => self.install(install),
                    Declaration::Addon { .. } => {}
                }
            }
        }
    }
}
