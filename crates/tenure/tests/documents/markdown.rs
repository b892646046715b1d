use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::pieces::{HOSTILE, SECRET, platform};

/// The cells of every table, as a reader sees them.
fn rows(markdown: &str) -> Vec<Vec<String>> {
    let (mut rows, mut row, mut cell) = (Vec::new(), Vec::new(), String::new());
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::TableCell) => cell.clear(),
            Event::Text(text) | Event::Code(text) => cell += &text,
            Event::InlineHtml(html) if &*html == "<br>" => cell += "; ",
            Event::End(TagEnd::TableCell) => row.push(cell.clone()),
            Event::End(TagEnd::TableRow | TagEnd::TableHead) => rows.push(std::mem::take(&mut row)),
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. }) => {
                panic!("{event:?} in:\n{markdown}")
            }
            _ => {}
        }
    }
    rows
}

#[track_caller]
fn assert_row(markdown: &str, cells: &[&str]) {
    assert!(rows(markdown).iter().any(|row| row == cells), "no {cells:?} in:\n{markdown}");
}

#[test]
fn each_part_has_its_place_its_upgrade_and_its_answer_to_drift() {
    let document = platform("web", "settings").tenure("map -o markdown").exits(0).stdout;
    let rivals = "kubernetes_config_map_v1.settings and Application web";
    assert_row(&document, &["ConfigMap prod/settings", rivals, ""]);
    assert_row(
        &document,
        &[
            "kubernetes_manifest.root",
            "Application argocd/root",
            "infra/main.tf:7",
            "Edit the code, then terraform apply",
            "The next apply reverts it",
        ],
    );
    assert_row(
        &document,
        &[
            "Application shop, made by Application root",
            "ConfigMap shop/prices",
            "apps/shop.yaml:4; shop at main",
            "Merge, then argocd app sync",
            "OutOfSync until the next sync",
        ],
    );
    for text in [
        "| Merge; Argo CD syncs and prunes | Self-heal reverts it |",
        "| What could not be read |",
        "1 resource outside Kubernetes",
        "## Blind spots",
    ] {
        assert!(document.contains(text), "no {text:?} in:\n{document}");
    }
    assert!(!document.contains(SECRET), "{document}");
}

#[test]
fn another_checkout_gives_the_same_document() {
    let [first, second] = [(); 2].map(|()| platform("web", "a").tenure("map -o markdown").stdout);
    assert!(first.contains("Application `web`"));
    assert_eq!(first, second);
}

#[test]
fn a_filter_keeps_the_owners_that_lead_to_what_it_shows() {
    let document = platform("web", "a").tenure("map -n shop -o markdown").exits(0).stdout;
    assert!(document.contains("| `kubernetes_manifest.root` |"), "{document}");
    assert!(!document.contains("`web`") && !document.contains("## Contested"), "{document}");
}

#[test]
fn a_name_stays_text_in_one_cell() {
    let document = platform(HOSTILE, HOSTILE).tenure("map -o markdown").exits(0).stdout;
    let rivals = format!("kubernetes_config_map_v1.settings and Application {HOSTILE}");
    assert_row(
        &document,
        &[&format!("ConfigMap prod/{HOSTILE}"), &rivals, ""]
            .map(|cell| cell.replace("\\|", "\\\u{200b}|"))
            .each_ref()
            .map(String::as_str),
    );
}
