//! Bad input ends in a message.

use crate::evaluate_in;

#[track_caller]
fn assert_refused(text: &str, message: &str) {
    let (_, problems) = evaluate_in(None, text, &[]);
    assert!(problems.iter().any(|problem| problem.contains(message)), "{problems:?}");
}

#[test]
fn deep_nesting_is_refused() {
    for opener in ["[", "(", "{a=", "-", "\"${", "f(", "true ? 1 : "] {
        assert_refused(&opener.repeat(50_000), "levels deep");
    }
    assert_refused(&format!("\"{}\"", "%{if true}".repeat(5_000)), "levels deep");
    assert_refused(&format!("x{}", "[*]".repeat(5_000)), "steps");
}

#[test]
fn a_long_chain_of_operators_is_no_nesting() {
    assert_eq!(evaluate_in(None, &["1"; 20_000].join(" + "), &[]).0.to_json(), 20_000);
}

#[test]
fn huge_values_are_refused_before_they_are_built() {
    assert_refused("range(1e12)", "more than 1024");
    assert_refused("setproduct(range(1000), range(1000), range(1000))", "larger than");
    assert_refused("indent(1e12, \"a\\nb\")", "larger than");
    let doubling =
        (0..40).fold("x".to_owned(), |inner, _| format!("[for x in [[x, x]] : {inner}]"));
    assert_refused(&format!("[for x in [1] : {doubling}]"), "larger than");
}

#[test]
fn files_are_read_only_inside_the_sandbox() {
    let scratch = tempfile::tempdir().unwrap();
    let inside = scratch.path().canonicalize().unwrap().join("inside");
    std::fs::create_dir(&inside).unwrap();
    std::fs::write(scratch.path().join("private"), "hidden").unwrap();
    std::fs::write(inside.join("again.tpl"), "${templatefile(\"again.tpl\", {})}").unwrap();
    for text in
        ["try(file(\"../private\"), 1)", "fileexists(\"../private\")", "fileset(\"..\", \"*\")"]
    {
        let (value, problems) = evaluate_in(Some(&inside), text, &[]);
        assert!(!value.is_known() && problems[0].contains("outside"), "{text}: {problems:?}");
    }
    let (_, problems) = evaluate_in(Some(&inside), "templatefile(\"again.tpl\", {})", &[]);
    assert!(problems[0].contains("levels deep"), "{problems:?}");
}

#[test]
fn no_beginning_of_an_expression_panics_or_is_quoted() {
    for line in include_str!("expressions.txt").lines().map(|line| line.replace('⏎', "\n")) {
        for (end, _) in line.char_indices().step_by(7) {
            let (_, problems) = evaluate_in(None, &format!("{} \"hunter2", &line[..end]), &[]);
            assert!(
                !problems.is_empty() && !problems.concat().contains("hunter2"),
                "{}",
                &line[..end]
            );
        }
    }
}
