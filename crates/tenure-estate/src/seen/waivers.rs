//! Finds the waivers that are written as comments: `# tenure: waive RULE [until DATE]: REASON`.

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use tenure_hcl::syntax::Source;
use tenure_manifest::yaml;
use tenure_model::Location;
use tenure_model::config::policy::{Comment, Waiver};
use tenure_terraform::code::is_source_file;

const MARK: &str = "tenure:";
const VERB: &str = "waive";

/// A YAML document or a Terraform block, from the end of the one before it.
struct Part {
    lines: RangeInclusive<u32>,
    subject: String,
}

pub(crate) fn may_be_in(file: &Path) -> bool {
    file.extension().is_some_and(|end| end == "yaml" || end == "yml") || is_source_file(file)
}

pub(crate) fn comments(file: &Path, text: &str) -> Vec<Comment> {
    if !text.contains(MARK) {
        return Vec::new();
    }
    let parts = if is_source_file(file) { blocks(text) } else { documents(text) };
    let comment = |(content, line): (&str, u32)| {
        let waiver = parse(directive(content)?);
        let location = Location::new(Arc::from(file), line);
        Some(match parts.get(parts.partition_point(|part| *part.lines.end() < line)) {
            Some(Part { lines, subject }) => {
                Comment { location, lines: lines.clone(), subject: subject.clone(), waiver }
            }
            None => {
                let waiver = Err("no block follows it");
                Comment { location, lines: line..=line, subject: String::new(), waiver }
            }
        })
    };
    text.lines().zip(1..).filter_map(comment).collect()
}

/// What follows `tenure: waive` at the start of a comment.
fn directive(line: &str) -> Option<&str> {
    let (before, after) = line.split_once(MARK)?;
    let code = ["#", "//"].iter().find_map(|opener| before.trim_end().strip_suffix(opener))?;
    let stands_apart = code.is_empty() || code.ends_with(char::is_whitespace);
    after.trim_start().strip_prefix(VERB).filter(|_| stands_apart)
}

fn parse(directive: &str) -> Result<Waiver, &'static str> {
    let (head, reason) = directive.split_once(':').unwrap_or((directive, ""));
    let (rule, expires) = match head.split_whitespace().collect::<Vec<_>>()[..] {
        [rule] => (rule, None),
        [rule, "until", date] => (rule, Some(date.parse().or(Err("its date is not YYYY-MM-DD"))?)),
        _ => return Err("it is not of the form that tenure reads"),
    };
    match reason.trim() {
        "" => Err("it gives no reason"),
        reason => {
            Ok(Waiver { rule: rule.into(), reason: reason.into(), expires, ..Waiver::default() })
        }
    }
}

fn blocks(text: &str) -> Vec<Part> {
    let source = Source::new(Path::new(""), text.to_owned());
    let mut first = 1;
    let part = |block: tenure_hcl::syntax::Block| {
        let last = source.line(block.end);
        let lines = std::mem::replace(&mut first, last + 1)..=last;
        Part { lines, subject: format!("{} {}", block.kind, block.labels.join(".")) }
    };
    match source.body() {
        Ok(body) => body.blocks.into_iter().map(part).collect(),
        // The file is a blind spot already.
        Err(_) => vec![Part { lines: 1..=u32::MAX, subject: String::new() }],
    }
}

/// It goes by the `---` lines, so that it works on a chart's templates too. A stretch of nothing
/// but comments belongs to the document after it.
fn documents(text: &str) -> Vec<Part> {
    let (mut parts, mut first, mut content) = (Vec::new(), 1, String::new());
    let mut close = |content: &str, lines| {
        let manifests = yaml::manifests(content, None, "").unwrap_or_default();
        let subject = manifests.first().map(|manifest| manifest.id.to_string());
        parts.push(Part { lines, subject: subject.unwrap_or_default() });
    };
    for (line, number) in text.lines().zip(1..) {
        if line.starts_with("---") && !content.is_empty() {
            close(&std::mem::take(&mut content), first..=number - 1);
            first = number;
        } else if !line.starts_with("---") && line.trim_start().starts_with(|c| c != '#') {
            content.extend([line, "\n"]);
        }
    }
    close(&content, first..=u32::MAX);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(name: &str, text: &str) -> Vec<String> {
        let describe = |Comment { lines, subject, waiver, .. }| {
            format!("{lines:?} {subject} {:?}", waiver.map(|waiver| waiver.reason))
        };
        comments(Path::new(name), text).into_iter().map(describe).collect()
    }

    #[test]
    fn a_comment_speaks_for_the_block_around_it_or_after_it() {
        let text = "# tenure: waive a: one\nresource \"x\" \"y\" {\n}\n\nmodule \"m\" {\n  \
                    a = 1 // tenure: waive a until 2030-01-01: two: too\n}\n# tenure: waive a: three\n";
        assert_eq!(
            found("main.tf", text),
            [
                r#"1..=3 resource x.y Ok("one")"#,
                r#"4..=7 module m Ok("two: too")"#,
                r#"8..=8  Err("no block follows it")"#
            ]
        );
    }

    #[test]
    fn every_mutation_of_a_file_gives_comments_that_lie_in_their_parts() {
        let samples = [
            "# tenure: waive a until 2030-01-01: é\na \"b\" {\n  c = 1 // tenure: waive a: b\n}\n",
            "---\n# tenure: waive a: b\nkind: A\n---\nkind: B # tenure: waive c: d\n",
        ];
        tenure_lab::fuzz(&samples, 500, |text| {
            for name in ["a.tf", "a.yaml"] {
                let found = comments(Path::new(name), text);
                assert!(found.iter().all(|it| it.lines.contains(&it.location.line)));
            }
        });
    }

    #[test]
    fn a_comment_speaks_for_its_own_document_only() {
        let text = "# tenure: waive a: one\r\n---\r\napiVersion: v1\r\nkind: Namespace\r\n\
                    metadata: {name: a}\r\n---\r\nurl: x#tenure: waive a: no\r\n# tenure: waive a\r\n";
        assert_eq!(
            found("a.yaml", text),
            [r#"1..=5 Namespace a Ok("one")"#, r#"6..=4294967295  Err("it gives no reason")"#]
        );
    }
}
