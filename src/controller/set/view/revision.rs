//! What a set keeps of a ControllerRevision. Its `data` is read only when a replica needs it. Pure.

use serde_json::Value;

use crate::api::set::{RAN_ONCE_ANNOTATION, REVISION_LABEL, controlling_set};
use crate::base::rest::{Key, Resource};
use crate::controller::runtime::{Child, View, text};

#[derive(Clone, Debug)]
pub struct RevisionView {
    pub meta: Child,
    pub set_uid: String,
    pub revision: String,
    /// Its place in the history. The template's has the highest.
    pub number: i64,
    /// Its `runOnce` tasks have succeeded.
    pub ran_once: bool,
}

impl View for RevisionView {
    const RESOURCE: Resource = Resource::CONTROLLER_REVISION;
    const IS_CHILD: bool = true;

    fn read(key: &Key, object: &Value, _: Option<&Self>) -> serde_json::Result<Self> {
        let metadata = &object["metadata"];
        Ok(Self {
            meta: Child::new(object, Self::filed_under(object), &key.name),
            set_uid: controlling_set(object).map(|(_, uid)| uid.to_owned()).unwrap_or_default(),
            revision: text(&metadata["labels"][REVISION_LABEL]),
            number: object["revision"].as_i64().unwrap_or_default(),
            ran_once: metadata["annotations"][RAN_ONCE_ANNOTATION] == "true",
        })
    }

    fn filed_under(object: &Value) -> Option<&str> {
        controlling_set(object).map(|(name, _)| name)
    }
}
