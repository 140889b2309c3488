//! The same container in a plain pod and as a task, side by side. `docs/limits.md` lists what differs.

mod fields;
mod files;
mod hooks;
mod probes;
mod process;
mod signals;

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::container_status;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    Plain,
    Ours,
}

/// Containers and a pod's fields, to run on either side. The container that matters is called `app`.
#[derive(Clone)]
struct Case {
    name: &'static str,
    /// `Service` or `Batch`.
    kind: &'static str,
    pod: Value,
    /// The init containers, which become prestarts in the way that the refusal of `initContainers` says.
    init: Vec<Value>,
    containers: Vec<Value>,
}

/// A case on one side. Its containers have its name in `$WHO`.
struct Twin<'a> {
    test: &'a Test,
    side: Side,
    name: String,
}

impl Case {
    fn new(name: &'static str, kind: &'static str, app: Value) -> Self {
        Self { name, kind, pod: json!({}), init: Vec::new(), containers: vec![app] }
    }

    fn manifest(&self, test: &Test, side: Side, name: &str) -> Value {
        let who = |container: &Value| merged(container.clone(), json!({"env": [{"name": "WHO", "value": name}]}));
        let (init, containers) = (self.init.iter().map(who), self.containers.iter().map(who));
        if side == Side::Plain {
            let policy = if self.kind == "Batch" { "Never" } else { "Always" };
            let spec = json!({"restartPolicy": policy, "volumes": [test.trace.volume()],
                "initContainers": Vec::from_iter(init), "containers": Vec::from_iter(containers)});
            let spec = merged(spec, self.pod.clone());
            return json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec});
        }
        let prestarts = init.enumerate().map(|(place, container)| {
            let previous = self.init[..place].last().map(|task| json!({"task": task["name"], "state": "Succeeded"}));
            merged(container, json!({"hook": "Prestart", "after": Vec::from_iter(previous)}))
        });
        let restart = json!({"attempts": if self.kind == "Batch" { 0 } else { 9 }, "delay": "1s"});
        let tasks = Vec::from_iter(prestarts.chain(containers));
        test.allocation(name, json!({"type": self.kind, "restart": restart, "pod": self.pod, "tasks": tasks}))
    }

    fn start<'a>(&self, test: &'a Test, side: Side) -> Twin<'a> {
        let name = format!("{}-{side:?}", self.name).to_lowercase();
        test.apply(&self.manifest(test, side, &name));
        Twin { test, side, name }
    }

    /// Plays a story on both sides at once, and gives what it found, which must be the same.
    #[track_caller]
    fn compare<T: PartialEq + std::fmt::Debug + Send>(&self, test: &Test, story: impl Fn(&Twin) -> T + Sync) -> T {
        let [plain, ours] = std::thread::scope(|scope| {
            let story = &story;
            let play = |side| scope.spawn(move || story(&self.start(test, side)));
            [Side::Plain, Side::Ours].map(play).map(|thread| thread.join().expect(self.name))
        });
        assert_eq!(ours, plain, "in the case {}, ours is on the left", self.name);
        ours
    }
}

impl Twin<'_> {
    fn pod_name(&self) -> String {
        if self.side == Side::Plain { self.name.clone() } else { self.test.pod_of(&self.name) }
    }

    fn pod(&self) -> Value {
        self.test.get(POD, &self.pod_name())
    }

    /// Waits for the pod's end, and gives its phase, and the exit code and the log of `app`.
    fn outcome(&self) -> (Value, Value, String) {
        let has_ended = |pod: &Value| matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
        let pod = self.test.wait_until(POD, &self.pod_name(), "its end", has_ended);
        let code = &container_status(&pod, "app")["state"]["terminated"]["exitCode"];
        (pod["status"]["phase"].clone(), code.clone(), self.test.kubectl(&["logs", &self.pod_name(), "-c", "app"]))
    }

    /// The log of `app`, once it has succeeded.
    fn log(&self) -> String {
        let (phase, _, log) = self.outcome();
        assert_eq!(phase, "Succeeded", "{}: {log}", self.name);
        log
    }

    /// What its containers have marked with `mark $WHO WORDS`.
    fn marks(&self) -> Vec<String> {
        let prefix = format!("{} ", self.name);
        self.test.trace.lines().iter().filter_map(|line| line.strip_prefix(&prefix)).map(String::from).collect()
    }

    #[track_caller]
    fn wait_for(&self, mark: &str, count: usize) {
        self.test.trace.wait_for_count(&format!("{} {mark}", self.name), count);
    }

    #[track_caller]
    fn wait_ready(&self, is_ready: bool) -> Value {
        let wanted = if is_ready { "True" } else { "False" };
        self.test.wait_until(POD, &self.pod_name(), wanted, |pod| condition(pod, "Ready")["status"] == wanted)
    }

    /// How often `app` was restarted in its pod.
    fn restarts(&self) -> Value {
        match self.side {
            Side::Plain => container_status(&self.pod(), "app")["restartCount"].clone(),
            Side::Ours => task_status(&self.test.get(ALLOCATION, &self.name), "app")["restarts"].clone(),
        }
    }

    #[track_caller]
    fn wait_restarts(&self, count: usize) {
        eventually("a restart", || (self.restarts() == count).then_some(()).ok_or_else(|| self.restarts().to_string()));
    }

    fn exec(&self, script: &str) -> String {
        self.test.processes(&self.pod_name(), "app");
        self.test.kubectl(&["exec", &self.pod_name(), "-c", "app", "--", "sh", "-c", script])
    }

    /// Deletes the pod, with no successor, and waits until it has gone.
    fn delete(&self) {
        let pod = self.pod_name();
        if self.side == Side::Ours {
            self.test.delete(ALLOCATION, &self.name);
        } else {
            self.test.delete(POD, &pod);
        }
        self.test.wait_gone(POD, &pod);
    }
}

/// A script that marks `start` and `term`, and runs until then.
const SERVE: &str = "trap 'mark $WHO term; exit 0' TERM; mark $WHO start; while :; do sleep 3600 & wait; done";

/// A hook or a probe that runs a script, with `mark` and `$SHARED`.
fn exec(test: &Test, script: &str) -> Value {
    json!({"exec": {"command": ["sh", "-c", format!("{}; {script}", test.trace.prelude())]}})
}
