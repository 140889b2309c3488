//! What must hold of every conversion.

use serde_json::Value;

use crate::base::is_unsafe_to_show;
use crate::convert::{self, Document, Folder, Options, Source};
use crate::manifest;

struct Jobs;

impl Folder for Jobs {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, String> {
        Ok((path == "shop.conf").then(|| include_bytes!("../../tests/jobs/shop.conf").into()))
    }
}

/// A file beside the one that `tests/jobs/shop.nomad.hcl` reads.
pub fn source(text: &str) -> Source {
    Source { name: "file".into(), text: text.into(), folder: Box::new(Jobs) }
}

/// The YAML is safe to show and reads back as the objects, and each note has a line.
pub fn check_documents(documents: &[Document]) {
    let text = convert::yaml(documents);
    assert!(!text.contains(|it| is_unsafe_to_show(it) && !matches!(it, '\n' | '\t')), "{text:?}");
    let mut read = Vec::new();
    manifest::documents(&text, &mut |document| {
        read.push(document.to_value(&mut |_, _| {}));
        Ok(())
    })
    .unwrap_or_else(|error| panic!("{error:?} in\n{text}"));
    read.retain(|object| !object.is_null());
    let objects = Vec::from_iter(documents.iter().map(|document| &document.object).filter(|it| !it.is_null()));
    assert_eq!(Vec::from_iter(&read), objects, "{text}");
    assert!(convert::notes(documents).iter().all(|note| note.about.line.is_some()));
}

/// Whatever is not refused gives YAML that reads back, in which everything that was made is valid.
pub fn conversion(bytes: &[u8]) -> bool {
    let Ok(text) = manifest::source::decode(bytes) else { return false };
    let Ok(documents) = convert::convert(&[source(&text)], &Options::default()) else { return false };
    check_documents(&documents);
    let is_made = |object: &&Value| object["apiVersion"] == "cadenza.dev/v1alpha1" && !text.contains("cadenza.dev");
    for object in documents.iter().map(|document| &document.object).filter(is_made) {
        assert_eq!(manifest::check_object(object).err(), None, "{object}");
    }
    true
}
