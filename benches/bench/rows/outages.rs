//! What riding out an API outage costs, and how soon the pods that do not are back.

use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use serde_json::{Value, json};

use super::failover::{await_contact, place};
use crate::figures::Target;
use crate::harness::{ALLOCATION, Alone, Api, LEASE, NODE, Test, condition, eventually, workers};
use crate::meters::{controllers, cpu_seconds, heap_mib, pss_mib};
use crate::samples::{Line, Measurement};
use crate::settings::rounds;
use crate::workload::{POD_UID, Workload, millis, now, seconds_since, sleep_until};

const STOP_AFTER: f64 = 10.0;
const GRACE: f64 = 2.0;

fn service(test: &Test, work: &Workload, name: &str, tolerance: Option<&str>) -> Value {
    let main = work.task(&format!("{name}/{POD_UID}"), "main", "beat", json!({"killTimeout": "1s"}));
    let mut disconnect = json!({"stopAfter": format!("{STOP_AFTER}s"), "grace": format!("{GRACE}s")});
    tolerance.into_iter().for_each(|tolerance| disconnect["outageTolerance"] = tolerance.into());
    test.allocation(name, json!({"disconnect": disconnect, "tasks": [main]}))
}

/// Gives the address of one of its witnesses.
fn await_witnesses(test: &Test, name: &str) -> SocketAddr {
    let members = |allocation: &Value| allocation["status"]["directive"]["witnesses"]["members"].clone();
    let allocation = test.wait_until(ALLOCATION, name, "two witnesses", |it| members(it)[1].is_object());
    members(&allocation)[0]["address"].as_str().unwrap().parse().unwrap()
}

pub fn failover() -> Measurement {
    let test = Alone::start();
    let (work, [victim, refuge], mut ours) = (Workload::new(&test), workers(), Vec::new());
    for round in 0..rounds(3) {
        let name = format!("cadenza-{round}");
        await_contact(&test, &work, round, &refuge);
        place(&test, &work, &service(&test, &work, &name, Some("1h")), &refuge);
        await_witnesses(&test, &name);
        // The worst case: just after a renewal.
        sleep_until(millis(&test.get(LEASE, &test.pod_of(&name))["spec"]["renewTime"]) + STOP_AFTER / 4.0 * 1000.0);
        let (cut_at, _cut) = (now(), test.cut(&victim));
        ours.push((work.nth_time(&format!("{name}/"), "start", 2) - cut_at) / 1000.0);
        test.delete(ALLOCATION, &name);
    }
    let what = format!(
        "A node cut off under a pod with `outageTolerance`, to the replacement running (`stopAfter` {STOP_AFTER} s, `grace` {GRACE} s)"
    );
    vec![Line::new(what, "s", &ours).at_most(Target::Each(STOP_AFTER + GRACE + 3.0))].into()
}

/// A question for a permit.
fn question(number: u128) -> Vec<u8> {
    [&b"CZW1\x01"[..], &number.to_be_bytes(), &[0; 107]].concat()
}

pub fn witness() -> Measurement {
    /// A pod asks once in each half of its `stopAfter`.
    const QUESTIONS_A_SECOND: f64 = 5000.0 / 30.0;
    const QUESTIONS: u128 = 5000;
    const FLOOD: u128 = 500_000;
    let test = Alone::start();
    let work = Workload::new(&test);
    test.apply(&service(&test, &work, "tolerant", Some("1h")));
    test.wait_ready(ALLOCATION, "tolerant");
    let (address, supervisor) =
        (await_witnesses(&test, "tolerant"), test.processes(&test.pod_of("tolerant"), "cadenza"));
    let socket = UdpSocket::bind(if address.is_ipv6() { "[::]:0" } else { "0.0.0.0:0" }).unwrap();
    socket.connect(address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
    let says_yes = |number| socket.send(&question(number)).and_then(|_| socket.recv(&mut [0; 128])).is_ok();
    let processes = controllers();
    let total = |meter: fn(&_) -> f64| processes.iter().map(meter).sum::<f64>();

    let outage = test.cut_api();
    eventually("a yes", || says_yes(0).then_some(()).ok_or("silence".into()));
    let (used, began_at) = (total(cpu_seconds), now());
    let is_missed = |number: &u128| {
        sleep_until(began_at + *number as f64 / QUESTIONS_A_SECOND * 1000.0);
        !says_yes(*number)
    };
    let missed = (0..QUESTIONS).filter(is_missed).count() as f64;
    let load = (total(cpu_seconds) - used) / seconds_since(began_at) * 100.0;
    let memory: f64 = supervisor.iter().map(pss_mib).sum();
    assert!(work.times("tolerant/", "beat").last() > Some(&(began_at + 2000.0 * STOP_AFTER)), "the pod has stopped");

    let before = total(heap_mib);
    (0..FLOOD).for_each(|number| drop(socket.send(&question(number))));
    let growth = (total(heap_mib) - before).max(0.0);
    outage.heal();
    Measurement::from(vec![
        Line::new("A witness that 5,000 pods ask, at `stopAfter` 1 m: both controllers' share of a core", "%", &[load])
            .at_most(Target::Each(10.0)),
        Line::new("Of their questions, unanswered", "", &[missed]).at_most(Target::Each(0.0)),
        Line::new(format!("Their heaps' growth in a flood of {FLOOD} questions"), "MiB", &[growth])
            .at_most(Target::Each(1.0)),
        Line::new("The supervisor of a pod that rides out an outage (PSS)", "MiB", &[memory])
            .at_most(Target::Each(10.0)),
    ])
}

/// When a node is Ready, and its kubelet has renewed its own Lease since `since`.
fn back_at(test: &Test, node: &str, since: f64) -> f64 {
    let is_renewed = |lease: &Value| millis(&lease["spec"]["renewTime"]) > since;
    Api::in_namespace("kube-node-lease").wait_until(LEASE, node, "a renewal", is_renewed);
    test.wait_until(NODE, node, "Ready", |node| condition(node, "Ready")["status"] == "True");
    now()
}

pub fn recovery() -> Measurement {
    const SERVICES: usize = 14;
    let test = Alone::start();
    let (work, nodes) = (Workload::new(&test), workers());
    let names = Vec::from_iter((0..SERVICES).map(|number| format!("plain-{number}")));
    names.iter().for_each(|name| drop(test.apply(&service(&test, &work, name, None))));
    names.iter().for_each(|name| drop(test.wait_ready(ALLOCATION, name)));
    let (began_at, outage) = (now(), test.stop_api());
    sleep_until(began_at + 60_000.0);
    let ended_at = now();
    outage.heal();
    let answers_at = now();
    for node in &nodes {
        let mut pod = work.pod(node, &[], work.task("peer", "main", "idle", json!({})));
        pod["spec"]["nodeName"] = node.as_str().into();
        eventually("a plain pod", || test.try_apply(&pod).map_err(|refusal| refusal.to_string()));
    }
    let ready_at = nodes.iter().map(|node| back_at(&test, node, ended_at)).fold(0.0, f64::max);
    let since_ready = |at: f64| ((at - ready_at) / 1000.0).max(0.0);
    let ours = names.iter().map(|name| since_ready(work.nth_time(&format!("{name}/"), "start", 2))).fold(0.0, f64::max);
    let theirs = since_ready(work.nth_time("peer/", "start", nodes.len()));
    let lost = names.iter().filter(|name| test.get(ALLOCATION, name)["status"]["epoch"] != 2).count() as f64;
    let what = format!(
        "After an outage of 60 s, the nodes being Ready to all of {SERVICES} Services without `outageTolerance` running again"
    );
    Measurement::from(vec![
        Line::new(what, "s", &[ours]).beside("a new plain pod on each node", &[theirs]).at_most(Target::Each(15.0)),
        Line::new(
            "Before that, from the API server being ready to the nodes",
            "s",
            &[(ready_at - answers_at) / 1000.0],
        ),
        Line::new("Of those Services, the ones that lost an epoch on the way", "", &[lost]).at_most(Target::Each(0.0)),
    ])
}
