//! AllocationSets: a rollout beside a StatefulSet's, and a set of a thousand.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::crowd;
use crate::figures::Target;
use crate::harness::{Alone, BUSYBOX, Kind, SET, STATEFUL_SET, Test, condition};
use crate::meters::{Metrics, writes_once_quiet};
use crate::samples::{Line, Measurement};
use crate::settings::{rounds, size};
use crate::workload::{now, seconds_since};

const IDLE: Duration = Duration::from_secs(10);

/// A web server that stops at once, as a task and as PID 1 alike.
fn server(test: &Test, version: usize) -> Value {
    let script = format!("echo {version} >/tmp/index.html; trap 'exit 0' TERM; httpd -f -p 8080 -h /tmp & wait");
    test.task("web", &script, json!({"readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1}}))
}

fn is_rolled_out(object: &Value) -> bool {
    let (status, replicas) = (&object["status"], &object["spec"]["replicas"]);
    status["observedGeneration"] == object["metadata"]["generation"]
        && status["updatedReplicas"] == *replicas
        && status["readyReplicas"] == *replicas
        && (condition(object, "Ready")["status"] == "True" || status["currentRevision"] == status["updateRevision"])
}

/// The seconds from applying a set or a StatefulSet until its status says that the rollout is done.
fn roll_out(test: &Test, kind: Kind, manifest: &Value) -> f64 {
    let (began_at, name) = (now(), manifest["metadata"]["name"].as_str().unwrap());
    test.apply(manifest);
    while !is_rolled_out(&test.get(kind, name)) {
        assert!(seconds_since(began_at) < 600.0, "{name} does not roll out");
        sleep(Duration::from_millis(100));
    }
    seconds_since(began_at)
}

fn writes_while_idle(test: &Test) -> f64 {
    let before = writes_once_quiet(test);
    sleep(IDLE);
    Metrics::of_api_server(test).writes() - before
}

pub fn rollout() -> Measurement {
    let (test, replicas) = (Alone::start(), size(10));
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for version in 0..=rounds(3) {
        let server = server(&test, version);
        let spec = json!({"replicas": replicas, "podManagementPolicy": "Parallel"});
        theirs.push(roll_out(&test, STATEFUL_SET, &test.peer(STATEFUL_SET, "peer", &server, spec)));
        ours.push(roll_out(&test, SET, &test.set("ours", &[server], json!({"replicas": replicas}))));
    }
    // The first time of each is that of its creation.
    let what = format!("A rollout of {replicas} replicas, one at a time");
    Measurement::from(vec![
        Line::new(&what, "s", &ours[1..])
            .beside("a StatefulSet", &theirs[1..])
            .at_most(Target::Ratio(0.8))
            .drawn_as(&what),
        Line::new("That set once it has settled: API writes in 10 s", "", &[writes_while_idle(&test)])
            .at_most(Target::Each(0.0)),
    ])
}

pub fn scale() -> Measurement {
    let (test, few, many) = (Alone::start(), size(100), size(1000));
    // Kept to the end, since deleting them would disturb the next round.
    let mut namespaces = Vec::new();
    let [mut times, mut writes] = [(); 2].map(|()| [Vec::new(), Vec::new()]);
    for _ in 0..rounds(2) {
        for (which, replicas) in [few, many].into_iter().enumerate() {
            let namespace = namespaces.push_mut(test.sibling());
            let task = json!({"name": "main", "image": BUSYBOX, "command": ["true"]});
            let spec = json!({"replicas": replicas, "template": {"spec": {"pod": {"schedulerName": "nobody"}}}});
            let (before, began_at) = (writes_once_quiet(&test), now());
            namespace.apply(&namespace.set("crowd", &[task], spec));
            crowd::wait_for(namespace, "pods", replicas);
            times[which].push(seconds_since(began_at));
            writes[which].push(writes_once_quiet(&test) - before);
        }
    }
    let line = |what: &str, unit, [small, large]: &[Vec<f64>; 2]| {
        let line = Line::new(format!("A set of {many}: {what}†"), unit, large);
        line.beside(format!("one of {few}"), small).at_most(Target::Ratio(12.0))
    };
    Measurement::from(vec![
        line("until all pods exist and are ungated", "s", &times),
        line("API writes", "", &writes),
        Line::new("Those sets afterwards: API writes in 10 s†", "", &[writes_while_idle(&test)])
            .at_most(Target::Each(0.0)),
    ])
}
