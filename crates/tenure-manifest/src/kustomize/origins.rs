//! Which file declares each object, told by the annotation that kustomize leaves when asked.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;
use tenure_model::{Json, Location, Manifest, ObjectId};

const ANNOTATION: &str = "config.kubernetes.io/origin";
pub(super) const OPTION: &str = "originAnnotations";

#[derive(Default)]
pub(super) struct Origins {
    /// By the name of the copy, which is unique among files and directories.
    copies: BTreeMap<String, Origin>,
    /// The top kustomization's own directory, if it asks for the annotation itself.
    pub(super) kept_from: Option<Box<Path>>,
}

struct Origin {
    /// The file, or else the kustomization that refers to it.
    location: Location,
    objects: Vec<(ObjectId, Option<Location>)>,
}

impl Origins {
    pub(super) fn record(&mut self, copy: &str, location: Location, objects: Vec<Manifest>) {
        let objects = objects.into_iter().map(|it| (it.id, it.location)).collect();
        self.copies.insert(copy.into(), Origin { location, objects });
    }

    /// Whether some file declares such an object. With `renamed`, it may have gained affixes.
    pub(super) fn declares(&self, kind: &str, name: &str, renamed: bool) -> bool {
        let mut ids = self.copies.values().flat_map(|origin| &origin.objects).map(|(id, _)| id);
        ids.any(|id| id.kind == kind && (id.name == name || renamed && name.contains(&id.name)))
    }

    /// Removes the annotation from `body`, and gives the place that it stood for.
    pub(super) fn take_location(&self, body: &mut Value) -> Option<Location> {
        let metadata = body.get_mut("metadata")?.as_object_mut()?;
        let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
        let annotation = annotations.remove(ANNOTATION)?;
        let copy = annotation
            .text()
            .lines()
            .find_map(|line| line.strip_prefix("path: ").or(line.strip_prefix("configuredIn: ")));
        let origin = copy.and_then(|copy| {
            let last = copy
                .trim_end_matches("kustomization.yaml")
                .trim_end_matches('/')
                .rsplit('/')
                .next();
            self.copies.get(last.filter(|name| !name.is_empty()).unwrap_or(super::stage::TOP))
        });
        if let (Some(dir), Some(copy), Some(origin)) = (&self.kept_from, copy, origin) {
            let real = pathdiff::diff_paths(&origin.location.file, dir).unwrap_or_default();
            let real = annotation.text().replacen(copy, &real.to_string_lossy(), 1);
            annotations.insert(ANNOTATION.into(), real.into());
        }
        if annotations.is_empty() {
            metadata.remove("annotations");
        }

        let (origin, built) = (origin?, ObjectId::of(body, ""));
        let alike = origin.objects.iter().filter(|(id, _)| id.kind == built.kind);
        let best = alike.max_by_key(|(id, _)| {
            (built.name.contains(&id.name), id.name.len(), id.namespace == built.namespace)
        });
        Some(best.and_then(|(_, location)| location.clone()).unwrap_or(origin.location.clone()))
    }
}
