//! The one reader of users' files. It reads what `kubectl apply -f` reads, and gives each problem its line.
//!
//! ```text
//! bytes ── source ──► text ── json or yaml ──► documents ── select ──► manifests ── check ──► specs
//! ```

mod data;
mod diagnostic;
mod json;
mod lenient;
mod node;
mod scalar;
mod select;
pub mod source;
#[cfg(test)]
mod tests;
mod variables;
mod yaml;

use std::path::Path;
use std::rc::Rc;

use serde_json::Value;

pub use self::data::DataObject;
pub use self::diagnostic::{Diagnostic, ParseError};
pub use self::node::{Content, Node};
pub use self::scalar::resolve as resolve_scalar;
pub use self::select::{Kind, all_objects};
pub use self::variables::Variables;
pub use self::yaml::comments;
use crate::api::cron::{self, ValidatedCron};
use crate::api::set::{self, ValidatedSet};
use crate::api::{self, Problem, ValidatedSpec};

/// An object of one of our kinds as it stands in a file.
#[derive(Debug)]
pub struct Manifest {
    /// The whole object.
    pub object: Value,
    pub kind: Kind,
    file: String,
    node: Rc<Node>,
    /// What kubectl would read without a word, but is probably a slip.
    slips: Vec<Diagnostic>,
}

/// What some files hold.
#[derive(Debug, Default)]
pub struct Contents {
    /// The objects of our kinds, in the order of the files.
    pub manifests: Vec<Manifest>,
    pub data: Vec<DataObject>,
    /// What could not be read.
    pub errors: Vec<Diagnostic>,
}

/// Reads files, the files of folders, and for `-` standard input. Together they give a manifest or an error.
pub fn read(paths: &[impl AsRef<Path>]) -> Contents {
    let mut all = Contents::default();
    for path in paths {
        let files = source::files(path.as_ref(), &source::EXTENSIONS).unwrap_or_else(|diagnostic| {
            all.errors.push(diagnostic);
            Vec::new()
        });
        for file in files {
            match source::bytes(&file).and_then(|bytes| contents(&source::name(&file), &bytes)) {
                Ok(found) => {
                    all.manifests.extend(found.manifests);
                    all.data.extend(found.data);
                }
                Err(diagnostic) => all.errors.push(diagnostic),
            }
        }
    }
    if all.manifests.is_empty() && all.errors.is_empty() {
        let message = "has no Allocation, AllocationSet or CronAllocation; one needs that kind, and apiVersion: cadenza.dev/v1alpha1";
        all.errors.extend(paths.iter().map(|path| Diagnostic::new(&source::name(path.as_ref()), None, message)));
    }
    all
}

/// What the bytes of one file hold.
pub fn contents(file: &str, bytes: &[u8]) -> Result<Contents, Diagnostic> {
    let mut found = Contents::default();
    let mut keep = |kind, node| match kind {
        Kind::Allocation | Kind::AllocationSet | Kind::CronAllocation => {
            found.manifests.push(Manifest::new(kind, file, node))
        }
        Kind::ConfigMap | Kind::Secret => found.data.push(DataObject::new(kind, file, node)),
    };
    match source::decode(bytes).and_then(|text| documents(&text, &mut |document| select::objects(&document, &mut keep)))
    {
        Ok(()) => Ok(found),
        Err(ParseError(line, message)) => Err(Diagnostic::new(file, Some(line), message)),
    }
}

/// Calls `take` with each document. As in kubectl, text that starts with a brace is JSON, or else YAML in flow style.
pub fn documents(text: &str, take: &mut dyn FnMut(Rc<Node>) -> Result<(), ParseError>) -> Result<(), ParseError> {
    if !text.trim_start().starts_with('{') {
        return yaml::documents(text, take);
    }
    let json_error = match json::documents(text) {
        Ok(documents) => return documents.into_iter().try_for_each(take),
        Err(error) => error,
    };
    // Text that is neither was most likely meant as JSON, so an error of `take` counts only once all of it has parsed.
    let mut taken = Ok(());
    let parsed = yaml::documents(text, &mut |document| {
        if taken.is_ok() {
            taken = take(document);
        }
        Ok(())
    });
    if parsed.is_ok() { taken } else { Err(json_error) }
}

/// Checks an object of one of our kinds that is in no file, as `validate` would. It gives the warnings, or the errors.
pub fn check_object(object: &Value) -> Result<Vec<Problem>, Vec<Problem>> {
    let kind = Kind::ours(object["kind"].as_str().unwrap_or_default()).unwrap_or(Kind::Allocation);
    let node = Node::new(0, Content::Scalar(Value::Null));
    let manifest = Manifest { object: object.clone(), kind, file: String::new(), node, slips: Vec::new() };
    let problem = |Diagnostic { field, message, .. }| Problem { field, message };
    manifest.check().map(|spec| spec.warnings).map_err(|errors| errors.into_iter().map(problem).collect())
}

impl Manifest {
    fn new(kind: Kind, file: &str, node: Rc<Node>) -> Self {
        let mut slips = Vec::new();
        let object = node.to_value(&mut |line, message| slips.push(Diagnostic::new(file, Some(line), message)));
        Self { object, kind, file: file.into(), node, slips }
    }

    /// Its name, or what its `generateName` would begin one with.
    pub fn name(&self) -> &str {
        let metadata = &self.object["metadata"];
        let prefix = || metadata["generateName"].as_str().map(|prefix| prefix.trim_end_matches(['-', '.']));
        metadata["name"].as_str().or_else(prefix).unwrap_or_default()
    }

    pub fn has_template(&self) -> bool {
        self.kind != Kind::Allocation
    }

    /// The Allocation's spec as it is written, or the template, if it has one.
    pub fn spec_mut(&mut self) -> Option<&mut Value> {
        self.object.pointer_mut(if self.has_template() { "/spec/template/spec" } else { "/spec" })
    }

    /// The validated spec, or every error in the order of the file. For another kind it is the template, with all its warnings.
    pub fn check(&self) -> Result<ValidatedSpec, Vec<Diagnostic>> {
        match self.kind {
            Kind::AllocationSet => self.check_set().map(|set| ValidatedSpec { warnings: set.warnings, ..set.template }),
            Kind::CronAllocation => self.check_cron().map(|cron| cron.template),
            _ => self.check_whole(api::check(self.name(), &self.object["spec"]), |spec| spec),
        }
    }

    /// The whole of a validated schedule, or every error in the order of the file.
    pub fn check_cron(&self) -> Result<ValidatedCron, Vec<Diagnostic>> {
        self.check_whole(cron::check(self.name(), &self.object["spec"]), |cron| &cron.template)
    }

    /// The whole of a validated set, or every error in the order of the file.
    pub fn check_set(&self) -> Result<ValidatedSet, Vec<Diagnostic>> {
        self.check_whole(set::check(self.name(), &self.object["spec"]), |set| &set.template)
    }

    /// Adds to the check of a spec those that only a file needs.
    fn check_whole<T>(
        &self,
        checked: Result<T, Vec<Problem>>,
        spec_of: fn(&T) -> &ValidatedSpec,
    ) -> Result<T, Vec<Diagnostic>> {
        let mut problems = api::check_envelope(&self.object);
        match checked {
            Ok(valid) => {
                for (index, task) in spec_of(&valid).tasks.iter().enumerate() {
                    let too_long = Variables::UNKNOWN.check(index, &task.container).err();
                    problems.extend(too_long.map(|problem| self.rooted(&problem)));
                }
                if problems.is_empty() {
                    return Ok(valid);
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
    pub fn warnings(&self, spec: &ValidatedSpec) -> Vec<Diagnostic> {
        by_line(spec.warnings.iter().map(|problem| self.locate(problem)).chain(self.slips.iter().cloned()))
    }

    /// As [`locate`](Self::locate), for a field that is named as in an Allocation. In another kind it is in the template.
    pub fn locate_in_spec(&self, problem: &Problem) -> Diagnostic {
        self.locate(&self.rooted(problem))
    }

    fn rooted(&self, problem: &Problem) -> Problem {
        let root = if self.has_template() { "spec.template." } else { "" };
        Problem { field: format!("{root}{}", problem.field), message: problem.message.clone() }
    }

    /// Gives `problem` the line of its field or, if that is missing, of what should hold it.
    pub fn locate(&self, problem: &Problem) -> Diagnostic {
        let line = Some(self.node.line_of(&problem.field));
        Diagnostic { field: problem.field.clone(), ..Diagnostic::new(&self.file, line, &problem.message) }
    }
}

fn by_line(diagnostics: impl Iterator<Item = Diagnostic>) -> Vec<Diagnostic> {
    let mut diagnostics: Vec<_> = diagnostics.collect();
    diagnostics.sort_by_key(|diagnostic| diagnostic.line);
    diagnostics.dedup();
    diagnostics
}
