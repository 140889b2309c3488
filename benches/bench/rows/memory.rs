//! What Cadenza's processes cost inside a pod. One pod runs at a time, so it shares its pages with no other.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::figures::{Cost, Target};
use crate::harness::{ALLOCATION, Process, Test, condition};
use crate::meters::{Metrics, context_switches, cpu_seconds, pss_mib, writes_once_quiet};
use crate::nomad::Nomad;
use crate::samples::{Line, Measurement, median};
use crate::settings::{rounds, size};
use crate::workload::{Workload, now, seconds_since, settle};

const TASKS: [&str; 4] = ["a", "b", "c", "d"];
const WINDOW: Duration = Duration::from_secs(10);

/// Runs a Service until it is Ready, and gives the processes of its supervisor's container.
fn serve(test: &Test, name: &str, tasks: &[Value]) -> Vec<Process> {
    test.apply(&test.allocation(name, json!({"tasks": tasks})));
    test.wait_ready(ALLOCATION, name);
    settle();
    test.processes(&test.pod_of(name), "cadenza")
}

/// Also gives the shims.
fn serve_four(test: &Test, work: &Workload, name: &str) -> (Vec<Process>, [Process; 4]) {
    let supervisor = serve(test, name, &TASKS.map(|task| work.task(name, task, "idle", json!({}))));
    (supervisor, TASKS.map(|task| test.processes(&test.pod_of(name), task).remove(0)))
}

fn remove(test: &Test, name: &str) {
    test.delete(ALLOCATION, name);
    test.wait_gone(ALLOCATION, name);
}

fn total(processes: &[Process], meter: fn(&Process) -> f64) -> f64 {
    processes.iter().map(meter).sum()
}

pub fn four_tasks() -> Measurement {
    let (test, nomad) = (Test::start(), Nomad::start());
    let work = Workload::new(&test);
    let (mut shims, mut supervisors, mut pods, mut theirs) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for round in 0..rounds(3) {
        let name = format!("cadenza-{round}");
        let (supervisor, its_shims) = serve_four(&test, &work, &name);
        let (supervisor, its_shims) = (total(&supervisor, pss_mib), its_shims.each_ref().map(pss_mib));
        pods.push(supervisor + its_shims.iter().sum::<f64>());
        supervisors.push(supervisor);
        shims.extend(its_shims);
        remove(&test, &name);

        let name = format!("nomad-{round}");
        let task = |task| Nomad::task(task, None, &work.host_command(&format!("{name}/{task}"), "idle"));
        nomad.submit(&name, &TASKS.map(task));
        work.nth_time(&format!("{name}/"), "start", TASKS.len());
        settle();
        let helpers = nomad.helpers_mib();
        assert_eq!(helpers.len(), 2 * TASKS.len(), "each task has an executor and a log collector");
        theirs.push(helpers.iter().sum());
        nomad.stop(&name);
    }
    let what = "Memory (PSS) added to a pod of four tasks";
    let lines = vec![
        Line::new(what, "MiB", &pods).beside("Nomad", &theirs).at_most(Target::Ratio(1.0 / 15.0)).drawn_as(what),
        Line::new("Of that, a shim", "MiB", &shims).at_most(Target::Each(1.0)),
        Line::new("Of that, the supervisor", "MiB", &supervisors).at_most(Target::Each(10.0)),
    ];
    Measurement { lines, costs: [(Cost::PodMib, median(&pods))].into() }
}

pub fn idle() -> Measurement {
    let test = Test::start();
    let before_start = Metrics::of_api_server(&test).writes();
    let (_, shims) = serve_four(&test, &Workload::new(&test), "idle");
    let mut before = (total(&shims, context_switches), writes_once_quiet(&test));
    assert!(before.0 > 0.0 && before.1 > before_start, "the meters did not see the pod start");
    let (mut wakes, mut writes) = (Vec::new(), Vec::new());
    for _ in 0..rounds(2) {
        sleep(WINDOW);
        let after = (total(&shims, context_switches), Metrics::of_api_server(&test).writes());
        wakes.push(after.0 - before.0);
        writes.push(after.1 - before.1);
        before = after;
    }
    remove(&test, "idle");
    Measurement::from(vec![
        Line::new("An idle pod: wake-ups of its four shims in 10 s", "", &wakes).at_most(Target::Each(0.0)),
        Line::new("An idle pod: API writes in 10 s", "", &writes).at_most(Target::Each(0.0)),
    ])
}

pub fn most_checks() -> Measurement {
    let test = Test::start();
    let work = Workload::new(&test);
    let task = |port: usize| {
        let check = |number| json!({"name": format!("c{number}"), "http": {"port": port, "path": "/"}});
        let checks = json!({"checks": Vec::from_iter((0..16).map(check))});
        work.task("checked", &format!("t{port}"), &format!("listen={port} idle"), checks)
    };
    let tasks = Vec::from_iter((8000..8000 + size(32)).map(task));
    let supervisor = serve(&test, "checked", &tasks);
    let (mut memory, mut load) = (Vec::new(), Vec::new());
    for _ in 0..rounds(2) {
        let (used, began_at) = (total(&supervisor, cpu_seconds), now());
        // The default interval, so that each check runs once.
        sleep(WINDOW);
        let elapsed = seconds_since(began_at);
        load.push(100.0 * (total(&supervisor, cpu_seconds) - used) / elapsed);
        memory.push(total(&supervisor, pss_mib));
        assert_eq!(condition(&test.get(ALLOCATION, "checked"), "Ready")["status"], "True");
    }
    remove(&test, "checked");
    let what = format!("A supervisor with {} tasks of 16 HTTP checks each", tasks.len());
    Measurement::from(vec![
        Line::new(format!("{what}: memory (PSS)"), "MiB", &memory).at_most(Target::Each(20.0)),
        Line::new(format!("{what}: share of a core"), "%", &load).at_most(Target::Each(5.0)),
    ])
}
