use serde_json::Value;
use tenure_model::estate::{App, Claim, Estate, Hold, Object, OwnerId};
use tenure_model::{FieldPath, Location, Step, System};

use super::Writer;

/// What becomes of an edit by hand to one field, and where to make it instead.
#[derive(Clone, Debug, Default)]
pub struct Fate {
    /// Who undoes the edit first, and when; `None` when it lasts.
    pub reverted: Option<(String, Trigger)>,
    /// Where the field is declared.
    pub source: Option<Location>,
}

/// When an edit is undone, the soonest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trigger {
    SelfHeal,
    Reconcile,
    Sync,
    Apply,
    Upgrade,
}

impl Trigger {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::SelfHeal => "within seconds, by self-heal",
            Self::Reconcile => "when it next reconciles",
            Self::Sync => "at its next sync",
            Self::Apply => "at the next apply",
            Self::Upgrade => "at the release's next upgrade",
        }
    }
}

/// `path` is a field of the live `body`, and `writers` are its managers.
pub fn fate(
    estate: &Estate,
    object: &Object,
    body: &Value,
    path: &FieldPath,
    writers: &[Writer],
) -> Fate {
    let mut reverts: Vec<(Trigger, String, Option<Location>)> = Vec::new();
    let mut source = None;
    for claim in &object.claims {
        let Some(field) = declared_as(claim, body, path, writers) else { continue };
        let owner = estate.owner(claim.owner);
        let written = claim.manifest().and_then(|manifest| manifest.location.as_ref());
        let location =
            written.map(|location| location.at(field.clone())).or(owner.location.clone());
        match trigger(estate, object, claim, body, path) {
            Some(trigger) => reverts.push((trigger, owner.to_string(), location)),
            None => source = source.or(location),
        }
    }
    let is_controller = |writer: &&Writer| {
        let reports = path.0.first() == Some(&Step::Key("status".to_owned()));
        writer.owner.is_none() && (reports || writer.who.system == System::Controller)
    };
    for Writer { who, .. } in writers.iter().filter(is_controller) {
        reverts.push((Trigger::Reconcile, who.to_string(), who.location.clone()));
    }
    match reverts.into_iter().min() {
        Some((trigger, by, location)) => {
            Fate { reverted: Some((by, trigger)), source: location.or(source) }
        }
        None => Fate { reverted: None, source },
    }
}

/// The field as the claim's own manifest has it. Without a manifest, having written it counts.
fn declared_as(
    claim: &Claim,
    body: &Value,
    path: &FieldPath,
    writers: &[Writer],
) -> Option<FieldPath> {
    if matches!(claim.hold, Hold::Made | Hold::Extraneous) {
        return None;
    }
    if let Some(manifest) = claim.manifest() {
        let mut declared = Value::clone(&manifest.body);
        tenure_model::secret::mask(&mut declared);
        return path.counterpart(body, &declared);
    }
    // What Argo CD last applied, which leaves out the server's defaults that its manager includes.
    let applied = body["metadata"]["annotations"][tenure_model::secret::LAST_APPLIED].as_str();
    let applied: Option<Value> = applied.and_then(|text| serde_json::from_str(text).ok());
    let wrote = writers.iter().any(|writer| writer.owner == Some(claim.owner));
    match applied.filter(|applied| applied["metadata"].to_string().contains("argocd.argoproj.io/"))
    {
        Some(applied) if wrote || !writers.is_empty() => path.counterpart(body, &applied),
        _ => wrote.then(|| path.clone()),
    }
}

fn trigger(
    estate: &Estate,
    object: &Object,
    claim: &Claim,
    body: &Value,
    path: &FieldPath,
) -> Option<Trigger> {
    let owner = estate.owner(claim.owner);
    if let Some(app) = estate.app(claim.owner) {
        return app_trigger(app, object, body, path);
    }
    match owner.system {
        _ if owner.handed_to.is_some() => None,
        System::Terraform if terraform_ignores(estate, claim.owner, path) => None,
        System::Terraform | System::Helm if claim.release.is_some() => Some(Trigger::Upgrade),
        System::Terraform => Some(Trigger::Apply),
        System::ArgoCd | System::Flux | System::Eks | System::Controller => {
            Some(Trigger::Reconcile)
        }
        _ => None,
    }
}

fn app_trigger(app: &App, object: &Object, body: &Value, path: &FieldPath) -> Option<Trigger> {
    let running = app.live.as_ref().unwrap_or(&app.spec);
    let rules = running.ignore_rules().into_iter().chain(app.settings.ignore_rules());
    let ignored = rules.filter(|rule| rule.matches(&object.id)).any(|rule| {
        rule.select(body).is_ok_and(|fields| fields.iter().any(|field| path.starts_with(field)))
    });
    match (ignored, running.has_sync_option("RespectIgnoreDifferences=true")) {
        (true, true) => None,
        (false, _) if running.self_heal() => Some(Trigger::SelfHeal),
        _ => Some(Trigger::Sync),
    }
}

/// Whether a typed resource's `ignore_changes` covers the field, which it spells in snake case.
pub(crate) fn terraform_ignores(estate: &Estate, owner: OwnerId, path: &FieldPath) -> bool {
    let words = |path: &FieldPath| -> Vec<String> {
        let keys = path.0.iter().filter_map(|step| match step {
            Step::Key(key) => {
                Some(key.replace('_', "").to_lowercase().trim_end_matches('s').to_owned())
            }
            Step::Index(_) => None,
        });
        keys.collect()
    };
    let code = estate.resource(owner).and_then(|(_, resource)| resource.code.as_ref());
    code.is_some_and(|code| {
        code.ignore_changes.iter().any(|rule| words(path).starts_with(&words(rule)))
    })
}
