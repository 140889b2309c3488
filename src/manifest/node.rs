//! A parsed value that knows its lines. Aliases share a node, so nothing is expanded before it has been weighed.

use std::rc::Rc;

use serde_json::{Map, Value};

use crate::api::{field_path, is_within};

#[derive(Debug)]
pub struct Node {
    pub line: usize,
    pub content: Content,
    /// Roughly its bytes, with every alias expanded.
    pub weight: usize,
    pub depth: usize,
}

#[derive(Debug)]
pub enum Content {
    Scalar(Value),
    List(Vec<Rc<Node>>),
    /// Of two entries with the same key, the later one counts.
    Mapping(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub line: usize,
    pub value: Rc<Node>,
    /// It came by a merge key, so it is there to be overridden.
    pub is_merged: bool,
}

impl Node {
    pub fn new(line: usize, content: Content) -> Rc<Self> {
        const OVERHEAD: usize = 16;
        let add = |(weight, depth): (usize, usize), node: &Node| (weight + node.weight, depth.max(node.depth + 1));
        let (weight, depth) = match &content {
            Content::Scalar(value) => (value.as_str().map_or(0, str::len), 0),
            Content::List(items) => items.iter().fold((0, 0), |sum, item| add(sum, item)),
            Content::Mapping(entries) => entries
                .iter()
                .fold((0, 0), |(weight, depth), entry| add((weight + entry.key.len(), depth), &entry.value)),
        };
        Rc::new(Self { line, content, weight: weight + OVERHEAD, depth })
    }

    pub fn entries(&self) -> &[Entry] {
        if let Content::Mapping(entries) = &self.content { entries } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Rc<Node>> {
        self.entries().iter().rfind(|entry| entry.key == key).map(|entry| &entry.value)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        if let Content::Scalar(value) = &self.get(key)?.content { value.as_str() } else { None }
    }

    /// Calls `warn` with the line of whatever is lost on the way.
    pub fn to_value(&self, warn: &mut impl FnMut(usize, String)) -> Value {
        match &self.content {
            Content::Scalar(value) => {
                if value.as_str().is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
                    warn(self.line, "has text that is not UTF-8, which was replaced; save the file as UTF-8".into());
                }
                value.clone()
            }
            Content::List(items) => items.iter().map(|item| item.to_value(warn)).collect(),
            Content::Mapping(entries) => {
                let mut fields = Map::new();
                for entry in entries.iter().rev() {
                    if !fields.contains_key(&entry.key) {
                        fields.insert(entry.key.clone(), entry.value.to_value(warn));
                    } else if !entry.is_merged {
                        warn(entry.line, format!("{} is set again below, so this has no effect; keep one", entry.key));
                    }
                }
                fields.into()
            }
        }
    }

    /// The line of the longest start of `field`, a path such as `spec.tasks[1].name`, that exists.
    pub fn line_of(&self, field: &str) -> usize {
        let (mut node, mut path, mut line) = (self, String::new(), self.line);
        loop {
            let step = match &node.content {
                Content::Scalar(_) => None,
                Content::List(items) => {
                    let rest = field[path.len()..].strip_prefix('[').and_then(|rest| rest.split_once(']'));
                    rest.and_then(|(index, _)| {
                        let item = items.get(index.parse::<usize>().ok()?)?;
                        Some((item, format!("{path}[{index}]"), item.line))
                    })
                }
                Content::Mapping(entries) => {
                    // A plain key stands in the path as it is, so most entries need no path made for them.
                    let rest = field[path.len()..].trim_start_matches('.');
                    let plain_key = rest.split(['.', '[']).next().filter(|_| !rest.starts_with('['));
                    let entries = entries.iter().rev().filter(|entry| plain_key.is_none_or(|key| key == entry.key));
                    let mut steps = entries.map(|entry| (&entry.value, field_path(&path, &entry.key), entry.line));
                    steps.find(|(_, path, _)| is_within(field, path))
                }
            };
            let Some(step) = step else { return line };
            (node, path, line) = step;
        }
    }
}
