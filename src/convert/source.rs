//! What a conversion is given.

use std::collections::BTreeMap;

use crate::manifest::{Diagnostic, ParseError};

/// The blocks that a job file may have at its top.
pub(super) const TOP_BLOCKS: [&str; 4] = ["job", "variable", "variables", "locals"];

/// The text of one file.
pub struct Source {
    pub name: String,
    pub text: String,
    pub folder: Box<dyn Folder>,
}

/// The files that a job's `file()` may read.
pub trait Folder {
    /// A file's bytes, None if there is no such file, or why it may not be read.
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, String>;
}

/// What the user has said about Nomad jobs. Of the three sources of variables, a later one overrides an earlier.
#[derive(Default)]
pub struct Options {
    pub environment: BTreeMap<String, String>,
    pub variable_files: Vec<Source>,
    pub variables: BTreeMap<String, String>,
    /// The image for tasks whose driver has none.
    pub image: Option<String>,
}

impl Source {
    /// Whether it opens as a job file does, with a block or with a comment that YAML does not have.
    pub(super) fn is_hcl(&self) -> bool {
        let mut lines = self.text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let first = lines.next().unwrap_or_default();
        let opens = |block| first.strip_prefix(block).is_some_and(|rest: &str| rest.starts_with([' ', '\t', '"', '{']));
        TOP_BLOCKS.into_iter().any(opens)
            || first.starts_with("//")
            || first.starts_with("/*")
            || ([".hcl", ".nomad"].iter().any(|end| self.name.ends_with(end)) && !first.starts_with('{'))
    }

    pub(super) fn locate(&self, ParseError(line, message): ParseError) -> Diagnostic {
        Diagnostic::new(&self.name, Some(line), message)
    }
}
