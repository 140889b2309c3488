//! Random valid specs, with short timings so that a minute holds many events.

use serde_json::{Value, json};

use super::rng::Rng;

/// The objects that gates may wait for.
pub const AWAITED: [&str; 2] = ["first", "second"];

/// In the order of the stages: a hook, and whether it is a sidecar.
const ROLES: [(Option<&str>, bool); 6] = [
    (Some("Prestart"), false),
    (Some("Prestart"), true),
    (None, false),
    (Some("Poststart"), false),
    (Some("Poststart"), true),
    (Some("Poststop"), false),
];
const MAIN: usize = 2;

pub fn plain_service() -> Value {
    json!({"tasks": [{"name": "main", "image": "app:1", "command": ["work"]}]})
}

pub fn draw(rng: &mut Rng) -> Value {
    let is_batch = rng.one_in(3);
    let mut roles: Vec<_> = (0..rng.below(4)).map(|_| rng.pick(&[0, 0, 1, 2, 3, 4, 5])).chain([MAIN]).collect();
    roles.sort_unstable();
    let mut tasks = Vec::new();
    for role in roles {
        let task = draw_task(rng, ROLES[role], &tasks, is_batch);
        tasks.push(task);
    }
    let mut spec = json!({"type": if is_batch { "Batch" } else { "Service" }, "restart": draw_restart(rng)});
    if rng.one_in(12) {
        hold_containers(&mut tasks);
        spec["pod"] = json!({"volumes": [{"name": "data", "emptyDir": {}}]});
    }
    spec["tasks"] = Value::Array(tasks);
    spec["reschedule"] = json!({"delay": "1s", "maxDelay": "4s"});
    if rng.one_in(if is_batch { 2 } else { 6 }) {
        spec["reschedule"]["attempts"] = rng.below(4).into();
    }
    if rng.one_in(8) {
        spec["reschedule"]["onDisruption"] = "Fail".into();
    }
    if rng.one_in(2) {
        spec["disconnect"] = json!({"stopAfter": rng.pick(&["5s", "10s", "12s"]), "grace": rng.pick(&["1s", "4s"])});
    }
    if rng.one_in(6) {
        spec["waitFor"] = draw_gates(rng);
    }
    spec
}

/// Has each task mount what the first may write, so that those which follow it are held.
fn hold_containers(tasks: &mut [Value]) {
    for (index, task) in tasks.iter_mut().enumerate() {
        task["volumeMounts"] = json!([{"name": "data", "mountPath": "/data", "subPath": "a".repeat(index)}]);
    }
}

fn draw_hook(rng: &mut Rng) -> Value {
    rng.pick(&[
        json!({"exec": {"command": ["true"]}}),
        json!({"httpGet": {"port": 80}}),
        json!({"sleep": {"seconds": 3}}),
    ])
}

pub fn draw_restart(rng: &mut Rng) -> Value {
    let mode = rng.pick(&["Fail", "Fail", "Delay"]);
    json!({"attempts": 1 + rng.below(2), "interval": "20s", "delay": rng.pick(&["0s", "1s"]), "mode": mode})
}

fn draw_gates(rng: &mut Rng) -> Value {
    let mut gate = json!({"apiVersion": "batch/v1", "kind": "Job", "name": rng.pick(&AWAITED)});
    if rng.one_in(2) {
        gate["timeout"] = "4s".into();
    }
    json!([gate])
}

fn draw_checks(rng: &mut Rng) -> Value {
    let mut check = json!({"name": "up", "interval": "5s", "checkRestart": {"limit": 1, "grace": "2s"}});
    if rng.one_in(2) {
        check["tcp"] = json!({"port": 80});
    } else {
        check["exec"] = json!({"command": ["true"]});
    }
    json!([check])
}

fn draw_task(rng: &mut Rng, (hook, sidecar): (Option<&str>, bool), earlier: &[Value], is_batch: bool) -> Value {
    let name = format!("{}-{}", hook.unwrap_or("main").to_lowercase(), earlier.len());
    let mut task = json!({"name": name, "image": "app:1", "killTimeout": rng.pick(&["0s", "2s", "8s"])});
    let mut set = |field: &str, value: Option<Value>| value.into_iter().for_each(|value| task[field] = value);
    let ends = !sidecar && (hook.is_some() || is_batch);
    let is_poststop = hook == Some("Poststop");
    set("hook", hook.map(Value::from));
    set("sidecar", sidecar.then_some(true.into()));
    set("command", (!rng.one_in(10)).then(|| json!(["work"])));
    set("timeout", (is_poststop || (ends && rng.one_in(4))).then(|| "6s".into()));
    set("lifecycle", rng.one_in(8).then(|| json!({rng.pick(&["postStart", "preStop"]): draw_hook(rng)})));
    if is_poststop {
        return task;
    }
    let may_lead = hook.is_none() && earlier.iter().all(|task| task["leader"].is_null());
    set("leader", (may_lead && rng.one_in(4)).then_some(true.into()));
    set("shutdownDelay", rng.one_in(5).then(|| "2s".into()));
    set("waitFor", rng.one_in(8).then(|| draw_gates(rng)));
    set("checks", (!ends && rng.one_in(4)).then(|| draw_checks(rng)));
    let probe = || json!({"tcpSocket": {"port": 80}, "periodSeconds": 5, "failureThreshold": 2});
    set(rng.pick(&["startupProbe", "readinessProbe", "livenessProbe"]), (!ends && rng.one_in(10)).then(probe));
    if !earlier.is_empty() && rng.one_in(2) {
        let awaited = &earlier[rng.index(earlier.len())];
        let ends = awaited["sidecar"].is_null() && (is_batch || !awaited["hook"].is_null());
        let state = if !awaited["checks"].is_null() {
            "Healthy"
        } else if ends && awaited["leader"].is_null() && !rng.one_in(4) {
            "Succeeded"
        } else {
            "Started"
        };
        set("after", Some(json!([{"task": awaited["name"], "state": state}])));
    }
    task
}
