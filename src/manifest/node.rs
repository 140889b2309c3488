//! A parsed value that knows its lines. Aliases share a node, so nothing is expanded before it has been weighed.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use serde_json::{Map, Value};

use crate::api::field_path;

#[derive(Debug)]
pub struct Node {
    pub line: usize,
    pub content: Content,
    /// Roughly its bytes, with every alias expanded.
    pub weight: usize,
    pub depth: usize,
    /// The index of each entry by its step in a path, such as `.name`. It is made when a line is first looked up.
    steps: OnceCell<HashMap<String, usize>>,
}

#[derive(Debug)]
pub enum Content {
    Scalar(Value),
    List(Vec<Rc<Node>>),
    /// Entries in the order of the file. Of two with the same key, the later one counts.
    Mapping(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub line: usize,
    pub value: Rc<Node>,
    /// Whether it came by a merge key, and so is there to be overridden.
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
        Rc::new(Self { line, content, weight: weight + OVERHEAD, depth, steps: OnceCell::new() })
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

    /// The value as JSON. Calls `warn` with the line of whatever is lost on the way.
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
        let path = if field.starts_with('[') { field.to_owned() } else { format!(".{field}") };
        let (mut node, mut rest, mut line) = (self, &*path, self.line);
        while let Some(next) = node.step(rest) {
            (node, rest, line) = next;
        }
        line
    }

    /// The child that `path` begins with, the rest of the path, and the child's line.
    fn step<'a>(&self, path: &'a str) -> Option<(&Node, &'a str, usize)> {
        match &self.content {
            Content::Scalar(_) => None,
            Content::List(items) => {
                let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
                let item = items.get(index.parse::<usize>().ok()?)?;
                Some((item, rest, item.line))
            }
            Content::Mapping(entries) => {
                let step_of = |(index, entry): (usize, &Entry)| (field_path("_", &entry.key).split_off(1), index);
                let steps = self.steps.get_or_init(|| entries.iter().enumerate().map(step_of).collect());
                // A key in brackets may itself hold dots and brackets, so each possible end is tried.
                let mut ends = path.match_indices(['.', '[']).map(|(at, _)| at).chain([path.len()]);
                let (entry, end) = ends.find_map(|end| Some((&entries[*steps.get(&path[..end])?], end)))?;
                Some((&entry.value, &path[end..], entry.line))
            }
        }
    }
}
