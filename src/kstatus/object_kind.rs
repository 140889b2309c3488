//! The kind of an awaited object.

/// What the rules need to know of an object's kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectKind {
    /// The API group, which is empty for the core group.
    pub group: String,
    pub kind: String,
    pub has_status_subresource: bool,
}

impl ObjectKind {
    pub fn is_allocation(&self) -> bool {
        self.group == "cadenza.dev" && self.kind == "Allocation"
    }
}
