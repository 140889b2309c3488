//! Reads from the API server in bounded memory.
//!
//! Anyone who can create objects decides how large a list is, and what an object costs once it is typed. So a list or a
//! watch is read one object at a time, and a large object is trimmed before it is typed.

mod follow;
mod head;
mod large_reads;
mod split;
mod stream;
mod trim;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use kube::Client;
use kube::client::Body;
use tower::BoxError;

pub use self::follow::follow;
pub use self::head::{ChangeType, Head};
pub use self::large_reads::LargeReads;
use self::large_reads::ReadPermit;
pub use self::stream::{Change, Collection, Events};
pub use self::trim::{LONGEST_TRIMMED_LIST, MOST_GATE_VALUES, read_for_gate};

/// No one object comes near this.
const LONGEST_ANSWER: usize = 32 * 1024 * 1024;

/// A client for requests about one object, which trims each answer as a watch would. It cannot watch.
pub fn trimming(client: Client) -> Client {
    let (namespace, large_reads) = (client.default_namespace().to_owned(), LargeReads::default());
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let (client, large_reads, shape) = (client.clone(), large_reads.clone(), trim::Shape::at(request.uri().path()));
        async move {
            let (mut head, body) = client.send(request).await?.into_parts();
            let (mut body, mut json, mut permit) =
                (Limited::new(body, LONGEST_ANSWER), Vec::new(), ReadPermit::default());
            while let Some(frame) = body.frame().await {
                json.extend_from_slice(&frame?.into_data().unwrap_or_default());
                permit.wait(&large_reads, json.len()).await;
            }
            if let Some(trimmed) = trim::trim(&json, shape).filter(|_| head.status.is_success()) {
                head.headers.remove(http::header::CONTENT_LENGTH);
                json = trimmed.to_string().into();
            }
            Ok::<_, BoxError>(http::Response::from_parts(head, Full::new(Bytes::from(json))))
        }
    });
    Client::new(service, namespace)
}
