//! The chaos run: Allocations and sets under random faults, checked against their tasks' own trace. It panics if it fails.
//!
//! `hack/chaos` gives it a cluster of its own.

#[path = "../common/env.rs"]
mod env;
#[path = "../cluster/harness/mod.rs"]
pub mod harness;
#[path = "../common/meters.rs"]
pub mod meters;
#[path = "../common/workload.rs"]
pub mod workload;

mod faults;
mod invariants;
mod sets;
mod tasks;

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use serde_json::{Value, json};

use crate::env::number;
use crate::faults::{FaultKind, Rng};
use crate::harness::{ALLOCATION, Alone, CsiDriver, Kind, LEASE, POD, SET, Test, eventually, merged};
use crate::meters::{controllers, heap_mib, writes_once_quiet};
use crate::sets::Sets;
use crate::tasks::tasks;
use crate::workload::{Workload, now, seconds_since};

const REVISION: Kind = Kind("apps/v1", "ControllerRevision");
const GRANTS: [Kind; 2] =
    [Kind("rbac.authorization.k8s.io/v1", "Role"), Kind("rbac.authorization.k8s.io/v1", "RoleBinding")];

fn main() -> ExitCode {
    // Cargo passes no such word, so none of its commands can turn these faults on whatever cluster is at hand.
    if !std::env::args().skip(1).eq(["run"]) {
        eprintln!("Run `hack/chaos` or `make soak`.");
        return ExitCode::from(2);
    }
    run();
    ExitCode::SUCCESS
}

fn run() {
    let seed = number("CHAOS_SEED", now() as u64);
    let (count, seconds) = (number("CHAOS_ALLOCATIONS", 30) as usize, number("CHAOS_SECONDS", 1200) as f64);
    println!("{count} Allocations for {seconds} s. CHAOS_SEED={seed} draws the same faults again.");
    let test = Alone::start();
    let work = Workload::new(&test);
    let driver = CsiDriver::start(&test, "disk");
    let _values = test.set_chart_values(&json!({"volumeRelease": {"drivers": [driver.name]}}));
    let manifests = Vec::from_iter((0..count).map(|number| allocation(&test, &work, &driver, number)));
    manifests.iter().for_each(|manifest| drop(test.apply(manifest)));
    converge(&test, &manifests);
    let mut sets = Sets::start(&test, &work);

    let FaultLog { injected, heaps, kubelet_deaths } = inject_faults(&test, &mut sets, &mut Rng(seed), seconds);
    println!("Faults: {injected:?}");
    converge(&test, &manifests);
    sets.converge();
    sets.check_migrations();
    let calm_at = now();
    let events = test.kubectl(&["get", "events", "--output=custom-columns=:reason"]);
    let [outages, releases] = ["OutageRiddenOut", "VolumeReleased"].map(|reason| events.matches(reason).count());
    println!("Pods rode out {outages} outages, and {releases} disks were released.");
    for manifest in manifests.iter().filter(|manifest| manifest["spec"]["type"] == "Service") {
        let prefix = format!("{}/", manifest["metadata"]["name"].as_str().unwrap());
        let is_beat = |line: &String| line.starts_with(&prefix) && line.contains("/main beat ");
        let time = |line: &String| line.rsplit(' ').next()?.parse::<f64>().ok();
        eventually(&format!("a beat from {prefix}main"), || {
            let last = test.trace.lines().iter().rfind(|line| is_beat(line)).and_then(time);
            last.filter(|last| last / 1e6 > calm_at).ok_or("silence".into())
        });
    }

    test.kubectl(&["delete", "allocationsets,allocations", "--all", "--wait=false"]);
    for kind in [SET, REVISION, ALLOCATION, POD, LEASE].into_iter().chain(GRANTS) {
        eventually(&format!("every {} to go", kind.1), || match test.list(kind, "").first() {
            Some(left) => Err(left["metadata"].to_string()),
            None => Ok(()),
        });
    }
    writes_once_quiet(&test);
    println!("All recovered. Once deleted, they left no pod, Lease, grant or finalizer.");

    let lines = check_trace(&test, &kubelet_deaths);
    let pods: BTreeSet<_> = lines.iter().filter_map(|line| line.split('/').nth(1)).collect();
    assert!(pods.len() > count, "no fault replaced a pod, so the run shows nothing; raise CHAOS_SECONDS");
    println!("{} lines from {} pods: no order broken, no task repeated, no overlap.", lines.len(), pods.len());
    check_memory(&heaps);
}

/// The manifest of one Allocation. Two in three have heartbeats, with timings that some outages exceed and some do not.
/// Half of those have a tolerance that does likewise. One in five is a Batch, and one in four has a disk.
fn allocation(test: &Test, work: &Workload, driver: &CsiDriver, number: usize) -> Value {
    let (name, is_batch) = (format!("a{number}"), number % 5 == 4);
    let tasks = tasks(work, &name, if is_batch { "listen=8080 sleep=20000" } else { "listen=8080 beat" });
    let kind = if is_batch { "Batch" } else { "Service" };
    let mut spec = json!({"type": kind, "reschedule": {"delay": "1s", "maxDelay": "10s"}, "tasks": tasks});
    if let Some(stop_after) = [Some("10s"), Some("25s"), None][number % 3] {
        spec["disconnect"] = json!({"stopAfter": stop_after, "grace": "4s"});
        if number.is_multiple_of(2) {
            spec["disconnect"]["outageTolerance"] = "40s".into();
        }
    }
    if number.is_multiple_of(4) {
        driver.provision(&name);
        spec["pod"] = json!({"volumes": [{"name": "disk", "persistentVolumeClaim": {"claimName": name}}]});
        let mount = json!({"volumeMounts": [{"name": "disk", "mountPath": "/disk"}]});
        spec["tasks"][0] = merged(spec["tasks"][0].take(), mount);
    }
    test.allocation(&name, spec)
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

/// What happened while faults were injected.
#[derive(Default)]
struct FaultLog {
    injected: BTreeMap<FaultKind, usize>,
    /// The largest controller's heap after each fault, by the share of the time gone.
    heaps: Vec<(f64, f64)>,
    kubelet_deaths: Vec<f64>,
}

fn inject_faults(test: &Alone, sets: &mut Sets, rng: &mut Rng, seconds: f64) -> FaultLog {
    let (began_at, mut deck, mut log) = (now(), Vec::new(), FaultLog::default());
    let progress = || seconds_since(began_at) / seconds;
    loop {
        log.heaps.push((progress(), controllers().iter().map(heap_mib).fold(0.0, f64::max)));
        if progress() >= 1.0 {
            return log;
        }
        if deck.is_empty() {
            deck = FaultKind::deck(rng);
            check_trace(test, &log.kubelet_deaths);
        }
        let (fault, mut rng) = (deck.pop().unwrap(), Rng(rng.below(usize::MAX) as u64));
        // A leak shows only in a process that lives long.
        if fault == FaultKind::KillController && progress() > 0.5 {
            continue;
        }
        println!("{:>5.0} s  {fault:?}", seconds_since(began_at));
        sets.edit_one();
        rng.pause(10);
        if fault == FaultKind::RestartKubelet {
            log.kubelet_deaths.push(now());
        }
        match fault.inject(test, &mut rng) {
            Ok(()) => *log.injected.entry(fault).or_default() += 1,
            Err(why) => println!("         missed: {}", why.trim()),
        }
        rng.pause(10);
    }
}

fn check_trace(test: &Test, kubelet_deaths: &[f64]) -> Vec<String> {
    let lines = test.trace.lines();
    let violations = invariants::violations(&lines, kubelet_deaths);
    assert!(violations.is_empty(), "in {}:\n{}", test.trace.shared("../trace").display(), violations.join("\n"));
    lines
}

fn check_memory(heaps: &[(f64, f64)]) {
    let most = |is_late: bool| {
        heaps.iter().filter(|(progress, _)| (*progress > 0.75) == is_late).map(|(_, heap)| *heap).fold(0.0, f64::max)
    };
    let (early, late) = (most(false), most(true));
    println!("The controller's heap: at most {early:.1} MiB, and {late:.1} MiB in the last quarter.");
    assert!(late > 0.0 && late <= early * 1.1 + 1.0, "the controller's memory is not flat: {heaps:.2?}");
}
