//! The little that is read of every object and watch event, whatever its size. Pure.

use kube::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// What can be read of an object without keeping the rest.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Head {
    pub name: String,
    pub resource_version: String,
    pub labels: Option<Labels>,
    /// The token for a list's next page.
    #[serde(rename = "continue")]
    pub next_page: Option<String>,
}

#[derive(Deserialize)]
pub struct Labels {
    /// The Service of an EndpointSlice.
    #[serde(rename = "kubernetes.io/service-name")]
    pub service: Option<String>,
}

impl Head {
    pub fn of(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Head,
        }
        let Object { metadata } = parse(json)?;
        if metadata.resource_version.is_empty() {
            return Err(Error::SerdeError(serde::de::Error::missing_field("resourceVersion")));
        }
        Ok(metadata)
    }
}

/// The type of a watch event.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum ChangeType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(Error::SerdeError)
}
