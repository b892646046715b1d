//! `format` and `formatlist`.

use super::encoding::json_text;
use super::{Call, Function, MANY};
use crate::Value;
use crate::error::{Error, Result, invalid};
use crate::session::check_size;

/// The largest width or precision of a verb.
const MAX_WIDTH: usize = 10_000;

pub(super) const FUNCTIONS: &[Function] =
    &[("format", 1..=MANY, |c| format(&c[0], &c[1..])), ("formatlist", 1..=MANY, formatlist)];

/// `%-5.2[1]f`.
struct Verb<'t> {
    flags: &'t str,
    width: Option<usize>,
    precision: Option<usize>,
    position: Option<usize>,
    letter: char,
}

impl<'t> Verb<'t> {
    /// Reads what follows a `%`.
    fn parse(rest: &mut &'t str) -> Option<Self> {
        let mut take = |prefix: &str, allowed: &str| {
            let after = rest.strip_prefix(prefix)?;
            let (taken, after) = after
                .split_at(after.len() - after.trim_start_matches(|c| allowed.contains(c)).len());
            *rest = after;
            Some(taken)
        };
        let flags = take("", "+-# 0")?;
        let [width, precision, position] =
            ["", ".", "["].map(|prefix| take(prefix, "0123456789")?.parse().ok());
        take("]", "");
        let letter = rest.chars().next()?;
        *rest = &rest[letter.len_utf8()..];
        (width.max(precision) <= Some(MAX_WIDTH)).then_some(Self {
            flags,
            width,
            precision,
            position,
            letter,
        })
    }

    fn apply(&self, value: &Value) -> Result<String> {
        let is_plain = self.width.is_none() && self.precision.is_none();
        let signed = |negative: bool, digits: String| {
            let sign = if negative {
                Some('-')
            } else {
                "+ ".chars().find(|sign| self.flags.contains(*sign))
            };
            sign.into_iter().chain(digits.chars()).collect()
        };
        let text: String = match (self.letter, value) {
            ('s' | 'v' | 'd' | 't', Value::Unknown(_)) | ('s' | 'v', Value::String(_))
                if is_plain && self.flags.is_empty() =>
            {
                value.partial_text()?.to_string()
            }
            _ if !value.is_known() => return Err(Error::Unknown),
            ('v', Value::String(_) | Value::Number(_) | Value::Bool(_))
                if !self.flags.contains('#') =>
            {
                value.text()?.to_string()
            }
            ('v', _) => json_text(value),
            ('s', _) => value.text()?.chars().take(self.precision.unwrap_or(usize::MAX)).collect(),
            ('q', _) => json_text(&Value::String(value.text()?)),
            ('t', _) => value.bool()?.to_string(),
            ('f', _) => signed(
                value.number()? < 0.0,
                format!("{:.*}", self.precision.unwrap_or(6), value.number()?.abs()),
            ),
            ('d' | 'b' | 'o' | 'x' | 'X', _) => {
                let size = value.integer()?.unsigned_abs();
                let digits = match self.letter {
                    'b' => format!("{size:b}"),
                    'o' => format!("{size:o}"),
                    'x' => format!("{size:x}"),
                    'X' => format!("{size:X}"),
                    _ => size.to_string(),
                };
                signed(value.integer()? < 0, format!("{digits:0>0$}", self.precision.unwrap_or(0)))
            }
            _ => return Err(Error::Unavailable("a verb of `format` is not supported".into())),
        };
        Ok(self.padded(text))
    }

    fn padded(&self, text: String) -> String {
        let missing = self.width.unwrap_or(0).saturating_sub(text.chars().count());
        if self.flags.contains('-') {
            text + &" ".repeat(missing)
        } else if self.flags.contains('0') {
            let (sign, digits) =
                text.split_at(usize::from(self.letter != 's' && text.starts_with(['-', '+'])));
            format!("{sign}{}{digits}", "0".repeat(missing))
        } else {
            " ".repeat(missing) + &text
        }
    }
}

fn format(pattern: &Value, args: &[Value]) -> Result<Value> {
    let whole = super::strings::partial(pattern)?;
    let (mut rest, mut text, mut next, mut used) = (&*whole, String::new(), 0, 0);
    let fail =
        |message: &str| if pattern.is_known() { invalid(message) } else { Err(Error::Unknown) };
    while let Some((literal, after)) = rest.split_once('%') {
        text += literal;
        rest = after;
        let Some(verb) = Verb::parse(&mut rest) else {
            return fail("a verb of `format` is not valid");
        };
        if verb.letter == '%' {
            text.push('%');
            continue;
        }
        next = verb.position.unwrap_or(next + 1);
        used = used.max(next);
        let Some(value) = args.get(next.wrapping_sub(1)) else {
            return fail("`format` has too few arguments");
        };
        text += &match verb.apply(value) {
            Err(Error::Unknown) => {
                Value::derived("format", std::slice::from_ref(value)).partial_text()?.to_string()
            }
            formatted => formatted?,
        };
        check_size(text.len())?;
    }
    if used < args.len() {
        fail("`format` has too many arguments")
    } else {
        Ok((text + rest).into())
    }
}

fn formatlist(call: &Call) -> Result<Value> {
    let is_list = |arg: &Value| matches!(arg, Value::List(_) | Value::Set(_) | Value::Unknown(_));
    let lengths = call[1..]
        .iter()
        .filter(|arg| is_list(arg))
        .map(|arg| Ok(arg.list()?.len()))
        .collect::<Result<Vec<_>>>()?;
    let length = lengths.first().copied().unwrap_or(1);
    if lengths.iter().any(|other| *other != length) {
        return invalid("the lists of `formatlist` differ in length");
    }
    let mut size = 0;
    let row = |at: usize| {
        let args: Vec<_> =
            call[1..].iter().map(|arg| arg.items().get(at).unwrap_or(arg).clone()).collect();
        let text = format(&call[0], &args)?;
        size += text.size();
        check_size(size).map(|()| text)
    };
    (0..length).map(row).collect()
}
