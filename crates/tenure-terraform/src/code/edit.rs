//! Changes to Terraform code that only insert text, and are checked by reading the result.

use std::path::Path;

use tenure_hcl::syntax::{Block, Expr, Kind, ParseError, Source};
use tenure_model::FieldPath;

use super::resources::{ignore_changes, static_path};

const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error("it is not in Terraform's native syntax: {0}")]
    Syntax(#[from] ParseError),
    #[error("there is no resource block at line {0}")]
    NoResource(u32),
    #[error("{0} is not a reference that ignore_changes takes")]
    Reference(String),
    #[error("its ignore_changes is not a plain list")]
    NotAList,
}

/// Text to insert at offsets, in rising order. Line breaks are written as `\n`.
type Insertions = Vec<(usize, String)>;

/// Adds a reference such as `spec[0].replicas` to the `ignore_changes` of the resource whose block
/// starts on `line`, unless that already covers it.
pub fn add_ignore_changes(text: &str, line: u32, reference: &str) -> Result<String, EditError> {
    if let Some(rest) = text.strip_prefix(BYTE_ORDER_MARK) {
        return Ok(BYTE_ORDER_MARK.to_owned() + &insert_reference(rest, line, reference)?);
    }
    insert_reference(text, line, reference)
}

fn insert_reference(text: &str, line: u32, reference: &str) -> Result<String, EditError> {
    let parsed = Source::new(Path::new(""), reference.to_owned()).expression().ok();
    let path = parsed.and_then(|parsed| static_path(&parsed.expr));
    let path = path.ok_or_else(|| EditError::Reference(reference.to_owned()))?;
    let covers =
        |block: &Block| ignore_changes(block).iter().any(|it| FieldPath::starts_with(&path, it));
    let resource = resource_at(text, line)?;
    if covers(&resource) {
        return Ok(text.to_owned());
    }

    let layout = Layout::of(text, &resource);
    let argument = format!("ignore_changes = [{reference}]");
    let insertions = match resource.body.block("lifecycle") {
        None => {
            layout.append(&resource, &["lifecycle {", &format!("{}{argument}", layout.step), "}"])
        }
        Some(lifecycle) => match lifecycle.body.attribute("ignore_changes") {
            None => layout.append(lifecycle, &[&argument]),
            Some(list) => layout.push(&list.expr, reference)?,
        },
    };
    let mut edited = text.to_owned();
    for (offset, addition) in insertions.iter().rev() {
        edited.insert_str(*offset, &addition.replace('\n', layout.line_break));
    }
    if covers(&resource_at(&edited, line)?) { Ok(edited) } else { Err(EditError::NotAList) }
}

fn resource_at(text: &str, line: u32) -> Result<Block, EditError> {
    let mut blocks = Source::new(Path::new(""), text.to_owned()).body()?.blocks.into_iter();
    let found = blocks.find(|block| block.kind == "resource" && block.location().line == line);
    found.ok_or(EditError::NoResource(line))
}

/// How the file is written around one resource.
struct Layout<'t> {
    text: &'t str,
    line_break: &'static str,
    /// One level of indentation.
    step: &'t str,
}

impl<'t> Layout<'t> {
    fn of(text: &'t str, resource: &Block) -> Self {
        let line = text[resource.header.start..].split_inclusive('\n').next().unwrap_or_default();
        let is_crlf = line.ends_with("\r\n") || (!line.ends_with('\n') && text.contains("\r\n"));
        let layout = Self { text, line_break: if is_crlf { "\r\n" } else { "\n" }, step: "  " };
        let outer = layout.indentation(resource.header.start);
        let inner = first_item(resource).and_then(|at| layout.indentation(at).strip_prefix(outer));
        Self { step: inner.filter(|step| !step.is_empty()).unwrap_or(layout.step), ..layout }
    }

    fn line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |at| at + 1)
    }

    fn indentation(&self, offset: usize) -> &'t str {
        let line = &self.text[self.line_start(offset)..offset];
        &line[..line.len() - line.trim_start().len()]
    }

    /// The start of the line of a closing bracket, if that is the first thing on it.
    fn own_line(&self, closing: usize) -> Option<usize> {
        Some(self.line_start(closing)).filter(|&start| self.text[start..closing].trim().is_empty())
    }

    /// Adds lines at the end of a block, after an empty one so that no `=` needs realigning.
    fn append(&self, block: &Block, lines: &[&str]) -> Insertions {
        let (outer, step, closing) =
            (self.indentation(block.header.start), self.step, block.end - 1);
        let added: String = lines.iter().map(|line| format!("{outer}{step}{line}\n")).collect();
        let first = first_item(block);
        if let Some(start) = self.own_line(closing) {
            let previous = &self.text[self.line_start(start - 1)..start];
            let gap = if first.is_some() && !previous.trim().is_empty() { "\n" } else { "" };
            return vec![(start, format!("{gap}{added}"))];
        }
        // A block on one line can hold one argument only, so it is opened up.
        let on_header_line = |at: &usize| !self.text[block.header.end..*at].contains('\n');
        let opened = first.filter(on_header_line).map(|at| (at, format!("\n{outer}{step}")));
        let gap = if first.is_some() { "\n" } else { "" };
        opened.into_iter().chain([(closing, format!("\n{gap}{added}{outer}"))]).collect()
    }

    /// Adds an item at the end of a list.
    fn push(&self, list: &Expr, item: &str) -> Result<Insertions, EditError> {
        let Kind::Tuple(items) = &list.kind else { return Err(EditError::NotAList) };
        let closing = list.span.end - 1;
        let Some(last) = items.last() else {
            return Ok(vec![match self.own_line(closing) {
                Some(start) => {
                    (start, format!("{}{}{item},\n", self.indentation(closing), self.step))
                }
                None => (closing, item.to_owned()),
            }]);
        };
        let after = self.text[last.span.end..closing].trim_start_matches([' ', '\t']);
        let ends_line = after.starts_with([',', '#', '\r', '\n']) || after.starts_with("//");
        let has_late_comma = after.lines().skip(1).any(|line| line.trim_start().starts_with(','));
        Ok(match self.own_line(closing).filter(|_| ends_line && !has_late_comma) {
            Some(start) if after.starts_with(',') => {
                vec![(start, format!("{}{item},\n", self.indentation(last.span.start)))]
            }
            Some(start) => vec![
                (last.span.end, ",".to_owned()),
                (start, format!("{}{item}\n", self.indentation(last.span.start))),
            ],
            None => vec![(last.span.end, format!(", {item}"))],
        })
    }
}

fn first_item(block: &Block) -> Option<usize> {
    let arguments = block.body.attributes.iter().map(|argument| argument.name_span.start);
    arguments.chain(block.body.blocks.iter().map(|inner| inner.header.start)).min()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::{select, subsequence};
    use proptest::test_runner::RngSeed;

    use super::*;

    const REFERENCE: &str = "spec[0].replicas";

    const ARGUMENTS: &[&str] = &[
        "  name = \"é } ]\" # a }\n",
        "  script = <<-EOT\n    lifecycle {\n    }\n  EOT\n",
        "\tmetadata {\n\t\tlifecycle {}\n\t}\n",
        "  /* ignore_changes = [] */\n",
        "\n",
    ];
    const LIFECYCLES: &[&str] = &[
        "",
        "  lifecycle {}\n",
        "  lifecycle { prevent_destroy = true }\n",
        "  lifecycle { ignore_changes = [a] }\n",
        "  lifecycle {\n    prevent_destroy = true # why\n  }\n",
        "  lifecycle {\n    ignore_changes = []\n  }\n",
        "  lifecycle {\n    ignore_changes = [\n      # none\n    ]\n  }\n",
        "  lifecycle {\n    ignore_changes = [a, b[\"c]\"], ]\n  }\n",
        "  lifecycle {\n    ignore_changes = [\n      a, # one\n      b # two, too\n    ]\n  }\n",
        "  lifecycle {\n    ignore_changes = [\n      \"a\",\n    ]\n  }\n",
        "  lifecycle {\n    ignore_changes = [\n      a /* x */,\n    ]\n  }\n",
        "  lifecycle {\n    ignore_changes = [\n      a\n      ,\n    ]\n  }\n",
    ];

    fn added(text: &str) -> String {
        add_ignore_changes(text, 1, REFERENCE).unwrap()
    }

    #[test]
    fn the_result_is_laid_out_as_terraform_fmt_would() {
        assert_eq!(
            added("resource \"a\" \"b\" {\n  x = 1\n}\n"),
            "resource \"a\" \"b\" {\n  x = 1\n\n  lifecycle {\n    ignore_changes = [spec[0].replicas]\n  }\n}\n"
        );
        let list = |items| {
            format!(
                "resource \"a\" \"b\" {{\n  lifecycle {{\n    ignore_changes = {items}\n  }}\n}}"
            )
        };
        assert_eq!(added(&list("[x]")), list("[x, spec[0].replicas]"));
        assert_eq!(
            added(&list("[\n      x, # why\n    ]")),
            list("[\n      x, # why\n      spec[0].replicas,\n    ]")
        );
        assert_eq!(added(&list("all")), list("all"));
        assert_eq!(added(&list("[spec]")), list("[spec]"));
    }

    #[test]
    fn what_cannot_be_edited_is_refused() {
        let refusal = |text, reference| add_ignore_changes(text, 1, reference).unwrap_err();
        assert_eq!(refusal("module \"m\" {}", REFERENCE), EditError::NoResource(1));
        assert!(matches!(refusal("{\"resource\": {}}", REFERENCE), EditError::Syntax(_)));
        assert!(matches!(refusal("resource \"a\" \"b\" {}", "a] }"), EditError::Reference(_)));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn an_edit_only_inserts_and_converges(
            arguments in subsequence(ARGUMENTS, 0..=ARGUMENTS.len()),
            lifecycle in select(LIFECYCLES),
            lifecycle_first: bool,
            mark in select(&["", BYTE_ORDER_MARK][..]),
            line_break in select(&["\n", "\r\n"][..]),
            tail in select(&["", "\n", " # end\nresource \"c\" \"d\" {}\n"][..]),
        ) {
            let mut body = [arguments.concat(), lifecycle.to_owned()];
            body.rotate_left(lifecycle_first.into());
            let text = format!("# top\nresource \"a\" \"b\" {{\n{}}}{tail}", body.concat());
            let text = text.replace('\n', line_break);
            let marked = add_ignore_changes(&format!("{mark}{text}"), 2, REFERENCE).unwrap();
            let edited = marked.strip_prefix(mark).unwrap();

            let mut kept = edited.chars();
            prop_assert!(text.chars().all(|original| kept.any(|c| c == original)));
            let ending = format!("}}{tail}").replace('\n', line_break);
            prop_assert!(edited.ends_with(&ending));
            prop_assert_eq!(edited.matches('\n').count(), edited.matches(line_break).count());
            let mut expected = ignore_changes(&resource_at(&text, 2).unwrap());
            expected.push(FieldPath::parse("/spec/0/replicas"));
            prop_assert_eq!(ignore_changes(&resource_at(edited, 2).unwrap()), expected);
            // A second parser, which is stricter about blocks on one line.
            prop_assert!(hcl_edit::parser::parse_body(edited).is_ok(), "{}", edited);
            prop_assert_eq!(&add_ignore_changes(&marked, 2, REFERENCE).unwrap(), &marked);
        }
    }
}
