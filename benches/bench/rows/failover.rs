//! From cutting a node off to the replacement's main task running on another.

use serde_json::{Value, json};

use crate::crowd;
use crate::figures::Target;
use crate::harness::{
    ALLOCATION, Alone, Api, CONTROLLER_NAMESPACE, CsiDriver, DEPLOYMENT, LEASE, POD, SET, Test, merged, workers,
};
use crate::image::Image;
use crate::samples::{Line, Measurement};
use crate::settings::{number, rounds, size};
use crate::workload::{MINUTE, POD_UID, Workload, millis, now, seconds_since, settle, sleep_until};

const ROUNDS: usize = 3;
const STOP_AFTER: f64 = 5.0;
const GRACE: f64 = 2.0;
const RENEWAL_PERIOD: f64 = STOP_AFTER / 4.0;
const TARGET: f64 = STOP_AFTER + GRACE + 3.0;
/// The leader Lease's duration, and the period at which a standby looks at it.
const ELECTION: f64 = 15.0 + 1.0;

fn fenced(test: &Test, work: &Workload, name: &str) -> Value {
    let main = work.task(&format!("{name}/{POD_UID}"), "main", "beat", json!({"killTimeout": "1s"}));
    let disconnect = json!({"stopAfter": format!("{STOP_AFTER}s"), "grace": format!("{GRACE}s")});
    test.allocation(name, json!({"disconnect": disconnect, "tasks": [main]}))
}

/// Starts it on the worker that is not `elsewhere`, and leaves it free to move.
pub fn place(test: &Alone, work: &Workload, manifest: &Value, elsewhere: &str) {
    let cordon = test.cordon(elsewhere);
    test.apply(manifest);
    work.time(&format!("{}/", manifest["metadata"]["name"].as_str().unwrap()), "start");
    cordon.heal();
    settle();
}

/// A node that was cut off takes up pods late at first. Cadenza would give up on the first pod, and count the
/// next cut as a second disruption, which waits out `reschedule.delay`.
pub fn await_contact(test: &Alone, work: &Workload, round: usize, elsewhere: &str) {
    let probe = format!("probe-{round}");
    place(test, work, &work.pod(&probe, &[], work.task(&probe, "main", "", json!({}))), elsewhere);
}

/// The wait counts from the last renewal, so the rounds spread their cuts over the period. Round 0 is the worst case.
fn await_turn_to_cut(test: &Test, name: &str, round: usize) {
    let renewed_at = millis(&test.get(LEASE, &test.pod_of(name))["spec"]["renewTime"]);
    sleep_until(renewed_at + RENEWAL_PERIOD * 1000.0 * (1.0 + round as f64 / rounds(ROUNDS) as f64));
}

/// Waits for the second pod's task, and gives the seconds from `cut_at` to its start.
fn replacement(work: &Workload, name: &str, cut_at: f64) -> f64 {
    let started_at = work.nth_time(&format!("{name}/"), "start", 2);
    assert!(started_at > cut_at + STOP_AFTER * 1000.0, "{name} had already lost its heartbeat before the cut");
    (started_at - cut_at) / 1000.0
}

/// How many seconds to wait for a peer that takes minutes.
fn patience() -> f64 {
    number("BENCH_DEPLOYMENT_SECONDS", 30) as f64
}

/// The same as [`replacement`] for such a peer. None if it has not come within `patience`.
fn slow_replacement(work: &Workload, name: &str, cut_at: f64, patience: f64) -> Option<f64> {
    while seconds_since(cut_at) < patience {
        settle();
        if let Some(started_at) = work.times(&format!("{name}/"), "start").get(1) {
            return Some((started_at - cut_at) / 1000.0);
        }
    }
    None
}

/// The seconds from the cut to the proof that the old pod has stopped, to the new pod's record, and to its task.
fn parts(test: &Test, name: &str, cut_at: f64, total: f64) -> [f64; 3] {
    let status = &test.get(ALLOCATION, name)["status"];
    let since_cut = |time| (millis(time) - cut_at) / 1000.0;
    let (fenced, recorded) = (since_cut(&status["history"][0]["endedAt"]), since_cut(&status["pod"]["createdAt"]));
    [fenced, recorded - fenced, total - recorded]
}

fn breakdown(rounds: &[[f64; 3]]) -> impl Iterator<Item = Line> {
    let names = ["the wait that makes it safe", "making the new pod", "ungating, scheduling and starting it"];
    names.into_iter().enumerate().map(|(part, name)| {
        Line::new(format!("Of that, {name}"), "s", &Vec::from_iter(rounds.iter().map(|parts| parts[part])))
    })
}

fn what(circumstance: &str) -> String {
    format!("A node cut off{circumstance}, to the replacement running (`stopAfter` {STOP_AFTER} s, `grace` {GRACE} s)")
}

pub fn beside_a_deployment() -> Measurement {
    let test = Alone::start();
    let (work, [victim, refuge]) = (Workload::new(&test), workers());
    let labels = json!({"app": "deployment"});
    let pod = work.pod("", &[], work.task("deployment", "main", "idle", json!({})));
    let pod = merged(pod["spec"].clone(), json!({"restartPolicy": "Always"}));
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    let deployment =
        json!({"apiVersion": DEPLOYMENT.0, "kind": DEPLOYMENT.1, "metadata": {"name": "deployment"}, "spec": spec});
    place(&test, &work, &deployment, &refuge);

    let patience = patience();
    let (mut ours, mut our_parts, mut theirs) = (Vec::new(), Vec::new(), None);
    for round in (0..rounds(ROUNDS)).rev() {
        let name = format!("cadenza-{round}");
        await_contact(&test, &work, round, &refuge);
        place(&test, &work, &fenced(&test, &work, &name), &refuge);
        await_turn_to_cut(&test, &name, round);
        let (cut_at, _cut) = (now(), test.cut(&victim));
        let total = replacement(&work, &name, cut_at);
        ours.push(total);
        our_parts.push(parts(&test, &name, cut_at, total));
        test.delete(ALLOCATION, &name);
        // The last cut stays, for the Deployment's sake.
        if round == 0 {
            theirs = slow_replacement(&work, "deployment", cut_at, patience);
        }
    }
    let line = Line::new(what(""), "s", &ours).at_most(Target::Each(TARGET));
    let line = match theirs {
        Some(seconds) => line.beside("a Deployment", &[seconds]).drawn_as("A node cut off, to the replacement running"),
        None => line.beside(format!("a Deployment: not replaced within {patience} s"), &[]),
    };
    Vec::from_iter([line].into_iter().chain(breakdown(&our_parts))).into()
}

/// Every replica is on the node, and the cut comes as the first of them has been updated.
pub fn in_mid_rollout() -> Measurement {
    const REPLICAS: usize = 3;
    let test = Alone::start();
    let (work, [victim, refuge]) = (Workload::new(&test), workers());
    let mut ours = Vec::new();
    for round in (0..rounds(ROUNDS)).rev() {
        let name = format!("set-{round}");
        let apply = |version: &str| {
            let mut template = fenced(&test, &work, "$(CADENZA_ALLOCATION)")["spec"].take();
            template["tasks"][0] =
                merged(template["tasks"][0].take(), json!({"env": [{"name": "VERSION", "value": version}]}));
            let mut set = test.set(&name, &[], json!({"replicas": REPLICAS, "update": {"minHealthyTime": "4s"}}));
            set["spec"]["template"]["spec"] = template;
            test.apply(&set);
        };
        await_contact(&test, &work, round, &refuge);
        let cordon = test.cordon(&refuge);
        apply("1");
        test.wait_set(&name, "Ready");
        apply("2");
        let first = format!("{name}-{}", REPLICAS - 1);
        work.nth_time(&format!("{first}/"), "start", 2);
        cordon.heal();
        await_turn_to_cut(&test, &first, round);
        let (cut_at, _cut) = (now(), test.cut(&victim));
        test.wait_set(&name, "Ready");
        for index in 0..REPLICAS {
            let starts = work.times(&format!("{name}-{index}/"), "start");
            let back_at = starts.into_iter().find(|at| *at > cut_at + STOP_AFTER * 1000.0).expect("it has failed over");
            ours.push((back_at - cut_at) / 1000.0);
        }
        test.delete(SET, &name);
    }
    let what = what(&format!(" under all {REPLICAS} replicas of a set in mid-rollout"));
    vec![Line::new(what, "s", &ours).at_most(Target::Each(TARGET))].into()
}

/// A second Allocation, whose disk's driver is not listed, meets the last cut too.
pub fn with_a_disk() -> Measurement {
    let test = Alone::start();
    let (work, [victim, refuge]) = (Workload::new(&test), workers());
    let (listed, unlisted) = (CsiDriver::start(&test, "listed"), CsiDriver::start(&test, "unlisted"));
    let _values = test.set_chart_values(&json!({"volumeRelease": {"drivers": [listed.name]}}));
    let place_with_disk = |driver: &CsiDriver, name: &str| {
        driver.provision(name);
        let volumes = json!([{"name": "disk", "persistentVolumeClaim": {"claimName": name}}]);
        let mut manifest = crowd::with_spec(fenced(&test, &work, name), json!({"pod": {"volumes": volumes}}));
        let mounts = manifest["spec"]["tasks"][0]["volumeMounts"].as_array_mut().unwrap();
        mounts.push(json!({"name": "disk", "mountPath": "/disk"}));
        place(&test, &work, &manifest, &refuge);
    };
    let (patience, mut ours, mut theirs) = (patience(), Vec::new(), None);
    for round in (0..rounds(ROUNDS)).rev() {
        let name = format!("cadenza-{round}");
        await_contact(&test, &work, round, &refuge);
        if round == 0 {
            place_with_disk(&unlisted, "kept");
        }
        place_with_disk(&listed, &name);
        await_turn_to_cut(&test, &name, round);
        let (cut_at, _cut) = (now(), test.cut(&victim));
        ours.push(replacement(&work, &name, cut_at));
        test.delete(ALLOCATION, &name);
        if round == 0 {
            theirs = slow_replacement(&work, "kept", cut_at, patience);
        }
    }
    let line = Line::new(what(" under an attached disk"), "s", &ours).at_most(Target::Each(STOP_AFTER + GRACE + 15.0));
    vec![match theirs {
        Some(seconds) => line.beside("without `volumeRelease`", &[seconds]),
        None => line.beside(format!("without `volumeRelease`: not running within {patience} s"), &[]),
    }]
    .into()
}

/// The registry is gone before the last cut.
pub fn with_a_looked_up_image() -> Measurement {
    let test = Alone::start();
    let (work, [victim, refuge]) = (Workload::new(&test), workers());
    // The program and its file come from the image, and the label and the steps from the task's `args`.
    let image = Image::publish(&test, &work.command("", "")[..2]);
    let (reference, _trust) = (image.name.clone(), test.set_chart_values(&image.values));
    let (mut image, mut ours) = (Some(image), Vec::new());
    for round in (0..rounds(ROUNDS)).rev() {
        let name = format!("cadenza-{round}");
        let mut manifest = fenced(&test, &work, &name);
        let task = manifest["spec"]["tasks"][0].as_object_mut().unwrap();
        let words = task.remove("command").unwrap();
        task.extend([("args".into(), json!(words.as_array().unwrap()[2..])), ("image".into(), json!(reference))]);
        await_contact(&test, &work, round, &refuge);
        place(&test, &work, &manifest, &refuge);
        image.take_if(|_| round == 0);
        await_turn_to_cut(&test, &name, round);
        let (cut_at, _cut) = (now(), test.cut(&victim));
        ours.push(replacement(&work, &name, cut_at));
        test.delete(ALLOCATION, &name);
    }
    vec![Line::new(what(" under a task with no `command`"), "s", &ours).at_most(Target::Each(TARGET))].into()
}

pub fn with_the_leader() -> Measurement {
    let test = Alone::start();
    let (work, system) = (Workload::new(&test), Api::in_namespace(CONTROLLER_NAMESPACE));
    let on_workers = json!({"nodeSelector": null, "tolerations": []});
    let _values = test.set_chart_values(&on_workers);
    let mut ours = Vec::new();
    for round in 0..rounds(2) {
        let leader = system.get(POD, &test.leader());
        let mut nodes = workers();
        nodes.sort_by_key(|node| leader["spec"]["nodeName"] != *node);
        let ([victim, refuge], name) = (nodes, format!("cadenza-{round}"));
        assert_eq!(leader["spec"]["nodeName"], victim, "the leader is on no worker");
        await_contact(&test, &work, round, &victim);
        place(&test, &work, &fenced(&test, &work, &name), &refuge);
        let (cut_at, _cut) = (now(), test.cut(&victim));
        ours.push(replacement(&work, &name, cut_at));
        test.delete(ALLOCATION, &name);
    }
    vec![Line::new(what(" with the leading controller"), "s", &ours).at_most(Target::Each(TARGET + ELECTION))].into()
}

pub fn during_a_burst() -> Measurement {
    let test = Alone::start();
    let (work, [victim, refuge], count) = (Workload::new(&test), workers(), size(1000));
    let bystanders = Vec::from_iter((0..5).map(|number| format!("healthy-{number}")));
    for name in &bystanders {
        let pinned = json!({"pod": {"nodeSelector": {"kubernetes.io/hostname": refuge}}});
        test.apply(&crowd::with_spec(fenced(&test, &work, name), pinned));
    }
    work.nth_time("healthy-", "start", bystanders.len());
    // Kept to the end, since deleting them would be a second burst.
    let namespaces = Vec::from_iter((0..rounds(ROUNDS)).map(|_| test.sibling()));
    let (mut ours, mut our_parts) = (Vec::new(), Vec::new());
    for (round, namespace) in namespaces.iter().enumerate() {
        let name = format!("cadenza-{round}");
        await_contact(&test, &work, round, &refuge);
        place(&test, &work, &fenced(&test, &work, &name), &refuge);
        await_turn_to_cut(&test, &name, round);
        let (cut_at, _cut) = (now(), test.cut(&victim));
        // So that the burst is at its height when the controller must act.
        sleep_until(cut_at + 3000.0);
        crowd::launch(namespace, 0..count, crowd::allocation);
        let total = replacement(&work, &name, cut_at);
        ours.push(total);
        our_parts.push(parts(&test, &name, cut_at, total));
        test.delete(ALLOCATION, &name);
    }
    let over_at = now();
    settle();
    let has_stopped = |name: &&String| {
        let times = |event| work.times(&format!("{name}/"), event);
        times("start").len() > 1 || times("beat").last().is_none_or(|&beat| beat < over_at)
    };
    let stopped = bystanders.iter().filter(has_stopped).count() as f64;
    let circumstance = format!(" during a burst of {count} new Allocations†");
    let mut lines = vec![Line::new(what(&circumstance), "s", &ours).at_most(Target::Each(TARGET))];
    lines.extend(breakdown(&our_parts));
    lines.push(Line::new("Healthy pods that stopped meanwhile, of 5", "", &[stopped]).at_most(Target::Each(0.0)));
    lines.into()
}

pub fn as_schedules_come_due() -> Measurement {
    let test = Alone::start();
    let (work, [victim, refuge], count) = (Workload::new(&test), workers(), size(1000));
    // Kept to the end, since deleting them would be a second burst.
    let namespaces = Vec::from_iter((0..rounds(ROUNDS)).map(|_| test.sibling()));
    let (mut ours, mut our_parts, mut all_made) = (Vec::new(), Vec::new(), Vec::new());
    for (round, namespace) in namespaces.iter().enumerate() {
        let name = format!("cadenza-{round}");
        await_contact(&test, &work, round, &refuge);
        let due_at = ((now() + MINUTE) / MINUTE).ceil() * MINUTE;
        let once = jiff::Timestamp::from_millisecond(due_at as i64).unwrap().strftime("%M %H %d %m *").to_string();
        crowd::apply_all(namespace, 0..count, |number| crowd::schedule(number, &once));
        sleep_until(due_at - 15_000.0);
        place(&test, &work, &fenced(&test, &work, &name), &refuge);
        // So that the runs are being made at full speed when the controller must act.
        assert!(now() < due_at - 4000.0, "the schedules took too long to apply");
        sleep_until(due_at - 4000.0);
        await_turn_to_cut(&test, &name, round);
        let (cut_at, _cut) = (now(), test.cut(&victim));
        let total = replacement(&work, &name, cut_at);
        ours.push(total);
        our_parts.push(parts(&test, &name, cut_at, total));
        crowd::wait_for(namespace, "pods", count);
        all_made.push(seconds_since(due_at));
        test.delete(ALLOCATION, &name);
    }
    let circumstance = format!(" as {count} schedules come due together†");
    let mut lines = vec![Line::new(what(&circumstance), "s", &ours).at_most(Target::Each(TARGET))];
    lines.extend(breakdown(&our_parts));
    lines.push(Line::new("From that time until all their pods exist and are ungated†", "s", &all_made));
    lines.into()
}
