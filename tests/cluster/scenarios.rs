//! Every file of `tests/scenarios`, through a real kubelet.

use std::time::Duration;

use serde_json::json;

use crate::harness::*;
use crate::scenario::{Scenario, each_scenario};

fn run_scenario(name: &str) {
    let (test, scenario) = (Test::start(), Scenario::load(name, 8080));
    let mut spec = scenario.spec(BUSYBOX, "/trace/shared");
    for task in spec["tasks"].as_array_mut().unwrap() {
        task["volumeMounts"] = json!([test.trace.mount()]);
    }
    std::os::unix::fs::symlink("../trace", test.trace.shared("trace")).unwrap();
    test.apply(&test.allocation("scenario", spec));
    for action in &scenario.actions {
        test.trace.wait_for(&action.after);
        test.patch(ALLOCATION, "scenario", &action.patch);
    }
    let differences =
        || scenario.differences(&test.get(ALLOCATION, "scenario")["status"], &test.trace.lines().join("\n"));
    if scenario.expect.phase == "Running" {
        eventually("the steady state", || {
            Some(differences()).filter(|found| !found.is_empty()).map_or(Ok(()), |found| Err(found.join("; ")))
        });
        holds_for(Duration::from_secs(2), "the state is steady", || differences().is_empty());
    } else {
        let is_final = |phase: &str| ["Complete", "Failed", "Stopped"].contains(&phase);
        test.wait_until(ALLOCATION, "scenario", "a final phase", |allocation| {
            allocation["status"]["phase"].as_str().is_some_and(is_final)
        });
        assert_eq!(differences(), [""; 0]);
    }
}

macro_rules! on_the_cluster {
    ($name:ident) => {
        #[test]
        fn $name() {
            run_scenario(stringify!($name));
        }
    };
}
each_scenario!(on_the_cluster, restart_requests);
