//! What can be said of the page without a browser.

use tenure_lab::Project;

use crate::pieces::{HOSTILE, SECRET, application, platform};

#[test]
fn a_page_holds_no_secret_and_no_markup_of_the_users() {
    let project = platform(HOSTILE, HOSTILE);
    for (command, code) in [("map", 0), ("check", 1)] {
        let page = project.tenure(&format!("{command} -o html")).exits(code).stdout;
        assert!(page.contains("&lt;img src=x") && page.contains("double-ownership"));
        assert!(page.contains("(hidden)") && !page.contains(SECRET));
        assert!(!page.contains("<img") && !page.contains("<!--"));
        assert_eq!(page.matches("</script>").count(), 2);
    }
}

#[test]
fn a_filter_leaves_out_the_findings_about_other_objects() {
    let project = platform("web", "settings");
    let has_conflict =
        |flags| project.tenure(flags).exits(0).stdout.contains("<code>double-ownership");
    assert!(has_conflict("map -o html -n prod") && !has_conflict("map -o html -n shop"));
}

#[test]
fn each_application_is_drawn_once_in_a_long_loop_of_parents() {
    const LENGTH: usize = 20;
    let file = |index: usize| {
        let next = format!("d{}", (index + 1) % LENGTH);
        format!("-- d{index}/app.yaml --\n{}", application(&format!("a{index}"), &next, "argocd"))
    };
    let page = Project::new(&(0..LENGTH).map(file).collect::<String>()).tenure("map -o html");
    let page = page.exits(0).stdout;
    let layers = page.split("<section").find(|part| part.starts_with(" id=\"layers\"")).unwrap();
    for index in 0..LENGTH {
        assert_eq!(layers.matches(&format!("<b>a{index}</b>")).count(), 1, "a{index}");
    }
}

#[test]
fn an_unknown_value_is_shown_between_angle_quotes_in_every_format() {
    let project = Project::new(
        "-- main.tf --\nvariable \"env\" {}\nresource \"kubernetes_config_map_v1\" \"it\" {\n  \
         metadata { name = \"${var.env}-web\" }\n}",
    );
    for format in ["text", "json", "markdown", "html"] {
        let shown = project.tenure(&format!("map -o {format}")).exits(0).stdout;
        let is_private = |c| ('\u{e000}'..='\u{f8ff}').contains(&c) || c >= '\u{f0000}';
        assert!(!shown.contains(is_private), "{shown}");
        assert!(format == "text" || shown.contains("‹var.env›"), "{shown}");
    }
}
