//! Seeded mutations of sample texts.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

/// With this set, [`fuzz`] goes on for that long.
const SECONDS: &str = "TENURE_FUZZ_SECONDS";
const MOST_MUTATIONS: usize = 4;
const LONGEST_STRETCH: usize = 24;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\u{feff}", "\r\n", "\r", "\n", "\n\n", " ", "\t", "\0", "é", "日本", "🙂", "\u{a0}", "\u{10fffc}a\u{10fffd}", "\u{10fffc}",
    "# é }\n", " // ]\n", "/* , */", "/*\n*/", "<<E\n}\nE\n", "<<-E\n é\n E\n", "|\n", "---\n",
    "\"", "'", "\\", ",", ".", ":", "=", "*", "-", "!", "?", "@", "/", "&a ", "*a",
    "(", ")", "[", "]", "{", "}", "${", "%{", "{{", "}}", "0", "-1", "1e999", "99999999999999999999",
];

/// Calls `check` on each sample and on `cases` mutations of them. A panic names its input.
#[track_caller]
pub fn fuzz(samples: &[&str], cases: usize, check: impl Fn(&str)) {
    let seconds = std::env::var(SECONDS).ok().and_then(|it| it.parse().ok()).unwrap_or(0);
    let (end, mut rng) = (Instant::now() + Duration::from_secs(seconds), Rng::with_seed(seconds));
    let turns = (0..).take_while(|&turn| turn < cases || Instant::now() < end);
    let mutations = turns.map(|_| mutation(samples, &mut rng));
    for text in samples.iter().map(ToString::to_string).chain(mutations) {
        assert!(catch_unwind(AssertUnwindSafe(|| check(&text))).is_ok(), "on {text:?}");
    }
}

fn mutation(samples: &[&str], rng: &mut Rng) -> String {
    let sample = |rng: &mut Rng| samples[rng.usize(..samples.len())];
    let mut text = sample(rng).to_owned();
    for _ in 0..rng.usize(1..=MOST_MUTATIONS) {
        let at = stretch(&text, rng);
        match rng.u8(..8) {
            0 => text.replace_range(at, ""),
            1 => {
                let other = sample(rng);
                text.insert_str(at.start, &other[stretch(other, rng)]);
            }
            2 if rng.bool() => text = text.replace('\n', "\r\n"),
            2 => text.insert(0, '\u{feff}'),
            _ => text.insert_str(at.start, PIECES[rng.usize(..PIECES.len())]),
        }
    }
    text
}

/// Mostly from one word's edge to another's, where a change may leave the text valid.
fn stretch(text: &str, rng: &mut Rng) -> std::ops::Range<usize> {
    let anywhere = rng.u8(..4) == 0;
    let is_edge = |&at: &usize| {
        let in_word = || {
            text[..at].ends_with(char::is_alphanumeric)
                && text[at..].starts_with(char::is_alphanumeric)
        };
        text.is_char_boundary(at) && (anywhere || !in_word())
    };
    let edge_from = |at: usize| (at..text.len()).find(is_edge).unwrap_or(text.len());
    let start = edge_from(rng.usize(..=text.len()));
    start..edge_from(start + rng.usize(..LONGEST_STRETCH))
}
