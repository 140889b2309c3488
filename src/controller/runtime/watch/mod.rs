//! Reads from the API server in bounded memory.
//!
//! Anyone who can create objects decides how large a list is, and what an object costs once it is typed. So a list or a
//! watch is read one object at a time, and a large object is trimmed before it is typed.

mod follow;
mod ration;
mod split;
mod stream;
mod trim;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use kube::Client;
use kube::client::Body;
use tower::BoxError;

pub use self::follow::follow;
pub use self::ration::Ration;
use self::ration::Turn;
pub use self::stream::{Change, Collection, Events, Happening, Head};
pub use self::trim::{MOST_GATE_VALUES, read_for_gate};

/// No one object comes near this.
const LONGEST_ANSWER: usize = 32 * 1024 * 1024;

/// A client for requests about one object, which trims each answer as a watch would. It cannot watch.
pub fn trimming(client: Client) -> Client {
    let (namespace, ration) = (client.default_namespace().to_owned(), Ration::default());
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let (client, ration, shape) = (client.clone(), ration.clone(), trim::Shape::at(request.uri().path()));
        async move {
            let (mut head, body) = client.send(request).await?.into_parts();
            let (mut body, mut json, mut turn) = (Limited::new(body, LONGEST_ANSWER), Vec::new(), Turn::default());
            while let Some(frame) = body.frame().await {
                json.extend_from_slice(&frame?.into_data().unwrap_or_default());
                turn.wait(&ration, json.len()).await;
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
