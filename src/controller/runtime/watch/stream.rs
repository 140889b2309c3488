//! One list, or one watch, read an object at a time. kube's own would hold a whole page, and type every object.

use std::pin::Pin;
use std::time::Duration;

use futures::{AsyncBufRead, AsyncBufReadExt};
use kube::api::{ListParams, WatchParams};
use kube::core::Request;
use kube::{Client, Error, Result};
use serde::Deserialize;

use super::head::{ChangeType, Head, parse};
use super::large_reads::{LargeReads, ReadPermit};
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
    pub timeout: Duration,
    /// Shared by the collections of which tenants can ask for any number.
    pub large_reads: LargeReads,
}

/// An event of a watch, other than an error.
pub struct Change {
    pub change_type: ChangeType,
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
                match within(self.timeout, pieces.next()).await? {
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
        let body = Box::pin(within(self.timeout, self.client.request_stream(request)).await?);
        Ok(Pieces { body, splitter, large_reads: self.large_reads.clone(), permit: ReadPermit::default() })
    }
}

pub struct Events {
    pieces: Pieces,
    object: Vec<u8>,
}

impl Events {
    /// The next change, or None once the watch has ended. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Option<Change>> {
        #[derive(Deserialize)]
        struct Envelope {
            #[serde(rename = "type")]
            change_type: ChangeType,
        }
        loop {
            match self.pieces.next().await? {
                None => return Ok(None),
                Some(Piece::Object(json)) => self.object = json,
                Some(Piece::Envelope(envelope)) => {
                    let (Envelope { change_type }, json) = (parse(&envelope)?, std::mem::take(&mut self.object));
                    return match change_type {
                        ChangeType::Error => Err(Error::Api(parse(&json)?)),
                        _ => Ok(Some(Change { change_type, head: Head::of(&json)?, json })),
                    };
                }
            }
        }
    }
}

struct Pieces {
    body: Pin<Box<dyn AsyncBufRead + Send>>,
    splitter: Splitter,
    large_reads: LargeReads,
    permit: ReadPermit,
}

impl Pieces {
    async fn next(&mut self) -> Result<Option<Piece>> {
        loop {
            self.permit.wait(&self.large_reads, self.splitter.unfinished()).await;
            let bytes = match self.body.fill_buf().await {
                Ok([]) => return Ok(None),
                // A proxy may end a long watch so.
                Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => return Ok(None),
                bytes => bytes.map_err(Error::ReadEvents)?,
            };
            let (taken, piece) = self.splitter.take(bytes);
            self.body.consume_unpin(taken);
            if piece.is_some() {
                self.permit = ReadPermit::default();
                return Ok(piece);
            }
        }
    }
}

pub(super) async fn within<T>(timeout: Duration, step: impl Future<Output = Result<T>>) -> Result<T> {
    let answer = tokio::time::timeout(timeout, step).await;
    answer.map_err(|_| Error::Service(format!("no answer within {timeout:?}").into()))?
}
