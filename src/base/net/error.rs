//! Network errors. Their reasons go into a status, so the same cause must always give the same words.

use std::error::Error as _;
use std::io;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Error {
    /// What went wrong, in our words.
    pub reason: String,
    /// What the library or the system said, which may vary.
    pub detail: String,
}

impl Error {
    pub fn new(reason: impl Into<String>, detail: impl ToString) -> Self {
        Self { reason: reason.into(), detail: detail.to_string() }
    }

    /// The server hung up. Whether that shows as an end of file, a reset or a broken pipe is a race.
    pub fn closed(detail: impl ToString) -> Self {
        Self::new("the server closed the connection without an answer", detail)
    }

    pub fn cannot_connect(authority: &str, error: &io::Error) -> Self {
        Self::new(format!("cannot connect to {authority}: {}", error.kind()), error)
    }

    /// An HTTP exchange failed before the answer's headers had come.
    pub fn http(error: &hyper::Error) -> Self {
        let detail = error.source().map_or_else(|| error.to_string(), ToString::to_string);
        if error.is_parse_too_large() {
            Self::new("the answer's headers are too large", detail)
        } else if error.is_parse() {
            Self::new("the answer is not HTTP", detail)
        } else {
            Self::closed(detail)
        }
    }
}
