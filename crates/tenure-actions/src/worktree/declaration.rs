use anyhow::Result;
use tenure_files::Overlay;
use tenure_manifest::yaml;
use tenure_model::argocd::Application;
use tenure_model::pin::changes;

/// The YAML document behind a rendered Application, if that has the sources as they are rendered:
/// not so under a template, a patch of the sources, an ApplicationSet or Terraform.
pub fn written_application(
    rendered: &Application,
    edits: &mut Overlay,
) -> Result<Option<Application>> {
    let Some(location) =
        rendered.manifest.location.as_ref().filter(|_| rendered.generated_by.is_none())
    else {
        return Ok(None);
    };
    let text = edits.text(&location.file)?.unwrap_or_default();
    let manifests = yaml::manifests(&text, Some(&location.file), rendered.namespace())
        .unwrap_or_default()
        .into_iter();
    let here = manifests
        .filter(|manifest| manifest.location.as_ref().is_some_and(|at| at.line == location.line));
    Ok(here
        .filter_map(Application::from_manifest)
        .find(|written| changes(written, rendered).is_empty()))
}
