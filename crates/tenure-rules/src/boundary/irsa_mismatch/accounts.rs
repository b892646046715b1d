//! The ServiceAccounts that name an IAM role.

use serde_json::Value;
use tenure_model::estate::{Estate, Object, OwnerId, ReleaseClaim};
use tenure_model::{FieldPath, Json, Location, ObjectId, unknown};

use super::trust::SUBJECT_PREFIX;
use crate::boundary::fields::declared::{is_staying, place, written};

const ROLE: &str = "eks.amazonaws.com/role-arn";
const AUDIENCE: &str = "eks.amazonaws.com/audience";
const DEFAULT_AUDIENCE: &str = "sts.amazonaws.com";

pub(super) struct Account<'e> {
    pub(super) id: ObjectId,
    pub(super) arn: &'e str,
    pub(super) audience: &'e str,
    /// `None` when it is known only from the values of a chart that is not at hand.
    pub(super) object: Option<&'e Object>,
    pub(super) owner: Option<OwnerId>,
    pub(super) location: Option<Location>,
    pub(super) assumptions: Vec<String>,
}

impl<'e> Account<'e> {
    fn new(id: ObjectId, annotation: impl Fn(&str) -> Option<&'e str>) -> Option<Self> {
        let arn = annotation(ROLE).filter(|arn| !arn.is_empty())?;
        let audience = annotation(AUDIENCE).unwrap_or(DEFAULT_AUDIENCE);
        let assumptions = Vec::new();
        Some(Self { id, arn, audience, object: None, owner: None, location: None, assumptions })
    }

    pub(super) fn subject(&self) -> String {
        format!("{SUBJECT_PREFIX}{}:{}", self.id.namespace, self.id.name)
    }
}

pub(super) fn accounts(estate: &Estate) -> Vec<Account<'_>> {
    let objects = estate.of_kind("", "ServiceAccount").iter();
    let releases = estate.releases.iter().filter(|it| !it.complete && is_staying(estate, it.owner));
    let in_values = releases.flat_map(|release| from_values(estate, release));
    objects.filter_map(|object| from_object(estate, object)).chain(in_values).collect()
}

fn from_object<'e>(estate: &'e Estate, object: &'e Object) -> Option<Account<'e>> {
    let declared = object.claims.iter().find_map(|claim| {
        let manifest = written(estate, claim)?;
        let field = FieldPath::parse("/metadata/annotations").key(ROLE);
        Some(Account {
            owner: Some(claim.owner),
            location: place(estate, claim, &field),
            assumptions: claim.condition.iter().map(ToString::to_string).collect(),
            ..Account::new(object.id.clone(), |key| manifest.annotation(key))?
        })
    });
    let live = || {
        let live = estate.live_object(object)?;
        let owner = estate.owners_of(object).first().copied();
        Some(Account { owner, ..Account::new(object.id.clone(), |key| live.annotation(key))? })
    };
    Some(Account { object: Some(object), ..declared.or_else(live)? })
}

/// Charts agree on `serviceAccount: {name, annotations}`, at some depth of their values.
fn from_values<'e>(estate: &'e Estate, release: &'e ReleaseClaim) -> Vec<Account<'e>> {
    let is_seen =
        |(object, _): (&Object, _)| object.id.is("", "ServiceAccount") && object.live.is_some();
    if estate.claims_of(release.owner).any(is_seen) {
        return Vec::new();
    }
    let mut found = Vec::new();
    for chart in release.rendering.charts.iter().filter(|chart| !chart.rendered) {
        let mut pending: Vec<&Value> = vec![&chart.values];
        while let Some(values) = pending.pop() {
            pending.extend(values.entries().map(|(_, inner)| inner));
            let chosen = unknown::stand_in("name");
            let name = values["name"].as_str().filter(|it| !it.is_empty()).unwrap_or(&chosen);
            let id = ObjectId::new("", "ServiceAccount", &release.namespace, name);
            let account = Account::new(id, |key| values["annotations"][key].as_str());
            let assumption =
                format!("chart {} makes that ServiceAccount from its values", chart.name);
            let condition = release.condition.iter().map(ToString::to_string);
            found.extend(account.filter(|_| values["create"] != false).map(|account| Account {
                owner: Some(release.owner),
                location: estate.owner(release.owner).location.clone(),
                assumptions: condition.chain([assumption]).collect(),
                ..account
            }));
        }
    }
    found
}
