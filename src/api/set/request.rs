//! Requests to a set. Each is an annotation with an ID, so that it changes no spec and is acted on once.

use std::fmt;

use crate::api::allocation::RESTART_ANNOTATION;
use crate::api::request::is_word;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestKind {
    /// Let the rest of the replicas follow the canaries.
    Promote,
    /// Take the replicas back to the stable revision.
    Abort,
    /// Give each replica a new pod, within the budgets. It also tries a failed proof again.
    Restart,
}

impl RequestKind {
    pub const ALL: [Self; 3] = [Self::Promote, Self::Abort, Self::Restart];

    pub fn annotation(self) -> &'static str {
        match self {
            Self::Promote => "cadenza.dev/promote",
            Self::Abort => "cadenza.dev/abort",
            Self::Restart => RESTART_ANNOTATION,
        }
    }
}

/// The value of a request's annotation. It is written `id=ID`, then perhaps `,revision=REVISION`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SetRequest {
    pub id: String,
    /// The request is refused unless this is the set's `updateRevision`, so it cannot fall on a later edit.
    pub revision: Option<String>,
}

impl SetRequest {
    /// Reads an annotation, or says how to write it.
    pub fn parse(kind: RequestKind, text: &str) -> Result<Self, String> {
        let word = |part: &str, key: &str| part.trim().strip_prefix(key).filter(|word| is_word(word)).map(String::from);
        let request = match text.split(',').collect::<Vec<_>>()[..] {
            [id] => word(id, "id=").map(|id| Self { id, revision: None }),
            [id, revision] => {
                word(id, "id=").zip(word(revision, "revision=")).map(|(id, it)| Self { id, revision: Some(it) })
            }
            _ => None,
        };
        request.ok_or_else(|| {
            format!(
                "metadata.annotations[{}]: cannot be read; write id=ID, with an ID of 1 to 64 characters, \
                 and perhaps ,revision=REVISION",
                kind.annotation()
            )
        })
    }
}

impl fmt::Display for SetRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "id={}", self.id)?;
        self.revision.iter().try_for_each(|revision| write!(f, ",revision={revision}"))
    }
}
