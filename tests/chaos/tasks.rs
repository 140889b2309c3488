//! The tasks of every pod in the chaos run. `invariants` knows their order.

use serde_json::{Value, json};

use crate::harness::merged;
use crate::workload::{POD_UID, Workload};

/// The tasks of the Allocation `name`, whose main task takes the steps in `main`.
pub fn tasks(work: &Workload, name: &str, main: &str) -> Vec<Value> {
    let task = |task, steps, fields| {
        work.task(&format!("{name}/{POD_UID}"), task, steps, merged(json!({"killTimeout": "1s"}), fields))
    };
    let checks = |port: u16| json!([{"name": "open", "tcp": {"port": port}}]);
    let after = |task: &str, state: &str| json!([{"task": task, "state": state}]);
    vec![
        task("first", "sleep=1000", json!({"hook": "Prestart"})),
        task("second", "sleep=1000", json!({"hook": "Prestart", "after": after("first", "Succeeded")})),
        task(
            "proxy",
            "sleep=2500 listen=8081 beat",
            json!({"hook": "Prestart", "sidecar": true, "checks": checks(8081)}),
        ),
        task("main", main, json!({"checks": checks(8080), "after": after("proxy", "Healthy")})),
        task("warm", "sleep=500", json!({"hook": "Poststart", "after": after("main", "Healthy")})),
        task("last", "sleep=500", json!({"hook": "Poststop", "timeout": "10s"})),
    ]
}
