//! One list, or one watch, read an object at a time. kube's own would hold a whole page, and type every object.

use std::pin::Pin;
use std::time::Duration;

use futures::{AsyncBufRead, AsyncBufReadExt};
use kube::api::{ListParams, WatchParams};
use kube::core::Request;
use kube::{Client, Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::ration::{Ration, Turn};
use super::split::{Piece, Splitter};

/// The API server does hold a whole page, so later pages are sized by the bytes of the one before.
const FIRST_PAGE: u32 = 50;
const LARGEST_PAGE: usize = 500;
const PAGE_BYTES: usize = 16 * 1024 * 1024;

/// The objects at one path of the API server.
pub struct Collection {
    pub client: Client,
    pub path: String,
    pub is_metadata_only: bool,
    /// The longest wait for an answer to begin, or for a list to go on.
    pub patience: Duration,
    /// Shared by the collections of which tenants can ask for any number.
    pub ration: Ration,
}

/// What can be read of an object without keeping the rest.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Head {
    pub name: String,
    pub resource_version: String,
    pub labels: Option<Labels>,
    /// Of a list.
    #[serde(rename = "continue")]
    next_page: Option<String>,
}

#[derive(Deserialize)]
pub struct Labels {
    /// Of an EndpointSlice.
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

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Happening {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

/// An event of a watch, other than an error.
pub struct Change {
    pub happening: Happening,
    pub head: Head,
    pub json: Vec<u8>,
}

impl Collection {
    /// Hands over the JSON of each object of a consistent list, and returns that list's resourceVersion.
    pub async fn list(&self, selector: &ListParams, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<String> {
        let (request, mut params) = (Request::new(&self.path), selector.clone().limit(FIRST_PAGE));
        loop {
            let page = if self.is_metadata_only { request.list_metadata(&params) } else { request.list(&params) };
            let mut pieces = self.send(page.map_err(Error::BuildRequest)?, Splitter::of_list()).await?;
            let (mut objects, mut bytes) = (1, 1);
            let head = loop {
                match within(self.patience, pieces.next()).await? {
                    Some(Piece::Object(json)) => {
                        (objects, bytes) = (objects + 1, bytes + json.len());
                        take(&json)?;
                    }
                    Some(Piece::Envelope(json)) => break Head::of(&json)?,
                    None => return Err(Error::ReadEvents(std::io::ErrorKind::UnexpectedEof.into())),
                }
            };
            let Some(token) = head.next_page.filter(|token| !token.is_empty()) else {
                return Ok(head.resource_version);
            };
            let fitting = (PAGE_BYTES / bytes.div_ceil(objects)).clamp(1, LARGEST_PAGE);
            params = params.limit(fitting as u32).continue_token(&token);
        }
    }

    /// The server ends it after `seconds`.
    pub async fn watch(&self, selector: &ListParams, version: &str, seconds: u32) -> Result<Events> {
        let params = WatchParams {
            label_selector: selector.label_selector.clone(),
            field_selector: selector.field_selector.clone(),
            ..WatchParams::default().timeout(seconds)
        };
        let request = Request::new(&self.path);
        let watch = if self.is_metadata_only { Request::watch_metadata } else { Request::watch };
        let request = watch(&request, &params, version).map_err(Error::BuildRequest)?;
        Ok(Events { pieces: self.send(request, Splitter::of_events()).await?, object: Vec::new() })
    }

    async fn send(&self, request: http::Request<Vec<u8>>, splitter: Splitter) -> Result<Pieces> {
        let body = Box::pin(within(self.patience, self.client.request_stream(request)).await?);
        Ok(Pieces { body, splitter, ration: self.ration.clone(), turn: Turn::default() })
    }
}

pub struct Events {
    pieces: Pieces,
    object: Vec<u8>,
}

impl Events {
    /// None once the watch has ended. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Option<Change>> {
        #[derive(Deserialize)]
        struct Envelope {
            #[serde(rename = "type")]
            happening: Happening,
        }
        loop {
            match self.pieces.next().await? {
                None => return Ok(None),
                Some(Piece::Object(json)) => self.object = json,
                Some(Piece::Envelope(envelope)) => {
                    let (Envelope { happening }, json) = (parse(&envelope)?, std::mem::take(&mut self.object));
                    return match happening {
                        Happening::Error => Err(Error::Api(parse(&json)?)),
                        _ => Ok(Some(Change { happening, head: Head::of(&json)?, json })),
                    };
                }
            }
        }
    }
}

struct Pieces {
    body: Pin<Box<dyn AsyncBufRead + Send>>,
    splitter: Splitter,
    ration: Ration,
    turn: Turn,
}

impl Pieces {
    async fn next(&mut self) -> Result<Option<Piece>> {
        loop {
            self.turn.wait(&self.ration, self.splitter.unfinished()).await;
            let bytes = match self.body.fill_buf().await {
                Ok([]) => return Ok(None),
                // A proxy may end a long watch so.
                Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => return Ok(None),
                bytes => bytes.map_err(Error::ReadEvents)?,
            };
            let (taken, piece) = self.splitter.take(bytes);
            self.body.consume_unpin(taken);
            if piece.is_some() {
                self.turn = Turn::default();
                return Ok(piece);
            }
        }
    }
}

pub(super) async fn within<T>(patience: Duration, step: impl Future<Output = Result<T>>) -> Result<T> {
    let answer = tokio::time::timeout(patience, step).await;
    answer.map_err(|_| Error::Service(format!("no answer within {patience:?}").into()))?
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(Error::SerdeError)
}
