//! From one task's end to the next one's start.

use serde_json::json;

use crate::figures::Target;
use crate::harness::Test;
use crate::nomad::Nomad;
use crate::samples::{Line, Measurement, median, percentile};
use crate::settings::{rounds, size};
use crate::workload::{Workload, settle};

const WORK: &str = "sleep=100";

pub fn measure() -> Measurement {
    let (test, nomad) = (Test::start(), Nomad::start());
    let work = Workload::new(&test);
    let (mut ours, mut shell, mut init, mut theirs) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let length = size(32).max(4);
    for round in 0..rounds(4) {
        ours.extend(in_an_allocation(&test, &work, &format!("cadenza-{round}"), length));
        shell.extend(in_a_shell(&test, &work, &format!("shell-{round}"), length));
        init.extend(in_init_containers(&test, &work, &format!("init-{round}"), 4));
        theirs.extend((0..2).flat_map(|job| in_nomad(&nomad, &work, &format!("nomad-{round}-{job}"))));
    }
    let line = |peer, samples: &[f64], ratio| {
        let line = Line::new("One task's end to the next one's start", "ms", &ours).beside(peer, samples);
        line.at_most(Target::Ratio(ratio)).drawn_as("One task's end to the next one's start")
    };
    let tail = Line::new("Its 99th percentile", "ms", &[percentile(&ours, 99)]).beside("its median", &[median(&ours)]);
    let shell_tail = Line::new("The same", "ms", &tail.ours).beside("a shell's", &[percentile(&shell, 99)]);
    Measurement::from(vec![
        line("a shell", &shell, 2.0),
        line("Nomad", &theirs, 1.0 / 50.0),
        line("init containers", &init, 1.0 / 100.0),
        tail.at_most(Target::Ratio(5.0)),
        shell_tail,
    ])
}

/// The first task holds the rest back until the pod has finished starting.
fn steps(owner: &str, place: usize) -> String {
    if place == 0 { format!("await=$SHARED/{owner}") } else { WORK.into() }
}

fn in_an_allocation(test: &Test, work: &Workload, name: &str, length: usize) -> Vec<f64> {
    let task = |place: usize| {
        let fields = match (place, length - place) {
            (0, _) => json!({"hook": "Prestart"}),
            (_, 1) => json!({"hook": "Poststop"}),
            (_, 2) => json!({}),
            _ => json!({"hook": "Prestart", "after": [{"task": format!("t{}", place - 1), "state": "Succeeded"}]}),
        };
        work.task(name, &format!("t{place}"), &steps(name, place), fields)
    };
    let manifest = work.batch(name, &Vec::from_iter((0..length).map(task)));
    test.apply(&manifest);
    let gaps = release(test, work, name, &test.pod_of(name), length);
    work.finish(&manifest);
    gaps
}

fn in_a_shell(test: &Test, work: &Workload, name: &str, length: usize) -> Vec<f64> {
    let commands = (0..length).map(|place| work.command(&format!("{name}/t{place}"), &steps(name, place)).join(" "));
    let manifest = work.pod(name, &[], test.task("main", &Vec::from_iter(commands).join("\n"), json!({})));
    test.apply(&manifest);
    let gaps = release(test, work, name, name, length);
    work.finish(&manifest);
    gaps
}

fn in_init_containers(test: &Test, work: &Workload, name: &str, length: usize) -> Vec<f64> {
    let mut init = Vec::from_iter((0..length).map(|place| work.task(name, &format!("t{place}"), WORK, json!({}))));
    let main = init.pop().unwrap();
    let manifest = work.pod(name, &init, main);
    test.apply(&manifest);
    let gaps = gaps(work, name, length);
    work.finish(&manifest);
    gaps
}

/// Nomad orders tasks by stage alone, so three is its longest chain.
fn in_nomad(nomad: &Nomad, work: &Workload, name: &str) -> Vec<f64> {
    let tasks = [("t0", Some("prestart")), ("t1", None), ("t2", Some("poststop"))];
    let tasks = tasks.map(|(task, hook)| Nomad::task(task, hook, &work.host_command(&format!("{name}/{task}"), WORK)));
    nomad.submit(name, &tasks);
    gaps(work, name, tasks.len())
}

fn release(test: &Test, work: &Workload, owner: &str, pod: &str, length: usize) -> Vec<f64> {
    work.wait_for_containers(pod);
    settle();
    test.trace.touch(owner);
    // Reading the trace meanwhile would take a processor from the tasks.
    std::thread::sleep(std::time::Duration::from_millis(100) * length as u32);
    gaps(work, owner, length)
}

fn gaps(work: &Workload, owner: &str, length: usize) -> Vec<f64> {
    let prefix = format!("{owner}/");
    work.nth_time(&prefix, "end", length);
    let (starts, ends) = (work.times(&prefix, "start"), work.times(&prefix, "end"));
    let gaps: Vec<_> = starts[1..].iter().zip(ends).map(|(start, end)| start - end).collect();
    assert!(gaps.len() == length - 1 && gaps.iter().all(|&gap| gap > 0.0), "{owner} did not run in a row: {gaps:?}");
    gaps
}
