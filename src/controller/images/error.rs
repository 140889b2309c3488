//! Why a look-up failed.

use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub struct LookupError {
    /// The text for the user, which is the same every time for the same cause.
    pub message: String,
    pub kind: ErrorKind,
    /// How long the registry has asked us to wait.
    pub retry_after: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ErrorKind {
    /// The registry refused, so another login might succeed.
    Denied,
    /// The server answered the TLS handshake with something else.
    NotTls,
    #[default]
    Other,
}

impl From<String> for LookupError {
    fn from(message: String) -> Self {
        Self { message, ..Self::default() }
    }
}

impl From<&str> for LookupError {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}
