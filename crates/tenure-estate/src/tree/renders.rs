use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use tenure_argocd::{Context, Generated};
use tenure_model::Manifest;
use tenure_model::argocd::{Application, RenderedSource, Settings};
use tenure_model::helm::{ChartInstall, ChartSource, Rendering};

use crate::Reader;
use crate::hosts::Host;

/// Renders each Application once, however many rounds and clusters it turns up in.
pub(crate) struct Renders<'r> {
    reader: &'r Reader,
    done: Mutex<HashMap<String, Arc<Vec<RenderedSource>>>>,
}

impl<'r> Renders<'r> {
    pub(crate) fn new(reader: &'r Reader) -> Self {
        Self { reader, done: Mutex::default() }
    }

    pub(super) fn of(&self, app: &Application, settings: &Settings) -> Arc<Vec<RenderedSource>> {
        let key = format!(
            "{} {} {} {:?}",
            app.instance_name(settings),
            app.spec(),
            settings.data["kustomize.buildOptions"],
            app.manifest.location,
        );
        let done = || self.done.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(sources) = done().get(&key) {
            return sources.clone();
        }
        let sources = Arc::new(tenure_argocd::render(app, &self.context(settings)));
        done().insert(key, sources.clone());
        sources
    }

    pub(super) fn chart_with_defaults(&self, dir: &Path) -> Rendering {
        let install = ChartInstall {
            release: dir.file_name().unwrap_or_default().to_string_lossy().to_lowercase(),
            namespace: Settings::default().namespace,
            chart: ChartSource::Local(dir.to_owned()),
            ..ChartInstall::default()
        };
        self.reader.renderer.helm(&install, self.reader.repositories.sandbox())
    }

    pub(super) fn generate(&self, set: &Manifest, host: &Host) -> Generated {
        tenure_argocd::generate(set, &host.clusters, &self.context(&host.settings))
    }

    fn context<'c>(&'c self, settings: &'c Settings) -> Context<'c> {
        Context {
            repositories: &self.reader.repositories,
            renderer: &self.reader.renderer,
            settings,
        }
    }
}
