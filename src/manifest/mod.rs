//! The one reader of users' files. It reads what `kubectl apply -f` reads, and gives each problem its line.
//!
//! ```text
//! bytes ── source ──► text ── json or yaml ──► documents ── select ──► Allocations ── api::check ──► Checked
//! ```

mod json;
mod lenient;
mod node;
mod scalar;
mod select;
mod source;
#[cfg(test)]
mod tests;
mod variables;
mod yaml;

use std::fmt;
use std::path::Path;
use std::rc::Rc;

use serde_json::Value;

use self::node::Node;
pub use self::variables::Variables;
use crate::api::{self, Problem, ValidatedSpec};
use crate::base::excerpt;

/// An Allocation as it stands in a file.
#[derive(Debug)]
pub struct Manifest {
    /// The whole object.
    pub object: Value,
    file: String,
    node: Rc<Node>,
    /// What kubectl would read without a word, but is probably a slip.
    oddities: Vec<Finding>,
}

/// A problem, and where it is. It prints as `FILE:LINE: FIELD: MESSAGE`, fit for a terminal.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Finding {
    pub file: String,
    /// From 1. None if the problem is with the file as a whole.
    pub line: Option<usize>,
    /// Empty if the problem is not with one field.
    pub field: String,
    pub message: String,
}

/// Why a file's text cannot be read, and on which line.
#[derive(Debug)]
struct Fault(usize, String);

/// The Allocations in a file, in the files of a folder, or for `-` on standard input, and what could not be read.
/// There is at least one of either.
pub fn read(path: &Path) -> (Vec<Manifest>, Vec<Finding>) {
    let (mut manifests, mut errors) = (Vec::new(), Vec::new());
    for file in source::files(path).map_err(|finding| errors.push(finding)).unwrap_or_default() {
        match source::bytes(&file).and_then(|bytes| parse(&source::name(&file), &bytes)) {
            Ok(found) => manifests.extend(found),
            Err(finding) => errors.push(finding),
        }
    }
    if manifests.is_empty() && errors.is_empty() {
        let message = "has no Allocation; one needs apiVersion: cadenza.dev/v1alpha1 and kind: Allocation";
        errors.push(Finding::new(&source::name(path), None, message));
    }
    (manifests, errors)
}

pub fn parse(file: &str, bytes: &[u8]) -> Result<Vec<Manifest>, Finding> {
    let mut manifests = Vec::new();
    let read = source::decode(bytes).and_then(|text| {
        let mut take =
            |document: Rc<Node>| select::allocations(&document, &mut |node| manifests.push(Manifest::new(file, node)));
        match json::documents(&text) {
            Some(Ok(documents)) => documents.into_iter().try_for_each(take),
            // What starts like JSON may be YAML in flow style. If it is neither, it was most likely meant as JSON.
            Some(Err(fault)) if yaml::documents(&text, &mut |_| Ok(())).is_err() => Err(fault),
            _ => yaml::documents(&text, &mut take),
        }
    });
    read.map(|()| manifests).map_err(|Fault(line, message)| Finding::new(file, Some(line), message))
}

impl Manifest {
    fn new(file: &str, node: Rc<Node>) -> Self {
        let mut oddities = Vec::new();
        let object = node.to_value(&mut |line, message| oddities.push(Finding::new(file, Some(line), message)));
        Self { object, file: file.into(), node, oddities }
    }

    /// Its name, or what its `generateName` would begin one with.
    pub fn name(&self) -> &str {
        let metadata = &self.object["metadata"];
        let prefix = || metadata["generateName"].as_str().map(|prefix| prefix.trim_end_matches(['-', '.']));
        metadata["name"].as_str().or_else(prefix).unwrap_or_default()
    }

    /// The checked spec, or every error in the order of the file.
    pub fn check(&self) -> Result<ValidatedSpec, Vec<Finding>> {
        let mut problems = api::check_envelope(&self.object);
        match api::check(self.name(), &self.object["spec"]) {
            Ok(checked) => {
                let tasks = checked.tasks.iter().enumerate();
                problems
                    .extend(tasks.filter_map(|(index, task)| Variables::UNKNOWN.check(index, &task.container).err()));
                if problems.is_empty() {
                    return Ok(checked);
                }
            }
            Err(mut more) => {
                more.retain(|problem| problems.iter().all(|known| known.field != problem.field));
                problems.extend(more);
            }
        }
        Err(by_line(problems.iter().map(|problem| self.locate(problem))))
    }

    /// The warnings about the spec and about the way it is written, in the order of the file.
    pub fn warnings(&self, checked: &ValidatedSpec) -> Vec<Finding> {
        by_line(checked.warnings.iter().map(|problem| self.locate(problem)).chain(self.oddities.iter().cloned()))
    }

    /// Gives `problem` the line of its field or, if that is missing, of what should hold it.
    pub fn locate(&self, problem: &Problem) -> Finding {
        let line = Some(self.node.line_of(&problem.field));
        Finding { field: problem.field.clone(), ..Finding::new(&self.file, line, &problem.message) }
    }
}

fn by_line(findings: impl Iterator<Item = Finding>) -> Vec<Finding> {
    let mut findings: Vec<_> = findings.collect();
    findings.sort_by_key(|finding| finding.line);
    findings.dedup();
    findings
}

impl Finding {
    fn new(file: &str, line: Option<usize>, message: impl Into<String>) -> Self {
        Self { file: file.into(), line, field: String::new(), message: message.into() }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let field = if self.field.is_empty() { String::new() } else { format!(" {}:", self.field) };
        f.write_str(&excerpt(&format!("{}{line}:{field} {}", self.file, self.message), 8192))
    }
}
