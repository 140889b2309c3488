//! What the rules make of an object.

use crate::base::excerpt;

pub const UNSEEN_SPEC: &str = "its controller has not yet seen its latest spec";
pub const NO_STATUS: &str = "its controller has not yet reported a status";
pub const MESSAGE_LIMIT: usize = 400;

/// Whether an object opens a gate, and why.
///
/// The text is in a user's words, leaves out the object's name, and stays the same while there is no progress.
#[derive(Clone, Debug, PartialEq)]
pub enum GateResult {
    Open(String),
    Closed(String),
    /// The object can never open the gate.
    Failed(String),
}

impl GateResult {
    pub fn open(text: impl AsRef<str>) -> Self {
        Self::Open(excerpt(text.as_ref(), MESSAGE_LIMIT))
    }

    pub fn closed(text: impl AsRef<str>) -> Self {
        Self::Closed(excerpt(text.as_ref(), MESSAGE_LIMIT))
    }

    pub fn failed(text: impl AsRef<str>) -> Self {
        Self::Failed(excerpt(text.as_ref(), MESSAGE_LIMIT))
    }
}

/// What one object says of a gate, which is all that has to be kept of it.
#[derive(Clone, Debug, PartialEq)]
pub enum Evaluation {
    Decided(GateResult),
    /// A Service that is sound in itself: [`judge_endpoints`](super::judge_endpoints) decides.
    NeedsEndpoint,
}
