//! Views: the few facts of an object that decisions need, which is all that a store keeps of it. Pure.

use serde::Serialize;
use serde_json::Value;

use crate::base::rest::{Key, Resource};

pub trait View: Clone {
    const RESOURCE: Resource;
    /// Whether the objects are watched by a label, and filed under the object that the label names.
    const IS_CHILD: bool = false;

    /// Reads an object that is filed under `key`. `earlier` is its last whole view, which may save work.
    fn read(key: &Key, object: &Value, earlier: Option<&Self>) -> serde_json::Result<Self>;

    /// The name that an object is filed under: its own, or for a child its parent's.
    fn filed_under(object: &Value) -> Option<&str> {
        object["metadata"]["name"].as_str()
    }

    /// About how many bytes of an object's view a partial one would save.
    fn size(_object: &Value) -> usize {
        0
    }

    /// This view without whatever can be large. No decision may rest on what it leaves out.
    fn partial(&self) -> Self {
        self.clone()
    }

    fn read_partial(key: &Key, object: &Value) -> serde_json::Result<Self> {
        Self::read(key, object, None).map(|view| view.partial())
    }
}

/// The view of an object that is reconciled, and whose status the controller writes.
pub trait RootView: View {
    type Status: Clone + PartialEq + Serialize;

    fn meta(&self) -> Meta<'_>;

    fn status(&self) -> &Self::Status;

    fn set_status(&mut self, status: Self::Status);

    /// The status without what only people read, for an object that has no room for all of it.
    fn shortened(status: &Self::Status) -> Self::Status {
        status.clone()
    }
}

/// What a write of the status needs of an object's metadata.
pub struct Meta<'a> {
    pub uid: &'a str,
    pub resource_version: &'a str,
    pub generation: i64,
    pub deleting: bool,
}
