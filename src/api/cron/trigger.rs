//! The request for a run now. It is an annotation with an ID, so that it changes no spec and is acted on once.

use crate::api::request::is_word;

pub const TRIGGER_ANNOTATION: &str = "cadenza.dev/trigger";

/// The ID in the annotation, which is written `id=ID`, or else how to write it.
pub fn trigger_id(text: &str) -> Result<&str, String> {
    text.trim().strip_prefix("id=").filter(|id| is_word(id)).ok_or_else(|| {
        format!(
            "metadata.annotations[{TRIGGER_ANNOTATION}]: cannot be read; write id=ID, with an ID of 1 to 64 characters"
        )
    })
}
