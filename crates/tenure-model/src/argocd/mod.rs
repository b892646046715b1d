//! Argo CD's objects and the logic that needs no files.

use crate::helm::{ChartInstall, Rendering};

pub const GROUP: &str = "argoproj.io";

/// What one source of an Application deploys.
#[derive(Clone, Debug, Default)]
pub struct RenderedSource {
    /// Its position in `spec.sources`; 0 for `spec.source`.
    pub index: usize,
    /// For a Helm source, even one whose chart is not at hand.
    pub install: Option<ChartInstall>,
    /// The directory that was read, if the source is a path in a checkout.
    pub directory: Option<std::path::PathBuf>,
    /// What had to be assumed to read it, as a clause: "URL is this checkout".
    pub assumption: Option<String>,
    /// As Argo CD would have them: namespaces defaulted, hooks included, Helm's tests dropped.
    pub rendering: Rendering,
}
