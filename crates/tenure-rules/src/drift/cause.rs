//! Judges one difference by the evidence about its object.

use serde_json::Value;
use tenure_model::argocd::{INSTALLATION_ID, TRACKING_ID};
use tenure_model::{FieldPath, Step, System, words};

use super::Cause;
use super::defaults::{is_built_in, is_default};
use super::diff::{self, Change, Delta};
use super::spelling::{equivalent, is_blank, is_in_free_map, last_key, may_be};
use super::subject::{Hand, Party, Subject};
use super::tool::{Argo, Kind};
use super::webhooks::{Suspects, suspects};
use crate::attribution::{Users, Writer, writes_as};

pub(super) struct Verdict {
    pub(super) cause: Cause,
    pub(super) why: String,
    pub(super) writer: Option<Writer>,
    pub(super) rank: Rank,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    Reported,
    /// Reported, and the owning tool does not show it.
    Hidden,
    /// Harmless, and reported only when nothing else explains why an object is OutOfSync.
    Likely,
    /// The same, when nothing likely is found either.
    Possible,
}

impl Verdict {
    pub(super) fn new(cause: Cause, why: impl Into<String>) -> Self {
        Self { cause, why: why.into(), writer: None, rank: Rank::Reported }
    }

    fn ranked(self, rank: Rank) -> Self {
        Self { rank, ..self }
    }

    fn by(self, hand: &Hand<'_>) -> Self {
        Self { writer: Some(hand.writer.clone()), ..self }
    }
}

/// What the owner last applied at a field.
#[derive(PartialEq)]
enum Applied<'a> {
    Unrecorded,
    Nothing,
    Value(&'a Value),
}

impl Subject<'_> {
    /// `None` for a difference that is nobody's concern.
    pub(super) fn judge(&self, delta: &Delta<'_>, desired: &Value) -> Option<Verdict> {
        let holder = delta.live.and_then(|_| self.holder(&delta.path));
        let verdict = match delta.change {
            Change::Respelled => respelled(delta)?,
            Change::Reordered => self.reordered(),
            _ if self.is_ignored(delta, desired) => return self.ignored(delta, holder),
            Change::Changed => self.changed(delta, holder),
            Change::Absent => self.absent(delta, desired)?,
            Change::Added => self.added(delta, holder)?,
        };
        let is_mark = self.is_tracking_mark(&delta.path) && verdict.cause != Cause::OtherOwner;
        let is_unfilled = delta.desired.is_some_and(|value| is_blank(&delta.path, value))
            && delta.desired.is_some_and(|value| !value.is_number() && !value.is_boolean())
            && verdict.cause == Cause::Controller;
        Some(if is_mark || is_unfilled { verdict.ranked(Rank::Likely) } else { verdict })
    }

    fn is_tracking_mark(&self, path: &FieldPath) -> bool {
        let marks = |argo: &Argo<'_>| {
            [TRACKING_ID, INSTALLATION_ID, argo.instance_label].contains(&last_key(path))
        };
        path.0.len() == 3 && self.tool.argo().is_some_and(marks)
    }

    fn is_current(&self) -> bool {
        self.tool.is_current(&self.pair.id)
    }

    fn applied_at(&self, path: &FieldPath, body: &Value) -> Applied<'_> {
        let Some(applied) = self.applied.as_deref() else { return Applied::Unrecorded };
        match path.counterpart(body, applied).and_then(|path| path.get(applied)) {
            Some(value) if may_be(value, &Value::Null) => Applied::Unrecorded,
            Some(value) if !value.is_null() => Applied::Value(value),
            _ => Applied::Nothing,
        }
    }

    fn ignored(&self, delta: &Delta<'_>, holder: Option<&Hand<'_>>) -> Option<Verdict> {
        let person = holder.filter(|hand| hand.party == Party::Person)?;
        let is_default = delta.desired.is_none() && is_default(&delta.path, delta.live?);
        let why = "a person changed a field that the owner is told to ignore";
        (!is_default).then(|| Verdict::new(Cause::ManualEdit, why).by(person).ranked(Rank::Hidden))
    }

    fn reordered(&self) -> Verdict {
        let verdict = match self.is_current() {
            true => Verdict::new(Cause::Equivalent, "the list has the same items in another order"),
            false => self.declaration_changed(),
        };
        verdict.ranked(Rank::Likely)
    }

    fn changed(&self, delta: &Delta<'_>, holder: Option<&Hand<'_>>) -> Verdict {
        let (desired, live) = (delta.desired.unwrap_or_default(), delta.live.unwrap_or_default());
        let applied = self.applied_at(&delta.path, self.body);
        let was =
            |value| matches!(applied, Applied::Value(then) if amounts_to(&delta.path, then, value));
        let intruder = holder.filter(|hand| match hand.party {
            Party::Own => false,
            Party::Former => hand.manager.time > self.last_own_write(),
            _ => true,
        });
        let is_rival = intruder.is_some_and(|hand| hand.party == Party::Rival);
        if intruder.is_none() && self.is_unstable(&delta.desired_path) {
            Verdict::new(
                Cause::UnstableRender,
                "the chart gives another value each time it is rendered",
            )
        } else if (was(live) && !was(desired)) || (self.was_never_synced() && !is_rival) {
            self.declaration_changed()
        } else if let Some(hand) = intruder {
            self.overwritten_by(hand, applied != Applied::Nothing)
        } else if is_blank(&delta.path, desired) && is_default(&delta.path, live) {
            server_default().ranked(Rank::Likely)
        } else if !self.is_current() && !was(desired) {
            self.declaration_changed()
        } else {
            self.altered_on_the_way(was(desired))
        }
    }

    fn is_unstable(&self, path: &FieldPath) -> bool {
        let as_stored = |field: &FieldPath| {
            FieldPath::parse(&field.to_string().replacen("/stringData/", "/data/", 1))
        };
        let mut unstable = self.pair.unstable.iter().flatten();
        unstable.any(|field| field.starts_with(path) || as_stored(field) == *path)
    }

    fn was_never_synced(&self) -> bool {
        self.tool.argo().is_some_and(|argo| argo.syncs.applied_to(&self.pair.id).is_none())
            && self.applied.is_none()
    }

    /// Whether a render that varies is a possibility that nothing has ruled out.
    fn may_be_unstable(&self) -> bool {
        self.pair.unstable.is_none() && self.tool.argo().is_some_and(|argo| argo.runs_templates())
    }

    pub(super) fn declaration_changed(&self) -> Verdict {
        let (cause, why) = match self.tool.argo() {
            None => (Cause::GitChanged, "the code has changed since the last apply"),
            Some(_) if self.was_never_synced() => {
                (Cause::GitChanged, "the Application has never synced this object")
            }
            Some(_) if !self.is_current() => {
                (Cause::GitChanged, "the source has changed since the last sync")
            }
            Some(argo) if argo.runs_templates() => {
                (Cause::UnstableRender, "the revision that was synced now renders differently")
            }
            Some(_) => {
                (Cause::Unknown, "the last sync applied something else than its revision now gives")
            }
        };
        Verdict::new(cause, why)
    }

    /// `was_declared` says that a sync would have undone whatever was written before it.
    pub(super) fn overwritten_by(&self, hand: &Hand<'_>, was_declared: bool) -> Verdict {
        let who = &hand.writer.who;
        let mut verdict = match hand.party {
            Party::Person => Verdict::new(Cause::ManualEdit, "a person changed it in the cluster"),
            Party::Controller if hand.manager.is_autoscaler() => {
                Verdict::new(Cause::Controller, "an autoscaler sets a field that is also declared")
            }
            Party::Controller => Verdict::new(
                Cause::Controller,
                format!("{} sets a field that is also declared", who.name),
            ),
            Party::Unknown => Verdict::new(
                Cause::Unknown,
                "it was written under a field manager that tenure does not know",
            ),
            _ => Verdict::new(Cause::OtherOwner, format!("{who} writes this object too")),
        }
        .by(hand);
        let since = self.last_own_write().filter(|_| was_declared && self.tool.argo().is_some());
        if let Some((writer, since)) = verdict.writer.as_mut().zip(since) {
            let users = Users::of(self.estate, writes_as(self.writes, hand.manager), Some(since));
            if !users.candidates.is_empty() {
                writer.users = users;
            }
        }
        verdict
    }

    /// The owner holds the field and asked for something else. `is_recorded`: that is on record.
    fn altered_on_the_way(&self, is_recorded: bool) -> Verdict {
        if let Kind::Release(release) = self.tool.kind
            && release.status != "deployed"
        {
            let why = format!(
                "the release's newest revision is {}, and may be half applied",
                release.status
            );
            return Verdict::new(Cause::Unknown, why);
        }
        let inferred = "inferred: the owner holds the field but did not ask for this value";
        let doubt = !is_recorded && self.may_be_unstable();
        match suspects(self) {
            Suspects::Logged(names) if !doubt => {
                let why = format!(
                    "{inferred}, and the audit log shows {} changing the object",
                    words::list(&names, 3)
                );
                let writer =
                    Writer::from_log(System::Controller, &Vec::from_iter(names).join(", "));
                Verdict { writer: Some(writer), ..Verdict::new(Cause::Webhook, why) }
            }
            Suspects::Nobody if doubt => Verdict::new(
                Cause::UnstableRender,
                "inferred: Argo CD wrote this value at the revision that now gives another, and no webhook covers the kind",
            ),
            _ if doubt => Verdict::new(
                Cause::Unknown,
                "either a webhook changes it or the chart renders differently each time; a checkout of the chart would tell",
            ),
            Suspects::Configured(names) | Suspects::Logged(names) => {
                let why = format!(
                    "{inferred}, and {} may change objects of this kind",
                    words::list(names, 3)
                );
                Verdict::new(Cause::Webhook, why)
            }
            Suspects::Unread => Verdict::new(Cause::Webhook, inferred),
            Suspects::Nobody => Verdict::new(
                Cause::Unknown,
                "the owner holds the field but did not ask for this value, and no webhook covers the kind now",
            ),
        }
    }

    fn absent(&self, delta: &Delta<'_>, desired: &Value) -> Option<Verdict> {
        let is_new = match self.applied_at(&delta.desired_path, desired) {
            Applied::Nothing => true,
            Applied::Value(_) => false,
            Applied::Unrecorded => !self.is_current(),
        };
        if is_new {
            return Some(self.declaration_changed());
        }
        // The server drops a field that its kind lacks, but never a key of the user's or an item.
        let cannot_be_dropped =
            is_in_free_map(&delta.path) || matches!(delta.path.0.last(), Some(Step::Index(_)));
        let is_untouched = self.body["metadata"]["generation"] == 1;
        let is_doubtful = !cannot_be_dropped && (is_untouched || self.tool.is_translated());
        if let Some(verdict) = self.removal(delta).filter(|_| !is_doubtful) {
            return Some(verdict);
        }
        let why = match cannot_be_dropped {
            true => {
                "it was applied and is gone; a removal leaves no manager behind, but --audit-log names who wrote"
            }
            false => {
                "it was applied and is not there: somebody removed it, or the server drops a field that this kind lacks"
            }
        };
        match self.tool.argo() {
            Some(_) if !self.tool.is_out_of_sync(&self.pair.id) => None,
            None if is_doubtful => None,
            _ => Some(Verdict::new(Cause::Unknown, why)),
        }
    }

    /// Who removed a field, where something shows it.
    fn removal(&self, delta: &Delta<'_>) -> Option<Verdict> {
        let since = self.last_own_write().or(self.live.created);
        let parent = FieldPath(delta.path.0.split_last()?.1.to_vec());
        let later = self.hands.iter().filter(|h| h.party != Party::Own && h.manager.time >= since);
        let copy_holder = self.last_applied_by(Party::Person).map(|(hand, _)| hand);
        let replaced = later.clone().find(|hand| hand.covers(&parent));
        let rival = later.clone().find(|hand| hand.party == Party::Rival);
        if let Some(hand) = replaced.or(copy_holder).or(rival) {
            return Some(self.overwritten_by(hand, true));
        }
        let is_own =
            |name: &str| self.hands.iter().any(|h| h.party == Party::Own && h.manager.name == name);
        let writes = self.writes.iter().filter(|write| {
            Some(write.time) >= since && write.subresource.is_empty() && !is_own(&write.manager)
        });
        let users = Users::of(self.estate, writes.clone(), since);
        if users.candidates.is_empty() || !writes.clone().all(|write| write.is_by_person()) {
            return None;
        }
        let last = writes.max_by_key(|write| write.time)?;
        let writer = Writer {
            users,
            time: Some(last.time),
            ..Writer::from_log(System::Human, &last.manager)
        };
        let why = "it was applied and is gone, and only people have written the object since";
        Some(Verdict { writer: Some(writer), ..Verdict::new(Cause::ManualEdit, why) })
    }

    fn added(&self, delta: &Delta<'_>, holder: Option<&Hand<'_>>) -> Option<Verdict> {
        let (path, id) = (&delta.path, &self.pair.id);
        let party = holder.map_or(Party::Own, |hand| hand.party);
        let applied = self.applied_at(path, self.body);
        let is_secret_key = id.is("", "Secret") && path.starts_with(&FieldPath::parse("/data"));
        let in_list = path.0.iter().any(|step| matches!(step, Step::Index(_)));
        // A list that is replaced as a whole is compared as a whole.
        let is_compared =
            in_list && (!is_built_in(&id.group) || holder.is_some_and(|h| h.holds_around(path)));
        let harmless = if is_compared { Rank::Likely } else { Rank::Possible };
        let rank = if is_compared { Rank::Reported } else { Rank::Hidden };
        let is_dropped = match applied {
            Applied::Value(value) => !is_blank(path, value) && !self.is_current(),
            Applied::Nothing => false,
            Applied::Unrecorded => holder.is_some_and(|hand| {
                let asked = hand.manager.applied && !hand.holds_around(path);
                party == Party::Own && asked && !self.is_current() && self.tool.argo().is_some()
            }),
        };
        let is_left_over = party == Party::Former && self.applies_server_side();
        Some(match (party, holder) {
            _ if is_dropped && !is_left_over => self.declaration_changed(),
            (Party::Own, _)
                if is_secret_key && (holder.is_some() || self.applies_server_side()) =>
            {
                let why = "the key is no longer declared, and removing it from stringData does not remove it from the Secret";
                Verdict::new(Cause::GitChanged, why).ranked(Rank::Hidden)
            }
            (Party::Own, _) | (_, None) => in_list.then(server_default)?.ranked(harmless),
            _ if is_default(path, delta.live?) => in_list.then(server_default)?.ranked(harmless),
            (Party::Person, Some(hand)) => {
                Verdict::new(Cause::ManualEdit, "a person added it in the cluster")
                    .by(hand)
                    .ranked(rank)
            }
            (Party::Rival, Some(hand)) => self.overwritten_by(hand, false).ranked(rank),
            // A custom kind's defaults count as written by whoever made the object.
            (Party::Former, Some(hand))
                if hand.manager.applied || is_built_in(&id.group) || is_in_free_map(path) =>
            {
                let why = format!(
                    "nobody declares it, and it stays because the retired manager {} holds it",
                    hand.manager.name
                );
                Verdict::new(Cause::StaleManager, why).by(hand).ranked(rank)
            }
            (Party::Former, Some(_)) => in_list.then(server_default)?.ranked(harmless),
            (_, Some(hand)) => in_list.then(|| self.overwritten_by(hand, false))?.ranked(harmless),
        })
    }
}

fn server_default() -> Verdict {
    Verdict::new(
        Cause::ServerDefault,
        "the server fills it in, and Argo CD's diff does not expect that",
    )
}

fn respelled(delta: &Delta<'_>) -> Option<Verdict> {
    let why = match delta.live {
        _ if delta.desired.is_none() => return None,
        Some(_) => "the server stores the same value in another spelling",
        None => "it is empty or zero, which is never stored",
    };
    Some(Verdict::new(Cause::Equivalent, why).ranked(Rank::Likely))
}

/// Whether applying `applied` gives `result`, but for spelling and defaults.
fn amounts_to(path: &FieldPath, applied: &Value, result: &Value) -> bool {
    let harmless = |delta: &Delta<'_>| match (delta.change, delta.desired, delta.live) {
        (Change::Respelled, ..) => true,
        (Change::Added, _, Some(value)) => is_default(&path.join(&delta.path), value),
        (Change::Changed, Some(a), Some(b)) => equivalent(&path.join(&delta.path), a, b),
        _ => false,
    };
    diff::values(applied, result).iter().all(harmless)
}
