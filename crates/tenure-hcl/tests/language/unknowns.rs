//! Unknowns spread as far as they must, and no further.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value as Json, json};
use tenure_hcl::Value;
use tenure_model::unknown::marked;
use tenure_model::unknown::{is_known, may_equal};

use crate::evaluate_in;

fn with_unknown(text: &str) -> Json {
    let (value, problems) = evaluate_in(None, text, &[("x", Value::unknown("var.x"))]);
    assert!(problems.is_empty(), "{text}: {problems:?}");
    value.to_json()
}

#[test]
fn what_is_known_stays_known() {
    let cases = [
        ("x.a[0][\"b\"]", json!(&marked("‹var.x.a(0).b›"))),
        ("base64decode(x.ca)", json!(&marked("‹base64decode(var.x.ca)›"))),
        ("format(\"%s-%s\", x, join(\".\", [\"a\", x]))", json!(&marked("‹var.x›-a.‹var.x›"))),
        (
            "yamldecode(yamlencode({ a = x, b = \"${x}-b\", c = 1 }))",
            json!({"a": &marked("‹var.x›"), "b": &marked("‹var.x›-b"), "c": 1}),
        ),
        ("jsondecode(jsonencode({ a = x.a, c = 1 })).a.b", json!(&marked("‹var.x.a.b›"))),
        ("trimspace(indent(2, \" a\\n${x}\\n\"))", json!(&marked("a\n  ‹var.x›"))),
        ("trimprefix(\"https://${x}\", \"https://\")", json!(&marked("‹var.x›"))),
        (
            "[\"${x}-a\" == \"b\", \"${x}-a\" != null, x && false, x || true]",
            json!([false, true, false, true]),
        ),
        ("(x ? { a = 1, b = 2 } : { a = 1, b = 3 }).a", json!(1)),
        (
            "[merge(x, { a = 1 }).a, merge(x, { a = 1 }).b, length([x, x])]",
            json!([1, &marked("‹var.x.b›"), 2]),
        ),
        ("{ for k, on in { a = true, b = x } : k => k if on }.a", json!("a")),
        (
            "[contains([x, 1], 1), try(x.a, null), coalesce(x, \"\")]",
            json!([true, &marked("‹var.x.a›"), &marked("‹var.x›")]),
        ),
        ("yamldecode(\"a: 1\\n%{ if x }b: 2\\n%{ endif }c: 3\\n\").c", json!(3)),
    ];
    for (text, expected) in cases {
        assert_eq!(with_unknown(text), expected, "{text}");
    }
}

#[test]
fn different_results_have_different_labels() {
    let labels = with_unknown("[x ? \"a\" : \"b\", x ? \"a\" : \"c\"]");
    assert!(
        labels[0] != labels[1] && labels[0].as_str().unwrap().starts_with(&marked("‹if(var.x)")),
        "{labels}"
    );
}

#[test]
fn a_failure_leaves_the_rest_of_the_value() {
    let (value, problems) = evaluate_in(None, "{ a = 1, b = \"n-${tonumber(\"secret\")}\" }", &[]);
    assert_eq!(value.to_json(), json!({"a": 1, "b": &marked("n-‹tonumber(code/main.tf_1)›")}));
    assert_eq!(problems, ["expected a number, found a string"]);
}

/// Each `S` is filled with an expression that gives a string.
const SHAPES: &[&str] = &[
    "\"${S}-${S}\"",
    "(S == S ? S : S)",
    "(S != \"\" && S != S ? \"a\" : \"b\")",
    "upper(S)",
    "replace(S, \"-\", S)",
    "replace(S, \"a-\", \"b\")",
    "trimprefix(S, \"a\")",
    "trimsuffix(S, \"-b\")",
    "format(\"%s.%3s\", S, S)",
    "join(\"-\", compact([S, S]))",
    "join(\"-\", distinct([S, S]))",
    "join(\"-\", toset([S, S]))",
    "join(\"\", [for v in [S, S] : v if v != \"a\"])",
    "coalesce(S, S, \"z\")",
    "lookup({ (S) = S, a = S }, S, \"none\")",
    "lookup(merge({ a = S }, { (S) = S }), \"a\", \"none\")",
    "lookup({ for k, v in { a = S, b = S } : k => v if v != \"a\" }, \"a\", \"none\")",
    "tostring(length(merge({ (S) = 1 }, { (S) = 2 })))",
    "tostring(contains([S, S], S))",
    "tostring(startswith(S, \"a-\") || endswith(S, \"b\") || strcontains(S, \"x\"))",
    "jsondecode(jsonencode({ a = S })).a",
    "\"%{ if S == \"a\" }${S}%{ else }b%{ endif }.\"",
];

fn expression() -> impl Strategy<Value = String> {
    let leaves = prop::sample::select(&["x", "x", "\"\"", "\"a\"", "\"b\"", "\"a-b\""][..])
        .prop_map(str::to_owned);
    leaves.prop_recursive(3, 24, 4, |inner| {
        (prop::sample::select(SHAPES), prop::collection::vec(inner, 4)).prop_map(
            |(shape, parts)| {
                parts.iter().fold(shape.to_owned(), |text, part| text.replacen('S', part, 1))
            },
        )
    })
}

proptest! {
    #![proptest_config(Config { cases: 2_000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_unknown_input_never_gives_a_different_known_result(text in expression(), input in "[ab-]{0,3}") {
        let (exact, problems) = evaluate_in(None, &text, &[("x", input.as_str().into())]);
        prop_assert!(problems.is_empty(), "{:?}", problems);
        let (exact, partial) = (exact.text().unwrap(), with_unknown(&text));
        let partial = partial.as_str().unwrap();
        prop_assert!(may_equal(partial, &exact), "{partial} cannot be {exact}");
        prop_assert!(text.contains('x') || is_known(partial));
    }
}
