//! Shell scripts and questions that many tests share.

use serde_json::{Value, json};

use crate::harness::*;

/// Marks `NAME start`, then waits for SIGTERM, and marks `NAME term`.
pub fn serve(name: &str) -> String {
    format!("trap 'mark {name} term; exit 0' TERM; mark {name} start; sleep 3600 & wait")
}

/// Marks `NAME start`, then waits for the test to touch `NAME`, and marks `NAME end`.
pub fn work_until_touched(name: &str) -> String {
    format!("mark {name} start; until [ -e $SHARED/{name} ]; do sleep 0.1; done; mark {name} end")
}

/// A poststop, `last`, that marks `last OUTCOME`.
pub fn poststop(test: &Test) -> Value {
    test.task("last", "mark last $CADENZA_OUTCOME", json!({"hook": "Poststop"}))
}

/// Spec fields for an Allocation whose first failure is final.
pub fn no_second_chance(spec: Value) -> Value {
    merged(json!({"restart": {"attempts": 0}, "reschedule": {"attempts": 0}}), spec)
}

pub fn outcomes(allocation: &Value) -> Vec<&str> {
    let tasks = allocation["status"]["tasks"].as_array().into_iter().flatten();
    tasks.map(|task| task["outcome"].as_str().unwrap_or("none")).collect()
}

/// Why each epoch in the history ended.
pub fn endings(allocation: &Value) -> Vec<&str> {
    let history = allocation["status"]["history"].as_array().into_iter().flatten();
    history.map(|epoch| epoch["reason"].as_str().unwrap()).collect()
}

/// The entry for a container in one of a pod's lists, such as `/spec/containers`, or null.
pub fn container<'a>(pod: &'a Value, list: &str, name: &str) -> &'a Value {
    let mut entries = pod.pointer(list).and_then(Value::as_array).into_iter().flatten();
    entries.find(|entry| entry["name"] == name).unwrap_or(&Value::Null)
}

pub fn container_status<'a>(pod: &'a Value, name: &str) -> &'a Value {
    container(pod, "/status/containerStatuses", name)
}

#[track_caller]
pub fn assert_mentions(text: &Value, words: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(words)), "{text} does not mention {words:?}");
}

impl Test {
    #[track_caller]
    pub fn wait_reason(&self, allocation: &str, reason: &str) -> Value {
        self.wait_until(ALLOCATION, allocation, reason, |allocation| allocation["status"]["reason"] == reason)
    }

    #[track_caller]
    pub fn wait_ready_in_epoch(&self, allocation: &str, epoch: u32) -> Value {
        let is_ready = |allocation: &Value| {
            allocation["status"]["epoch"] == epoch && condition(allocation, "Ready")["status"] == "True"
        };
        self.wait_until(ALLOCATION, allocation, &format!("Ready in epoch {epoch}"), is_ready)
    }

    /// Waits until the objects of a kind that match `selector` are exactly these.
    #[track_caller]
    pub fn wait_for_only(&self, kind: Kind, selector: &str, expected: &[&str]) {
        eventually(&format!("{}s {expected:?}", kind.1), || {
            let found = self.list(kind, selector);
            let names: Vec<_> = found.iter().map(|object| object["metadata"]["name"].as_str().unwrap()).collect();
            if names == expected { Ok(()) } else { Err(format!("{names:?}")) }
        });
    }

    pub fn evict(&self, pod: &str) {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
        let file = self.trace.shared("eviction.json");
        std::fs::write(&file, eviction.to_string()).unwrap();
        let path = format!("/api/v1/namespaces/{}/pods/{pod}/eviction", self.namespace);
        self.kubectl(&["create", "--raw", &path, "--filename", file.to_str().unwrap()]);
    }

    /// Asks for a restart, and gives the answer.
    #[track_caller]
    pub fn request_restart(&self, allocation: &str, id: &str, scope: &str) -> Value {
        let annotations = json!({"cadenza.dev/restart": format!("id={id}{scope}")});
        self.patch(ALLOCATION, allocation, &json!({"metadata": {"annotations": annotations}}));
        let is_answered = |allocation: &Value| {
            allocation["status"]["restart"]["id"] == id && allocation["status"]["restart"]["state"] != "Pending"
        };
        self.wait_until(ALLOCATION, allocation, "an answer", is_answered)["status"]["restart"].take()
    }
}
