//! Which functions a template calls.

/// Sprig's functions that can give another result each time.
#[rustfmt::skip]
const VARYING: &[&str] = &[
    "ago", "bcrypt", "encryptAES", "genCA", "genCAWithKey", "genPrivateKey", "genSelfSignedCert",
    "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey", "htpasswd", "now",
    "randAlpha", "randAlphaNum", "randAscii", "randBytes", "randInt", "randNumeric", "shuffle",
    "uuidv4",
];

pub(super) fn can_vary(template: &str) -> bool {
    calls(template).iter().any(|(_, name)| VARYING.contains(name))
}

/// The line of the first call of `lookup`.
pub(super) fn lookup_line(template: &str) -> Option<u32> {
    let (at, _) = calls(template).into_iter().find(|(_, name)| *name == "lookup")?;
    u32::try_from(template[..at].matches('\n').count() + 1).ok()
}

/// The template as it would run a day earlier: two renders in one second would hide a `now`.
pub(super) fn with_another_clock(template: &str) -> String {
    let mut shifted = template.to_owned();
    for (at, name) in calls(template).into_iter().rev().filter(|(_, name)| *name == "now") {
        shifted.replace_range(at..at + name.len(), r#"(dateModify "-25h1m1s" now)"#);
    }
    shifted
}

/// The bare words within `{{ }}` and their offsets: not fields, variables, strings or comments.
fn calls(template: &str) -> Vec<(usize, &str)> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$');
    let past = |text, end: &str| str::split_once(text, end).map_or("", |(_, after)| after);
    let mut calls = Vec::new();
    let mut rest = past(template, "{{");
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        rest = match first {
            '}' if after.starts_with('}') => past(after, "{{"),
            '/' if after.starts_with('*') => past(after, "*/"),
            '`' => past(after, "`"),
            '"' | '\'' => past_quoted(after, first),
            _ if is_word(first) => {
                let after = rest.trim_start_matches(is_word);
                if first.is_ascii_alphabetic() {
                    calls.push((template.len() - rest.len(), &rest[..rest.len() - after.len()]));
                }
                after
            }
            _ => after,
        };
    }
    calls
}

fn past_quoted(text: &str, quote: char) -> &str {
    let mut chars = text.chars();
    while let Some(c) = chars.next().filter(|c| *c != quote) {
        if c == '\\' {
            chars.next();
        }
    }
    chars.as_str()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_count() {
        let quiet =
            r#"now: {{ .Values.now | default "\" now }}" }} lookup {{/* uuidv4 */}}{{ $now }}"#;
        assert!(!can_vary(quiet) && lookup_line(quiet).is_none());
        assert!(can_vary("{{- (randAlphaNum 5)|quote }}"));
        assert_eq!(lookup_line("a: 1\n{{ if (lookup \"v1\") }}"), Some(2));
    }
}
