//! Turns Kubernetes workloads and Nomad jobs into our kinds, and says what could not be carried over.
//!
//! ```text
//! YAML or JSON ── kubernetes ─────────────┐
//! HCL ── hcl ──► stanzas ──┬── nomad ─────┴──► documents and notes ── yaml ──► text
//! a job as JSON ───────────┘
//! ```
//!
//! Both converters tick off each field that they read, and whatever is left gets a note. So a field that nobody has
//! thought of is never lost in silence. The only I/O is through [`Folder`].

mod document;
mod hcl;
mod kubernetes;
mod nomad;
mod source;
mod stanza;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::{BTreeSet, HashSet};

pub use self::document::{Document, Level, Note};
pub use self::source::{Folder, Options, Source};
pub use self::yaml::yaml;
use crate::manifest::{self, Diagnostic, ParseError};

/// Converts all the files, or gives every reason to refuse one.
pub fn convert(sources: &[Source], options: &Options) -> Result<Vec<Document>, Vec<Diagnostic>> {
    let given = hcl::Given::of(options).map_err(|error| vec![error])?;
    let (mut documents, mut errors, mut declared) = (Vec::new(), Vec::new(), BTreeSet::new());
    for source in sources {
        let converted = if source.is_hcl() {
            hcl::read_job(source, &given, &mut declared)
                .map_err(|error| vec![error])
                .and_then(|job| nomad::convert(job, &source.name, options))
        } else {
            convert_objects(source, options)
        };
        match converted {
            Ok(converted) => documents.extend(converted),
            Err(found) => errors.extend(found.into_iter().map(|error| source.locate(error))),
        }
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    if let Some(name) = options.variables.keys().find(|name| !declared.contains(*name)) {
        return Err(vec![Diagnostic::new("--var", None, format!("no job has a variable {name}; correct the name"))]);
    }
    if documents.is_empty() {
        let message = "has no Kubernetes object and no Nomad job";
        return Err(sources.iter().map(|source| Diagnostic::new(&source.name, None, message)).collect());
    }
    kubernetes::follow_references(&mut documents);
    Ok(nomad::settle_names(documents))
}

/// Converts a file of YAML or JSON.
fn convert_objects(source: &Source, options: &Options) -> Result<Vec<Document>, Vec<ParseError>> {
    let (mut documents, mut jobs) = (Vec::new(), Vec::new());
    manifest::documents(&source.text, &mut |document| match nomad::read_json(&document) {
        Some(job) => job.map(|job| jobs.push(job)),
        None => manifest::all_objects(&document, &mut |object| {
            documents.push(kubernetes::convert(object.version, object.kind, object.node, &source.name));
            Ok(())
        }),
    })
    .map_err(|error| vec![error])?;
    document::share_out_comments(&source.text, &mut documents);
    for job in jobs {
        documents.extend(nomad::convert(job, &source.name, options)?);
    }
    Ok(documents)
}

/// The notes of all documents, each once.
pub fn notes(documents: &[Document]) -> Vec<&Note> {
    let mut seen = HashSet::new();
    documents.iter().flat_map(|document| &document.notes).filter(|note| seen.insert(&note.about)).collect()
}
