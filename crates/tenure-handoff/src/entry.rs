//! The `[[handoff]]` entries in the text of `tenure.toml`. All else in the file stays as written.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use tenure_model::config::Config;
use tenure_model::config::handoff::Handoff;

/// Whether two entries are about the same thing.
pub(crate) fn is_same(a: &Handoff, b: &Handoff) -> bool {
    (&a.subject, &a.namespace, &a.root) == (&b.subject, &b.namespace, &b.root)
}

pub(crate) fn all(text: &str) -> Result<Vec<Handoff>> {
    Ok(toml::from_str::<Config>(text).ok().context("tenure.toml is not valid")?.handoff)
}

/// The text with `entry` at its end, in place of any earlier form of it.
pub(crate) fn with(text: &str, entry: &Handoff) -> Result<String> {
    if all(text)?.contains(entry) {
        return Ok(text.to_owned());
    }
    let rest = without(text, entry)?;
    let added = toml::to_string(&BTreeMap::from([("handoff", [entry])]))?;
    let added = if rest.trim().is_empty() { added } else { format!("\n\n{added}") };
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let text = rest.trim_end().to_owned() + &added.replace('\n', ending);
    ensure!(all(&text)?.contains(entry), "cannot add a [[handoff]] entry to tenure.toml");
    Ok(text)
}

pub(crate) fn without(text: &str, entry: &Handoff) -> Result<String> {
    let mut entries = all(text)?;
    let Some(index) = entries.iter().position(|other| is_same(other, entry)) else {
        return Ok(text.to_owned());
    };
    let cannot = "cannot take the [[handoff]] entry out of tenure.toml; remove it by hand";
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    let starts = |at: &usize, with: &str| lines[*at].replace(' ', "").starts_with(with);
    let start =
        (0..lines.len()).filter(|at| starts(at, "[[handoff]]")).nth(index).context(cannot)?;
    let next = (start + 1..lines.len()).find(|at| starts(at, "[") && !starts(at, "[handoff."));
    let has_content = |at: &usize| !lines[*at].trim().is_empty() && !starts(at, "#");
    let last = (start..next.unwrap_or(lines.len())).rfind(has_content).unwrap_or(start);
    let gap = usize::from(start > 0 && lines[start - 1].trim().is_empty());
    lines.drain(start - gap..=last);
    entries.remove(index);
    let rest = lines.concat();
    ensure!(all(&rest).is_ok_and(|left| left == entries), cannot);
    Ok(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(subject: &str) -> Handoff {
        let objects = BTreeMap::from([("apps/Deployment/prod/web".into(), "1".into())]);
        Handoff { subject: subject.into(), to: "argocd:web".into(), objects, ..Handoff::default() }
    }

    #[test]
    fn entries_come_and_go_and_leave_the_rest_alone() {
        for text in ["", "version = 1 # ours\n", "[repositories]\r\n# none yet\r\n"] {
            let (first, second) = (entry("a.b[\"[\"]"), entry("a.c"));
            let both = with(&with(text, &first).unwrap(), &second).unwrap();
            assert_eq!(with(&both, &first).unwrap(), both);
            let one = without(&both, &first).unwrap();
            assert_eq!(all(&one).unwrap(), std::slice::from_ref(&second));
            assert_eq!(without(&one, &second).unwrap(), text);
        }
    }

    #[test]
    fn the_comment_above_the_next_table_stays() {
        let text = "[[handoff]]\nsubject = 'a.b'\nto = 'terraform'\nexpires = 2030-01-31\n\n# ours\n[rules]\n";
        assert_eq!(without(text, &entry("a.b")).unwrap(), "\n# ours\n[rules]\n");
    }
}
