//! The chaos run: Allocations under random faults, judged from their tasks' own trace. It panics if it fails.

mod faults;
mod judge;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use self::faults::{Dice, Fault};
use crate::crowd::with_spec;
use crate::harness::{ALLOCATION, Alone, Kind, LEASE, POD, Test, eventually};
use crate::meters::{controllers, heap_mib, writes_once_quiet};
use crate::settings::number;
use crate::workload::{POD_UID, Workload, now, seconds_since};

const GRANTS: [Kind; 2] =
    [Kind("rbac.authorization.k8s.io/v1", "Role"), Kind("rbac.authorization.k8s.io/v1", "RoleBinding")];

pub fn run() {
    let seed = number("CHAOS_SEED", now() as u64);
    let (count, seconds) = (number("CHAOS_ALLOCATIONS", 30) as usize, number("CHAOS_SECONDS", 1200) as f64);
    println!("{count} Allocations for {seconds} s. CHAOS_SEED={seed} draws the same faults again.");
    let test = Alone::start();
    let work = Workload::new(&test);
    let manifests = Vec::from_iter((0..count).map(|number| allocation(&test, &work, number)));
    manifests.iter().for_each(|manifest| drop(test.apply(manifest)));
    converge(&test, &manifests);

    let Storm { struck, heaps, kubelet_deaths } = storm(&test, &mut Dice(seed), seconds);
    println!("Faults: {struck:?}");
    converge(&test, &manifests);
    let calm_at = now();
    for manifest in manifests.iter().filter(|it| it["spec"]["type"] == "Service") {
        let prefix = format!("{}/", manifest["metadata"]["name"].as_str().unwrap());
        let is_beat = |line: &String| line.starts_with(&prefix) && line.contains("/main beat ");
        let time = |line: &String| line.rsplit(' ').next()?.parse::<f64>().ok();
        eventually(&format!("a beat from {prefix}main"), || {
            let last = test.trace.lines().iter().rfind(|line| is_beat(line)).and_then(time);
            last.filter(|last| last / 1e6 > calm_at).ok_or("silence".into())
        });
    }

    test.kubectl(&["delete", "allocations", "--all", "--wait=false"]);
    for kind in [ALLOCATION, POD, LEASE].into_iter().chain(GRANTS) {
        eventually(&format!("every {} to go", kind.1), || match test.list(kind, "").first() {
            Some(left) => Err(left["metadata"].to_string()),
            None => Ok(()),
        });
    }
    writes_once_quiet(&test);
    println!("All recovered. Once deleted, they left no pod, Lease, grant or finalizer.");

    let lines = judge_trace(&test, &kubelet_deaths);
    let pods: BTreeSet<_> = lines.iter().filter_map(|line| line.split('/').nth(1)).collect();
    assert!(pods.len() > count, "no fault replaced a pod, so the run shows nothing; raise CHAOS_SECONDS");
    println!("{} lines from {} pods: no order broken, no task repeated, no overlap.", lines.len(), pods.len());
    judge_memory(&heaps);
}

/// Two in three have heartbeats, with timings that some outages exceed and some do not. One in five is a Batch.
fn allocation(test: &Test, work: &Workload, number: usize) -> Value {
    let (name, is_batch) = (format!("a{number}"), number % 5 == 4);
    let task = |task, steps, fields| {
        work.task(
            &format!("{name}/{POD_UID}"),
            task,
            steps,
            crate::harness::merged(json!({"killTimeout": "1s"}), fields),
        )
    };
    let checks = |port: u16| json!([{"name": "open", "tcp": {"port": port}}]);
    let after = |task: &str, state: &str| json!([{"task": task, "state": state}]);
    let main = if is_batch { "listen=8080 sleep=20000" } else { "listen=8080 beat" };
    let tasks = [
        task("first", "sleep=1000", json!({"hook": "Prestart"})),
        task("second", "sleep=1000", json!({"hook": "Prestart", "after": after("first", "Succeeded")})),
        task(
            "proxy",
            "sleep=2500 listen=8081 beat",
            json!({"hook": "Prestart", "sidecar": true, "checks": checks(8081)}),
        ),
        task("main", main, json!({"checks": checks(8080), "after": after("proxy", "Healthy")})),
        task("warm", "sleep=500", json!({"hook": "Poststart", "after": after("main", "Healthy")})),
        task("last", "sleep=500", json!({"hook": "Poststop", "timeout": "10s"})),
    ];
    let kind = if is_batch { "Batch" } else { "Service" };
    let reschedule = json!({"delay": "1s", "maxDelay": "10s"});
    let manifest = test.allocation(&name, json!({"type": kind, "reschedule": reschedule, "tasks": tasks}));
    match [Some("10s"), Some("25s"), None][number % 3] {
        Some(stop_after) => with_spec(manifest, json!({"disconnect": {"stopAfter": stop_after, "grace": "4s"}})),
        None => manifest,
    }
}

fn converge(test: &Test, manifests: &[Value]) {
    for manifest in manifests {
        let name = manifest["metadata"]["name"].as_str().unwrap();
        if manifest["spec"]["type"] == "Batch" {
            test.wait_phase(ALLOCATION, name, "Complete");
        } else {
            test.wait_ready(ALLOCATION, name);
        }
    }
}

#[derive(Default)]
struct Storm {
    struck: BTreeMap<Fault, usize>,
    /// The largest controller's heap after each fault, by the share of the time gone.
    heaps: Vec<(f64, f64)>,
    kubelet_deaths: Vec<f64>,
}

fn storm(test: &Alone, dice: &mut Dice, seconds: f64) -> Storm {
    let (began_at, mut deck, mut storm) = (now(), Vec::new(), Storm::default());
    let progress = || seconds_since(began_at) / seconds;
    loop {
        storm.heaps.push((progress(), controllers().iter().map(heap_mib).fold(0.0, f64::max)));
        if progress() >= 1.0 {
            return storm;
        }
        if deck.is_empty() {
            deck = Fault::deck(dice);
            judge_trace(test, &storm.kubelet_deaths);
        }
        let (fault, mut dice) = (deck.pop().unwrap(), Dice(dice.below(usize::MAX) as u64));
        // A leak shows only in a process that lives long.
        if fault == Fault::KillController && progress() > 0.5 {
            continue;
        }
        println!("{:>5.0} s  {fault:?}", seconds_since(began_at));
        storm.kubelet_deaths.extend((fault == Fault::RestartKubelet).then(now));
        match fault.strike(test, &mut dice) {
            Ok(()) => *storm.struck.entry(fault).or_default() += 1,
            Err(why) => println!("         missed: {}", why.trim()),
        }
        dice.pause(20);
    }
}

fn judge_trace(test: &Test, kubelet_deaths: &[f64]) -> Vec<String> {
    let lines = test.trace.lines();
    let violations = judge::violations(&lines, kubelet_deaths);
    assert!(violations.is_empty(), "in {}:\n{}", test.trace.shared("../trace").display(), violations.join("\n"));
    lines
}

fn judge_memory(heaps: &[(f64, f64)]) {
    let most = |is_late: bool| heaps.iter().filter(|it| (it.0 > 0.75) == is_late).map(|it| it.1).fold(0.0, f64::max);
    let (early, late) = (most(false), most(true));
    println!("The controller's heap: at most {early:.1} MiB, and {late:.1} MiB in the last quarter.");
    assert!(late > 0.0 && late <= early * 1.1 + 1.0, "the controller's memory is not flat: {heaps:.2?}");
}
