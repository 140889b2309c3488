//! One request to the API server, with a deadline, and its failure in the terms that callers act on.

use std::time::Duration;

const DEADLINE: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Someone else wrote first, or the name is taken.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    NotFound(String),
    /// Admission, a quota or validation said no. `invalid` means that only another object would do.
    #[error("{message}")]
    Refused { message: String, invalid: bool },
    #[error("{0}")]
    Other(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Our view was behind, which is normal.
    pub fn is_race(&self) -> bool {
        matches!(self, Error::Conflict(_) | Error::NotFound(_))
    }
}

pub async fn send<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let answer = tokio::time::timeout(DEADLINE, request).await;
    answer.map_err(|_| Error::Other(format!("no answer within {DEADLINE:?}")))?.map_err(|error| match error {
        kube::Error::Api(status) => match status.code {
            409 => Error::Conflict(status.message),
            404 if status.reason == "NotFound" => Error::NotFound(status.message),
            400 | 403 | 413 | 422 => Error::Refused { invalid: status.code == 422, message: status.message },
            _ => Error::Other(status.message),
        },
        error => Error::Other(format!("{:#}", anyhow::Error::from(error))),
    })
}
