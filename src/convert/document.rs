//! One object of the output, with the notes on it and what is known of how its author laid it out.
//!
//! A *path* here is as in a [`Problem`](crate::api::Problem), such as `spec.tasks[1].name`. The whole object's is empty.

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::api::field_path;
use crate::manifest::{self, Content, Diagnostic, Node};

#[derive(Debug, Default)]
pub struct Document {
    /// Null if there are only notes.
    pub object: Value,
    pub notes: Vec<Note>,
    pub(super) origin: Origin,
    pub(super) layout: Layout,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Origin {
    /// An object that was in the file, and is of the same kind still.
    Kept { file: String },
    /// What a Kubernetes workload of this kind has become.
    Workload { kind: String },
    /// Made for the Nomad stanza that is there.
    Job { file: String, line: usize },
    #[default]
    Nothing,
}

#[derive(Clone, Debug, Serialize)]
pub struct Note {
    pub level: Level,
    #[serde(flatten)]
    pub about: Diagnostic,
    /// The path in the output where its comment goes.
    #[serde(skip)]
    pub place: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The result does the same work, with a difference that is worth knowing.
    Note,
    /// The result is not the same until someone has acted.
    Todo,
}

/// Where each field stood in the file, and the comments among them.
#[derive(Debug, Default)]
pub(super) struct Layout {
    pub positions: HashMap<String, Position>,
    /// Each comment's line, and its text after the `#`.
    pub comments: Vec<(usize, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub line: usize,
    /// Tells apart the fields on one line.
    pub order: usize,
}

impl Layout {
    pub fn of(node: &Node) -> Self {
        let mut layout = Self::default();
        layout.record(node, node.line, String::new());
        layout
    }

    fn record(&mut self, node: &Node, line: usize, path: String) {
        self.positions.insert(path.clone(), Position { line, order: self.positions.len() });
        match &node.content {
            Content::Scalar(_) => {}
            Content::List(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.record(item, item.line, format!("{path}[{index}]"));
                }
            }
            Content::Mapping(entries) => {
                entries.iter().for_each(|entry| self.record(&entry.value, entry.line, field_path(&path, &entry.key)));
            }
        }
    }

    /// The line of a field or, if it is missing, of what should hold it.
    pub fn line_of(&self, path: &str) -> Option<usize> {
        ancestors(path).find_map(|path| self.positions.get(path)).map(|position| position.line)
    }
}

/// A path, and then each shorter one that leads to it.
pub(super) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::once(path).chain(path.rmatch_indices(['.', '[']).map(|(end, _)| &path[..end])).chain([""])
}

/// Gives each comment of a file to the document that it is in, or that it comes before.
pub(super) fn share_out_comments(text: &str, documents: &mut [Document]) {
    let separators: Vec<_> = (1..).zip(text.lines()).filter(|(_, line)| line.starts_with("---")).collect();
    let mut comments = manifest::comments(text);
    let firsts = Vec::from_iter(documents.iter().map(|document| document.layout.line_of("").unwrap_or_default()));
    for (index, document) in documents.iter_mut().enumerate().rev() {
        let after_previous = |previous: usize| {
            let separator = separators.get(separators.partition_point(|(line, _)| *line <= firsts[previous]));
            // The items of a List have no separator between them.
            separator.map_or(firsts[index], |(line, _)| firsts[index].min(*line))
        };
        let start = index.checked_sub(1).map_or(0, after_previous);
        document.layout.comments = comments.split_off(comments.partition_point(|(line, _)| *line < start));
    }
}

/// An object of one of our kinds.
pub(super) fn ours(kind: &str, metadata: Value, spec: Value) -> Value {
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec})
}

pub(super) const API_VERSION: &str = "cadenza.dev/v1alpha1";

/// Sets a field, unless there is no value for it or that is an empty list or mapping.
pub(super) fn set(object: &mut Value, key: &str, value: impl Serialize) {
    let value = json!(value);
    let is_empty = value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(|map| map.is_empty());
    if !value.is_null() && !is_empty {
        object[key] = value;
    }
}

/// What both converters say of a workload whose source is moved off a lost node.
pub(super) const LOST_NODE: &str = "a pod on an unreachable node is not replaced until that Node is deleted; \
                                    to fail over in seconds, set disconnect.stopAfter";
/// What both say of the first task of a workload that has no `command`.
pub(super) const LOOK_UP: &str = "the controller reads a task's entrypoint from its registry, unless it has a command; \
                                  set one if only the nodes can pull the image";
