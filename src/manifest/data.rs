//! A ConfigMap or a Secret as it stands in a file. No message quotes one of its values.

use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use base64::prelude::*;

use super::diagnostic::Diagnostic;
use super::node::{Content, Node};
use super::select::Kind;
use crate::api::field_path;

pub struct DataObject {
    pub kind: Kind,
    file: String,
    node: Rc<Node>,
}

impl fmt::Debug for DataObject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?} {}", self.kind, self.metadata("name").unwrap_or_default())
    }
}

impl DataObject {
    pub(super) fn new(kind: Kind, file: &str, node: Rc<Node>) -> Self {
        Self { kind, file: file.into(), node }
    }

    pub fn metadata(&self, field: &str) -> Option<&str> {
        self.node.get("metadata")?.text(field)
    }

    /// The values that variables can take from it. A Secret's `stringData` overrides its `data`.
    pub fn values(&self) -> Result<BTreeMap<String, Vec<u8>>, Diagnostic> {
        let mut values = BTreeMap::new();
        let lists: &[_] = if self.kind == Kind::Secret { &["data", "stringData"] } else { &["data"] };
        for &list in lists {
            for entry in self.node.get(list).into_iter().flat_map(|list| list.entries()) {
                let refuse = |message| Diagnostic {
                    field: field_path(list, &entry.key),
                    ..Diagnostic::new(&self.file, Some(entry.line), message)
                };
                let text = match &entry.value.content {
                    Content::Scalar(value) if value.is_null() => "",
                    Content::Scalar(value) if let Some(text) = value.as_str() => text,
                    _ => return Err(refuse("must be a string; put it in quotes")),
                };
                let value = match (self.kind, list) {
                    (Kind::Secret, "data") => BASE64_STANDARD
                        .decode(text.replace(['\r', '\n'], ""))
                        .map_err(|_| refuse("is not base64; encode it, or move it to stringData"))?,
                    _ => text.into(),
                };
                values.insert(entry.key.clone(), value);
            }
        }
        Ok(values)
    }
}
