use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_model::Severity;
use tenure_model::estate::Estate;
use tenure_model::secret::Redactor;

use super::{Object, Owner, document};
use crate::report::excerpt::Excerpts;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Check<'e> {
    /// The most severe first, notes included.
    findings: Vec<Finding<'e>>,
}

#[derive(Serialize, JsonSchema)]
struct Finding<'e> {
    rule: &'e str,
    severity: Severity,
    message: String,
    objects: Vec<Object<'e>>,
    owners: Vec<Owner<'e>>,
    /// The places concerned, the one to edit first.
    locations: Vec<Place>,
    /// What must be true for the finding to be real.
    assumptions: Vec<String>,
    /// What will happen, and other facts.
    notes: Vec<String>,
    help: String,
}

#[derive(Serialize, JsonSchema)]
struct Place {
    file: String,
    line: u32,
    label: String,
}

pub(crate) fn check(estate: &Estate, findings: &[tenure_model::Finding]) -> Result<String> {
    let (redactor, excerpts) = (Redactor::new(&estate.sensitive), Excerpts::new(&estate.sensitive));
    let texts = |texts: &[String]| texts.iter().map(|text| redactor.text(text)).collect();
    let place = |label: &tenure_model::Label| {
        let excerpt = excerpts.of(&label.location);
        Place { file: excerpt.file, line: excerpt.line, label: redactor.text(&label.text) }
    };
    let findings = findings.iter().map(|finding| Finding {
        rule: finding.rule,
        severity: finding.severity,
        message: redactor.text(&finding.message),
        objects: finding
            .objects
            .iter()
            .map(|(cluster, id)| Object::new(estate, *cluster, id))
            .collect(),
        owners: Owner::all(estate, &finding.owners),
        locations: finding.labels.iter().map(place).collect(),
        assumptions: texts(&finding.assumptions),
        notes: texts(&finding.notes),
        help: redactor.text(&finding.help),
    });
    document(estate, Check { findings: findings.collect() })
}
