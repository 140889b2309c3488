//! What a set's Allocations, claims and revisions have in common. Pure.

use serde_json::Value;

use crate::base::rest::Preconditions;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Child {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub deleting: bool,
    /// It was read by its name and is not this set's, so no watch will tell of it again.
    pub is_stranger: bool,
}

impl Child {
    /// `parent` is the name that the watch files the object under, and `set` the one that it was read for.
    pub fn new(object: &Value, parent: Option<&str>, set: &str) -> Self {
        let metadata = &object["metadata"];
        Self {
            name: text(&metadata["name"]),
            uid: text(&metadata["uid"]),
            resource_version: text(&metadata["resourceVersion"]),
            deleting: !metadata["deletionTimestamp"].is_null(),
            is_stranger: parent != Some(set),
        }
    }

    pub fn unchanged(&self) -> Preconditions {
        Preconditions::unchanged(&self.uid, &self.resource_version)
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
