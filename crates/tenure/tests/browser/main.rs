//! The HTML page in a real browser: `cargo test -p tenure --test browser -- --ignored`.

mod chromium;
#[path = "../documents/pieces.rs"]
mod pieces;

use serde_json::json;
use tenure_lab::Project;

use chromium::Page;
use pieces::{HOSTILE, application, config_map, platform};

const NAMES: &str = "#rows b";
const CARDS: &str = "#layers .node b";

fn map_of(project: &Project) -> Page {
    Page::open(&project.tenure("map -o html").exits(0).stdout)
}

#[test]
#[ignore = "needs Chromium"]
fn the_layers_lead_from_terraform_to_the_tree_and_the_keyboard_reaches_everything() {
    let mut page = map_of(&platform("web", "settings"));
    assert_eq!(page.texts(".root h4"), ["root infra"]);
    assert_eq!(page.texts(".rooted .top b"), ["root"]);
    assert_eq!(page.texts(".rooted .below b"), ["web", "shop"]);
    assert_eq!(page.texts("#layers .contested b"), ["settings", "web"]);
    assert_eq!(
        page.texts(".finding.error mark")[0],
        r#"resource "kubernetes_config_map_v1" "settings""#
    );
    let everything = page.texts(NAMES);

    page.type_text("/PRICES");
    assert_eq!(page.texts(NAMES), ["prices"]);
    assert_eq!(page.texts(".rows .node b"), ["root", "shop"]);
    assert!(page.texts(".finding.error, .contest").is_empty() && !page.texts(".spot").is_empty());
    page.press("Escape");
    assert_eq!(page.texts(NAMES), everything);

    page.press("Tab");
    page.type_text("sh");
    assert_eq!(page.texts(NAMES), ["prices"], "the menu of namespaces comes next");
    page.focus("#clear");
    page.press("Enter");
    page.focus("[data-share=Contested]");
    page.press("Enter");
    assert_eq!(page.texts(NAMES), ["settings"]);
    assert_eq!(page.texts(".finding.error > summary > code"), ["double-ownership"]);

    page.focus(".top .node");
    page.press("Enter");
    assert_eq!(page.texts("dialog h2"), ["root"]);
    assert!(page.texts("dialog dd").contains(&"Self-heal reverts it".to_owned()));
    page.press("Escape");
    assert!(page.texts("dialog").is_empty());
    assert_eq!(page.texts(":focus b"), ["root"]);
    page.assert_quiet();
}

#[test]
#[ignore = "needs Chromium"]
fn a_hostile_name_stays_text_in_every_place() {
    let mut page = map_of(&platform(HOSTILE, HOSTILE));
    assert_eq!(page.texts(NAMES)[0], HOSTILE);
    assert_eq!(page.texts(".rope code"), [format!("ConfigMap prod/{HOSTILE}")]);
    page.type_text("/<img");
    assert!(page.texts(CARDS).contains(&HOSTILE.to_owned()));
    page.focus("#layers .argocd.contested");
    page.press("Enter");
    assert_eq!(page.texts("dialog h2"), [HOSTILE]);
    assert_eq!(page.eval("document.querySelectorAll('img, [onerror], main a').length"), 0);
    assert_eq!(page.eval("document.documentElement.scrollWidth <= innerWidth"), true);
    page.assert_quiet();
}

#[test]
#[ignore = "needs Chromium"]
fn the_theme_follows_the_system_until_it_is_switched() {
    let mut page = map_of(&platform("web", "settings"));
    let is_dark = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128";
    for (scheme, dark) in [("light", false), ("dark", true)] {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        page.call("Emulation.setEmulatedMedia", json!({"features": features}));
        assert_eq!(page.eval(is_dark), dark);
    }
    page.focus("#theme");
    page.press("Enter");
    assert_eq!(page.eval(is_dark), false);
}

#[test]
#[ignore = "needs Chromium"]
fn a_long_list_comes_in_pages_and_a_search_opens_what_is_folded() {
    let app = |index: usize| {
        let objects: String = (0..5).map(|n| config_map(&format!("c{index}-{n}"))).collect();
        let app = application(&format!("app-{index:02}"), &format!("d{index}"), "prod");
        format!("-- apps/{index}.yaml --\n{app}\n-- d{index}/all.yaml --\n{objects}\n")
    };
    let mut page = map_of(&Project::new(&(0..30).map(app).collect::<String>()));
    assert_eq!((page.texts(NAMES).len(), page.texts(CARDS).len()), (100, 18));
    page.focus("#more");
    page.press("Enter");
    assert_eq!((page.texts(NAMES).len(), page.texts("#more").len()), (150, 0));
    page.type_text("/c29-4");
    assert_eq!(page.texts(CARDS), ["app-29"]);
    assert_eq!(page.texts("#matches"), ["1 of 150 objects"]);
    page.assert_quiet();
}
