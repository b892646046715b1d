//! Adding to `ignore_changes`. It takes nothing out, and is checked by reading the result.

use std::path::Path;

use tenure_hcl::syntax::{Block, Source};
use tenure_model::FieldPath;

use super::layout::Layout;
use super::{EditError, Result};
use crate::code::resources::{ignore_changes, static_path};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Adds a reference such as `spec[0].replicas` to the `ignore_changes` of the resource whose block
/// starts on `line`, unless that already covers it.
pub fn add_ignore_changes(text: &str, line: u32, reference: &str) -> Result<String> {
    if let Some(rest) = text.strip_prefix(BYTE_ORDER_MARK) {
        return Ok(BYTE_ORDER_MARK.to_owned() + &insert_reference(rest, line, reference)?);
    }
    insert_reference(text, line, reference)
}

fn insert_reference(text: &str, line: u32, reference: &str) -> Result<String> {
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
    let list = resource.body.block("lifecycle").and_then(|it| it.body.attribute("ignore_changes"));
    let edited = layout.with(&match list {
        Some(list) => layout.push(&list.expr, reference)?,
        None => layout.append_to_lifecycle(&resource, &format!("ignore_changes = [{reference}]")),
    });
    if covers(&resource_at(&edited, line)?) { Ok(edited) } else { Err(EditError::NotAList) }
}

fn resource_at(text: &str, line: u32) -> Result<Block> {
    let mut blocks = Source::new(Path::new(""), text.to_owned()).body()?.blocks.into_iter();
    let found = blocks.find(|block| block.kind == "resource" && block.location().line == line);
    found.ok_or(EditError::NoResource(line))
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
        assert_eq!(
            added("resource \"a\" \"b\" {\n  lifecycle { x = 1 }\n}"),
            "resource \"a\" \"b\" {\n  lifecycle {\n    x = 1\n\n    ignore_changes = [spec[0].replicas]\n  }\n}"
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
        assert!(matches!(refusal("module \"m\" {}", REFERENCE), EditError::NoResource(1)));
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
            prop_assert!(text.replace(' ', "").chars().all(|original| kept.any(|c| c == original)));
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
