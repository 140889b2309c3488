//! A web server, and a client that calls it through a Service all the time.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::harness::*;

/// A task or a container that answers with `version`, and serves on for a while once it is told to stop.
pub fn web(test: &Test, version: &str, fields: Value) -> Value {
    let script = format!(
        "mkdir /tmp/www; echo {version} >/tmp/www/index.html; mark start {version} $(hostname)
        trap 'exit 0' TERM; httpd -f -p 8080 -h /tmp/www & wait"
    );
    let usual = json!({
        "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 10},
        "lifecycle": {"preStop": {"sleep": {"seconds": 6}}},
    });
    test.task("web", &script, merged(usual, fields))
}

/// Fields for a task whose image no node has, and that asks no registry.
pub fn mistyped_tag() -> Value {
    json!({"image": "cadenza.local/busybox:tset", "imagePullPolicy": "Never"})
}

pub struct Client<'a> {
    test: &'a Test,
    app: String,
}

impl<'a> Client<'a> {
    /// Makes a Service for the pods labelled `app`, and begins to count once that has answered.
    pub fn start(test: &'a Test, app: &str) -> Self {
        let spec = json!({"selector": {"app": app}, "ports": [{"port": 80, "targetPort": 8080}]});
        let service =
            test.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": app}, "spec": spec}));
        let address = std::net::SocketAddr::new(service["spec"]["clusterIP"].as_str().unwrap().parse().unwrap(), 80);
        let script = format!(
            "call() {{ timeout $1 wget -qO- http://{address}/; }}
            until call 1; do sleep 0.2; done
            while :; do (call 20 || echo failed) >>$SHARED/{app}.calls; sleep 0.1; done"
        );
        test.apply(&test.pod(&format!("{app}-client"), &script, json!({})));
        let client = Self { test, app: app.into() };
        client.wait_for_more();
        client
    }

    fn answers(&self) -> Vec<String> {
        let text = fs::read_to_string(self.test.trace.shared(&format!("{}.calls", self.app))).unwrap_or_default();
        text.lines().map(String::from).collect()
    }

    /// Waits for ten more calls, and gives their answers.
    fn wait_for_more(&self) -> Vec<String> {
        let before = self.answers().len();
        eventually("more calls", || match self.answers().split_off(before) {
            more if more.len() >= 10 => Ok(more),
            more => Err(format!("{more:?}")),
        })
    }

    pub fn failures(&self) -> usize {
        self.answers().iter().filter(|answer| *answer == "failed").count()
    }

    /// Asserts that no call has ever failed, and that the latest were all answered with this version.
    #[track_caller]
    pub fn assert_served(&self, version: &str) {
        eventually(&format!("{} to answer {version}", self.app), || {
            let latest = BTreeSet::from_iter(self.wait_for_more());
            assert_eq!(self.failures(), 0, "calls to {} failed, out of {}", self.app, self.answers().len());
            (latest == [version.to_owned()].into()).then_some(()).ok_or(format!("{latest:?}"))
        });
    }
}

/// The pods labelled `app` that a Service routes to.
pub fn serving(test: &Test, app: &str) -> Vec<Value> {
    let mut pods = test.list(POD, &format!("app={app}"));
    pods.retain(|pod| condition(pod, "Ready")["status"] == "True" && pod["metadata"]["deletionTimestamp"].is_null());
    pods
}

/// The fewest pods that were seen to serve while `work` went on.
pub fn fewest_serving(test: &Test, app: &str, work: impl FnOnce()) -> usize {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut fewest = usize::MAX;
            while !is_done.load(Ordering::Relaxed) {
                fewest = fewest.min(serving(test, app).len());
                thread::sleep(Duration::from_millis(300));
            }
            fewest
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        watcher.join().unwrap()
    })
}

pub fn wait_deployment(test: &Test, name: &str) {
    test.kubectl(&["rollout", "status", &format!("deployment/{name}"), "--timeout=3m"]);
}
