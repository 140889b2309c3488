//! A Nomad agent from `hack/nomad`, for as long as a row needs it.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{eventually, run, try_run};
use crate::meters::field;

pub struct Nomad(());

impl Nomad {
    pub fn start() -> Self {
        let nomad = Self(());
        run("hack/nomad", &["up"]);
        nomad
    }

    /// A raw_exec task. No hook means main.
    pub fn task(name: &str, hook: Option<&str>, command: &[String]) -> Value {
        json!({
            "Name": name,
            "Driver": "raw_exec",
            "Config": {"command": command[0], "args": command[1..]},
            "Lifecycle": hook.map(|hook| json!({"Hook": hook})),
        })
    }

    pub fn submit(&self, name: &str, tasks: &[Value]) {
        let job = json!({"Job": {"ID": name, "Type": "batch", "TaskGroups": [{"Name": "group", "Tasks": tasks}]}});
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, job.to_string()).unwrap();
        run("hack/nomad", &["exec", "nomad", "job", "run", "-detach", "-json", file.path().to_str().unwrap()]);
    }

    pub fn stop(&self, name: &str) {
        run("hack/nomad", &["exec", "nomad", "job", "stop", "-detach", name]);
        eventually("Nomad's helpers to end", || match self.helpers_mib().len() {
            0 => Ok(()),
            count => Err(count.to_string()),
        });
    }

    /// The PSS of each process that the agent has started for its tasks: their executors and log collectors.
    pub fn helpers_mib(&self) -> Vec<f64> {
        let agent = run("hack/nomad", &["pid"]);
        let children = try_run("pgrep", &["-P", agent.trim()]).unwrap_or_default();
        let rollups = children.lines().filter_map(|pid| fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok());
        rollups.filter(|text| !text.is_empty()).map(|text| field(&text, "Pss") / 1024.0).collect()
    }
}

impl Drop for Nomad {
    fn drop(&mut self) {
        if let Err(error) = try_run("hack/nomad", &["down"]) {
            eprintln!("Nomad did not stop: {error}");
        }
    }
}
