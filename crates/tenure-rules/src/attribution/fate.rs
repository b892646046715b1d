use serde_json::Value;
use tenure_model::argocd::Application;
use tenure_model::estate::{App, Claim, Estate, Hold, Object, OwnerId};
use tenure_model::{FieldPath, Location, Manifest, Step, System, secret};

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
    Resume,
    Sync,
    Apply,
    Upgrade,
}

impl Trigger {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::SelfHeal => "within seconds, by self-heal",
            Self::Reconcile => "when it next reconciles",
            Self::Resume => "when its pause ends, by self-heal",
            Self::Sync => "at its next sync",
            Self::Apply => "at the next apply",
            Self::Upgrade => "at the release's next upgrade",
        }
    }
}

/// Works out the fates of one object's fields, of which there can be thousands.
pub struct Fates<'e> {
    estate: &'e Estate,
    body: &'e Value,
    keepers: Vec<Keeper<'e>>,
    /// What Argo CD last applied, which leaves out the server's defaults that its manager includes.
    applied: Option<Value>,
}

struct Keeper<'e> {
    claim: &'e Claim,
    /// Its manifest, masked as the live body is.
    declared: Option<Value>,
    /// The fields that an Application ignores.
    ignored: Vec<FieldPath>,
}

impl<'e> Fates<'e> {
    /// `body` is the live one.
    pub fn new(estate: &'e Estate, object: &'e Object, body: &'e Value) -> Self {
        let keeper = |claim: &'e Claim| {
            let declared = claim.manifest().map(Manifest::masked_body);
            let rules = estate.app(claim.owner).into_iter().flat_map(|app| {
                running(app).ignore_rules().into_iter().chain(app.settings.ignore_rules())
            });
            let rules = rules.filter(|rule| rule.matches(&object.id));
            let ignored = rules.flat_map(|rule| rule.select(body).unwrap_or_default()).collect();
            Keeper { claim, declared, ignored }
        };
        let keeps = |claim: &&Claim| !matches!(claim.hold, Hold::Made | Hold::Extraneous);
        let applied = body["metadata"]["annotations"][secret::LAST_APPLIED].as_str();
        let applied: Option<Value> = applied.and_then(|text| serde_json::from_str(text).ok());
        let is_argos = |it: &Value| it["metadata"].to_string().contains("argocd.argoproj.io/");
        let keepers = object.claims.iter().filter(keeps).map(keeper).collect();
        Self { estate, body, keepers, applied: applied.filter(is_argos) }
    }

    /// `path` is a field of the live body, and `writers` are its managers.
    pub fn of(&self, path: &FieldPath, writers: &[Writer]) -> Fate {
        let mut reverts: Vec<(Trigger, String, Option<Location>)> = Vec::new();
        let mut source = None;
        for keeper in &self.keepers {
            let Some(field) = self.declared_as(keeper, path, writers) else { continue };
            let owner = self.estate.owner(keeper.claim.owner);
            let written = keeper.claim.manifest().and_then(|manifest| manifest.location.as_ref());
            let location = written.map(|location| location.at(field)).or(owner.location.clone());
            match self.trigger(keeper, path) {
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

    /// The field as the keeper's own manifest has it. Without a manifest, having written it counts.
    fn declared_as(
        &self,
        keeper: &Keeper<'_>,
        path: &FieldPath,
        writers: &[Writer],
    ) -> Option<FieldPath> {
        let applied = self.applied.as_ref().filter(|_| !writers.is_empty());
        match keeper.declared.as_ref().or(applied) {
            Some(declared) => path.counterpart(self.body, declared),
            None => {
                writers.iter().any(|it| it.owner == Some(keeper.claim.owner)).then(|| path.clone())
            }
        }
    }

    fn trigger(
        &self,
        Keeper { claim, ignored, .. }: &Keeper<'_>,
        path: &FieldPath,
    ) -> Option<Trigger> {
        let (estate, owner) = (self.estate, self.estate.owner(claim.owner));
        if let Some(known) = estate.app(claim.owner) {
            let app = running(known);
            let is_ignored = ignored.iter().any(|field| path.starts_with(field));
            return match (is_ignored, app.respects_ignore_rules()) {
                (true, true) => None,
                (false, _) if app.self_heal() && estate.is_paused(known) => Some(Trigger::Resume),
                (false, _) if app.self_heal() => Some(Trigger::SelfHeal),
                _ => Some(Trigger::Sync),
            };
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
}

fn running(app: &App) -> &Application {
    app.live.as_ref().unwrap_or(&app.spec)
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
