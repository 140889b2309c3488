//! Tasks so busy under a CPU limit that their shims get no processor, on a node that is then cut off.
//!
//! For the long runs, `CADENZA_CUTS` (20) is how often each kind is cut off, and `CADENZA_CROWDS` (12) how many
//! Allocations share one cut. Each takes a tenth of a processor.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::writer::{Writer, each, seconds, timings};
use crate::harness::{ALLOCATION, Alone, LEASE, POD, Process, cluster, eventually, merged, run, workers};

const STOP_AFTER: u32 = 8;
const GRACE: u32 = 4;
/// What the controller allows a pod with no CPU limit, in seconds. The tripwire needs no more for one with a limit.
const SHORT_MARGIN: f64 = 1.0;
/// How many more cuts a kind may be silent in than it has to write in, before it counts as killed too early.
const SILENT_CUTS: usize = 3;
/// Besides the 250 workers, it leaves room for the pod's own processes and threads.
const PIDS_LIMIT: &str = "270";

/// A load, and the circumstances in which it is cut off.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Threads,
    OneGroup,
    OwnGroups,
    FrozenSupervisor,
    StoppedShim,
    ForkLoop,
    /// A prestart that is neither root nor the supervisor's user.
    Hook,
    ChangedUser,
    ExecCheck,
    Poststop,
    /// The limit is the whole pod's, so it throttles the keeper too.
    PodLimit,
    /// The process groups are made, and set to work, as the node is cut off.
    Burst,
    /// The same, at moments that are spread from then until shortly before the hard deadline.
    LateBurst,
}

use Kind::*;

impl Kind {
    fn arguments(self) -> &'static [&'static str] {
        match self {
            Threads | Hook | ExecCheck | Poststop | PodLimit => &["threads"],
            OneGroup => &["group"],
            OwnGroups | FrozenSupervisor | Burst | LateBurst => &["groups"],
            StoppedShim => &["groups", "stop-parent"],
            ChangedUser => &["groups", "change-user"],
            ForkLoop => &["forks"],
        }
    }

    fn spec(self, writer: &Writer) -> Value {
        let program = ["/trace/shared/crowd".into(), format!("/trace/shared/{}", writer.name)];
        let command = [&program.each_ref().map(String::as_str), self.arguments()].concat();
        let limit = json!({"requests": {"cpu": "50m"}, "limits": {"cpu": "100m"}});
        let task = |name, script, fields| {
            let base =
                json!({"killTimeout": "300s", "resources": if self == PodLimit { json!({}) } else { limit.clone() }});
            writer.test.task(name, script, merged(base, fields))
        };
        let crowd = |fields| task("crowd", "", merged(json!({"command": command}), fields));
        let idle = |name, fields| task(name, "trap exit TERM; while :; do sleep 1; done", fields);
        let spec = match self {
            Hook => {
                let hook = crowd(json!({"hook": "Prestart", "securityContext": {"runAsUser": 1234}}));
                json!({"tasks": [hook, idle("main", json!({}))]})
            }
            ExecCheck => {
                let check = json!({"name": "busy", "exec": {"command": command}, "interval": "5m", "timeout": "5m"});
                json!({"tasks": [idle("crowd", json!({"checks": [check]}))]})
            }
            Poststop => {
                let script = format!(
                    "trap exit TERM; while :; do echo $POD_UID $EPOCHREALTIME >>{}; sleep 0.2; done",
                    program[1]
                );
                json!({"tasks": [writer.test.task("main", &script, json!({})), crowd(json!({"hook": "Poststop"}))]})
            }
            StoppedShim => json!({"tasks": [crowd(json!({}))], "pod": {"shareProcessNamespace": true}}),
            PodLimit => json!({"tasks": [crowd(json!({}))], "pod": {"resources": limit}}),
            _ => json!({"tasks": [crowd(json!({}))]}),
        };
        merged(timings(STOP_AFTER, GRACE), spec)
    }
}

fn on_node(process: &Process, script: &str) -> String {
    cluster(&[
        "node-exec",
        &process.node,
        "/cadenza-test/bin/busybox",
        "sh",
        "-ec",
        script,
        "sh",
        &process.pid.to_string(),
    ])
}

/// Limits the container's processes, where the crowd can check it, and the pod's, as the kubelet's `podPidsLimit` does.
fn limit_pids(shim: &Process) {
    let script = r#"
        folder=/sys/fs/cgroup/pids$(sed -n 's/^[0-9]*:pids://p' /proc/$1/cgroup)
        [ -d /sys/fs/cgroup/pids ] || folder=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/$1/cgroup)
        grep -qx $1 $folder/cgroup.procs
        case ${folder%/*} in */*pod*-*) ;; *) exit 1 ;; esac
        echo LIMIT | tee $folder/pids.max $folder/../pids.max >/dev/null
        cat $folder/pids.max"#;
    assert_eq!(on_node(shim, &script.replace("LIMIT", PIDS_LIMIT)).trim(), PIDS_LIMIT);
}

fn step(writer: &Writer, step: &str) {
    writer.test.trace.touch(&format!("{}.{step}", writer.name));
}

fn wait_grown(writer: &Writer) {
    let grown = writer.test.trace.shared(&format!("{}.grown", writer.name));
    eventually("the workers", || grown.exists().then_some(()).ok_or("none".into()));
}

/// Brings a crowd to where it only needs to be set going, and gives the supervisor if that is to be frozen.
fn prepare(writer: &Writer, kind: Kind) -> Option<Process> {
    writer.wait_writing();
    let processes = |container| writer.test.processes(&writer.pod(), container);
    match kind {
        Burst | LateBurst => return None,
        Poststop => {
            step(writer, "grow");
            return None;
        }
        ForkLoop => limit_pids(&processes("crowd")[0]),
        _ => {}
    }
    let shim = (kind.arguments()[0] == "groups").then(|| processes("crowd").swap_remove(0));
    step(writer, "grow");
    wait_grown(writer);
    if let Some(shim) = shim {
        // Groups that the shim has had no time to find are the bursts' case.
        eventually("the shim to find the groups", || {
            let open = on_node(&shim, "ls /proc/$1/fd").lines().count();
            (open > 250).then_some(()).ok_or_else(|| format!("{open} open files"))
        });
    }
    // A supervisor that ran would have a check killed as the permit lapses.
    matches!(kind, FrozenSupervisor | ExecCheck).then(|| processes("cadenza").swap_remove(1))
}

/// Cuts off one Allocation of each of `kinds`, and judges. Gives how long after its hard deadline each last wrote.
///
/// A crowd can be throttled for longer than its grace period. One that wrote nothing in it does not show when it was
/// killed, and gives `None`.
fn cut_off(test: &Alone, round: usize, kinds: &[Kind]) -> Vec<Option<f64>> {
    let [node, other] = workers();
    let cordon = test.cordon(&other);
    let start = |(index, kind): (usize, &Kind)| {
        let writer = Writer::new(test, &format!("{kind:?}-{round}-{index}").to_lowercase());
        test.trace.touch(&writer.name);
        fs::set_permissions(test.trace.shared(&writer.name), Permissions::from_mode(0o666)).unwrap();
        writer.apply(kind.spec(&writer));
        // One at a time, since a pod that no kubelet takes up within `stopAfter` is replaced.
        eventually("the kubelet to take the pod up", || {
            let pod = test.try_get(POD, &writer.pod()).map_err(|refusal| refusal.to_string())?;
            pod["status"].get("startTime").map(drop).ok_or_else(|| pod["status"].to_string())
        });
        writer
    };
    let writers: Vec<_> = kinds.iter().enumerate().map(start).collect();
    let supervisors = Mutex::new(Vec::new());
    each(&writers, |index, writer| {
        let supervisor = prepare(writer, kinds[index]);
        supervisors.lock().unwrap().extend(supervisor);
    });
    cordon.heal();
    each(&writers, |index, writer| {
        step(writer, "go");
        if !matches!(kinds[index], Burst | LateBurst) {
            (0..3).for_each(|_| writer.wait_writing());
        }
    });
    let pods: Vec<_> = writers.iter().map(Writer::pod).collect();
    each(&writers, |_, writer| assert_eq!(writer.turns().len(), 1, "a pod was lost before the cut"));

    let cut = test.cut(&node);
    writers.iter().zip(kinds).filter(|(_, kind)| **kind == Burst).for_each(|(writer, _)| step(writer, "grow"));
    let supervisors = supervisors.into_inner().unwrap();
    supervisors.iter().for_each(|supervisor| supervisor.signal("STOP"));
    let lateness = Mutex::new(vec![None; kinds.len()]);
    each(&writers, |index, writer| {
        let lapses_at = seconds(&test.get(LEASE, &pods[index])["spec"]["renewTime"]) + f64::from(STOP_AFTER);
        if kinds[index] == LateBurst {
            let begins_at = lapses_at - 4.0 + ((round + index) % 7) as f64;
            let has_come = || jiff::Timestamp::now().as_duration().as_secs_f64() >= begins_at;
            eventually("its moment", || has_come().then_some(()).ok_or("not yet".into()));
            step(writer, "grow");
        }
        writer.wait_replaced();
        if kinds[index] != LateBurst {
            wait_grown(writer);
        }
        let (last_at, status) = (writer.turns()[0].last_at, writer.status());
        let lost = status["history"].as_array().unwrap().iter().find(|ended| ended["podName"] == pods[index]).unwrap();
        assert!(last_at < seconds(&lost["endedAt"]), "it wrote after {lost}");
        lateness.lock().unwrap()[index] = (last_at > lapses_at).then_some(last_at - lapses_at - f64::from(GRACE));
    });
    supervisors.iter().for_each(|supervisor| supervisor.signal("CONT"));
    cut.heal();
    for writer in writers {
        test.delete(ALLOCATION, &writer.name);
    }
    eventually("the pods to go", || test.list(POD, "").is_empty().then_some(()).ok_or("some are left".into()));
    lateness.into_inner().unwrap()
}

/// Cuts each of `kinds` off until it has written in its grace period `cuts` times, and prints how late the last writes
/// were. Gives the latest of each.
fn trial(kinds: &[Kind], cuts: usize) -> Vec<f64> {
    let test = Alone::start();
    let program = test.trace.shared("crowd");
    let flags = ["--edition=2024", "-Copt-level=1", "-Cstrip=symbols", "-Ctarget-feature=+crt-static", "-o"];
    run("rustc", &[&flags[..], &[program.to_str().unwrap(), "tests/programs/crowd.rs"]].concat());
    fs::set_permissions(&program, Permissions::from_mode(0o755)).unwrap();
    let mut waiting = kinds.repeat(cuts);
    let mut results: Vec<(Kind, Option<f64>)> = Vec::new();
    let mut round = 0;
    while !waiting.is_empty() {
        let crowds: Vec<_> = waiting.drain(..waiting.len().min(setting("CADENZA_CROWDS", 12))).collect();
        for (&kind, late) in crowds.iter().zip(cut_off(&test, round, &crowds)) {
            results.push((kind, late));
            if late.is_none() {
                let silent = results.iter().filter(|(other, late)| *other == kind && late.is_none()).count();
                assert!(silent < cuts + SILENT_CUTS, "{kind:?} wrote nothing in its grace period in {silent} cuts");
                waiting.push(kind);
            }
        }
        round += 1;
    }
    let latest = |kind: &Kind| {
        let mut times: Vec<_> =
            results.iter().filter(|(other, _)| other == kind).filter_map(|(_, late)| *late).collect();
        times.sort_by(f64::total_cmp);
        println!("{kind:?}: no overlap in {cuts} cuts; seconds from the hard deadline to the last write: {times:.2?}");
        times[cuts - 1]
    };
    kinds.iter().map(latest).collect()
}

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().ok().filter(|count| *count > 0).expect(name))
}

/// The longer margin would hide a tripwire that did nothing.
#[track_caller]
fn assert_stopped_by_the_tripwire(kinds: &[Kind], cuts: usize) {
    let late: Vec<_> = kinds.iter().zip(trial(kinds, cuts)).filter(|(_, late)| *late >= SHORT_MARGIN).collect();
    assert!(late.is_empty(), "these wrote after a pod with no limit would have been replaced: {late:?}");
}

#[test]
fn a_busy_task_hook_or_check_of_any_user_is_killed_on_time_though_its_shim_is_starved() {
    assert_stopped_by_the_tripwire(&[OwnGroups, StoppedShim, Hook, ChangedUser, ExecCheck, Poststop], 1);
}

#[test]
#[ignore = "slow; make soak runs it"]
fn no_kind_of_load_overlaps_its_replacement_in_any_cut() {
    let kinds = [Threads, OneGroup, OwnGroups, FrozenSupervisor, StoppedShim, ForkLoop];
    assert_stopped_by_the_tripwire(&kinds, setting("CADENZA_CUTS", 20));
}

#[test]
#[ignore = "slow; make soak runs it"]
fn the_longer_margin_covers_a_load_that_begins_at_the_cut_or_after_it() {
    trial(&[Burst, LateBurst], setting("CADENZA_CUTS", 20));
}

#[test]
#[ignore = "slow; make soak runs it"]
fn a_limit_on_the_whole_pod_does_not_starve_the_keeper() {
    assert_stopped_by_the_tripwire(&[PodLimit], setting("CADENZA_CUTS", 20));
}
