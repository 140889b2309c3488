//! Loads the files of `tests/scenarios` and judges a run by them, both under `cadenza run` and on a cluster.
//!
//! A task's `script` runs under busybox. In it, `$SHARED` is a folder that all tasks share, and `mark WORDS` appends a
//! line to the trace, `$SHARED/trace`. Judge a final phase once it is reached, and Running once it has held for 2 s.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

/// The port that a scenario's server listens on, as written in its file.
const PORT: &str = "18081";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    spec: Value,
    #[serde(default)]
    pub actions: Vec<Action>,
    pub expect: Expectation,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Action {
    /// It is due once this line is in the trace.
    pub after: String,
    /// A merge patch for the Allocation.
    pub patch: Value,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    pub phase: String,
    tasks: BTreeMap<String, Task>,
    /// The first occurrence of each left line comes before that of its right line.
    #[serde(default)]
    order: Vec<(String, String)>,
    /// How often, exactly, each line occurs.
    counts: BTreeMap<String, usize>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Task {
    state: String,
    outcome: Option<String>,
    #[serde(default)]
    restarts: u32,
}

impl Scenario {
    /// `name` has `_` or `-` between its words. Any server in the scenario will listen on `port`.
    pub fn load(name: &str, port: u16) -> Self {
        let path = format!("{}/tests/scenarios/{}.yaml", env!("CARGO_MANIFEST_DIR"), name.replace('_', "-"));
        let text = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
        serde_saphyr::from_str(&text.replace(PORT, &port.to_string())).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// The Allocation's spec. `image` has busybox, and `shared` is where the tasks find their folder.
    pub fn spec(&self, image: &str, shared: &str) -> Value {
        let mut spec = self.spec.clone();
        spec["reschedule"] = json!({"attempts": 0});
        for task in spec["tasks"].as_array_mut().unwrap().iter_mut().map(|task| task.as_object_mut().unwrap()) {
            let script = task.remove("script").unwrap();
            let script = format!("mark() {{ echo \"$*\" >> \"$SHARED/trace\"; }}\n{}", script.as_str().unwrap());
            task.insert("image".into(), json!(image));
            task.insert("command".into(), json!(["busybox", "sh", "-c", script]));
            task.insert("env".into(), json!([{"name": "SHARED", "value": shared}]));
            task.entry("killTimeout").or_insert(json!("5s"));
        }
        spec
    }

    /// The same as a Nomad job. `driver` is the lines that begin each task, and `config` those of its config, which end
    /// with the name of the attribute that takes the shell's arguments. `port` is the attribute of the check's port.
    pub fn job(&self, name: &str, shared: &str, [driver, config, port]: [&str; 3]) -> String {
        let spec = self.spec("", shared);
        let lower = |value: &Value| value.to_string().to_lowercase();
        let restart = |policy: &Value| {
            let fields = policy.as_object().into_iter().flatten();
            format!("restart {{\n{}}}\n", String::from_iter(fields.map(|(key, it)| format!("{key} = {}\n", lower(it)))))
        };
        let mut group = restart(&spec["restart"]) + "reschedule {\nattempts = 0\nunlimited = false\n}\n";
        for task in spec["tasks"].as_array().unwrap() {
            let (script, signal) = (&task["command"][3], task["killSignal"].as_str().unwrap_or("SIGTERM"));
            let mut body = format!("{driver}\nconfig {{\n{config} = [\"sh\", \"-c\", {script}]\n}}\n");
            body += &format!("env {{ SHARED = {shared:?} }}\nleader = {}\n", task["leader"] == true);
            body += &format!("kill_signal = {signal:?}\nkill_timeout = {}\n", task["killTimeout"]);
            if let Some(hook) = task.get("hook") {
                body += &format!("lifecycle {{\nhook = {}\nsidecar = {}\n}}\n", lower(hook), task["sidecar"] == true);
            }
            body.extend(task.get("restart").map(restart));
            if let Some(check) = task.pointer("/checks/0") {
                let [http, interval, timeout, again] =
                    ["http", "interval", "timeout", "checkRestart"].map(|it| &check[it]);
                group += &format!("network {{\nport \"web\" {{ {port} = {} }}\n}}\n", http["port"]);
                body += &format!(
                    "service {{\nname = \"web\"\nprovider = \"nomad\"\nport = \"web\"\ncheck {{\ntype = \"http\"\npath = {}\n\
                     interval = {interval}\ntimeout = {timeout}\ncheck_restart {{\nlimit = {}\ngrace = {}\n}}\n}}\n}}\n",
                    http["path"], again["limit"], again["grace"],
                );
            }
            group += &format!("task {} {{\n{body}}}\n", task["name"]);
        }
        format!("job {name:?} {{\ntype = {}\ngroup \"group\" {{\n{group}}}\n}}\n", lower(&spec["type"]))
    }

    /// Every way in which a run differs from the expectation. `status` has `phase` and `tasks`, as an Allocation's does.
    pub fn differences(&self, status: &Value, trace: &str) -> Vec<String> {
        let mut differences = Vec::new();
        if status["phase"] != self.expect.phase {
            differences.push(format!("the phase is {}, not {}", status["phase"], self.expect.phase));
        }
        for (name, expected) in &self.expect.tasks {
            let task = status["tasks"].as_array().into_iter().flatten().find(|task| task["name"] == *name);
            let task = task.map(|task| Task::deserialize(task).unwrap());
            if task.as_ref() != Some(expected) {
                differences.push(format!("task {name} is {task:?}, not {expected:?}"));
            }
        }
        differences.extend(self.trace_differences(trace));
        differences
    }

    /// Every way in which what the tasks did differs from the expectation.
    pub fn trace_differences(&self, trace: &str) -> Vec<String> {
        let mut differences = Vec::new();
        let first = |wanted: &str| trace.lines().position(|line| line == wanted);
        for (earlier, later) in &self.expect.order {
            if first(earlier).zip(first(later)).is_none_or(|(earlier, later)| earlier >= later) {
                differences.push(format!("{earlier:?} does not come before {later:?}"));
            }
        }
        for (wanted, expected) in &self.expect.counts {
            let count = trace.lines().filter(|line| line == wanted).count();
            if count != *expected {
                differences.push(format!("{wanted:?} occurs {count} times, not {expected}"));
            }
        }
        differences
    }
}

/// Calls `$test!(name)` for each scenario; with `, restart_requests`, also for those that need an API server.
macro_rules! each_scenario {
    ($test:ident, restart_requests) => {
        each_scenario!($test);
        $test!(restart_all);
        $test!(restart_task);
    };
    ($test:ident) => {
        $test!(check_restart);
        $test!(failed_init);
        $test!(failed_poststart);
        $test!(init_retries);
        $test!(init_sidecar_main);
        $test!(kill_signal);
        $test!(kill_timeout);
        $test!(leader_exit);
        $test!(main_only);
        $test!(many_inits);
        $test!(poststart_ephemeral_and_sidecar);
        $test!(poststart_outlives_main);
        $test!(poststop_after_failed_main);
        $test!(poststop_after_stop);
        $test!(poststop_after_success);
        $test!(restart_mode_delay);
        $test!(restart_mode_fail);
        $test!(service_main_exits_zero);
        $test!(service_steady);
        $test!(sidecar_crash_loop);
        $test!(stop_during_init);
        $test!(stop_kill_order);
        $test!(two_mains_one_fails);
    };
}
pub(crate) use each_scenario;

#[test]
fn every_scenario_file_is_listed() {
    let mut listed = Vec::new();
    macro_rules! list {
        ($name:ident) => {
            listed.extend([format!("{}.yaml", stringify!($name).replace('_', "-"))]);
        };
    }
    each_scenario!(list, restart_requests);
    listed.sort();
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scenarios")).unwrap();
    let mut files: Vec<_> = folder.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    files.sort();
    assert_eq!(listed, files);
}

#[test]
fn the_judge_finds_a_wrong_phase_outcome_order_and_count() {
    let scenario = Scenario::load("main-only", 1);
    let status =
        |phase, outcome| json!({"phase": phase, "tasks": [{"name": "app", "state": "Terminated", "outcome": outcome}]});
    assert_eq!(scenario.differences(&status("Complete", "Succeeded"), "app start\napp end\n"), [""; 0]);
    assert_eq!(scenario.differences(&status("Failed", "Killed"), "app end\napp start\napp start\n").len(), 4);
}
