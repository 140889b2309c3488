//! The controller among thousands of objects. A dagger marks these lines: no node runs their pods.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::crowd;
use crate::figures::{Cost, Target};
use crate::harness::{Alone, Api, CONTROLLER_NAMESPACE, DEPLOYMENT, POD, Process, Test, cluster, eventually, run};
use crate::meters::{Metrics, controllers, heap_mib, peak_mib, writes_once_quiet};
use crate::samples::{Line, Measurement, median, percentile};
use crate::settings::{rounds, size};
use crate::workload::{now, seconds_since, settle};

pub fn burst() -> Measurement {
    let (test, count) = (Alone::start(), size(1000));
    // Kept to the end, since deleting them would disturb the next round.
    let mut namespaces = Vec::new();
    let mut launch = |manifest: fn(usize) -> Value| {
        namespaces.push(test.sibling());
        let namespace = namespaces.last().unwrap();
        // The first shows that its controller is at work.
        crowd::launch(namespace, 0..1, manifest);
        let before = writes_once_quiet(&test);
        (before, crowd::launch(namespace, 1..count + 1, manifest))
    };
    let (mut ours, mut our_writes, mut lifted, mut their_writes) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    // Once: the rate limit sets this time, and it is long.
    let (_, limited) = launch(crowd::job);
    cluster(&["rate-limit", "off"]);
    for _ in 0..rounds(2) {
        let ours = (crowd::allocation as fn(_) -> _, &mut ours, &mut our_writes);
        for (manifest, times, writes) in [ours, (crowd::job, &mut lifted, &mut their_writes)] {
            let (before, seconds) = launch(manifest);
            times.push(seconds);
            writes.push((writes_once_quiet(&test) - before) / count as f64);
        }
    }
    cluster(&["rate-limit", "on"]);
    let what = format!("{count} Allocations applied at once, until all pods exist and are ungated†");
    let lines = vec![
        Line::new(&what, "s", &ours).beside("Jobs", &[limited]).at_most(Target::Ratio(0.5)).drawn_as(&what),
        Line::new("The same†", "s", &ours).beside("Jobs with no rate limit", &lifted).drawn_as(&what),
        Line::new("API writes for each, with its creation and its Events†", "", &our_writes)
            .beside("a Job", &their_writes),
    ];
    Measurement { lines, costs: [(Cost::WritesEach, median(&our_writes))].into() }
}

pub fn gates() -> Measurement {
    const GATES_EACH: usize = 20;
    let (test, count) = (Alone::start(), size(50).max(2));
    let leader = test.leader();
    let controller = || Metrics::of_controller(&test, &leader).unwrap();
    let watches = || {
        Metrics::of_api_server(&test).sum("apiserver_longrunning_requests", |series| {
            (series.get("verb"), series.get("resource")) == ("WATCH", "configmaps")
        })
    };
    writes_once_quiet(&test);
    let before = watches();
    crowd::apply_all(&test, 0..count, |number| {
        let gate = |gate| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": format!("map-{number}-{gate}")});
        crowd::with_spec(crowd::allocation(number), json!({"waitFor": Vec::from_iter((0..GATES_EACH).map(gate))}))
    });
    let wait_for_gates = |left: usize| {
        eventually(&format!("{left} waiting gates"), || match controller().total("cadenza_gates_waiting") {
            waiting if waiting == left as f64 => Ok(()),
            waiting => Err(waiting.to_string()),
        });
        writes_once_quiet(&test);
        controller().total("cadenza_reconciles_total")
    };
    let mut turns = vec![wait_for_gates(count * GATES_EACH)];
    let added = watches() - before;
    for gate in 0..rounds(3) {
        test.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("map-0-{gate}")}}));
        turns.push(wait_for_gates(count * GATES_EACH - gate - 1));
    }
    let turns = Vec::from_iter(turns.windows(2).map(|pair| pair[1] - pair[0]));
    test.kubectl(&["delete", "allocations", "--all", "--wait=false"]);
    let what = format!("{} gates of {count} Allocations on one kind", count * GATES_EACH);
    Measurement::from(vec![
        Line::new(format!("{what}: watches"), "", &[added]).at_most(Target::Each(1.0)),
        // One for the gate, and one if the watch tells of its new status before the write is answered.
        Line::new(format!("{what}: turns of work when one opens"), "", &turns).at_most(Target::Each(2.0)),
    ])
}

pub fn strangers() -> Measurement {
    let (test, count) = (Alone::start(), size(10_000));
    let mut before = Vec::from_iter((1..rounds(2)).map(|_| heap_mib(&restart(&test, 0).process)));
    let witness = restart(&test, 0).process;
    before.push(heap_mib(&witness));
    crowd::apply_all(&test, 0..count, crowd::pod);
    crowd::apply_all(&test, 0..count, crowd::lease);
    let after = [heap_mib(&witness), heap_mib(&restart(&test, 0).process)];
    let growth = after.map(|after| after - median(&before));
    let what = format!("The controller's heap among {count} pods and {count} Leases of others†");
    Measurement::from(vec![
        Line::new(what, "MiB", &after).beside("with none", &before),
        // Two starts of the same controller differ by about this much.
        Line::new("Its growth†", "MiB", &growth).at_most(Target::Each(0.25)),
    ])
}

pub fn scale() -> Measurement {
    let test = Alone::start();
    let (few, many) = (size(500), size(5000));
    restart(&test, 0);
    // A witness's Lease goes, and another comes.
    let (controller, own_writes) = restart_counting_writes(&test, 0);
    let small = grow(&test, controller.process, 0, few);
    let large = grow(&test, controllers().remove(0), few, many);
    let creation = small.creation + large.creation;
    let more_writes = Vec::from_iter(large.writes.iter().map(|writes| writes - own_writes));
    let line = |what: &str, unit, ours: &[f64], theirs: &[f64]| {
        let line = Line::new(format!("{many} Allocations, each with its own ServiceAccount: {what}†"), unit, ours)
            .beside(few.to_string(), theirs);
        line.at_most(Target::Ratio(12.0))
    };
    let lines = vec![
        line("until all pods exist and are ungated", "s", &[creation], &[small.creation]),
        Line::new("The same, until each account also has its RoleBinding†", "s", &[small.granting + large.granting])
            .beside(few.to_string(), &[small.granting]),
        line("the controller's peak memory", "MiB", &large.peaks, &small.peaks).at_most(Target::Each(150.0)),
        line("a new leader listing them", "s", &large.listings, &small.listings),
        Line::new(format!("{many} Allocations: a restart, until it has looked at each†"), "s", &large.restarts)
            .at_most(Target::Each(10.0)),
        Line::new(format!("{many} Allocations: writes after a restart, beyond those with none†"), "", &more_writes)
            .at_most(Target::Each(0.0)),
    ];
    let [least, most] = [&small, &large].map(|size| percentile(&size.peaks, 100));
    let each = (most - least) / (many - few) as f64;
    let costs = [
        (Cost::ControllerBaseMib, least - each * few as f64),
        (Cost::ControllerMibEach, each),
        (Cost::RestartSecondsEach, (median(&large.restarts) - median(&small.restarts)) / (many - few) as f64),
        (Cost::CreationSecondsEach, creation / many as f64),
    ];
    Measurement { lines, costs: costs.into() }
}

#[derive(Default)]
struct Population {
    creation: f64,
    granting: f64,
    peaks: Vec<f64>,
    listings: Vec<f64>,
    restarts: Vec<f64>,
    writes: Vec<f64>,
}

fn grow(test: &Alone, controller: Process, from: usize, to: usize) -> Population {
    crowd::apply_all(test, from..to, crowd::account);
    let began_at = now();
    let creation = crowd::launch(test, from..to, crowd::allocation_with_account);
    crowd::wait_for(test, "rolebindings", to);
    let mut seen = Population { creation, granting: seconds_since(began_at), ..Population::default() };
    writes_once_quiet(test);
    seen.peaks.push(peak_mib(&controller));
    for _ in 0..rounds(2) {
        let (restarted, writes) = restart_counting_writes(test, to);
        seen.writes.push(writes);
        seen.peaks.push(peak_mib(&restarted.process));
        seen.listings.push(restarted.listing);
        seen.restarts.push(restarted.seconds);
    }
    seen
}

fn restart_counting_writes(test: &Test, allocations: usize) -> (Restarted, f64) {
    let before = Metrics::of_api_server(test).writes_by_controller();
    let restarted = restart(test, allocations);
    (restarted, Metrics::of_api_server(test).writes_by_controller() - before)
}

pub struct Restarted {
    pub process: Process,
    /// From asking for the pod until it has taken a turn on every Allocation.
    seconds: f64,
    /// The part of that from winning the election to having listed everything.
    listing: f64,
}

/// Replaces every replica with one new one.
pub fn restart(test: &Test, allocations: usize) -> Restarted {
    let system = Api::in_namespace(CONTROLLER_NAMESPACE);
    let scale_to = |replicas: usize| {
        system.patch(DEPLOYMENT, "cadenza", &json!({"spec": {"replicas": replicas}}));
        eventually("the controller's pods", || match system.list(POD, "") {
            pods if pods.len() == replicas => Ok(pods),
            pods => Err(pods.len().to_string()),
        })
    };
    scale_to(0);
    let began_at = now();
    let pod = scale_to(1)[0]["metadata"]["name"].as_str().unwrap().to_owned();
    let is_done = |metrics: Metrics| {
        metrics.total("cadenza_leader") == 1.0
            && metrics.total("cadenza_reconciles_total") >= allocations as f64
            && metrics.total("cadenza_queue_depth") == 0.0
    };
    while !Metrics::of_controller(test, &pod).is_ok_and(is_done) {
        assert!(seconds_since(began_at) < 180.0, "the controller did not become ready");
        sleep(Duration::from_millis(20));
    }
    let seconds = seconds_since(began_at);
    let log = run("kubectl", &["logs", "--namespace", CONTROLLER_NAMESPACE, &pod]);
    let [elected_at, synced_at] = ["leading", "synced"].map(|message| {
        let mut entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let entry = entries.find(|entry| entry["message"] == message).expect(message);
        entry["timestamp"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()
    });
    settle();
    Restarted { process: controllers().remove(0), seconds, listing: synced_at.duration_since(elected_at).as_secs_f64() }
}
