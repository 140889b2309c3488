//! The record of one conversion: which field went where, and what is to be said about them.

use std::collections::HashMap;

use serde_json::Value;

use crate::convert::document::{Document, Layout, Level, Note, Origin, ancestors};
use crate::manifest::Diagnostic;

#[derive(Clone, Default)]
pub struct Draft {
    /// Each path in the result, by the path in the source that it came from. What is inside it came along.
    targets: HashMap<String, String>,
    sources: HashMap<String, String>,
    notes: Vec<(Level, Diagnostic)>,
}

impl Draft {
    pub fn moved(&mut self, from: impl Into<String>, to: impl Into<String>) {
        let (from, to) = (from.into(), to.into());
        self.sources.insert(to.clone(), from.clone());
        self.targets.insert(from, to);
    }

    /// The path in the source of a field of the result.
    pub fn source_of(&self, path: &str) -> String {
        follow(&self.sources, path)
    }

    /// `field` is a path in the source.
    pub fn add(&mut self, level: Level, field: impl Into<String>, message: impl Into<String>) {
        self.notes.push((level, Diagnostic { field: field.into(), ..Diagnostic::new("", None, message) }));
    }

    pub fn note(&mut self, field: impl Into<String>, message: impl Into<String>) {
        self.add(Level::Note, field, message);
    }

    pub fn todo(&mut self, field: impl Into<String>, message: impl Into<String>) {
        self.add(Level::Todo, field, message);
    }

    /// Records something in the file that was lost in reading it.
    pub fn slip(&mut self, line: usize, message: String) {
        self.notes.push((Level::Todo, Diagnostic::new("", Some(line), message)));
    }

    /// `layout` is the source's.
    pub fn finish(self, object: Value, origin: Origin, mut layout: Layout, file: &str) -> Document {
        let note = |(level, about): (Level, Diagnostic)| Note {
            level,
            place: follow(&self.targets, &about.field),
            about: Diagnostic { file: file.into(), line: about.line.or(layout.line_of(&about.field)), ..about },
        };
        let mut notes = Vec::from_iter(self.notes.into_iter().map(note));
        notes.sort_by_key(|note| note.about.line);
        let mut positions = Vec::from_iter(layout.positions.drain());
        // A field that moved takes the place of one that had its new path.
        positions.sort_by_cached_key(|(path, position)| (follow(&self.targets, path) != *path, *position));
        layout.positions.extend(positions.into_iter().map(|(path, position)| (follow(&self.targets, &path), position)));
        Document { object, notes, origin, layout }
    }
}

fn follow(moves: &HashMap<String, String>, path: &str) -> String {
    let moved = |start: &str| Some(format!("{}{}", moves.get(start)?, &path[start.len()..]));
    ancestors(path).find_map(moved).unwrap_or_else(|| path.into())
}
