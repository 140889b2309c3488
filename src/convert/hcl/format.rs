//! `format()`, with the verbs and flags that jobs use.

use serde_json::Value;

use super::values::{self, Outcome};

const WIDEST: usize = 999;

pub fn format(pattern: &str, arguments: &[&Value]) -> Outcome<String> {
    let (mut text, mut rest, mut arguments) = (String::new(), pattern, arguments.iter());
    while let Some((before, after)) = rest.split_once('%') {
        text += before;
        let (options, tail) =
            after.split_at(after.find(|it: char| !"-.0123456789".contains(it)).unwrap_or(after.len()));
        let mut tail = tail.chars();
        match tail.next() {
            Some('%') => text.push('%'),
            verb => {
                text += &field(verb, options, arguments.next().ok_or("has too few arguments; add one for each verb")?)?
            }
        }
        rest = tail.as_str();
    }
    if arguments.next().is_some() {
        return Err("has more arguments than verbs; remove the rest".into());
    }
    Ok(text + rest)
}

fn field(verb: Option<char>, options: &str, value: &Value) -> Outcome<String> {
    let size = |digits: &str| match digits.parse::<usize>() {
        Ok(size @ ..=WIDEST) => Ok(Some(size)),
        _ if digits.is_empty() => Ok(None),
        _ => Err(format!("has a width that is not a number up to {WIDEST}; correct it")),
    };
    let (width, precision) = options.split_once('.').unwrap_or((options, ""));
    let (width, precision) = (size(width.trim_start_matches('-'))?.unwrap_or(0), size(precision)?);
    let text = match verb {
        Some('s') => values::text(value)?.chars().take(precision.unwrap_or(usize::MAX)).collect(),
        Some('v') => values::text(value).unwrap_or_else(|_| json(value)),
        Some('q') => json(&values::text(value)?.into()),
        Some('t') => values::flag(value)?.to_string(),
        Some('d') => values::whole(value)?.to_string(),
        Some('x') => format!("{:x}", values::whole(value)?),
        Some('o') => format!("{:o}", values::whole(value)?),
        Some('f') => format!("{:.*}", precision.unwrap_or(6), values::number(value)?),
        _ => return Err("has a verb that is not evaluated; use %s, %v, %q, %t, %d, %x, %o or %f".into()),
    };
    Ok(match (options.chars().next(), text.strip_prefix('-')) {
        (Some('-'), _) => format!("{text:<width$}"),
        (Some('0'), Some(digits)) => format!("-{digits:0>0$}", width.saturating_sub(1)),
        (Some('0'), None) => format!("{text:0>width$}"),
        _ => format!("{text:>width$}"),
    })
}

/// JSON as Go writes it.
pub fn json(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026")
}
