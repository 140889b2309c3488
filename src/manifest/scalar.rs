//! What an unquoted word means to kubectl, whose YAML is version 1.1 but for dates and base 60.

use serde_json::{Number, Value};

pub fn resolve(word: &str) -> Value {
    match word {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ => number(word).map_or_else(|| word.into(), Value::Number),
    }
}

fn number(word: &str) -> Option<Number> {
    if !word.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '+' | '-' | '.')) {
        return None;
    }
    let word = word.replace('_', "");
    integer(&word).or_else(|| fraction(word.parse().ok()?))
}

fn integer(word: &str) -> Option<Number> {
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word).to_ascii_lowercase();
    let prefixed = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8)];
    let (digits, radix) = prefixed
        .into_iter()
        .find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, radix)))
        .unwrap_or((&unsigned, 10));
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Number::from_i128(if word.starts_with('-') { -size } else { size })
}

/// A number that is written with a point or an exponent. kubectl sends `8080.0` as `8080`.
pub fn fraction(number: f64) -> Option<Number> {
    if number.fract() == 0.0 && number.abs() < 1e18 { Some((number as i64).into()) } else { Number::from_f64(number) }
}
