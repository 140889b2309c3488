use serde_json::{Value, json};

use super::*;
use crate::api::Until;
use crate::controller::runtime::watch::{ChangeType, Head};
use crate::testing::api_server::{HttpServer, pass};

const CLAIMS: &str = "/api/v1/namespaces/shop/persistentvolumeclaims";
const SLICES: &str = "/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices";
const ALLOCATIONS: &str = "/apis/cadenza.dev/v1alpha1/namespaces/shop/allocations";

struct Fixture {
    server: HttpServer,
    gates: Gates,
    woken: Arc<Mutex<Vec<String>>>,
}

impl Fixture {
    fn new() -> Self {
        let server = HttpServer::default();
        server.state().serve("/api/v1", "PersistentVolumeClaim", "persistentvolumeclaims", true);
        server.state().serve("/api/v1", "Service", "services", true);
        server.state().serve("/api/v1", "Secret", "secrets", true);
        server.state().serve("/api/v1", "Node", "nodes", false);
        server.state().serve("/apis/cadenza.dev/v1alpha1", "Allocation", "allocations", true);
        let kinds =
            ["/persistentvolumeclaims", "/services", "/nodes", "cadenza.dev/allocations", "example.com/widgets"];
        let config = Config { kinds: kinds.map(Into::into).into(), namespaces: vec!["shop".into(), "bank".into()] };
        let woken = Arc::new(Mutex::new(Vec::new()));
        let log = woken.clone();
        let gates = Gates::new(server.client(), config, Arc::new(move |key| log.lock().push(key.name.clone())));
        Self { server, gates, woken }
    }

    async fn want(&self, waiter: &str, targets: &[Target]) {
        self.gates.want(&key(waiter), "app", targets);
        pass(0).await;
    }

    async fn put(&self, path: &str, name: &str, object: Value) {
        self.server.state().put(path, name, object);
        pass(0).await;
    }

    fn reads(&self, waiter: &str) -> String {
        let words = |gate_result| match gate_result {
            GateResult::Open(_) => "open".to_owned(),
            GateResult::Closed(text) => text,
            GateResult::Failed(_) => "failed".to_owned(),
        };
        self.gates.gate_results(&key(waiter)).into_values().map(words).collect::<Vec<_>>().join(" | ")
    }

    fn woken(&self) -> Vec<String> {
        std::mem::take(&mut self.woken.lock())
    }

    fn watches(&self) -> usize {
        self.server.state().open_watches()
    }

    fn requests(&self, part: &str) -> usize {
        self.server.state().requests.iter().filter(|uri| uri.contains(part)).count()
    }
}

fn key(name: &str) -> Key {
    Key { namespace: "shop".into(), name: name.into() }
}

fn target(api_version: &str, kind: &str, name: &str) -> Target {
    Target {
        api_version: api_version.into(),
        kind: kind.into(),
        namespace: None,
        name: name.into(),
        until: Until::Ready,
    }
}

fn claim(name: &str) -> Target {
    target("v1", "PersistentVolumeClaim", name)
}

fn allocation(name: &str) -> Target {
    target("cadenza.dev/v1alpha1", "Allocation", name)
}

fn phase(phase: &str) -> Value {
    json!({"status": {"observedGeneration": 1, "phase": phase}})
}

#[tokio::test(start_paused = true)]
async fn a_thousand_gates_share_one_watch_and_an_event_wakes_only_its_own() {
    let fixture = Fixture::new();
    let names: Vec<String> = (0..1000).map(|number| number.to_string()).collect();
    names.iter().for_each(|name| fixture.server.state().put(CLAIMS, name, phase("Pending")));
    fixture.want("0", &[claim("0")]).await;
    names.iter().for_each(|name| fixture.gates.want(&key(name), "app", &[claim(name)]));
    pass(0).await;
    assert!(names.iter().all(|name| fixture.reads(name) == "not bound"));
    assert_eq!((fixture.requests("watch=true"), fixture.woken().len()), (1, 1000));
    let requests = fixture.requests("");
    assert!(requests < 20, "{requests} requests");

    fixture.put(CLAIMS, "7", phase("Bound")).await;
    fixture.put(CLAIMS, "8", phase("Pending")).await;
    fixture.put(CLAIMS, "unwanted", phase("Bound")).await;
    assert_eq!(
        (fixture.woken(), fixture.reads("7"), fixture.requests("")),
        (vec!["7".into()], "open".into(), requests)
    );

    names[1..].iter().for_each(|name| fixture.gates.want(&key(name), "app", &[]));
    pass(0).await;
    assert_eq!(fixture.watches(), 1);
    fixture.want("0", &[]).await;
    pass(600).await;
    assert_eq!((fixture.watches(), fixture.requests("")), (0, requests));
}

#[tokio::test(start_paused = true)]
async fn an_event_has_only_the_gates_on_its_object_judged_again() {
    let fixture = Fixture::new();
    fixture.want("a", &[claim("one"), claim("two")]).await;
    fixture.want("b", &[claim("two")]).await;
    let mut state = fixture.gates.0.state.lock();
    let Some(Job::Watch(scope)) = state.running.keys().last().cloned() else { panic!("no watch") };
    state.index.update_watch(&scope, |asked| {
        let json = br#"{"metadata": {"name": "one", "resourceVersion": "9"}}"#;
        let head = Head::of(json).unwrap();
        let object = queries::RawObject::new(&head, json);
        assert_eq!(asked.observe(&scope, &object, ChangeType::Modified), [(key("a"), claim("one"))]);
        assert_eq!(asked.observe(&scope, &object, ChangeType::Modified), []);
        Vec::new()
    });
}

#[tokio::test(start_paused = true)]
async fn nothing_is_judged_before_its_watch_has_synced() {
    let fixture = Fixture::new();
    fixture.want("first", &[target("v1", "PersistentVolumeClaim", "data")]).await;
    fixture.server.state().silent = true;
    fixture.want("a", &[Target { until: Until::Deleted, ..claim("data") }]).await;
    assert_eq!(fixture.reads("a"), "");
    fixture.server.state().silent = false;
    pass(20).await;
    assert_eq!(fixture.reads("a"), "open");
}

#[tokio::test(start_paused = true)]
async fn a_known_answer_wakes_a_new_waiter_at_once_and_only_once() {
    let fixture = Fixture::new();
    fixture.want("a", &[claim("data")]).await;
    fixture.gates.want(&key("b"), "app", &[claim("data")]);
    fixture.gates.want(&key("b"), "app", &[claim("data")]);
    assert_eq!((fixture.woken(), fixture.reads("b")), (vec!["a".into(), "b".into()], "not found".into()));
}

#[tokio::test(start_paused = true)]
async fn a_lagging_watch_cannot_open_a_new_gate_with_an_older_state() {
    let fixture = Fixture::new();
    fixture.want("first", &[claim("other")]).await;
    fixture.server.state().lagging = true;
    fixture.put(CLAIMS, "data", phase("Bound")).await;
    fixture.put(CLAIMS, "data", phase("Lost")).await;
    fixture.want("a", &[claim("data")]).await;
    fixture.woken();
    fixture.server.state().catch_up();
    pass(0).await;
    assert_eq!((fixture.reads("a"), fixture.woken()), ("its volume is lost".into(), vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_the_server_ends_resumes_without_a_list() {
    let fixture = Fixture::new();
    fixture.want("a", &[claim("data")]).await;
    pass(30).await;
    fixture.server.state().end_watches();
    fixture.put(CLAIMS, "data", phase("Bound")).await;
    assert_eq!((fixture.reads("a"), fixture.requests("limit=")), ("open".into(), 1));
}

#[tokio::test(start_paused = true)]
async fn a_deletion_behind_an_expired_version_is_noticed_without_an_error() {
    let fixture = Fixture::new();
    fixture.put(CLAIMS, "data", phase("Bound")).await;
    fixture.want("a", &[Target { until: Until::Deleted, ..claim("data") }]).await;
    assert_eq!((fixture.reads("a"), fixture.woken().len()), ("still exists".into(), 1));
    fixture.server.state().end_watches();
    fixture.server.state().delete(CLAIMS, "data");
    fixture.server.state().compact();
    pass(1).await;
    assert_eq!((fixture.reads("a"), fixture.woken().len()), ("open".into(), 1));
}

#[tokio::test(start_paused = true)]
async fn a_watch_dropped_in_silence_is_replaced() {
    let fixture = Fixture::new();
    fixture.want("a", &[claim("data")]).await;
    fixture.server.state().abandon_watches();
    fixture.server.state().silent = true;
    fixture.put(CLAIMS, "data", phase("Bound")).await;
    pass(55).await;
    assert_eq!(fixture.reads("a"), "cannot watch persistentvolumeclaims: the API server does not answer; retrying");
    fixture.server.state().silent = false;
    pass(25).await;
    assert_eq!(fixture.reads("a"), "open");
}

#[tokio::test(start_paused = true)]
async fn an_outage_shows_one_steady_error_and_is_retried_gently() {
    let fixture = Fixture::new();
    fixture.want("a", &[claim("data")]).await;
    fixture.woken();
    fixture.server.state().refusals.insert("/", 503);
    fixture.server.state().end_watches();
    pass(300).await;
    assert!(fixture.reads("a").contains("status 503"), "{}", fixture.reads("a"));
    assert_eq!(fixture.woken().len(), 1);
    assert!(fixture.requests("") < 60, "{} requests", fixture.requests(""));
    fixture.server.state().refusals.clear();
    pass(10).await;
    assert_eq!(fixture.reads("a"), "not found");
}

#[tokio::test(start_paused = true)]
async fn a_forbidden_watch_shows_the_remedy_and_delays_no_other() {
    let fixture = Fixture::new();
    fixture.server.state().refusals.insert("services?&watch", 403);
    fixture.want("a", &[target("v1", "Service", "db")]).await;
    fixture.want("b", &[claim("data")]).await;
    fixture.put(CLAIMS, "data", phase("Bound")).await;
    assert_eq!(fixture.reads("b"), "open");
    pass(30).await;
    let remedy = "add {resource: services} to the chart value gates.extraKinds";
    assert_eq!(fixture.reads("a"), format!("the controller is forbidden to watch services; {remedy}"));
    assert_eq!(fixture.woken(), ["a", "b", "b"]);
}

#[tokio::test(start_paused = true)]
async fn a_definition_installed_later_is_found() {
    let fixture = Fixture::new();
    fixture.want("a", &[target("example.com/v1", "Widget", "one")]).await;
    pass(600).await;
    assert_eq!(fixture.reads("a"), "the cluster has no apiVersion example.com/v1; correct it, or install its CRD");
    fixture.server.state().serve("/apis/example.com/v1", "Widget", "widgets", true);
    fixture.put("/apis/example.com/v1/namespaces/shop/widgets", "one", json!({})).await;
    pass(10).await;
    assert_eq!(fixture.reads("a"), "its controller has not yet reported a status");
}

#[tokio::test(start_paused = true)]
async fn a_target_that_cannot_be_watched_is_named_and_never_read() {
    let fixture = Fixture::new();
    let inside = |namespace: &str| Target { namespace: Some(namespace.into()), ..claim("data") };
    let table = [
        (target("v1", "Servce", "db"), "v1 has no kind Servce; install its CRD, or use one of Node, "),
        (target("v1", "Secret", "db"), "gates may not watch secrets; add {resource: secrets} to the chart value"),
        (inside("other"), "gates may not watch namespace other; add it to the chart value namespaces"),
    ];
    for (target, message) in table {
        fixture.want("a", &[target]).await;
        assert!(fixture.reads("a").starts_with(message), "{}", fixture.reads("a"));
    }
    assert_eq!(fixture.requests("/api/v1/"), 0);
}

#[tokio::test(start_paused = true)]
async fn an_object_outside_the_namespace_is_shown_only_while_access_is_granted() {
    let fixture = Fixture::new();
    fixture.put("/api/v1/namespaces/bank/persistentvolumeclaims", "data", phase("Lost")).await;
    let targets = [target("v1", "Node", "one"), Target { namespace: Some("bank".into()), ..claim("data") }];
    let denied = "ServiceAccount app may not get it; grant it get on nodes with a ClusterRoleBinding | \
        ServiceAccount app may not get it; grant it get on persistentvolumeclaims with a RoleBinding in namespace bank";
    fixture.want("a", &targets).await;
    assert_eq!((fixture.reads("a"), fixture.requests("limit=")), (denied.into(), 0));
    let asked =
        json!({"verb": "get", "group": "", "resource": "persistentvolumeclaims", "namespace": "bank", "name": "data"});
    assert!(fixture.server.state().reviews.iter().any(|review| review["resourceAttributes"] == asked));

    fixture.server.state().allowed.push("system:serviceaccount:shop:app");
    pass(10).await;
    assert_eq!(fixture.reads("a"), "not found | its volume is lost");
    fixture.gates.want(&key("b"), "app", &targets);
    fixture.gates.want(&key("b"), "other", &targets);
    pass(0).await;
    assert_eq!(fixture.reads("b"), denied.replace("app", "other"));

    fixture.server.state().allowed.clear();
    pass(60).await;
    assert_eq!((fixture.reads("a"), fixture.watches()), (denied.into(), 0));
}

#[tokio::test(start_paused = true)]
async fn a_service_follows_its_own_slices() {
    let fixture = Fixture::new();
    let slice = |service: &str, ready: bool| json!({"metadata": {"labels": {"kubernetes.io/service-name": service}}, "endpoints": [{"conditions": {"ready": ready}}]});
    fixture.put(SLICES, "cache-1", slice("cache", true)).await;
    fixture.want("a", &[target("v1", "Service", "db")]).await;
    assert_eq!(fixture.reads("a"), "not found");
    fixture.put("/api/v1/namespaces/shop/services", "db", json!({})).await;
    fixture.put(SLICES, "db-1", slice("db", false)).await;
    assert_eq!(fixture.reads("a"), "no ready endpoint");
    fixture.put(SLICES, "db-2", slice("db", true)).await;
    assert_eq!(fixture.reads("a"), "open");
    fixture.put(SLICES, "db-2", slice("other", true)).await;
    assert_eq!(fixture.reads("a"), "no ready endpoint");

    fixture.put("/api/v1/namespaces/shop/services", "cache", json!({})).await;
    fixture.want("b", &[target("v1", "Service", "cache")]).await;
    assert_eq!(fixture.reads("b"), "open");
}

#[tokio::test(start_paused = true)]
async fn a_cycle_is_reported_to_its_members_until_it_is_broken() {
    let fixture = Fixture::new();
    let cycle = |path: &str| format!("the waits form a cycle, {path}; remove one of them");
    let waits = [("self", "self"), ("outsider", "a"), ("a", "b"), ("b", "c"), ("c", "a")];
    for (waiter, awaited) in waits {
        fixture.put(ALLOCATIONS, waiter, phase("Pending")).await;
        fixture.want(waiter, &[allocation(awaited)]).await;
    }
    assert_eq!(fixture.reads("self"), cycle("self -> self"));
    assert_eq!(fixture.reads("a"), cycle("a -> b -> c -> a"));
    assert_eq!(fixture.reads("c"), cycle("c -> a -> b -> c"));
    assert_eq!(fixture.reads("outsider"), "not ready: it is Pending");

    fixture.woken();
    fixture.want("c", &[Target { until: Until::Exists, ..allocation("a") }]).await;
    assert_eq!(fixture.woken(), ["a", "b", "c"]);
    assert_eq!((fixture.reads("a"), fixture.reads("c")), ("not ready: it is Pending".into(), "open".into()));
}

#[tokio::test(start_paused = true)]
async fn a_gate_on_its_own_status_is_a_cycle_and_so_cannot_feed_itself_writes() {
    let fixture = Fixture::new();
    let until = Until::JsonPath { path: ".metadata.resourceVersion".into(), value: Some("0".into()) };
    fixture.put(ALLOCATIONS, "a", phase("Pending")).await;
    fixture.want("a", &[Target { until, ..allocation("a") }]).await;
    fixture.put(ALLOCATIONS, "a", phase("Pending")).await;
    assert_eq!(fixture.reads("a"), "the waits form a cycle, a -> a; remove one of them");
    assert_eq!(fixture.woken(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn a_namespace_past_its_share_of_gates_waits_for_room_and_holds_up_no_other() {
    let claims = |owner: usize| Vec::from_iter((0..50).map(|number| claim(&format!("{owner}-{number}"))));
    let kinds = |owner: usize| Vec::from_iter((0..64).map(|number| target(&format!("x{owner}/v{number}"), "X", "a")));
    for (targets, room) in [(claims as fn(usize) -> _, MOST_GATES / 50), (kinds, MOST_SCOPES / 64)] {
        let fixture = Fixture::new();
        (0..=room).for_each(|owner| fixture.gates.want(&key(&owner.to_string()), "app", &targets(owner)));
        let (last, other) = (key(&room.to_string()), Key { namespace: "bank".into(), name: "a".into() });
        fixture.gates.want(&other, "app", &targets(room));
        assert!(
            fixture.gates.is_deferred(&last)
                && !fixture.gates.is_deferred(&other)
                && !fixture.gates.is_deferred(&key("1"))
        );
        fixture.gates.want(&key("0"), "app", &[]);
        assert_eq!((fixture.woken(), fixture.gates.is_deferred(&last)), (vec![last.name], false));
    }
}

#[tokio::test(start_paused = true)]
async fn one_namespaces_access_reviews_do_not_queue_ahead_of_anothers() {
    let fixture = Fixture::new();
    fixture.want("first", &[claim("data"), target("v1", "Node", "first")]).await;
    fixture.server.state().silent = true;
    fixture.want("a", &Vec::from_iter((0..64).map(|number| target("v1", "Node", &number.to_string())))).await;
    fixture.server.state().silent = false;
    let other = Key { namespace: "bank".into(), name: "a".into() };
    fixture.gates.want(&other, "app", &[target("v1", "Node", "one")]);
    pass(0).await;
    assert_eq!((fixture.reads("a"), fixture.gates.gate_results(&other).len()), (String::new(), 1));
}

#[tokio::test(start_paused = true)]
async fn an_object_too_large_to_judge_says_so_and_still_exists() {
    let fixture = Fixture::new();
    fixture.put(CLAIMS, "data", json!({"spec": vec![0; 70_000]})).await;
    fixture.want("a", &[claim("data"), Target { until: Until::Exists, ..claim("data") }]).await;
    assert!(fixture.reads("a").starts_with("it has over 60000 fields") && fixture.reads("a").ends_with(" | open"));
}
