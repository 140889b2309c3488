//! Gates on real objects, with their real controllers behind them.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::*;

const CLAIM: Kind = Kind("v1", "PersistentVolumeClaim");
const CONFIG_MAP: Kind = Kind("v1", "ConfigMap");
const DAEMON_SET: Kind = Kind("apps/v1", "DaemonSet");
const DEFINITION: Kind = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition");
const JOB: Kind = Kind("batch/v1", "Job");
const SERVICE: Kind = Kind("v1", "Service");
const STATEFUL_SET: Kind = Kind("apps/v1", "StatefulSet");
const CLUSTER_ROLE: Kind = Kind("rbac.authorization.k8s.io/v1", "ClusterRole");

const UNTIL_GO: &str = "until [ -e $SHARED/go ]; do sleep 0.2; done";

fn object(kind: Kind, name: &str, fields: Value) -> Value {
    merged(json!({"apiVersion": kind.0, "kind": kind.1, "metadata": {"name": name}}), fields)
}

fn gate(kind: Kind, name: &str) -> Value {
    json!({"apiVersion": kind.0, "kind": kind.1, "name": name})
}

fn within(timeout: &str, gate: Value) -> Value {
    merged(gate, json!({"timeout": timeout}))
}

/// Applies a Batch whose pod waits for `gate`, and then marks its name.
fn waiter(test: &Test, name: &str, gate: Value) {
    let task = test.task("main", &format!("mark {name}"), json!({}));
    test.apply(&test.allocation(name, json!({"type": "Batch", "waitFor": [gate], "tasks": [task]})));
}

/// Waits until one of the Allocation's gates is in this state, with these words in its message.
#[track_caller]
fn wait_gate(test: &Test, name: &str, state: &str, words: &str) -> Value {
    let matches = |gate: &Value| gate["state"] == state && text(&gate["message"]).contains(words);
    test.wait_until(ALLOCATION, name, &format!("a gate {state} with {words:?}"), |allocation| {
        allocation["status"]["gates"].as_array().into_iter().flatten().any(matches)
    })
}

#[track_caller]
fn assert_fails_saying(test: &Test, name: &str, phrases: &[&str]) {
    let failed = test.wait_phase(ALLOCATION, name, "Failed");
    let message = text(&failed["status"]["message"]);
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{name} lacks one of {phrases:?}: {message}");
    assert_eq!(test.trace.count(name), 0);
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The spec of a workload whose pods are ready once `$SHARED/FILE` exists.
fn ready_with(test: &Test, app: &str, file: &str) -> Value {
    let mut pod = test.pod(app, "exec sleep 3600", json!({}))["spec"].take();
    pod["containers"][0]["readinessProbe"] =
        json!({"exec": {"command": ["test", "-e", format!("/trace/shared/{file}")]}, "periodSeconds": 1});
    json!({"selector": {"matchLabels": {"app": app}}, "template": {"metadata": {"labels": {"app": app}}, "spec": pod}})
}

fn job(test: &Test, name: &str, script: &str, spec: Value) -> Value {
    let pod = test.pod(name, script, json!({"restartPolicy": "Never"}))["spec"].take();
    object(JOB, name, json!({"spec": merged(json!({"template": {"spec": pod}}), spec)}))
}

/// Deletes a cluster-scoped object when dropped.
struct Temporary<'a>(&'a Test, String);

impl<'a> Temporary<'a> {
    fn apply(test: &'a Test, object: &Value) -> Self {
        test.apply(object);
        Self(test, format!("{}/{}", text(&object["kind"]), text(&object["metadata"]["name"])))
    }
}

impl Drop for Temporary<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.0.try_kubectl(&["delete", &self.1, "--wait=false"]) {
            eprintln!("cannot delete {}: {error}", self.1);
        }
    }
}

#[test]
fn each_task_starts_once_its_workload_is_ready_and_an_idle_wait_writes_nothing() {
    let test = Test::start();
    test.trace.touch("old");
    let web = |file| {
        let rollout = json!({"replicas": 2, "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}});
        object(DEPLOYMENT, "web", json!({"spec": merged(ready_with(&test, "web", file), rollout)}))
    };
    test.apply(&web("old"));
    test.apply(&object(STATEFUL_SET, "db", json!({"spec": ready_with(&test, "db", "db")})));
    test.apply(&object(SERVICE, "db", json!({"spec": {"selector": {"app": "db"}, "ports": [{"port": 5432}]}})));
    test.apply(&object(DAEMON_SET, "agent", json!({"spec": ready_with(&test, "agent", "agent")})));
    test.wait_until(DEPLOYMENT, "web", "two ready replicas", |web| web["status"]["readyReplicas"] == 2);
    test.apply(&web("new"));

    let gates = [(DEPLOYMENT, "web"), (STATEFUL_SET, "db"), (SERVICE, "db"), (DAEMON_SET, "agent")];
    let tasks = gates.map(|(kind, name)| {
        test.task(&kind.1.to_lowercase(), &format!("mark {}", kind.1), json!({"waitFor": [gate(kind, name)]}))
    });
    test.apply(&test.allocation("app", json!({"type": "Batch", "tasks": tasks})));
    for words in ["1 of 2 replicas updated", "0 of 1 replicas ready", "no ready endpoint", "pods ready"] {
        wait_gate(&test, "app", "Waiting", words);
    }
    eventually("an Event in a user's words", || {
        let notes: Vec<_> = test.list(EVENT, "").iter().map(|event| text(&event["note"]).to_owned()).collect();
        let said = notes.iter().any(|note| note.contains("Deployment web: 1 of 2 replicas updated"));
        if said { Ok(()) } else { Err(notes.join("\n")) }
    });

    let writes = || {
        let events = test.list(EVENT, "").into_iter().filter(|event| event["regarding"]["kind"] == ALLOCATION.1);
        let written = events.chain([test.get(ALLOCATION, "app")]);
        written.map(|object| object["metadata"]["resourceVersion"].clone()).collect::<Vec<_>>()
    };
    let settled = eventually("the writes to cease", || {
        let before = writes();
        std::thread::sleep(Duration::from_secs(2));
        if writes() == before { Ok(before) } else { Err("another write".into()) }
    });
    let mut touches = 0;
    holds_for(Duration::from_secs(2), "changes that are no progress cause no write", || {
        touches += 1;
        test.patch(STATEFUL_SET, "db", &json!({"metadata": {"labels": {"touches": touches.to_string()}}}));
        writes() == settled
    });
    assert_eq!(test.trace.lines(), [""; 0]);

    test.trace.touch("db");
    test.trace.wait_for("StatefulSet");
    test.trace.wait_for("Service");
    test.trace.assert_counts(&[("Deployment", 0), ("DaemonSet", 0)]);
    test.trace.touch("new");
    test.trace.touch("agent");
    test.wait_phase(ALLOCATION, "app", "Complete");
    test.trace.assert_counts(&gates.map(|(kind, _)| (kind.1, 1)));
}

#[test]
fn a_job_opens_a_gate_only_by_completing_and_a_final_failure_fails_it() {
    let test = Test::start();
    let fails_once = format!("mkdir $SHARED/tried && exit 1; {UNTIL_GO}; mark loaded");
    test.apply(&job(&test, "load", &fails_once, json!({"suspend": true})));
    waiter(&test, "patient", gate(JOB, "load"));
    wait_gate(&test, "patient", "Waiting", "suspended");
    test.patch(JOB, "load", &json!({"spec": {"suspend": false}}));

    test.apply(&job(&test, "doomed", "exit 1", json!({"backoffLimit": 0})));
    // With no probe it would be Ready for the moment that it runs.
    let never_ready = test.task("main", "exit 1", json!({"readinessProbe": {"exec": {"command": ["false"]}}}));
    test.apply(&test.pod("doomed", "", json!({"restartPolicy": "Never", "containers": [never_ready]})));
    waiter(&test, "on-job", gate(JOB, "doomed"));
    waiter(&test, "on-pod", gate(POD, "doomed"));
    assert_fails_saying(&test, "on-job", &["Job doomed", "backoff limit"]);
    assert_fails_saying(&test, "on-pod", &["Pod doomed", "failed"]);

    let waiting = wait_gate(&test, "patient", "Waiting", "0 of 1 completions, after 1 failed pod");
    assert_eq!(waiting["status"]["podName"], Value::Null);
    test.trace.touch("go");
    test.wait_phase(ALLOCATION, "patient", "Complete");
    test.trace.assert_order(&["loaded", "patient"]);
}

#[test]
fn a_pod_that_is_unschedulable_and_then_crashes_is_still_awaited() {
    let test = Test::start();
    let beside_anchor = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
        {"labelSelector": {"matchLabels": {"role": "anchor"}}, "topologyKey": "kubernetes.io/hostname"},
    ]}});
    let mut pod = test.pod("db", "mkdir $SHARED/tried && exit 1; exec sleep 3600", json!({"affinity": beside_anchor}));
    pod["spec"]["containers"][0]["readinessProbe"] =
        json!({"exec": {"command": ["test", "-e", "/trace/shared/go"]}, "periodSeconds": 1});
    test.apply(&pod);
    waiter(&test, "patient", within("10m", gate(POD, "db")));
    wait_gate(&test, "patient", "Waiting", "Unschedulable");
    waiter(&test, "hasty", within("2s", gate(POD, "db")));
    assert_fails_saying(&test, "hasty", &["Pod db", "Unschedulable"]);

    let anchor = test.pod("anchor", "exec sleep 3600", json!({}));
    test.apply(&merged(anchor, json!({"metadata": {"labels": {"role": "anchor"}}})));
    wait_gate(&test, "patient", "Waiting", "container main has crashed");
    test.trace.touch("go");
    test.wait_phase(ALLOCATION, "patient", "Complete");
}

#[test]
fn a_claim_and_each_goal_of_kubectl_wait_open_their_gates() {
    let test = Test::start();
    let storage = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": test.namespace});
    let request = json!({"resources": {"requests": {"storage": "1Mi"}}, "volumeName": test.namespace});
    test.apply(&object(CLAIM, "data", json!({"spec": merged(storage.clone(), request)})));
    test.apply(&object(CONFIG_MAP, "lock", json!({})));
    test.apply(&object(CONFIG_MAP, "schema", json!({"data": {"version": "1"}})));
    test.apply(&job(&test, "load", "true", json!({"suspend": false, "parallelism": 0})));
    let gates = [
        gate(CLAIM, "data"),
        gate(CONFIG_MAP, "settings"),
        merged(gate(CONFIG_MAP, "lock"), json!({"until": "Deleted"})),
        merged(gate(CONFIG_MAP, "schema"), json!({"jsonPath": {"path": "{.data.version}", "value": "2"}})),
        merged(gate(JOB, "load"), json!({"condition": {"type": "Suspended"}})),
        merged(gate(JOB, "load"), json!({"until": "Exists"})),
    ];
    let task = test.task("main", "true", json!({}));
    test.apply(&test.allocation("app", json!({"type": "Batch", "waitFor": gates, "tasks": [task]})));
    for words in ["not bound", "not found", "still exists", r#"is "1", not "2""#, "has no condition Suspended"] {
        wait_gate(&test, "app", "Waiting", words);
    }
    wait_gate(&test, "app", "Open", "exists");

    let volume = merged(storage, json!({"capacity": {"storage": "1Mi"}, "hostPath": {"path": "/unused"}}));
    let kind = Kind("v1", "PersistentVolume");
    let _volume = Temporary::apply(&test, &object(kind, &test.namespace, json!({"spec": volume})));
    // The binder looks at a claim again when it changes, and otherwise only every 15 s, which may be just now.
    test.wait_until(kind, &test.namespace, "the binder to see it", |volume| {
        matches!(volume["status"]["phase"].as_str(), Some("Available" | "Bound"))
    });
    test.patch(CLAIM, "data", &json!({"metadata": {"labels": {"volume": "made"}}}));
    test.apply(&object(CONFIG_MAP, "settings", json!({})));
    test.delete(CONFIG_MAP, "lock");
    test.patch(CONFIG_MAP, "schema", &json!({"data": {"version": "2"}}));
    test.patch(JOB, "load", &json!({"spec": {"suspend": true}}));
    test.wait_phase(ALLOCATION, "app", "Complete");
}

#[test]
fn a_chain_of_three_allocations_runs_in_order() {
    let test = Test::start();
    waiter(&test, "app", gate(ALLOCATION, "migrate"));
    waiter(&test, "migrate", gate(ALLOCATION, "db"));
    let check = json!({"name": "up", "exec": {"command": ["test", "-e", "/trace/shared/up"]}, "interval": "1s"});
    let script = format!("mark started; {UNTIL_GO}; mark db; touch $SHARED/up; exec sleep 3600");
    test.apply(&test.allocation("db", json!({"tasks": [test.task("main", &script, json!({"checks": [check]}))]})));
    test.trace.wait_for("started");
    wait_gate(&test, "migrate", "Waiting", "not ready: it is Running");
    wait_gate(&test, "app", "Waiting", "not complete: it is Pending");
    test.trace.touch("go");
    test.wait_phase(ALLOCATION, "app", "Complete");
    assert_eq!(test.trace.lines(), ["started", "db", "migrate", "app"]);
}

#[test]
fn a_misspelling_or_a_cycle_is_named() {
    let test = Test::start();
    let by_path =
        |path: &str| merged(gate(Kind("v1", "ServiceAccount"), "default"), json!({"jsonPath": {"path": path}}));
    test.apply(&object(CONFIG_MAP, "default", json!({})));
    let table = [
        ("kind", gate(Kind("apps/v1", "Deploymnet"), "db"), "apps/v1 has no kind Deploymnet"),
        ("version", gate(Kind("app/v1", "Deployment"), "db"), "no apiVersion app/v1"),
        ("groupless", gate(Kind("apps", "Deployment"), "db"), "no apiVersion apps"),
        ("field", merged(by_path("{.metdata}"), json!({"kind": "ConfigMap"})), "nothing is at jsonPath {.metdata}"),
        ("unlisted", by_path("{.metadata}"), "add {resource: serviceaccounts} to the chart value gates.extraKinds"),
        ("itself", gate(ALLOCATION, "itself"), "cycle, itself -> itself"),
        ("hen", gate(ALLOCATION, "egg"), "cycle, hen -> egg -> hen"),
        ("egg", gate(ALLOCATION, "hen"), "cycle, egg -> hen -> egg"),
    ];
    table.iter().for_each(|(name, gate, _)| waiter(&test, name, gate.clone()));
    for (name, _, words) in table {
        wait_gate(&test, name, "Waiting", words);
    }

    waiter(&test, "syntax", by_path("{.status[}"));
    test.wait_until(ALLOCATION, "syntax", "a refusal that names the path", |allocation| {
        text(&condition(allocation, "Stalled")["message"]).contains(r#"spec.waitFor[0].jsonPath.path: "{.status[}""#)
    });
}

#[test]
fn an_object_in_another_namespace_is_hidden_until_the_service_account_may_get_it() {
    let test = Test::start();
    let other = test.sibling();
    other.apply(&object(CONFIG_MAP, "schema", json!({"data": {"version": "private"}})));
    let goal = json!({"namespace": other.namespace, "jsonPath": {"path": "{.data.version}", "value": "2"}});
    waiter(&test, "app", merged(gate(CONFIG_MAP, "schema"), goal));
    let remedy = format!("grant it get on configmaps with a RoleBinding in namespace {}", other.namespace);
    let denied = wait_gate(&test, "app", "Waiting", &remedy);
    assert!(!json!([denied, test.list(EVENT, "")]).to_string().contains("private"));

    other.kubectl(&["create", "role", "schema", "--verb=get", "--resource=configmaps", "--resource-name=schema"]);
    let account = format!("--serviceaccount={}:default", test.namespace);
    other.kubectl(&["create", "rolebinding", "schema", "--role=schema", &account]);
    wait_gate(&test, "app", "Waiting", r#"is "private", not "2""#);
    other.patch(CONFIG_MAP, "schema", &json!({"data": {"version": "2"}}));
    test.wait_phase(ALLOCATION, "app", "Complete");
}

#[test]
fn a_stop_or_a_deletion_ends_a_wait_and_a_timeout_fails_its_task() {
    let test = Test::start();
    let never = gate(CONFIG_MAP, "never");
    for (name, gate) in [("stopped", never.clone()), ("deleted", never.clone()), ("late", within("1s", never.clone()))]
    {
        let tasks = [
            test.task("main", &format!("mark {name}"), json!({"waitFor": [gate]})),
            test.task("after", &format!("mark after {name}"), json!({"hook": "Poststop"})),
        ];
        test.apply(&test.allocation(name, json!({"type": "Batch", "tasks": tasks})));
    }
    waiter(&test, "podless-stopped", never.clone());
    waiter(&test, "podless-deleted", never);
    for name in ["stopped", "podless-stopped"] {
        wait_gate(&test, name, "Waiting", "not found");
        test.patch(ALLOCATION, name, &json!({"spec": {"stop": true}}));
        let stopped = test.wait_phase(ALLOCATION, name, "Stopped");
        assert_ne!(stopped["status"]["gates"][0]["state"], "Waiting");
    }
    let pod = test.pod_of("deleted");
    for name in ["deleted", "podless-deleted"] {
        wait_gate(&test, name, "Waiting", "not found");
        test.delete(ALLOCATION, name);
        test.wait_gone(ALLOCATION, name);
    }
    test.wait_gone(POD, &pod);
    assert_fails_saying(&test, "late", &["ConfigMap never", "not found"]);
    let mut lines = test.trace.lines();
    lines.sort();
    assert_eq!(lines, ["after deleted", "after late", "after stopped"]);
}

/// A change to the chart's values replaces the controllers, so it serves as their restart.
#[test]
fn gates_outlast_restarts_and_follow_a_kind_that_is_installed_and_listed_later() {
    let test = Alone::start();
    let group = format!("{}.example.com", test.namespace);
    let (version, definition_name) = (format!("{group}/v1"), format!("widgets.{group}"));
    let widget = Kind(&version, "Widget");
    let forbidden = Kind("v1", "PodTemplate");

    test.apply(&job(&test, "load", "true", json!({})));
    let task = test.task("main", "mark served; exec sleep 3600", json!({"waitFor": [gate(JOB, "load")]}));
    test.apply(&test.allocation("served", json!({"waitFor": [gate(JOB, "load")], "tasks": [task]})));
    waiter(&test, "on-widget", within("1h", gate(widget, "one")));
    waiter(&test, "on-definition", gate(DEFINITION, &definition_name));
    let began = wait_gate(&test, "on-widget", "Waiting", "has no apiVersion")["status"]["gates"][0]["startedAt"].take();
    assert!(began.is_string());
    wait_gate(&test, "on-definition", "Waiting", "ServiceAccount default may not get it");

    let role = json!({"rules": [
        {"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], "verbs": ["get"]},
    ]});
    let _role = Temporary::apply(&test, &object(CLUSTER_ROLE, &test.namespace, role));
    let binding = json!({
        "roleRef": {"kind": "ClusterRole", "name": test.namespace},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": test.namespace}],
    });
    let _binding =
        Temporary::apply(&test, &object(Kind(CLUSTER_ROLE.0, "ClusterRoleBinding"), &test.namespace, binding));
    wait_gate(&test, "on-definition", "Waiting", "not found");
    let definition = json!({"spec": {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{
            "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        }],
    }});
    let _definition = Temporary::apply(&test, &object(DEFINITION, &definition_name, definition));
    wait_gate(&test, "on-definition", "Open", "established");
    wait_gate(&test, "on-widget", "Waiting", &format!("add {{group: {group}, resource: widgets}} to the chart value"));
    test.trace.wait_for("served");
    test.delete(JOB, "load");

    let kinds = json!([{"group": group, "resource": "widgets"}, {"resource": "podtemplates"}]);
    let _listed = test.set_chart_values(&json!({"gates": {"extraKinds": kinds}}));
    let resumed = wait_gate(&test, "on-widget", "Waiting", "not found");
    assert_eq!(resumed["status"]["gates"][0]["startedAt"], began);
    for (scope, starts) in [("running-tasks", 2), ("new-pod", 3)] {
        let request = json!({"cadenza.dev/restart": format!("id={starts},scope={scope}")});
        test.patch(ALLOCATION, "served", &json!({"metadata": {"annotations": request}}));
        test.trace.wait_for_count("served", starts);
    }

    revoke_from_controller(&test, "podtemplates");
    waiter(&test, "forbidden", gate(forbidden, "any"));
    wait_gate(&test, "forbidden", "Waiting", "the controller is forbidden to watch podtemplates");
    waiter(&test, "latecomer", within("2s", gate(JOB, "load")));
    assert_fails_saying(&test, "latecomer", &["Job load", "not found"]);

    test.apply(&object(widget, "one", json!({})));
    wait_gate(&test, "on-widget", "Waiting", "has not yet reported a status");
    test.patch_status(widget, "one", &json!({"observedGeneration": 0}));
    wait_gate(&test, "on-widget", "Waiting", "has not yet seen its latest spec");
    test.patch_status(widget, "one", &json!({"observedGeneration": 1}));
    wait_gate(&test, "on-widget", "Waiting", "has not yet reported a status");
    test.stop_api().heal();
    test.patch_status(widget, "one", &json!({"conditions": [{"type": "Ready", "status": "True"}]}));
    test.wait_phase(ALLOCATION, "on-widget", "Complete");
}

/// Restoring the chart's values undoes it.
fn revoke_from_controller(test: &Test, resource: &str) {
    for mut role in test.list(CLUSTER_ROLE, "app.kubernetes.io/instance=cadenza") {
        let mut rules = role["rules"].take();
        rules.as_array_mut().unwrap().retain(|rule| rule["resources"] != json!([resource]));
        test.patch(CLUSTER_ROLE, text(&role["metadata"]["name"]), &json!({"rules": rules}));
    }
    let account = format!("--as=system:serviceaccount:{CONTROLLER_NAMESPACE}:cadenza");
    eventually("the right to be gone", || match test.try_kubectl(&["auth", "can-i", "list", resource, &account]) {
        Ok(answer) => Err(answer),
        Err(_) => Ok(()),
    });
}
