//! Writes documents as YAML, with their fields in their author's order and a comment at the place of each note.
//!
//! No YAML crate that we have can put a comment above a field. The tests read back whatever this writes.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::document::{Document, Level, Position, ancestors};
use crate::api::field_path;
use crate::base::{escaped, excerpt, is_unsafe_to_show};
use crate::manifest::resolve_scalar;

const WIDTH: usize = 100;

/// The order of the fields that had none in a file. Any other comes at the `*`.
const ORDER: &str = "apiVersion kind metadata name generateName namespace labels annotations type stop \
    schedule timeZone concurrencyPolicy startingDeadline suspend history replicas serviceName startOrder update \
    hook sidecar leader task after image command args workingDir containerPort port env envFrom ports \
    http tcp grpc exec attempts interval timeout delay key operator mountPath requests \
    * resources volumeMounts volumes checks onChange pod tasks template volumeClaimTemplates spec data stringData";

pub fn yaml(documents: &[Document]) -> String {
    let mut text = String::new();
    let mut has_object = false;
    for document in documents {
        if has_object {
            text += "---\n";
        }
        has_object = !document.object.is_null();
        text += &Writer::write(document);
    }
    text
}

struct Writer<'a> {
    positions: &'a HashMap<String, Position>,
    /// The lines to write above each path, each without its `#`.
    comments: HashMap<String, Vec<String>>,
    text: String,
}

impl Writer<'_> {
    fn write(document: &Document) -> String {
        let (comments, last) = place_comments(document);
        let mut writer = Writer { positions: &document.layout.positions, comments, text: String::new() };
        writer.comment("", 0);
        if let Value::Object(fields) = &document.object {
            writer.mapping(fields, "", 0, "");
        }
        last.iter().for_each(|comment| writer.text += &format!("#{comment}\n"));
        writer.text
    }

    fn comment(&mut self, path: &str, indent: usize) {
        for comment in self.comments.remove(path).into_iter().flatten() {
            self.text += &format!("{:indent$}#{comment}\n", "");
        }
    }

    /// `dashes` go before the first key, in the place of the end of its indent.
    fn mapping(&mut self, fields: &Map<String, Value>, path: &str, indent: usize, mut dashes: &str) {
        let rank = |key| ORDER.split_whitespace().position(|known| known == key);
        let mut entries = Vec::from_iter(fields.iter().map(|(key, value)| (key, value, field_path(path, key))));
        let is_as_written = entries.iter().all(|(.., path)| self.positions.contains_key(path));
        entries.sort_by_cached_key(|(key, _, path)| {
            let rank = if is_as_written { None } else { rank(key.as_str()).or(rank("*")) };
            (rank, self.positions.get(path).map_or(usize::MAX, |position| position.order))
        });
        for (key, value, path) in entries {
            let (margin, key) = (indent - dashes.len(), word(key));
            self.comment(&path, margin);
            self.text += &format!("{:margin$}{}", "", std::mem::take(&mut dashes));
            // YAML allows no longer key without the mark.
            self.text += &if key.len() > 1000 { format!("? {key}\n{:indent$}:", "") } else { format!("{key}:") };
            self.value(value, &path, indent + 2);
        }
    }

    /// Writes what follows a key's colon or an item's dash.
    fn value(&mut self, value: &Value, path: &str, indent: usize) {
        if let Some(line) = self.one_line(value, path, indent) {
            self.text += &format!(" {line}\n");
            return;
        }
        match value {
            Value::String(text) => {
                self.text += if text.ends_with('\n') { " |\n" } else { " |-\n" };
                for line in text.lines() {
                    let indent = if line.is_empty() { 0 } else { indent };
                    self.text += &format!("{:indent$}{line}\n", "");
                }
            }
            Value::Array(items) => {
                self.text.push('\n');
                for (index, item) in items.iter().enumerate() {
                    self.item(item, &format!("{path}[{index}]"), indent);
                }
            }
            Value::Object(fields) => {
                self.text.push('\n');
                self.mapping(fields, path, indent, "");
            }
            _ => unreachable!("any other value takes one line"),
        }
    }

    fn item(&mut self, item: &Value, path: &str, indent: usize) {
        self.comment(path, indent);
        match item {
            Value::Object(fields) if !fields.is_empty() => self.mapping(fields, path, indent + 2, "- "),
            _ => {
                self.text += &format!("{:indent$}-", "");
                self.value(item, path, indent + 2);
            }
        }
    }

    fn one_line(&self, value: &Value, path: &str, indent: usize) -> Option<String> {
        match value {
            Value::String(text) => (!suits_a_block(text)).then(|| word(text)),
            Value::Object(fields) => fields.is_empty().then(|| "{}".into()),
            Value::Array(items) => {
                let in_brackets = |(index, item): (usize, &Value)| match item {
                    _ if self.comments.contains_key(&format!("{path}[{index}]")) => None,
                    Value::Array(_) | Value::Object(_) => None,
                    Value::String(text) if text.contains('\n') => None,
                    Value::String(text) if text.contains([',', '[', ']', '{', '}', ':', '?']) => Some(quoted(text)),
                    _ => self.one_line(item, path, indent),
                };
                let words: Vec<_> = items.iter().enumerate().map(in_brackets).collect::<Option<_>>()?;
                Some(format!("[{}]", words.join(", "))).filter(|line| items.is_empty() || indent + line.len() < 70)
            }
            _ => Some(value.to_string()),
        }
    }
}

/// The comments above each path, and those that come after the last field.
fn place_comments(document: &Document) -> (HashMap<String, Vec<String>>, Vec<String>) {
    let mut paths = HashSet::new();
    all_paths(&document.object, String::new(), &mut paths);
    let positions = document.layout.positions.iter().filter(|(path, _)| paths.contains(*path));
    let mut fields = Vec::from_iter(positions.map(|(path, position)| (*position, path)));
    fields.sort();
    let (mut comments, mut last) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for (line, text) in &document.layout.comments {
        let text = text.trim_end().replace(needs_escape, " ");
        match fields.get(fields.partition_point(|(position, _)| position.line < *line)) {
            Some((_, path)) => comments.entry(path.to_string()).or_default().push(text),
            None => last.push(text),
        }
    }
    for note in &document.notes {
        let place = ancestors(&note.place).find(|path| paths.contains(*path)).unwrap_or_default();
        let level = if note.level == Level::Todo { "TODO" } else { "NOTE" };
        let field = if note.about.field.is_empty() { String::new() } else { format!(" {}:", note.about.field) };
        let text = excerpt(&format!("{level}:{field} {}", note.about.message), 2048).replace(needs_escape, " ");
        let lines = textwrap::wrap(&text, textwrap::Options::new(WIDTH).initial_indent(" ").subsequent_indent("   "));
        comments.entry(place.into()).or_default().extend(lines.into_iter().map(String::from));
    }
    (comments, last)
}

fn all_paths(value: &Value, path: String, paths: &mut HashSet<String>) {
    match value {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| all_paths(item, format!("{path}[{index}]"), paths));
        }
        Value::Object(fields) => fields.iter().for_each(|(key, field)| all_paths(field, field_path(&path, key), paths)),
        _ => {}
    }
    paths.insert(path);
}

fn needs_escape(character: char) -> bool {
    is_unsafe_to_show(character) || matches!(character, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Whether text of several lines reads back the same from a `|` block.
fn suits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.trim_start_matches('\n').starts_with([' ', '\t'])
        && !text.ends_with("\n\n")
        && text.lines().last().is_some_and(|line| !line.trim().is_empty())
        && !text.contains(|character| needs_escape(character) && !matches!(character, '\n' | '\t'))
}

/// Text on one line, in quotes if any version of YAML could take it for something else.
fn word(text: &str) -> String {
    let is_plain = |character: char| character.is_ascii_graphic() || character == ' ';
    let opens_well = match text.as_bytes() {
        [b'0'..=b'9', ..] if text.contains(' ') => false,
        // A number, a date or a time of day has nothing but these.
        [b'0'..=b'9', ..] => !text.bytes().all(|byte| byte.is_ascii_hexdigit() || b"xXoOtTzZ+-_.: ".contains(&byte)),
        [b'-', b'-', next, ..] | [b'-', next, ..] => next.is_ascii_alphabetic(),
        [first, ..] => first.is_ascii_alphabetic() || b"/$_(".contains(first) || text.starts_with("./"),
        [] => false,
    };
    let has_syntax = text.contains(": ") || text.contains(" #") || text.ends_with([' ', ':']);
    if opens_well && !has_syntax && text.chars().all(is_plain) && resolve_scalar(text).is_string() {
        return text.into();
    }
    quoted(text)
}

fn quoted(text: &str) -> String {
    let json = escaped(&Value::from(text).to_string());
    json.replace('\u{feff}', "\\ufeff").replace('\u{fffe}', "\\ufffe").replace('\u{ffff}', "\\uffff")
}
