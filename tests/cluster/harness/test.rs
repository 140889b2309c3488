//! One test's namespace and trace. The namespace is deleted afterwards, and described first if the test failed.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::api::{ALLOCATION, Api, Kind};
use super::command::{run, try_run};
use super::faults::{CONTROLLER_NAMESPACE, CONTROLLER_SELECTOR};
use super::lock::ClusterLock;
use super::trace::Trace;
use super::wait::eventually;

pub const BUSYBOX: &str = "cadenza.local/busybox:test";

pub struct Test {
    pub trace: Trace,
    api: Api,
    lock: Arc<ClusterLock>,
}

impl Deref for Test {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Test {
    /// Call it once in a test; a second call could wait for a writer that waits for the first. See [`Test::sibling`].
    pub fn start() -> Self {
        Self::holding(Arc::new(ClusterLock::shared()))
    }

    /// Another namespace for the same test.
    pub fn sibling(&self) -> Self {
        Self::holding(self.lock.clone())
    }

    pub(super) fn holding(lock: Arc<ClusterLock>) -> Self {
        let namespace = fresh_name();
        let test = Self { trace: Trace::create(&namespace), api: Api::in_namespace(&namespace), lock };
        test.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}));
        test.wait_until(Kind("v1", "ServiceAccount"), "default", "to exist", |_| true);
        test
    }

    /// A busybox task, or container, that runs `script` with `mark`, `$SHARED` and `$POD_UID`, and has `fields` too.
    pub fn task(&self, name: &str, script: &str, fields: Value) -> Value {
        // The kubelet would read `$$` as `$`, and `$(NAME)` as a variable.
        let script = format!("{}\n{script}", self.trace.prelude()).replace('$', "$$");
        let task = json!({
            "name": name,
            "image": BUSYBOX,
            "command": ["sh", "-c", script],
            "env": [{"name": "POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}],
            "volumeMounts": [self.trace.mount()],
        });
        merged(task, fields)
    }

    /// The manifest of an Allocation with this `spec` and the trace's volume.
    pub fn allocation(&self, name: &str, spec: Value) -> Value {
        let spec = merged(json!({"pod": {"volumes": [self.trace.volume()]}}), spec);
        json!({"apiVersion": ALLOCATION.0, "kind": ALLOCATION.1, "metadata": {"name": name}, "spec": spec})
    }

    /// The manifest of a plain pod whose one container, `main`, runs `script`.
    pub fn pod(&self, name: &str, script: &str, spec: Value) -> Value {
        let base = json!({
            "containers": [self.task("main", script, json!({}))],
            "volumes": [self.trace.volume()],
            "terminationGracePeriodSeconds": 1,
        });
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": merged(base, spec)})
    }

    /// Waits for an Allocation to have a pod, and gives the name of its current one.
    #[track_caller]
    pub fn pod_of(&self, allocation: &str) -> String {
        let found =
            self.wait_until(ALLOCATION, allocation, "a pod", |allocation| allocation["status"]["podName"].is_string());
        found["status"]["podName"].as_str().unwrap().into()
    }

    /// The API as a pod of this ServiceAccount sees it, with a token bound to that pod.
    pub fn as_pod(&self, pod: &str, account: &str) -> Api {
        let token = self.kubectl(&["create", "token", account, "--bound-object-kind=Pod", "--bound-object-name", pod]);
        Api::connect(&self.namespace, Some(token.trim()))
    }

    /// The API as a ServiceAccount sees it, with a token bound to nothing.
    pub fn as_account(&self, account: &str) -> Api {
        Api::connect(&self.namespace, Some(self.kubectl(&["create", "token", account]).trim()))
    }

    pub fn try_kubectl(&self, arguments: &[&str]) -> Result<String, String> {
        try_run("kubectl", &[&["--namespace", &self.namespace], arguments].concat())
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        if arguments.first() == Some(&"logs") {
            // The kubelet serves a log only once its own status has the container, and ours may be ahead of that.
            return eventually("a log", || self.try_kubectl(arguments));
        }
        run("kubectl", &[&["--namespace", &self.namespace], arguments].concat())
    }

    fn describe(&self) {
        let ask = |arguments: &[&str]| self.try_kubectl(&[arguments, &["--request-timeout=10s"]].concat());
        let show = |arguments: &[&str]| {
            eprintln!("--- kubectl {}\n{}", arguments.join(" "), ask(arguments).unwrap_or_else(|error| error));
        };
        eprintln!("=== namespace {}\n--- trace\n{}", self.namespace, self.trace.lines().join("\n"));
        show(&["get", "allocations", "--output=yaml"]);
        show(&["get", "allocationsets,cronallocations", "--output=jsonpath={.items[*].status}"]);
        show(&["get", "pods", "--output=wide"]);
        show(&["events"]);
        for pod in ask(&["get", "pods", "--output=name"]).unwrap_or_default().lines().take(10) {
            show(&["logs", pod, "--all-containers", "--prefix", "--ignore-errors", "--tail=50"]);
        }
        let controllers = ["logs", "--namespace", CONTROLLER_NAMESPACE, "--selector", CONTROLLER_SELECTOR];
        let log = ask(&[&controllers[..], &["--tail=5000"]].concat()).unwrap_or_default();
        let lines: Vec<_> = log.lines().filter(|line| line.contains(&self.namespace)).collect();
        eprintln!("--- the controller, on this namespace\n{}", lines[lines.len().saturating_sub(50)..].join("\n"));
    }
}

impl Drop for Test {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.describe();
        }
        let delete = ["delete", "namespace", &self.namespace, "--wait=false", "--ignore-not-found"];
        super::faults::finish(try_run("kubectl", &[&delete[..], &["--request-timeout=30s"]].concat()));
    }
}

/// Part of the test's name, and a suffix that no other test or run has.
///
/// It has at most 42 characters, so that `a.b.NAME.svc.cluster.local` fits the 64 of a host's name.
fn fresh_name() -> String {
    static MADE: AtomicU32 = AtomicU32::new(0);
    let thread = std::thread::current();
    let words = thread.name().unwrap_or("test").to_lowercase().replace("::", "-");
    let words: String = words.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(26).collect();
    let second = jiff::Timestamp::now().as_second() % 0x1_0000;
    format!("{}-{second:x}-{:x}-{}", words.trim_matches('-'), std::process::id(), MADE.fetch_add(1, Ordering::Relaxed))
}

/// `extra` laid over `base`. Maps merge, and `env`, `volumes` and `volumeMounts` add up; all else is replaced.
pub fn merged(base: Value, extra: Value) -> Value {
    let (mut base, extra) = match (base, extra) {
        (Value::Object(base), Value::Object(extra)) => (base, extra),
        (_, extra) => return extra,
    };
    for (key, value) in extra {
        let adds_up = matches!(key.as_str(), "env" | "volumes" | "volumeMounts");
        let value = match (base.remove(&key).unwrap_or_default(), value) {
            (Value::Array(old), Value::Array(new)) if adds_up => [old, new].concat().into(),
            (old, new) => merged(old, new),
        };
        base.insert(key, value);
    }
    base.into()
}

/// A task's entry in an Allocation's status, or null.
pub fn task_status<'a>(allocation: &'a Value, name: &str) -> &'a Value {
    let mut tasks = allocation["status"]["tasks"].as_array().into_iter().flatten();
    tasks.find(|task| task["name"] == name).unwrap_or(&Value::Null)
}
