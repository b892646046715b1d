//! One live value, as an edit of any document that has the object's shape.

use serde_json::Value;
use tenure_manifest::yaml::{self, Edit};
use tenure_model::{FieldPath, ObjectId, PathStep, secret};
use tenure_rules::drift::Difference;

use super::super::Situation;

pub(super) struct LiveValue<'a> {
    pub(super) object: &'a ObjectId,
    /// The edit of the object as the checkout renders it, and the outcome.
    pub(super) edit: Edit,
    pub(super) result: Value,
    pub(super) declared: Value,
    /// The field, and the body that has it: the live one, or for a removal the desired one.
    path: &'a FieldPath,
    holder: &'a Value,
    is_removal: bool,
}

pub(super) enum Keeping<'a> {
    Wanted(Box<LiveValue<'a>>),
    Declared,
    Refused(&'static str),
}

impl<'a> LiveValue<'a> {
    pub(super) fn of(
        situation: &'a Situation,
        difference: &'a Difference,
        declared: &Value,
    ) -> Keeping<'a> {
        let Difference { object, desired, live, .. } = difference;
        let pair = situation.pair(object);
        let live_body = pair.and_then(|pair| pair.live.as_ref()?.body.as_deref());
        if live.iter().zip(live_body).any(|(side, body)| secret::holds_secret(body, &side.path))
            || (object.is("", "Secret")
                && !difference.path.starts_with(&FieldPath::parse("/metadata")))
        {
            return Keeping::Refused("a secret value is never written into Git");
        }
        let compared = pair.and_then(|pair| Some(&*pair.manifest()?.body));
        let holder = if live.is_some() { live_body } else { compared };
        let (Some(holder), Some(side)) = (holder, live.as_ref().or(desired.as_ref())) else {
            return Keeping::Refused("its value was not read");
        };
        let now = side
            .path
            .counterpart(holder, declared)
            .and_then(|path| path.get(declared))
            .filter(|value| !value.is_null());
        if now == live.as_ref().map(|side| &side.value) {
            return Keeping::Declared;
        }
        if now != desired.as_ref().map(|side| &side.value) {
            return Keeping::Refused("the checkout has a third value: pull first");
        }
        let (path, is_removal) = (&side.path, live.is_none());
        let edit = towards(path, holder, is_removal, declared);
        match edit.and_then(|edit| Some((applied(declared, &edit)?, edit))) {
            Some((result, edit)) => Keeping::Wanted(Box::new(Self {
                object,
                edit,
                result,
                declared: declared.clone(),
                path,
                holder,
                is_removal,
            })),
            None => Keeping::Refused("the object has another shape in the checkout"),
        }
    }

    pub(super) fn as_edit_of(&self, document: &Value) -> Option<Edit> {
        towards(self.path, self.holder, self.is_removal, document)
    }

    pub(super) fn is_set_in(&self, document: &Value) -> bool {
        self.path.counterpart(self.holder, document).is_some()
    }
}

fn towards(path: &FieldPath, holder: &Value, is_removal: bool, document: &Value) -> Option<Edit> {
    if is_removal {
        return path.counterpart(holder, document).map(Edit::Remove);
    }
    let prefix = |length: usize| FieldPath(path.0[..length].to_vec());
    let (shared, base) = (0..=path.0.len())
        .rev()
        .find_map(|length| Some((length, prefix(length).counterpart(holder, document)?)))?;
    // What is missing is added down to the first list item, which comes whole.
    let keys = path.0[shared..].iter().take_while(|step| matches!(step, PathStep::Key(_))).count();
    let place = base.join(&FieldPath(path.0[shared..shared + keys].to_vec()));
    Some(match shared + keys {
        length if length == path.0.len() => Edit::Set(place, path.get(holder)?.clone()),
        length => Edit::Append(place, prefix(length + 1).get(holder)?.clone()),
    })
}

fn applied(body: &Value, edit: &Edit) -> Option<Value> {
    yaml::value(&yaml::edit(&yaml::to_string(body), 1, std::slice::from_ref(edit)).ok()?).ok()
}
