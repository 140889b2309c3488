//! The controller's memory and a new Allocation's wait, beside a namespace that takes all that it can.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::thousands::restart;
use crate::crowd;
use crate::figures::Target;
use crate::harness::{ALLOCATION, Alone, POD, Test, Webhook, eventually};
use crate::meters::{peak_mib, writes_once_quiet};
use crate::samples::{Line, Measurement};
use crate::settings::{number, rounds, size};
use crate::workload::{now, seconds_since, settle};

const MOST_MIB: f64 = 150.0;
const MOST_SECONDS: f64 = 2.0;

/// Every limit on a spec at once, filled with what takes the most memory for its size.
fn largest(number: usize) -> Value {
    let mut volumes = Vec::from_iter((1..1000).map(|number| json!({"name": format!("v{number}")})));
    volumes.push(json!({"name": "all", "projected": {"sources": vec![json!({}); 7980]}}));
    let mut manifest = crowd::with_spec(crowd::allocation(number), json!({"pod": {"volumes": volumes}}));
    manifest["spec"]["tasks"][0]["args"] = json!([""]);
    let room = 256 * 1024 - manifest["spec"].to_string().len();
    manifest["spec"]["tasks"][0]["args"] = json!(["a".repeat(room)]);
    manifest
}

fn wait_for_all(test: &Test, count: usize, what: &str, field: &str) {
    eventually(what, || {
        let values = test.kubectl(&["get", "allocations", "--output", &format!("jsonpath={{.items[*].{field}}}")]);
        let found = values.split_whitespace().count();
        if found == count { Ok(()) } else { Err(found.to_string()) }
    });
}

pub fn memory() -> Measurement {
    let test = Alone::start();
    let (maps, specs) = (size(250), size(number("BENCH_LARGE_SPECS", 100) as usize));
    // Of the controller that sees them come, and of one that starts among them.
    let peaks = |allocations: usize, fill: &dyn Fn()| {
        let witness = restart(&test, 0).process;
        fill();
        writes_once_quiet(&test);
        let first = peak_mib(&witness);
        let second = restart(&test, allocations).process;
        writes_once_quiet(&test);
        [first, peak_mib(&second)]
    };
    let beside_maps = peaks(2, &|| {
        let gate = |name: String| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name});
        let absent = |count| Vec::from_iter((0..count).map(|number| gate(format!("absent-{number}"))));
        test.apply(&crowd::with_spec(crowd::allocation(0), json!({"waitFor": absent(1)})));
        crowd::apply_all(&test, 0..maps, |number| {
            let (name, text) = (format!("large-{number}"), r#"{"a":0},"#.repeat(125_000));
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": text}})
        });
        // So many gates make the controller list the whole namespace, and half of them name large objects.
        let gates = [absent(32), Vec::from_iter((0..32).map(|number| gate(format!("large-{number}"))))].concat();
        test.apply(&crowd::with_spec(crowd::allocation(1), json!({"waitFor": gates})));
        test.wait_until(ALLOCATION, "crowd-1", "an open gate", |allocation| {
            allocation["status"]["gates"][32]["state"] == "Open"
        });
    });
    test.kubectl(&["delete", "allocations", "--all"]);
    let beside_specs = peaks(specs, &|| {
        (0..specs).for_each(|number| drop(test.apply(&largest(number))));
        // One at a time, since a list of them all is large.
        (0..specs).for_each(|number| drop(test.pod_of(&format!("crowd-{number}"))));
    });
    let line = |what: String, peaks: [f64; 2]| {
        Line::new(format!("The controller's peak memory beside {what}"), "MiB", &peaks).at_most(Target::Each(MOST_MIB))
    };
    Measurement::from(vec![
        line(format!("{maps} ConfigMaps of 1 MB under a gate"), beside_maps),
        line(format!("{specs} specs of the largest legal size†"), beside_specs),
    ])
}

/// The seconds from applying an Allocation until its pod exists and is ungated.
fn wait_for_a_pod(test: &Test, number: usize) -> f64 {
    let (began_at, label) = (now(), format!("cadenza.dev/allocation=crowd-{number}"));
    test.apply(&crowd::allocation(number));
    while !test.list(POD, &label).iter().any(|pod| pod["spec"]["schedulingGates"].is_null()) {
        assert!(seconds_since(began_at) < 180.0, "no pod came");
        thread::sleep(Duration::from_millis(25));
    }
    seconds_since(began_at)
}

pub fn wait() -> Measurement {
    let test = Alone::start();
    let (stuck, bursting) = (test.sibling(), test.sibling());
    let (held, burst) = (size(100), size(2000));
    let mut numbers = 0..;
    let mut sample = || {
        settle();
        wait_for_a_pod(&test, numbers.next().unwrap())
    };
    let alone = Vec::from_iter((0..rounds(5)).map(|_| sample()));

    let webhook = Webhook::start(&stuck, |_| {
        thread::sleep(Duration::from_secs(600));
        None
    });
    crowd::apply_all(&stuck, 0..held, crowd::allocation);
    // For longer than the API server waits for a webhook, so that retries are under way too.
    let beside_webhook = Vec::from_iter((0..rounds(15)).map(|_| sample()));
    drop(webhook);
    wait_for_all(&stuck, held, "the held pods", "status.podName");

    let beside_burst = thread::scope(|scope| {
        let launch = scope.spawn(|| crowd::launch(&bursting, 0..burst, crowd::allocation));
        let mut samples = vec![sample()];
        while !launch.is_finished() {
            samples.push(sample());
        }
        samples
    });
    let line = |what: String, samples: &[f64]| {
        let what =
            format!("A new Allocation, until its pod exists and is ungated, while another namespace has {what}†");
        Line::new(what, "s", samples).beside("with no neighbour", &alone).at_most(Target::Each(MOST_SECONDS))
    };
    Measurement::from(vec![
        line(format!("a burst of {burst}"), &beside_burst),
        line(format!("{held} behind a hanging webhook"), &beside_webhook),
    ])
}
