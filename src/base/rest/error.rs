//! Why a request failed, in the terms that callers act on. Pure.

use std::time::Duration;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// The HTTP status. None if no response came, so the request may or may not have taken effect.
    pub code: Option<u16>,
    pub message: String,
    /// How long the server asked us to stay away.
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Someone else wrote first, or the name is taken.
    Conflict,
    NotFound,
    /// Validation said no, so only another object would do.
    Invalid,
    /// Authorization, admission or a quota said no.
    Denied,
    Other,
}

impl Error {
    /// An error from the fields of the server's `Status`.
    pub fn from_status(code: u16, reason: &str, message: impl Into<String>) -> Self {
        let kind = match code {
            409 => ErrorKind::Conflict,
            // A bare 404 could come from a proxy.
            404 if reason == "NotFound" => ErrorKind::NotFound,
            422 => ErrorKind::Invalid,
            400 | 403 | 413 => ErrorKind::Denied,
            _ => ErrorKind::Other,
        };
        Self { kind, code: Some(code), message: message.into(), retry_after: None }
    }

    /// An error that is not the server's word, such as a timeout.
    pub fn other(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Other, code: None, message: message.into(), retry_after: None }
    }

    /// Whether it means only that our view was behind, which is normal.
    pub fn is_race(&self) -> bool {
        matches!(self.kind, ErrorKind::Conflict | ErrorKind::NotFound)
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        let kube::Error::Api(status) = error else {
            return Self::other(format!("{:#}", anyhow::Error::from(error)));
        };
        let seconds = status.details.as_ref().map(|details| details.retry_after_seconds).filter(|seconds| *seconds > 0);
        let retry_after = seconds.map(|seconds| Duration::from_secs(seconds.into()));
        Self { retry_after, ..Self::from_status(status.code, &status.reason, status.message) }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::other(format!("cannot read the response: {error}"))
    }
}
