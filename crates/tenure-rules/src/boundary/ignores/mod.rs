//! Ignore rules that do too much, too little or nothing.

pub(super) mod broad_ignore;
pub(super) mod dead_ignore;
pub(super) mod frozen;
mod guarded;
pub(super) mod ignore_not_respected;

use tenure_model::argocd::Settings;
use tenure_model::estate::{App, Estate};
use tenure_model::{FieldPath, Location};
use tenure_sync::{IgnoreRule, IgnoreSource};

/// Where a part of a rule is written: in the Application, its set, or `argocd-cm`.
fn place(estate: &Estate, app: &App, rule: &IgnoreRule, field: &FieldPath) -> Option<Location> {
    if rule.source == IgnoreSource::Application {
        return app.spec.location_of(field.clone());
    }
    let id = Settings::id_in(&app.settings.namespace);
    let mut claims = estate.object(app.host, &id)?.claims.iter();
    claims.find_map(|claim| super::fields::declared::place(estate, claim, field))
}

/// The objects that a rule is about: `Deployment web`, `every Secret`.
fn scope(rule: &IgnoreRule) -> String {
    match (rule.kind.as_str(), rule.name.as_str()) {
        ("*", "") => "every object".to_owned(),
        (kind, "") => format!("every {kind}"),
        (kind, name) => format!("{kind} {name}"),
    }
}
