//! Tells when the conditions of two resources of one root rule each other out.

/// One clause of a condition: an expression, and whether it must hold.
fn fact(clause: &str) -> (String, bool) {
    let (text, holds) = match clause.strip_suffix(" is false") {
        Some(text) => (text, false),
        None => (clause.strip_suffix(" is true").unwrap_or(clause), true),
    };
    match text.split(' ').collect::<Vec<_>>()[..] {
        [term] if term.starts_with('!') => (term[1..].to_owned(), !holds),
        [left, "!=", right] => (format!("{left} == {right}"), !holds),
        _ => (text.to_owned(), holds),
    }
}

/// The two sides of `var.mode == "ha"`.
fn equation(text: &str) -> Option<(&str, &str)> {
    let (name, literal) = text.split_once(" == \"")?;
    let literal = literal.strip_suffix('"')?;
    (!name.contains(' ') && !literal.contains(['"', '$'])).then_some((name, literal))
}

pub(super) fn exclude_each_other(a: &str, b: &str) -> bool {
    let contradict = |(a, a_holds): &(String, bool), (b, b_holds): (String, bool)| {
        let two_values = equation(a).zip(equation(&b)).is_some_and(|(x, y)| x.0 == y.0);
        if *a == b { *a_holds != b_holds } else { two_values && *a_holds && b_holds }
    };
    a.split(" and ").map(fact).any(|a| b.split(" and ").any(|b| contradict(&a, fact(b))))
}
