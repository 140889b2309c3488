//! How a verb fails: its exit code, and the words for an error.

/// An end other than success, of which the user has already been told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{self:?}")]
pub enum Exit {
    Failed = 1,
    Invalid = 2,
    Interrupted = 130,
    ClosedPipe = 141,
    Terminated = 143,
}

/// The error and its causes, without the repeats that libraries put in both.
pub fn explain(error: &anyhow::Error) -> String {
    error
        .chain()
        .skip(1)
        .map(ToString::to_string)
        .fold(error.to_string(), |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") })
}
