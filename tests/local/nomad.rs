//! Nomad itself, beside what is converted from its jobs. These need root and `hack/tools bench`, so `make soak` runs them.

use std::fs;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{eventually, free_port};
use crate::scenario::{Scenario, each_scenario};

/// Runs a verb of `hack/nomad`, and gives its output.
#[track_caller]
fn agent(arguments: &[&str]) -> String {
    let root = env!("CARGO_MANIFEST_DIR");
    let mut command = Command::new(format!("{root}/hack/nomad"));
    let output = command
        .args(arguments)
        .current_dir(format!("{root}/tests/jobs"))
        .env("CADENZA_CLUSTER", "jobs")
        .output()
        .unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn nomad(line: &str) -> String {
    agent(&Vec::from_iter(["exec", "nomad"].into_iter().chain(line.split(' '))))
}

struct Agent;

impl Drop for Agent {
    fn drop(&mut self) {
        agent(&["down"]);
    }
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.into_iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key, without_nulls(it))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

fn play(name: &str) {
    let (scenario, folder) = (Scenario::load(name, free_port()), tempfile::tempdir().unwrap());
    let (file, trace) =
        (folder.path().join("job.nomad"), || fs::read_to_string(folder.path().join("trace")).unwrap_or_default());
    let job = scenario.job(
        name,
        folder.path().to_str().unwrap(),
        ["driver = \"raw_exec\"", "command = \"busybox\"\nargs", "static"],
    );
    fs::write(&file, job).unwrap();
    nomad(&format!("job run -detach {}", file.display()));
    let allocation = || serde_json::from_str::<Value>(&nomad(&format!("job allocs -json {name}"))).unwrap()[0].take();
    for action in &scenario.actions {
        eventually(&action.after, || trace().lines().any(|line| line == action.after).then_some(()));
        let id = allocation()["ID"].as_str().unwrap().to_owned();
        match action.patch["metadata"]["annotations"]["cadenza.dev/restart"].as_str().and_then(|it| it.split_once(','))
        {
            None => nomad(&format!("job stop -detach {name}")),
            Some((_, "scope=all-tasks")) => nomad(&format!("alloc restart -all-tasks {id}")),
            Some((_, task)) => nomad(&format!("alloc restart -{task} {id}")),
        };
    }
    if scenario.expect.phase == "Running" {
        eventually("the steady state", || scenario.trace_differences(&trace()).is_empty().then_some(()));
        std::thread::sleep(Duration::from_secs(2));
    } else {
        let has_ended = |states: &serde_json::Map<String, Value>| states.values().all(|task| task["State"] == "dead");
        eventually(name, || allocation()["TaskStates"].as_object().is_some_and(has_ended).then_some(()));
    }
    let expected = scenario.expect.phase.to_lowercase().replace("stopped", "complete");
    assert_eq!(
        (&allocation()["ClientStatus"], scenario.trace_differences(&trace())),
        (&json!(expected), vec![]),
        "{name}"
    );
    nomad(&format!("job stop -detach -purge {name}"));
}

#[test]
#[ignore = "it runs a Nomad agent"]
fn nomad_evaluates_the_sample_job_as_recorded_and_runs_each_scenario_as_expected() {
    let _agent = Agent;
    agent(&["up"]);
    let read = |text: &str| without_nulls(serde_json::from_str(text).unwrap());
    assert_eq!(read(&nomad("job run -output shop.nomad.hcl")), read(include_str!("../jobs/shop.json")));
    macro_rules! on_nomad {
        ($name:ident) => {
            play(stringify!($name));
        };
    }
    each_scenario!(on_nomad, restart_requests);
}
