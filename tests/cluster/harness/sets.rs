//! AllocationSets, and the Deployments and StatefulSets to run beside them.

use serde_json::{Value, json};

use super::api::{Kind, condition};
use super::test::{Test, merged};

pub const SET: Kind = Kind("cadenza.dev/v1alpha1", "AllocationSet");
pub const STATEFUL_SET: Kind = Kind("apps/v1", "StatefulSet");

impl Test {
    /// The manifest of a set with these tasks, the trace's volume, pods labelled `app: NAME`, and no minimum healthy
    /// time. `spec` is laid over that.
    pub fn set(&self, name: &str, tasks: &[Value], spec: Value) -> Value {
        let pod = json!({"labels": {"app": name}, "volumes": [self.trace.volume()]});
        let base = json!({"update": {"minHealthyTime": "0s"}, "template": {"spec": {"pod": pod, "tasks": tasks}}});
        json!({"apiVersion": SET.0, "kind": SET.1, "metadata": {"name": name}, "spec": merged(base, spec)})
    }

    /// The same for a Deployment or a StatefulSet with one container.
    pub fn peer(&self, Kind(api_version, kind): Kind, name: &str, container: &Value, spec: Value) -> Value {
        let labels = json!({"app": name});
        let pod = json!({"containers": [container], "volumes": [self.trace.volume()]});
        let base =
            json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": merged(base, spec)})
    }

    /// Waits until a set's status is of its present spec and has this reason, and gives the set.
    #[track_caller]
    pub fn wait_set(&self, name: &str, reason: &str) -> Value {
        self.wait_until(SET, name, reason, |set| {
            condition(set, "Ready")["observedGeneration"] == set["metadata"]["generation"]
                && set["status"]["reason"] == reason
        })
    }

    /// Asks a set to `promote`, `abort` or `restart`, as plain kubectl would, and gives the answer.
    #[track_caller]
    pub fn ask_set(&self, name: &str, request: &str, id: &str) -> Value {
        self.kubectl(&["annotate", "--overwrite", "allocset", name, &format!("cadenza.dev/{request}=id={id}")]);
        self.wait_until(SET, name, "an answer", |set| set["status"][request]["id"] == id)["status"][request].take()
    }
}
