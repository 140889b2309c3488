//! Conversions from text to objects. Each result is also written as YAML, read back, and validated.

mod hcl;
mod kubernetes;
mod nomad;
mod yaml;

use serde_json::Value;

use super::{Document, Level, Options};
use crate::testing::converting::{check_documents, source};

struct Converted {
    documents: Vec<Document>,
}

fn try_convert(text: &str, options: &Options) -> Result<Converted, String> {
    match super::convert(&[source(text)], options) {
        Ok(documents) => {
            check_documents(&documents);
            Ok(Converted { documents })
        }
        Err(errors) => Err(Vec::from_iter(errors.iter().map(ToString::to_string)).join("\n")),
    }
}

#[track_caller]
fn convert(text: &str) -> Converted {
    try_convert(text, &Options::default()).unwrap()
}

#[track_caller]
fn refusal(text: &str) -> String {
    try_convert(text, &Options::default()).err().expect("it should be refused")
}

#[track_caller]
fn value(yaml: &str) -> Value {
    serde_saphyr::from_str(yaml).unwrap()
}

impl Converted {
    fn object(&self, index: usize) -> &Value {
        &self.documents[index].object
    }

    fn objects(&self) -> Vec<&Value> {
        self.documents.iter().map(|document| &document.object).collect()
    }

    /// The Allocation's spec in the first object.
    fn spec(&self) -> &Value {
        self.object(0).pointer("/spec/template/spec").unwrap_or(&self.object(0)["spec"])
    }

    fn task(&self, index: usize) -> &Value {
        &self.spec()["tasks"][index]
    }

    /// `LINE FIELD` for each note of a level.
    fn noted(&self, level: Level) -> Vec<String> {
        let notes = super::notes(&self.documents).into_iter().filter(|note| note.level == level);
        notes.map(|note| format!("{} {}", note.about.line.unwrap(), note.about.field).trim().to_owned()).collect()
    }

    fn todo(&self) -> Vec<String> {
        self.noted(Level::Todo)
    }

    fn yaml(&self) -> String {
        super::yaml(&self.documents)
    }
}
