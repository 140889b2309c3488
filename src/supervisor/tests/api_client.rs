//! The pod's traffic with the API server, through a kube client.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use kube::client::Body;
use serde_json::json;
use tokio::sync::mpsc::unbounded_channel;

use super::machines::{plan_with, throttled};
use crate::base::rest::{self, Key, Request, Resource, Verb};
use crate::protocol::{REPORT_ANNOTATION, Report};
use crate::supervisor::api_client::{Connect, watch_directives, with_retry_after, write_lease};
use crate::supervisor::retry::{WatchBackoff, keeps_connection};
use crate::supervisor::{DirectiveReader, Input, LeaseWriter};
use crate::testing::api_server::HttpServer;

fn connect_to(server: &HttpServer) -> Connect {
    let server = server.clone();
    Box::new(move || std::future::ready(Ok(with_retry_after(server.client()))).boxed())
}

#[tokio::test]
async fn a_stop_arrives_beside_settings_of_a_kind_that_this_build_does_not_know() {
    let settings = json!({"app": {"restart": {"mode": "Backoff"}, "checks": [{"name": "up", "probe": {"quic": {}}}]}});
    let directive = json!({"podUID": "pod", "stop": true, "settings": settings});
    let (server, path) = (HttpServer::default(), "/apis/cadenza.dev/v1alpha1/namespaces/default/allocations");
    server.state().put(path, "test", json!({"status": {"phase": "Unheard", "directive": directive}}));
    let (sender, mut inputs) = unbounded_channel();
    let reader = DirectiveReader::new("pod", &plan_with(None));
    tokio::spawn(watch_directives(Key::new("default", "test"), reader, connect_to(&server), sender));
    assert!(matches!(inputs.recv().await, Some(Input::Directive(directive)) if directive.stop));
    while server.state().open_watches() == 0 {
        tokio::task::yield_now().await;
    }
    assert!(inputs.is_empty());
    assert_eq!(server.state().requests.len(), 2, "one list and one watch");
}

#[test]
fn a_directive_for_another_pod_is_not_read() {
    let mut reader = DirectiveReader::new("pod", &plan_with(None));
    assert_eq!(reader.read(&json!({"directive": {"podUID": "another", "stop": true}})), None);
    assert_eq!(reader.read(&json!({})), None);
}

#[test]
fn a_throttled_watch_keeps_its_connection_and_waits_as_long_as_it_is_asked_to() {
    let mut backoff = WatchBackoff::new(0);
    let pauses = [0; 8].map(|_| backoff.pause(Duration::ZERO, &throttled(3)).as_secs_f64());
    assert!(keeps_connection(&throttled(3)) && pauses.iter().all(|pause| (3.0..4.5).contains(pause)), "{pauses:?}");
}

#[tokio::test]
async fn the_retry_after_header_reaches_the_error() {
    let throttle = tower::service_fn(|_| async {
        let body = Body::from(b"Too many requests, please try again later.".to_vec());
        Ok::<_, Infallible>(http::Response::builder().status(429).header("retry-after", 3).body(body).unwrap())
    });
    let client = with_retry_after(kube::Client::new(throttle, "default"));
    let request = Request { resource: Resource::LEASE, key: Key::new("default", "test-1"), verb: Verb::Get };
    let error = rest::send(&client, request, Duration::MAX).await.unwrap_err();
    assert_eq!((error.code, error.retry_after), (Some(429), Some(Duration::from_secs(3))));
}

#[tokio::test]
async fn a_renewal_and_the_last_report_reach_the_lease() {
    let (server, path) = (HttpServer::default(), "/apis/coordination.k8s.io/v1/namespaces/default/leases");
    server.state().put(path, "test-1", json!({"metadata": {"uid": "ours"}}));
    let writer = LeaseWriter::new(Key::new("default", "test-1"), "ours", plan_with(Some("10s")).disconnect, 0);
    let ((publish, reports), (sender, mut inputs)) = (unbounded_channel(), unbounded_channel());
    let writing = tokio::spawn(write_lease(writer, connect_to(&server), reports, sender));
    publish.send((Arc::default(), true)).unwrap();
    assert!(matches!(inputs.recv().await, Some(Input::Renewed { .. })));
    publish.send((Arc::new(Report { finished: true, ..Report::default() }), false)).unwrap();
    drop(publish);
    writing.await.unwrap();
    let lease = server.state().object(&format!("{path}/test-1")).unwrap();
    assert_eq!(lease["metadata"]["annotations"][REPORT_ANNOTATION], r#"{"finished":true,"tasks":[]}"#);
}
