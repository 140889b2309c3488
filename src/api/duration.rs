//! Go-style durations, such as `1m30s`, each with the least value that its field allows.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use super::schema::LEAST_MILLIS;
use crate::base::Millis;

/// A year. Sums of such durations overflow nothing.
pub const LONGEST: Millis = Millis::seconds(365 * 24 * 3600);
/// What [`parse`] accepts, for the API server.
pub const PATTERN: &str = "^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$";

/// A duration of at least `LEAST` milliseconds.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Span<const LEAST: u64>(pub Millis);

impl<const LEAST: u64> TryFrom<String> for Span<LEAST> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse(&text, Millis(LEAST)).map(Self).ok_or_else(|| remedy(Millis(LEAST)))
    }
}

impl<const LEAST: u64> JsonSchema for Span<LEAST> {
    fn schema_name() -> Cow<'static, str> {
        format!("Span{LEAST}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "maxLength": 32, LEAST_MILLIS: LEAST})
    }
}

pub fn remedy(least: Millis) -> String {
    format!("must be a duration of at least {least} and at most {LONGEST}; write it with a unit, such as 30s or 1m30s")
}

/// None unless `text` is a duration from `least` to [`LONGEST`].
pub fn parse(text: &str, least: Millis) -> Option<Millis> {
    let is_numeral = |character: char| character.is_ascii_digit() || character == '.';
    let mut rest = match text.strip_prefix('+').unwrap_or(text) {
        "" => return None,
        "0" => "",
        rest => rest,
    };
    let mut nanos = 0.0;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|character| !is_numeral(character))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeral).unwrap_or(tail.len()));
        let scale = match unit {
            "ns" => 1.0,
            "us" | "µs" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 60e9,
            "h" => 3600e9,
            _ => return None,
        };
        nanos += (number.parse::<f64>().ok()? * scale).round();
        rest = tail;
    }
    Some(Millis((nanos / 1e6) as u64)).filter(|span| (least..=LONGEST).contains(span))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_go_reads_them() {
        let cases = [("0", 0), ("250ms", 250), ("1.001s", 1001), (".5m", 30_000), ("+1h1s", 3_601_000), ("2000µs", 2)];
        for (text, millis) in cases {
            assert_eq!(parse(text, Millis(0)), Some(Millis(millis)), "{text}");
        }
    }

    #[test]
    fn unclear_negative_and_endless_durations_are_refused() {
        for text in ["", "+", "5", "s", ".s", "-1s", "1d", "1 s", "1s ", "1.2.3s", "1e3s", "8761h", &"9".repeat(400)] {
            assert_eq!(parse(text, Millis(0)), None, "{text}");
        }
        assert_eq!(parse("4.9999s", Millis(5000)), None);
    }
}
