//! CronAllocations, and the CronJobs to run beside them.

use serde_json::{Value, json};

use super::api::Kind;
use super::test::{Test, merged};

pub const CRON: Kind = Kind("cadenza.dev/v1alpha1", "CronAllocation");
pub const CRON_JOB: Kind = Kind("batch/v1", "CronJob");

impl Test {
    /// The manifest of a schedule with these tasks and the trace's volume. `spec` is laid over that.
    pub fn cron(&self, name: &str, schedule: &str, tasks: &[Value], spec: Value) -> Value {
        let template = json!({"pod": {"volumes": [self.trace.volume()]}, "tasks": tasks});
        let base = json!({"schedule": schedule, "template": {"spec": template}});
        json!({"apiVersion": CRON.0, "kind": CRON.1, "metadata": {"name": name}, "spec": merged(base, spec)})
    }

    /// The same for a CronJob with one container, which is due every minute.
    pub fn cron_job(&self, name: &str, container: &Value, spec: Value) -> Value {
        let pod = json!({"containers": [container], "volumes": [self.trace.volume()], "restartPolicy": "Never"});
        let base = json!({"schedule": "* * * * *", "jobTemplate": {"spec": {"template": {"spec": pod}}}});
        json!({"apiVersion": CRON_JOB.0, "kind": CRON_JOB.1, "metadata": {"name": name}, "spec": merged(base, spec)})
    }

    /// Waits until a schedule's status is of its present spec and passes `check`, and gives that status.
    #[track_caller]
    pub fn wait_cron(&self, name: &str, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        let is_met = |cron: &Value| {
            cron["status"]["observedGeneration"] == cron["metadata"]["generation"] && check(&cron["status"])
        };
        self.wait_until(CRON, name, what, is_met)["status"].take()
    }

    /// Asks for a run as plain kubectl would, and gives the answer.
    #[track_caller]
    pub fn trigger(&self, name: &str, id: &str) -> Value {
        self.kubectl(&["annotate", "--overwrite", "cronalloc", name, &format!("cadenza.dev/trigger=id={id}")]);
        self.wait_cron(name, "an answer", |status| status["trigger"]["id"] == id)["trigger"].take()
    }

    pub fn set_suspended(&self, kind: Kind, name: &str, suspend: bool) {
        self.patch(kind, name, &json!({"spec": {"suspend": suspend}}));
    }
}
