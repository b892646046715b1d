use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_rules::attribution;

use super::{Object, Owner, document};
use crate::report::Masked;
use crate::report::excerpt::Excerpts;
use crate::report::who::Authorship;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Who<'e> {
    object: Object<'e>,
    owners: Vec<Owner<'e>>,
    /// Every field that a manager is recorded for.
    fields: Vec<Field<'e>>,
}

#[derive(Serialize, JsonSchema)]
struct Field<'e> {
    /// A JSON pointer.
    path: String,
    writers: Vec<Writer<'e>>,
    /// Who would undo an edit by hand, and when; null when the edit would last.
    reverted_by: Option<String>,
    /// Where the field is declared.
    file: Option<String>,
    line: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Writer<'e> {
    #[serde(flatten)]
    owner: Owner<'e>,
    /// The field manager's name.
    manager: &'e str,
    /// When that manager last wrote any of its fields. Scaling records no time.
    time: Option<String>,
    /// From `--audit-log`: the user, when it can have been nobody else.
    user: Option<&'e str>,
    /// From `--audit-log`: every user that it may have been.
    candidates: &'e [String],
}

impl<'e> Writer<'e> {
    pub(crate) fn new(writer: &'e attribution::Writer) -> Self {
        let time = writer.time.map(|time| time.to_string());
        Self {
            owner: Owner::new(&writer.who),
            manager: &writer.manager,
            time,
            user: writer.users.certain(),
            candidates: &writer.users.candidates,
        }
    }
}

pub(crate) fn who(authorship: &Authorship<'_>) -> Result<Masked> {
    let Authorship { estate, object, owners, fields, .. } = authorship;
    let excerpts = Excerpts::default();
    let fields = fields.iter().map(|field| {
        let source = field.fate.source.as_ref().map(|location| excerpts.of(location));
        Field {
            path: field.path.to_string(),
            writers: field.writers.iter().map(Writer::new).collect(),
            reverted_by: field
                .fate
                .reverted
                .as_ref()
                .map(|(by, when)| format!("{by}, {}", when.phrase())),
            line: source.as_ref().map(|source| source.line),
            file: source.map(|source| source.file),
        }
    });
    let object = Object::new(estate, object.cluster, &object.id);
    document(
        &estate.blind_spots,
        Who { object, owners: Owner::all(estate, owners), fields: fields.collect() },
    )
}
