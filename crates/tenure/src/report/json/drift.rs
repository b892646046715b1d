use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tenure_model::drift::Comparisons;
use tenure_model::estate::Estate;
use tenure_rules::drift::{self, Side};

use super::who::Writer;
use super::{Object, Owner, document};
use crate::report::Masked;
use crate::report::excerpt::Excerpts;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Drift<'e> {
    differences: Vec<Difference<'e>>,
    /// Why Argo CD cannot compare or sync some Applications.
    problems: Vec<Problem<'e>>,
}

#[derive(Serialize, JsonSchema)]
struct Difference<'e> {
    owner: Owner<'e>,
    /// For an attribute in a plan: no cluster, the resource's type as kind, its address as name.
    object: Object<'e>,
    /// A JSON pointer; empty for the whole object.
    path: String,
    /// Null when that side lacks the field, and for a whole object. A secret is `(hidden)`.
    desired: Option<&'e Value>,
    live: Option<&'e Value>,
    /// One of git-changed, manual-edit, controller, webhook, other-owner, server-default,
    /// equivalent, stale-manager, unstable-render, missing, extraneous and unknown.
    cause: &'static str,
    /// The evidence for the cause.
    why: String,
    /// Null when nothing records one.
    writer: Option<Writer<'e>>,
    /// Whether the owning tool does not show the difference.
    hidden: bool,
    /// What happens if nobody acts.
    next: &'static str,
    help: String,
    /// Where the field is declared.
    file: Option<String>,
    line: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
struct Problem<'e> {
    /// Such as repository-access, rendering, cluster-credentials, broken-webhook,
    /// annotation-limit, immutable-field or unknown.
    cause: &'static str,
    /// What to look at.
    component: &'static str,
    /// The repository, cluster or webhook that the Applications share; may be empty.
    subject: String,
    why: &'static str,
    owners: Vec<Owner<'e>>,
    help: &'static str,
}

pub(crate) fn drift(
    estate: &Estate,
    comparisons: &Comparisons,
    drift: &drift::Drift,
) -> Result<Masked> {
    let excerpts = Excerpts::default();
    let differences = drift.differences.iter().map(|difference| {
        let source = difference.location.as_ref().map(|location| excerpts.of(location));
        let id = &difference.object;
        Difference {
            owner: Owner::new(estate.owner(difference.owner)),
            object: match difference.cluster {
                Some(cluster) => Object::new(estate, cluster, id),
                None => {
                    Object { cluster: "", group: "", kind: &id.kind, namespace: "", name: &id.name }
                }
            },
            path: difference.path.to_string(),
            desired: shown(&difference.desired),
            live: shown(&difference.live),
            cause: difference.cause.name(),
            why: difference.why.clone(),
            writer: difference.writer.as_ref().map(Writer::new),
            hidden: difference.hidden,
            next: difference.next,
            help: difference.help(estate),
            line: source.as_ref().map(|source| source.line),
            file: source.map(|source| source.file),
        }
    });
    let problems = drift.problems.iter().map(|problem| Problem {
        cause: problem.failure.name,
        component: problem.failure.component,
        subject: problem.subject.clone(),
        why: problem.failure.why,
        owners: Owner::all(estate, &problem.apps),
        help: problem.failure.help,
    });
    document(
        &comparisons.blind_spots,
        Drift { differences: differences.collect(), problems: problems.collect() },
    )
}

fn shown(side: &Option<Side>) -> Option<&Value> {
    side.as_ref().map(|side| &side.shown)
}
