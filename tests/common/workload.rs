//! Tasks that run the `stamp` program, and the times that they leave in the trace. Every node shares the driver's
//! kernel, and so its clock. Times are in milliseconds.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::harness::{POD, Test, eventually, merged};

/// Where the kubelet puts the pod's UID in a label.
pub const POD_UID: &str = "$(POD_UID)";

pub const MINUTE: f64 = 60_000.0;

/// A time that an object has.
pub fn millis(time: &Value) -> f64 {
    time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_duration().as_secs_f64() * 1000.0
}

pub fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64() * 1000.0
}

pub fn sleep_until(time: f64) {
    std::thread::sleep(Duration::from_secs_f64((time - now()).max(0.0) / 1000.0));
}

pub fn seconds_since(time: f64) -> f64 {
    (now() - time) / 1000.0
}

/// Lets what has just started or ended stop using the processors.
pub fn settle() {
    std::thread::sleep(Duration::from_secs(1));
}

pub struct Stamp {
    pub label: String,
    pub event: String,
    pub time: f64,
}

pub struct Workload<'a>(&'a Test);

impl<'a> Workload<'a> {
    pub fn new(test: &'a Test) -> Self {
        let program = std::env::var("CADENZA_STAMP").expect("hack/bench and hack/chaos set CADENZA_STAMP");
        std::fs::copy(program, test.trace.shared("stamp")).unwrap();
        Self(test)
    }

    /// For a container. In `steps`, `$SHARED` is the trace's shared folder.
    pub fn command(&self, label: &str, steps: &str) -> Vec<String> {
        command("/trace/shared", label, steps)
    }

    pub fn host_command(&self, label: &str, steps: &str) -> Vec<String> {
        command(self.0.trace.shared("").to_str().unwrap(), label, steps)
    }

    /// A task or a container, whose label is `OWNER/NAME`.
    pub fn task(&self, owner: &str, name: &str, steps: &str, fields: Value) -> Value {
        self.0.task(name, "", merged(json!({"command": self.command(&format!("{owner}/{name}"), steps)}), fields))
    }

    /// An Allocation that ends when its tasks have.
    pub fn batch(&self, name: &str, tasks: &[Value]) -> Value {
        self.0.allocation(name, json!({"type": "Batch", "tasks": tasks}))
    }

    /// A plain pod that ends when its containers have.
    pub fn pod(&self, name: &str, init: &[Value], main: Value) -> Value {
        self.0.pod(name, "", json!({"restartPolicy": "Never", "initContainers": init, "containers": [main]}))
    }

    pub fn stamps(&self) -> Vec<Stamp> {
        let parse = |line: &String| {
            let [label, event, time] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("no stamp: {line}") };
            Stamp { label: label.into(), event: event.into(), time: time.parse::<f64>().unwrap() / 1e6 }
        };
        self.0.trace.lines().iter().map(parse).collect()
    }

    /// The times of an event, for every label that begins with `prefix`.
    pub fn times(&self, prefix: &str, event: &str) -> Vec<f64> {
        let stamps = self.stamps().into_iter();
        stamps.filter(|stamp| stamp.label.starts_with(prefix) && stamp.event == event).map(|stamp| stamp.time).collect()
    }

    /// Waits for an event to have happened `count` times, and gives the time of that one.
    #[track_caller]
    pub fn nth_time(&self, prefix: &str, event: &str, count: usize) -> f64 {
        eventually(&format!("{event} number {count} of {prefix}"), || {
            let times = self.times(prefix, event);
            times.get(count - 1).copied().ok_or_else(|| format!("{} of them", times.len()))
        })
    }

    #[track_caller]
    pub fn time(&self, label: &str, event: &str) -> f64 {
        self.nth_time(label, event, 1)
    }

    pub fn wait_for_containers(&self, pod: &str) {
        self.0.wait_until(POD, pod, "every container running", |pod| {
            let statuses = pod["status"]["containerStatuses"].as_array();
            statuses.is_some_and(|all| all.iter().all(|status| status["state"]["running"].is_object()))
        });
    }

    /// Waits for a pod or an Allocation to be over, so that it does not disturb the next measurement.
    pub fn finish(&self, manifest: &Value) {
        let name = manifest["metadata"]["name"].as_str().unwrap();
        let pod = if manifest["kind"] == "Pod" { name.into() } else { self.0.pod_of(name) };
        self.0.wait_phase(POD, &pod, "Succeeded");
    }
}

fn command(shared: &str, label: &str, steps: &str) -> Vec<String> {
    let steps = steps.split_whitespace().map(|step| step.replace("$SHARED", shared));
    [format!("{shared}/stamp"), format!("{shared}/../trace"), label.into()].into_iter().chain(steps).collect()
}
