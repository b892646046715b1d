//! The label by which an Application tracked the objects that Terraform takes from it.
//!
//! Argo CD overwrites whatever the source gave that label. Left as it is, it would make any later
//! Application of the same name prune the objects.

use anyhow::Result;
use serde_json::json;
use tenure_actions::{MANAGER, Step};
use tenure_model::Json;

use crate::job::Job;
use crate::objects::{self, Current};
use crate::proof::Desired;

/// What Argo CD tracks by, unless it is given another label, and what its chart gives it.
const USUAL_KEYS: [&str; 2] = ["app.kubernetes.io/instance", "argocd.argoproj.io/instance"];

/// The labels of an object that name the Application which lets it go.
pub(crate) fn marks(job: &Job<'_>, object: &Current) -> Vec<String> {
    let Some(name) = job.entry.source_app() else { return Vec::new() };
    let configured = job.world.settings().ok().map(|settings| settings.instance_label);
    // Outside Argo CD's namespace the mark is `namespace_name`.
    let is_mark = |key: &str, value: &str| {
        (USUAL_KEYS.contains(&key) || configured.as_deref() == Some(key))
            && value.rsplit('_').next() == name.rsplit('/').next()
    };
    let labels = object.body["metadata"]["labels"].entries();
    labels.filter(|(key, value)| is_mark(key, value.text())).map(|(key, _)| key.clone()).collect()
}

/// Gives each such label the value that Terraform declares, or removes it.
pub(super) fn step<'j>(job: &'j Job<'j>, desired: &Desired) -> Step<'j> {
    let declared = |id| desired.get(id).map(|it| it.body["metadata"]["labels"].clone());
    let ids = job.ids();
    let declared: Vec<_> = ids.iter().map(|id| declared(id).unwrap_or_default()).collect();
    let patches = move || -> Result<Vec<_>> {
        let mut patches = Vec::new();
        for (object, wanted) in objects::fetch(&job.world.cluster, &ids)?.iter().zip(&declared) {
            for key in marks(job, object) {
                if wanted[&key] != object.body["metadata"]["labels"][&key] {
                    let metadata = json!({"uid": object.uid(), "labels": {&key: wanted[&key]}});
                    patches.push((object.id.clone(), json!({"metadata": metadata})));
                }
            }
        }
        Ok(patches)
    };
    let pending = patches.clone();
    Step::new(
        "Take the Application's name out of the objects' tracking label",
        move || Ok(pending()?.is_empty()),
        move || {
            for (id, patch) in patches()? {
                job.world.cluster.writer(MANAGER).merge_patch(&id, &patch)?;
            }
            Ok(())
        },
    )
}
