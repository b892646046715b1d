//! Whether a root's code serves other states than the one at hand, chosen with `-backend-config`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tenure_actions::initialized_backend;
use tenure_files::{MAX_SOURCE_BYTES, read_text, shown};
use tenure_git::WorkTree;
use tenure_hcl::syntax::Source;
use tenure_model::terraform::Root;
use tenure_model::{Json, words};

/// The settings of Terraform's backends that say which state it is.
#[rustfmt::skip]
const PLACE_KEYS: &[&str] = &[
    "address", "bucket", "container_name", "key", "path", "prefix", "schema_name", "secret_suffix",
    "storage_account_name",
];

const FILE_ENDINGS: &[&str] = &["backend", "conf", "config", "hcl", "tfbackend", "tfvars"];

/// The evidence for that, if there is any.
pub(super) fn others(root: &Root) -> Result<Option<String>> {
    let Some((code, backend)) = root.code.as_ref().and_then(|it| Some((it, it.backend.as_ref()?)))
    else {
        return Ok(None);
    };
    let initialized = &initialized_backend(&root.path)["config"];
    let is_given_at_init = |key: &&&str| {
        !initialized[key].text().is_empty() && initialized[key] != backend.attributes[key]
    };
    let given = words::list(PLACE_KEYS.iter().filter(is_given_at_init), 3);
    let is_open = !given.is_empty()
        || (initialized.is_null()
            && PLACE_KEYS.iter().all(|key| backend.attributes[key].is_null()));
    let mut files = Vec::new();
    for ending in FILE_ENDINGS {
        let found = WorkTree::around(&root.path).map(|git| git.files_named(&format!("*.{ending}")));
        files.extend(found.transpose()?.into_iter().flatten());
    }
    // With the place written out in the code, only the root's own files are likely to override it.
    files.retain(|file| {
        (is_open || file.starts_with(&root.path)) && names_a_state(file, &code.variables)
    });
    let own: Vec<&PathBuf> = files.iter().filter(|file| file.starts_with(&root.path)).collect();
    Ok(match if own.is_empty() { files.iter().collect() } else { own } {
        files if files.len() > 1 => Some(words::list(files.into_iter().map(|it| shown(it)), 5)),
        files if files.is_empty() && !given.is_empty() => {
            Some(format!("its {given} came from -backend-config, so there may be others"))
        }
        _ => None,
    })
}

fn names_a_state(file: &Path, variables: &[String]) -> bool {
    let text = read_text(file, MAX_SOURCE_BYTES).unwrap_or_default();
    Source::new(file, text).body().is_ok_and(|body| {
        PLACE_KEYS
            .iter()
            .any(|key| body.attribute(key).is_some() && !variables.iter().any(|it| it == key))
    })
}
