//! What the views of an owner's children have in common. Pure.

use serde_json::Value;

use super::store::Store;
use super::view::View;
use crate::base::rest::{Key, Preconditions};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Child {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub deleting: bool,
    /// It was read by its name and is not this owner's, so no watch will tell of it again.
    pub is_stranger: bool,
}

impl Child {
    /// `parent` is the name that the watch files the object under, and `owner` the one that it was read for.
    pub fn new(object: &Value, parent: Option<&str>, owner: &str) -> Self {
        let metadata = &object["metadata"];
        Self {
            name: text(&metadata["name"]),
            uid: text(&metadata["uid"]),
            resource_version: text(&metadata["resourceVersion"]),
            deleting: !metadata["deletionTimestamp"].is_null(),
            is_stranger: parent != Some(owner),
        }
    }

    pub fn unchanged(&self) -> Preconditions {
        Preconditions::unchanged(&self.uid, &self.resource_version)
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Drops the strangers that are filed under a key.
pub fn forget_strangers<V: View>(store: &mut Store<V>, key: &Key, meta: fn(&V) -> &Child) {
    let strangers = store.under(key).map(|view| meta(view)).filter(|child| child.is_stranger);
    for name in Vec::from_iter(strangers.map(|child| child.name.clone())) {
        store.lose_sight_of(key, &name);
    }
}
