//! Roots that cannot be planned, or that are unsafe to apply.

pub(super) mod missing_lock_file;
pub(super) mod plan_time_manifest;
pub(super) mod unsafe_state;

use tenure_model::estate::Estate;
use tenure_model::terraform::{Root, RootCode};

use super::causes::group_by;

/// Each directory whose code manages something, once for all of its environments.
fn directories(estate: &Estate) -> Vec<(&Root, &RootCode)> {
    let coded = estate.roots.iter().filter_map(|root| Some((root, root.code.as_ref()?)));
    let managing = coded.filter(|(root, code)| {
        root.resources.iter().any(|resource| !resource.is_data) || !code.unread_modules.is_empty()
    });
    group_by(managing, |(root, _)| &root.path).into_iter().map(|same| same[0]).collect()
}

/// A root as a sentence names it. Its label gives the whole path.
fn root_name(root: &Root) -> String {
    format!("root {}", root.path.file_name().unwrap_or_default().to_string_lossy())
}
