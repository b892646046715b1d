//! Strings and regular expressions.

use regex::{Captures, Regex};
use tenure_model::unknown::{is_blank, is_known, may_equal, references, stand_in};

use super::{Call, Function, MANY};
use crate::error::{Error, Result, invalid};
use crate::session::check_size;
use crate::{Entries, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    ("chomp", 1..=1, |c| Ok(partial(&c[0])?.trim_end_matches(['\r', '\n']).into())),
    ("endswith", 2..=2, |c| {
        has_affix(c, |text, affix| text.ends_with(affix), |any, affix| format!("{any}{affix}"))
    }),
    ("indent", 2..=2, indent),
    ("join", 2..=MANY, join),
    ("lower", 1..=1, |c| piecewise(&c[0], "lower", &[], str::to_lowercase)),
    ("regex", 2..=2, |c| {
        matches(c)?.into_iter().next().map_or_else(|| invalid("the pattern does not match"), Ok)
    }),
    ("regexall", 2..=2, |c| matches(c).map(Value::from_iter)),
    ("replace", 3..=3, replace),
    ("split", 2..=2, split),
    ("startswith", 2..=2, |c| {
        has_affix(c, |text, affix| text.starts_with(affix), |any, affix| format!("{affix}{any}"))
    }),
    ("strcontains", 2..=2, strcontains),
    ("strrev", 1..=1, |c| Ok(c[0].text()?.chars().rev().collect::<String>().into())),
    ("substr", 3..=3, substr),
    ("title", 1..=1, title),
    ("trim", 2..=2, |c| {
        let cut = c[1].text()?;
        Ok(c[0].text()?.trim_matches(|character| cut.contains(character)).into())
    }),
    ("trimprefix", 2..=2, |c| {
        trim_affix(c, |text, affix| text.strip_prefix(affix), |any, affix| format!("{affix}{any}"))
    }),
    ("trimspace", 1..=1, |c| Ok(partial(&c[0])?.trim().into())),
    ("trimsuffix", 2..=2, |c| {
        trim_affix(c, |text, affix| text.strip_suffix(affix), |any, affix| format!("{any}{affix}"))
    }),
    ("upper", 1..=1, |c| piecewise(&c[0], "upper", &[], str::to_uppercase)),
];

/// Text of which at least something is known.
pub(super) fn partial(value: &Value) -> Result<std::sync::Arc<str>> {
    value
        .partial_text()
        .and_then(|text| if is_blank(&text) { Err(Error::Unknown) } else { Ok(text) })
}

/// The known stretches of `text`, each with the label of the unknown after it.
fn stretches(text: &str) -> Vec<(&str, Option<&str>)> {
    let (mut stretches, mut rest) = (Vec::new(), text);
    for label in references(text) {
        if let Some((known, after)) = rest.split_once(&stand_in(label)) {
            stretches.push((known, Some(label)));
            rest = after;
        }
    }
    stretches.push((rest, None));
    stretches
}

/// Applies a function that works on each stretch by itself.
fn piecewise(
    text: &Value,
    name: &str,
    others: &[Value],
    apply: impl Fn(&str) -> String,
) -> Result<Value> {
    let mut result = String::new();
    for (known, label) in stretches(&partial(text)?) {
        result += &apply(known);
        if let Some(label) = label {
            result += &Value::derived(name, &[&[Value::unknown(label)], others].concat())
                .partial_text()?;
        }
    }
    Ok(result.into())
}

/// Builds the pattern of all strings with an affix, from a stand-in and that affix.
type Pattern = fn(&str, &str) -> String;

fn has_affix(call: &Call, test: fn(&str, &str) -> bool, pattern: Pattern) -> Result<Value> {
    let (text, affix) = (call[0].partial_text()?, call[1].text()?);
    let found = test(&text, &affix);
    if !found && !is_known(&text) && may_equal(&text, &pattern(&stand_in("any"), &affix)) {
        return Err(Error::Unknown);
    }
    Ok(found.into())
}

fn trim_affix(
    call: &Call,
    strip: for<'t> fn(&'t str, &str) -> Option<&'t str>,
    pattern: Pattern,
) -> Result<Value> {
    let (text, affix) = (call[0].partial_text()?, call[1].text()?);
    match strip(&text, &affix) {
        Some(rest) => Ok(rest.into()),
        None => has_affix(call, |_, _| false, pattern).map(|_| Value::String(text.clone())),
    }
}

fn strcontains(call: &Call) -> Result<Value> {
    let (text, wanted) = (call[0].partial_text()?, call[1].text()?);
    let found = stretches(&text).iter().any(|(known, _)| known.contains(&*wanted));
    if found || is_known(&text) { Ok(found.into()) } else { Err(Error::Unknown) }
}

fn indent(call: &Call) -> Result<Value> {
    let (width, text) = (call[0].integer()?.max(0) as usize, partial(&call[1])?);
    check_size(width.saturating_mul(text.matches('\n').count() + 1))?;
    Ok(text.replace('\n', &format!("\n{}", " ".repeat(width))).into())
}

fn join(call: &Call) -> Result<Value> {
    let (separator, mut texts) = (call[0].partial_text()?, Vec::new());
    for list in &call[1..] {
        for item in list.list()? {
            texts.push(item.partial_text()?);
        }
    }
    check_size(separator.len().saturating_mul(texts.len()))?;
    Ok(texts.join(&separator).into())
}

fn split(call: &Call) -> Result<Value> {
    let (separator, text) = (call[0].text()?, call[1].text()?);
    check_size(text.matches(&*separator).count() * 16)?;
    Ok(text.split(&*separator).filter(|part| !separator.is_empty() || !part.is_empty()).collect())
}

fn replace(call: &Call) -> Result<Value> {
    let (text, old, new) = (call[0].partial_text()?, call[1].text()?, call[2].partial_text()?);
    if let Some(pattern) = old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
        let (text, regex) = (call[0].text()?, call.session().regex(pattern)?);
        let copies = new.matches('$').count().saturating_mul(text.len());
        check_size(
            regex.find_iter(&text).count().saturating_mul(new.len()).saturating_add(copies),
        )?;
        return Ok(regex.replace_all(&text, &*new).into_owned().into());
    }
    check_size(text.matches(&*old).count().saturating_mul(new.len()))?;
    if !is_known(&text) && may_straddle(&text, &old) {
        return Err(Error::Unknown);
    }
    piecewise(&call[0], "replace", &call[1..], |known| known.replace(&*old, &new))
}

/// Whether a match of `wanted` could lie partly in a known stretch of `text` and partly in an unknown one.
fn may_straddle(text: &str, wanted: &str) -> bool {
    let cuts = || wanted.char_indices().skip(1).map(|(at, _)| wanted.split_at(at));
    let straddles = |(at, (known, label)): (usize, (&str, Option<&str>))| {
        let (after_unknown, before_unknown) = (at > 0, label.is_some());
        (after_unknown && before_unknown && wanted.contains(known))
            || (!known.is_empty()
                && before_unknown
                && cuts().any(|(head, _)| known.ends_with(head)))
            || (!known.is_empty()
                && after_unknown
                && cuts().any(|(_, tail)| known.starts_with(tail)))
    };
    wanted.is_empty()
        || (cuts().next().is_some() && stretches(text).into_iter().enumerate().any(straddles))
}

fn substr(call: &Call) -> Result<Value> {
    let (text, offset, length) = (call[0].text()?, call[1].integer()?, call[2].integer()?);
    let start = if offset < 0 {
        (text.chars().count() as i64).saturating_add(offset).max(0)
    } else {
        offset
    };
    Ok(text
        .chars()
        .skip(start as usize)
        .take(usize::try_from(length).unwrap_or(usize::MAX))
        .collect::<String>()
        .into())
}

fn title(call: &Call) -> Result<Value> {
    let (mut result, mut in_word) = (String::new(), false);
    for character in call[0].text()?.chars() {
        if in_word {
            result.push(character);
        } else {
            result.extend(character.to_uppercase());
        }
        in_word = character.is_alphanumeric() || character == '_';
    }
    Ok(result.into())
}

fn matches(call: &Call) -> Result<Vec<Value>> {
    let (text, regex) = (call[1].text()?, call.session().regex(&call[0].text()?)?);
    check_size(regex.find_iter(&text).count().saturating_mul(regex.captures_len() * 16))?;
    Ok(regex.captures_iter(&text).map(|found| captured(&regex, &found)).collect())
}

/// The match itself, its groups as a list, or its named groups as a map.
fn captured(regex: &Regex, found: &Captures) -> Value {
    let text =
        |group: Option<regex::Match>| group.map_or(Value::Null, |group| group.as_str().into());
    let named: Entries = regex
        .capture_names()
        .flatten()
        .map(|name| (name.to_owned(), text(found.name(name))))
        .collect();
    match found.len() {
        1 => text(found.get(0)),
        _ if named.is_empty() => found.iter().skip(1).map(text).collect(),
        _ => named.into(),
    }
}
