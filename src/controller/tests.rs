//! A whole term as leader, against the fake API server and on a virtual clock.

use clap::Parser;
use serde_json::{Value, json};

use super::allocation::view::FINALIZER;
use super::args::Args;
use super::driver::Driver;
use super::metrics::Metrics;
use crate::testing::api_server::{HttpServer, pass};
use crate::testing::time::tokio_clock;

const ALLOCATIONS: &str = "/apis/cadenza.dev/v1alpha1/namespaces/shop/allocations";
const ROLES: &str = "/apis/rbac.authorization.k8s.io/v1/namespaces/shop/roles";
const EVENTS: &str = "/apis/events.k8s.io/v1/namespaces/shop/events";

#[derive(Parser)]
struct CommandLine {
    #[command(flatten)]
    args: Args,
}

fn start(server: &HttpServer) {
    let words = "controller --image=a --pod-name=a --pod-namespace=a --namespace=shop";
    let (args, client) = (CommandLine::parse_from(words.split(' ')).args, server.client());
    let metrics = Metrics::default();
    tokio::spawn(async move { Driver::new(&args, &client, &metrics, None)?.run(&metrics, tokio_clock).await });
}

/// Its spec is invalid, so all that it needs is a status.
fn allocation(status: Value) -> Value {
    json!({"metadata": {"namespace": "shop", "uid": "1", "generation": 1}, "spec": {"tasks": []}, "status": status})
}

/// Of a running pod, in a phase that only a later version knows.
fn later_status(account: &str) -> Value {
    json!({"phase": "Migrating", "epoch": 7, "podName": "a-7", "pod": {"serviceAccount": account}})
}

fn with_one(allocation: Value) -> HttpServer {
    let server = HttpServer::default();
    server.state().put(ALLOCATIONS, "a", allocation);
    server
}

fn stored(server: &HttpServer) -> Value {
    server.state().object(&format!("{ALLOCATIONS}/a")).unwrap()
}

fn writes(server: &HttpServer, path: &str) -> usize {
    server.state().writes.iter().filter(|write| write.contains(path)).count()
}

#[tokio::test(start_paused = true)]
async fn a_status_that_an_older_crd_prunes_is_not_written_again_and_again() {
    let server = with_one(allocation(Value::Null));
    server.state().store_status = Some(|mut status| status.as_object_mut()?.remove("message").and(Some(status)));
    start(&server);
    pass(600).await;
    assert_eq!((writes(&server, ALLOCATIONS), &stored(&server)["status"]["reason"]), (2, &json!("InvalidSpec")));
}

#[tokio::test(start_paused = true)]
async fn a_status_with_no_room_is_tried_once_a_minute_and_holds_up_no_deletion() {
    let mut full = allocation(Value::Null);
    full["metadata"]["finalizers"] = json!([FINALIZER]);
    let server = with_one(full.clone());
    server.state().store_status = Some(|_| None);
    start(&server);
    pass(590).await;
    assert_eq!((writes(&server, ALLOCATIONS), writes(&server, EVENTS)), (11, 1));

    full["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    server.state().put(ALLOCATIONS, "a", full);
    pass(1).await;
    assert_eq!(stored(&server)["metadata"]["finalizers"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_later_versions_status_gets_one_warning_and_no_write_and_keeps_its_grant() {
    let server = with_one(allocation(later_status("app")));
    start(&server);
    pass(10).await;
    server.state().put(ALLOCATIONS, "a", allocation(later_status("app")));
    pass(600).await;
    assert_eq!((writes(&server, ALLOCATIONS), writes(&server, EVENTS)), (0, 1));
    let role = server.state().object(&format!("{ROLES}/cadenza-pods-app")).unwrap();
    assert_eq!(role["rules"][1]["resourceNames"], json!(["a-7"]));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_created_in_a_namespace_that_is_being_deleted() {
    let server = with_one(allocation(later_status("app")));
    server.state().put(
        "/api/v1/namespaces",
        "shop",
        json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
    );
    start(&server);
    pass(60).await;
    assert_eq!(writes(&server, ""), 0);
    server.state().put("/api/v1/namespaces", "shop", json!({}));
    server.state().put(ALLOCATIONS, "b", allocation(later_status("other")));
    pass(1).await;
    assert_eq!((writes(&server, EVENTS), writes(&server, ROLES)), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn allocations_are_served_in_a_cluster_that_lacks_the_sets_crd_or_the_rights_for_it() {
    for refusal in [("allocationsets", 404), ("allocationsets", 403), ("controllerrevisions", 403)] {
        let server = with_one(allocation(Value::Null));
        server.state().refusals.extend([refusal]);
        start(&server);
        pass(1).await;
        assert_eq!(stored(&server)["status"]["reason"], "InvalidSpec", "{refusal:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn it_serves_without_the_right_to_watch_namespaces_or_service_accounts() {
    let server = with_one(allocation(Value::Null));
    server.state().refusals.extend([("/api/v1/namespaces?", 403), ("serviceaccounts", 403)]);
    start(&server);
    pass(1).await;
    assert_eq!(stored(&server)["status"]["reason"], "InvalidSpec");
}

#[tokio::test(start_paused = true)]
async fn a_grant_that_is_refused_is_tried_less_and_less_often() {
    let server = with_one(allocation(later_status("app")));
    server.state().refusals.insert("roles/cadenza", 500);
    start(&server);
    pass(300).await;
    let tries = server.state().requests.iter().filter(|uri| uri.contains("roles/cadenza")).count();
    assert!((15..30).contains(&tries), "{tries}");
}

#[tokio::test(start_paused = true)]
async fn a_restart_makes_no_request_for_grants_that_are_right() {
    let server = HttpServer::default();
    let names = Vec::from_iter((0..200).map(|number| format!("a{number}")));
    names.iter().for_each(|name| server.state().put(ALLOCATIONS, name, allocation(later_status(name))));
    start(&server);
    pass(60).await;
    let restarted = HttpServer::default();
    for name in &names {
        let grant = format!("cadenza-pods-{name}");
        for (path, name) in [(ALLOCATIONS, name), (ROLES, &grant), (&ROLES.replace("roles", "rolebindings"), &grant)] {
            let mut object = server.state().object(&format!("{path}/{name}")).unwrap();
            object["metadata"]["namespace"] = json!("shop");
            restarted.state().put(path, name, object);
        }
    }
    start(&restarted);
    pass(60).await;
    assert_eq!(writes(&restarted, EVENTS), names.len());
    assert!(!restarted.state().requests.iter().any(|uri| uri.contains("/cadenza-pods-")));
}

#[tokio::test(start_paused = true)]
async fn an_allocation_that_the_cache_has_no_room_for_is_read_again_for_its_turn() {
    let server = HttpServer::default();
    let mut heavy = allocation(Value::Null);
    heavy["spec"]["pod"] = json!({"volumes": Vec::from_iter((0..1000).map(|n| json!({"name": format!("v{n}")})))});
    (0..20).for_each(|number| server.state().put(ALLOCATIONS, &format!("a{number:02}"), heavy.clone()));
    start(&server);
    pass(1).await;
    let last = format!("{ALLOCATIONS}/a19");
    assert!(server.state().requests.contains(&last));
    assert!(server.state().object(&last).unwrap()["status"]["message"].as_str().unwrap().starts_with("spec.tasks"));
}
