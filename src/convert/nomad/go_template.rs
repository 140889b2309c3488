//! Renders what can be known of a `template` block's Go template, and reads the result as a file of variables.

use super::text::{Part, Text};

/// The actions that last until an `end`.
const BLOCKS: [&str; 5] = ["if", "with", "range", "define", "block"];

/// Fills in each `env "NAME"` that `lookup` knows. Any other action is unknown, and so is every line that it encloses.
pub fn render(mut rest: &str, [left, right]: [&str; 2], lookup: &mut dyn FnMut(&str) -> Option<Text>) -> Text {
    let (mut text, mut depth) = (Text::default(), 0_usize);
    loop {
        let (mut before, action) = rest.split_once(left).map_or((rest, None), |(before, after)| (before, Some(after)));
        let trimmed =
            action.and_then(|action| action.strip_prefix('-')).filter(|it| it.starts_with(char::is_whitespace));
        // The lines around a block stay apart, whether or not it has any output.
        let is_structure = |action: &str| action.split_whitespace().next().is_some_and(|it| BLOCKS.contains(&it));
        if depth == 0 && trimmed.is_some_and(|action| !is_structure(action)) {
            before = before.trim_end();
        }
        for line in before.split_inclusive('\n') {
            let (content, end) = line.split_at(line.trim_end_matches('\n').len());
            text.push(Part::Literal(content.into()));
            text.0.extend((depth > 0).then_some(Part::Unknown));
            text.push(Part::Literal(end.into()));
        }
        let Some(action) = trimmed.or(action) else { return text };
        let Some((action, after)) = split_action(action, right) else { return text.then(Text(vec![Part::Unknown])) };
        let trimmed = action.strip_suffix('-').filter(|action| action.ends_with(char::is_whitespace));
        let action = trimmed.unwrap_or(action).trim();
        let word = action.split([' ', '\t', '\n', '(']).next().unwrap_or_default();
        depth = if word == "end" { depth.saturating_sub(1) } else { depth + usize::from(BLOCKS.contains(&word)) };
        let value = match word {
            _ if action.starts_with("/*") => Some(Text::default()),
            "env" => quoted(action[3..].trim()).and_then(|name| lookup(&name)),
            _ => quoted(action).map(Text::from),
        };
        rest = if trimmed.is_some() && value.is_some() { after.trim_start() } else { after };
        text = text.then(value.unwrap_or(Text(vec![Part::Unknown])));
    }
}

/// An action, and what follows its closing delimiter. One inside a string or a comment does not count.
fn split_action<'a>(text: &'a str, right: &str) -> Option<(&'a str, &'a str)> {
    let start = if text.trim_start().starts_with("/*") { text.find("*/")? } else { 0 };
    let (mut quote, mut is_escaped) = (None, false);
    for (at, character) in text[start..].char_indices().map(|(at, character)| (start + at, character)) {
        match (quote, character) {
            _ if std::mem::take(&mut is_escaped) => {}
            (None, _) if text[at..].starts_with(right) => return Some((&text[..at], &text[at + right.len()..])),
            (None, '"' | '`') => quote = Some(character),
            (Some('"'), '\\') => is_escaped = true,
            (Some(open), _) if open == character => quote = None,
            _ => {}
        }
    }
    None
}

/// The value of a string literal.
fn quoted(text: &str) -> Option<String> {
    let raw = text.strip_prefix('`').and_then(|text| text.strip_suffix('`')).filter(|text| !text.contains('`'));
    raw.map(String::from).or_else(|| serde_json::from_str(text).ok())
}

/// One line of a file of variables.
#[derive(Debug, PartialEq)]
pub enum Assignment {
    Known(String, Text),
    /// It depends on what is unknown. It may have no name that is known either.
    Unknown(Option<String>),
}

/// Reads `NAME=VALUE` lines, with their comments, quotes and `export`.
pub fn assignments(text: Text) -> Vec<Assignment> {
    text.lines().into_iter().filter_map(assignment).collect()
}

fn assignment(line: Text) -> Option<Assignment> {
    let is_blank = |part: &Part| matches!(part, Part::Literal(text) if text.trim().is_empty());
    let is_known = !line.0.contains(&Part::Unknown);
    let mut parts = line.0.into_iter().skip_while(|part| is_blank(part) || *part == Part::Unknown);
    let first = match parts.next() {
        Some(Part::Literal(first)) if first.trim_start().starts_with('#') => return None,
        Some(Part::Literal(first)) => first,
        None if is_known => return None,
        _ => return Some(Assignment::Unknown(None)),
    };
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "_./-".contains(it));
    let split = first.split_once('=').map(|(name, value)| (name.trim().trim_start_matches("export ").trim(), value));
    let Some((name, start)) = split.filter(|(name, _)| is_name(name)) else { return Some(Assignment::Unknown(None)) };
    let value = unquote(std::iter::once(Part::Literal(start.trim_start().into())).chain(parts)).filter(|_| is_known);
    Some(value.map_or(Assignment::Unknown(Some(name.into())), |value| Assignment::Known(name.into(), value)))
}

/// Takes the quotes, a comment and the trailing spaces off a value. None if a quote is left open or an escape is odd.
fn unquote(parts: impl Iterator<Item = Part>) -> Option<Text> {
    let (mut value, mut quote, mut spaces) = (Text::from(""), None, String::new());
    for part in parts {
        let Part::Literal(text) = part else {
            value = value.then(std::mem::take(&mut spaces)).then(Text(vec![part]));
            continue;
        };
        let (mut characters, mut kept) = (text.chars(), String::new());
        while let Some(character) = characters.next() {
            match (quote, character) {
                (None, '#') => return Some(value.then(kept)),
                (None, ' ' | '\t' | '\r') => spaces.push(character),
                (None, _) => {
                    kept += &std::mem::take(&mut spaces);
                    if matches!(character, '"' | '\'') { quote = Some(character) } else { kept.push(character) }
                }
                (Some('"'), '\\') => {
                    let first = characters.next()?;
                    let digits = String::from_iter(characters.by_ref().take(if first == 'u' { 4 } else { 0 }));
                    kept += &quoted(&format!("\"\\{first}{digits}\""))?;
                }
                (Some(open), _) if open == character => quote = None,
                (Some(_), _) => kept.push(character),
            }
        }
        value = value.then(kept);
    }
    quote.is_none().then_some(value)
}
