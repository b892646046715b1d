//! `--fix`.

use std::collections::HashSet;

use anyhow::Result;
use tenure_actions::fix::repair;
use tenure_model::{Fix, FixEdit};

use super::{Check, Pass};
use crate::report::excerpt::file_name;
use crate::report::tell;
use crate::report::text::style::{GOOD, WARNING};

/// One fix can bring up a finding that has another.
const MAX_ROUNDS: usize = 5;

pub(super) fn until_settled(check: &Check, mut pass: Pass) -> Result<Pass> {
    for round in 0..MAX_ROUNDS {
        let repair = repair(&pass.reader, check.shown(&pass.judgement))?;
        if repair.edits.is_empty() {
            for (finding, why) in &repair.refused {
                tell(WARNING, "not fixed", &format!("{}: {why}", finding.rule));
            }
            if round == 0 && repair.refused.is_empty() {
                tell(GOOD, "nothing to fix", "no finding shown has an edit that is certain");
            }
            break;
        }
        repair.edits.iter().try_for_each(|edit| edit.write())?;
        let mut told = HashSet::new();
        for finding in &repair.mended {
            for change in finding.fixes.iter().map(describe).filter(|it| told.insert(it.clone())) {
                tell(GOOD, "fixed", &format!("{change} ({})", finding.rule));
            }
        }
        pass = check.pass()?;
    }
    Ok(pass)
}

fn describe(Fix { location, edit }: &Fix) -> String {
    let field = location.field.clone().unwrap_or_default().dotted();
    let change = match edit {
        FixEdit::Set(value) => format!("set {field} to {value}"),
        FixEdit::Append(item) => format!("added {item} to {field}"),
        FixEdit::IgnoreChanges(reference) => format!("added {reference} to ignore_changes"),
    };
    format!("{}:{}: {change}", file_name(location), location.line)
}
