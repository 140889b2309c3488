//! What is wrong with a file, and where. Pure.

use std::fmt;

use crate::base::excerpt;

/// A problem, and where it is. It prints as `FILE:LINE: FIELD: MESSAGE`, fit for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, thiserror::Error)]
pub struct Diagnostic {
    pub file: String,
    /// The line, counted from 1. None if the problem is with the file as a whole.
    pub line: Option<usize>,
    /// The path of the field. Empty if the problem is not with one field.
    pub field: String,
    pub message: String,
}

/// The line at which a file's text cannot be read, and why.
#[derive(Debug)]
pub struct ParseError(pub usize, pub String);

impl Diagnostic {
    pub fn new(file: &str, line: Option<usize>, message: impl Into<String>) -> Self {
        Self { file: file.into(), line, field: String::new(), message: message.into() }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let field = if self.field.is_empty() { String::new() } else { format!(" {}:", self.field) };
        f.write_str(&excerpt(&format!("{}{line}:{field} {}", self.file, self.message), 8192))
    }
}
