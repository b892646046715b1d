//! Every edit, on mutated code. A second parser, as strict as Terraform's, judges the result.

use std::path::Path;

use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Body};
use tenure_files::Overlay;
use tenure_hcl::syntax::Source;

use super::tests::{FILE, removal};
use super::*;
use crate::Address;

const CASES: usize = 400;

const WHOLE: &[&str] = &[
    r#"resource "a" "e" { x = 1 }
resource "b" "one" {
  depends_on = [a.e, a.f]
  host = "${a.e.namespace}.svc"
}
resource "b" "two" { depends_on = [a.e] }
"#,
    r#"import {
  to = a.e
  id = "x"
}
resource "a" "e" {
  x = <<-T
    }
  T
}
module "m" {
  depends_on = [
    a.f,
    a.e, # é
    a.e
  ]
  name = { (a.e.namespace) = a.e.metadata[0].name }
}
"#,
    "resource \"a\" \"e\" { /*\n*/x = 1 }\noutput \"o\" {\n  depends_on = [a.e # é\n  , a.f]\n}\n",
    "removed { from = a.e }\nremoved {\n  from = a.f\n}\nresource \"a\" \"e\" {}",
];

const KEYED: &[&str] = &[
    "resource \"a\" \"e\" {\n  for_each = { a = 1, b = [2], c = 3 }\n}\n",
    "resource \"a\" \"e\" {\n  for_each = {\n    a = 1\n    \"b\" = 2 # é\n    c : 3,\n  }\n}\n",
    "resource \"a\" \"e\" { for_each = toset([\"a\", \"b\"]) }\nlocals {}\n",
    "resource \"a\" \"e\" {\n  for_each = toset([\n    \"b\",\n    \"c\"\n  ])\n}",
    "resource \"a\" \"e\" {\n  for_each = var.a ? var.b : {}\n}",
];

const COUNTED: &[&str] = &[
    "resource \"a\" \"e\" {\n  count = 3\n  name = \"n${count.index}\"\n  b { c = var.c[count.index] }\n}\n",
    "resource \"a\" \"e\" { count = length(var.a) }",
    "resource \"a\" \"e\" {\n  count = 3\n  b = [for count in var.b : count.c[count.index]]\n}\n",
];

/// The code before and after, unless it was invalid or the edit was refused with a reason.
fn edited(code: &str, edit: impl Fn(&mut Overlay, &Path) -> Result<()>) -> Option<[Body; 2]> {
    let strict = |text: &str| hcl_edit::parser::parse_body(text.trim_start_matches('\u{feff}'));
    let (mut edits, file) = (Overlay::default(), Path::new(FILE));
    edits.write(file, code).unwrap();
    let outcome = edit(&mut edits, file.parent().unwrap());
    Source::new(file, code.to_owned()).body().ok()?;
    let before = strict(code).ok()?;
    // Terraform takes no text for the instances.
    let instances = ["count", "for_each"].map(|it| find(&before)?.body.get_attribute(it));
    find(&before)
        .filter(|_| !instances.iter().flatten().any(|it| it.value.to_string().contains("<<")))?;
    if matches!(outcome, Err(EditError::Refused { .. })) {
        return None;
    }
    outcome.unwrap();
    let text = edits.text(file).unwrap().unwrap();
    assert_eq!(text.starts_with('\u{feff}'), code.starts_with('\u{feff}'));
    Some([before, strict(&text).unwrap_or_else(|error| panic!("{error}\n{text}"))])
}

/// The block of `a.e`. Terraform refuses code that has two.
fn find(body: &Body) -> Option<&Block> {
    let is_it = |it: &&Block| it.has_labels(&["a", "e"]);
    let mut found = body.get_blocks("resource").filter(is_it);
    found.next().filter(|it| it.labels.len() == 2 && found.next().is_none())
}

/// Each block's header and the names of its arguments.
fn outline(body: &Body, but: &[&str]) -> Vec<String> {
    let kept = |name: &&str| !but.contains(name);
    let of_block = |block: &Block| {
        let labels = block.labels.iter().map(|label| label.as_str());
        let names = block.body.attributes().map(|it| it.key.as_str()).filter(kept);
        let words: Vec<_> = [block.ident.as_str()].into_iter().chain(labels).chain(names).collect();
        words.join(" ") + " "
    };
    body.blocks().filter(|it| kept(&it.ident.as_str())).map(of_block).collect()
}

/// How many entries `for_each` spells out.
fn entries(body: &Body) -> Option<usize> {
    match &find(body)?.body.get_attribute("for_each")?.value {
        Expression::Object(map) => Some(map.len()),
        Expression::FuncCall(call) => Some(call.args.get(0)?.as_array()?.len()),
        _ => None,
    }
}

fn without(address: &str, code: &str) -> Option<[Body; 2]> {
    edited(code, |edits, _| forget(edits, &[removal(address)]))
}

#[test]
fn a_block_goes_and_the_others_stay() {
    tenure_lab::fuzz(WHOLE, CASES, |code| {
        let Some([before, after]) = without("a.e", code) else { return };
        let but = ["import", "removed", "depends_on"];
        let mut expected = outline(&before, &but);
        expected.retain(|block| !block.starts_with("resource a e "));
        assert_eq!(outline(&after, &but), expected);
        assert_eq!(after.get_blocks("removed").count(), before.get_blocks("removed").count() + 1);
    });
}

#[test]
fn an_instance_goes_and_the_others_stay() {
    let but = ["moved", "removed", "count", "for_each"];
    tenure_lab::fuzz(KEYED, CASES, |code| {
        let Some([before, after]) = without("a.e[\"b\"]", code) else { return };
        assert_eq!(outline(&after, &but), outline(&before, &but));
        match entries(&after) {
            Some(left) => assert_eq!(Some(left + 1), entries(&before)),
            None => {
                assert!(after.to_string().contains("if key != \"b\"") || entries(&before).is_none())
            }
        }
    });
    tenure_lab::fuzz(COUNTED, CASES, |code| {
        let Some([before, after]) = without("a.e[0]", code) else { return };
        assert_eq!(outline(&after, &but), outline(&before, &but));
    });
}

#[test]
fn an_argument_or_a_block_is_added_and_a_removal_taken_back() {
    let resource = Address::parse("a.e").unwrap();
    tenure_lab::fuzz(WHOLE, CASES, |code| {
        let add = |edits: &mut _, dir: &Path| add_argument(edits, dir, resource.last(), "new = 1");
        if let Some([before, after]) = edited(code, add) {
            assert!(find(&after).unwrap().body.has_attribute("new"));
            assert_eq!(outline(&after, &["new"]), outline(&before, &[]));
        }
        let grown = edited(code, |edits, _| append(edits, Path::new(FILE), "new {}"));
        if let Some([before, after]) = grown {
            assert_eq!(outline(&after, &[]), [outline(&before, &[]), vec!["new ".into()]].concat());
        }
        if let Some([before, after]) = edited(code, |it, dir| readmit(it, dir, &["a.e".into()])) {
            assert_eq!(outline(&after, &["removed"]), outline(&before, &["removed"]));
        }
    });
}
