//! Go-style durations, such as `1m30s`, each with the least value that its field allows.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use super::openapi::LEAST_MILLIS;
use crate::base::Millis;

/// The longest duration, a year. Sums of such durations overflow nothing.
pub const LONGEST: Millis = Millis::seconds(365 * 24 * 3600);
/// A pattern of what [`parse`] accepts, for the API server.
pub const PATTERN: &str = "^[+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+)$";

/// A duration of at least `LEAST` milliseconds.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct MinDuration<const LEAST: u64>(pub Millis);

impl<const LEAST: u64> TryFrom<String> for MinDuration<LEAST> {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse(&text, Millis(LEAST)).map(Self).ok_or_else(|| message(Millis(LEAST)))
    }
}

impl<const LEAST: u64> JsonSchema for MinDuration<LEAST> {
    fn schema_name() -> Cow<'static, str> {
        format!("MinDuration{LEAST}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "maxLength": 32, LEAST_MILLIS: LEAST})
    }
}

/// What the author of a bad duration is told.
pub fn message(least: Millis) -> String {
    format!("must be a duration of at least {least} and at most {LONGEST}; write it with a unit, such as 30s or 1m30s")
}

/// Reads a duration in whole milliseconds. None unless it is from `least` to [`LONGEST`].
pub fn parse(text: &str, least: Millis) -> Option<Millis> {
    // kube also takes no text at all, any signs, a bare 0 at the end and a Greek mu, which `PATTERN` does not.
    let unsigned = text.strip_prefix('+').unwrap_or(text);
    let ends_well = unsigned == "0" || unsigned.ends_with(['s', 'm', 'h']);
    if !ends_well || unsigned.contains(['+', '-', '\u{3bc}']) {
        return None;
    }
    let duration = std::time::Duration::from(unsigned.parse::<kube::core::Duration>().ok()?);
    let millis = Millis(duration.as_millis().try_into().ok()?);
    (least..=LONGEST).contains(&millis).then_some(millis)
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
        for text in ["++1s", "+-1s", "-0", "1s0", "1\u{3bc}s"] {
            assert_eq!(parse(text, Millis(0)), None, "{text}");
        }
        assert_eq!(parse("4.9999s", Millis(5000)), None);
    }
}
