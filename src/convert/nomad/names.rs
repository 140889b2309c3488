//! Kubernetes' names for things that Nomad names more freely.

use std::collections::HashMap;

use serde_json::Value;

use crate::convert::document::{Document, Level, Note, Origin};
use crate::manifest::Diagnostic;
use crate::podspec::short_digest;

/// A DNS label of at most `limit` characters that begins with a letter. One that is cut ends in a digest of the whole.
pub fn dns_label(text: &str, limit: usize) -> String {
    let lower = text.to_ascii_lowercase();
    let words = lower.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = Vec::from_iter(words).join("-");
    if !name.starts_with(|first: char| first.is_ascii_lowercase()) {
        name = format!("x-{name}").trim_end_matches('-').into();
    }
    if name.len() > limit {
        name = format!("{}-{}", name[..limit - 5].trim_end_matches('-'), short_digest(text.as_bytes(), 4));
    }
    name
}

/// `name`, with a number after it if that is what it takes to be free.
pub fn unique(name: String, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{name}-{number}"));
    std::iter::once(name.clone()).chain(numbered).find(|name| !is_taken(name)).expect("some number is free")
}

/// Keeps one of the objects that several groups need alike, and points out those that only share a name.
pub fn settle_names(documents: Vec<Document>) -> Vec<Document> {
    let (mut settled, mut seen) = (Vec::<Document>::new(), HashMap::<[Value; 3], usize>::new());
    for mut document in documents {
        let (object, metadata) = (&document.object, &document.object["metadata"]);
        let key = [&object["kind"], &metadata["namespace"], &metadata["name"]].map(Value::clone);
        let first = *seen.entry(key).or_insert(settled.len());
        if let (Origin::Job { file, line }, Some(earlier)) = (&document.origin, settled.get_mut(first)) {
            if earlier.object == *object {
                earlier.notes.append(&mut document.notes);
                continue;
            }
            let [kind, name] = [&object["kind"], &metadata["name"]].map(|it| it.as_str().unwrap_or_default());
            let message =
                format!("makes a second {kind} called {name}, which would replace the first; rename or join them");
            let about = Diagnostic::new(file, Some(*line), message);
            document.notes.push(Note { level: Level::Todo, about, place: "metadata.name".into() });
        }
        settled.push(document);
    }
    settled
}
