//! Every file of `tests/scenarios`, through a real kubelet: as it is, and converted from a Nomad job.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::*;
use crate::scenario::{Scenario, each_scenario};

fn as_written(test: &Test, scenario: &Scenario) -> Value {
    let mut spec = scenario.spec(BUSYBOX, "/trace/shared");
    for task in spec["tasks"].as_array_mut().unwrap() {
        task["volumeMounts"] = json!([test.trace.mount()]);
    }
    test.allocation("scenario", spec)
}

/// A service's set is narrowed to one Allocation, since a scenario stops it and asks for its final phase.
fn from_hcl(test: &Test, scenario: &Scenario) -> Value {
    let bind = format!("{}:/trace", test.trace.volume()["hostPath"]["path"].as_str().unwrap());
    let config = format!("image = {BUSYBOX:?}\nvolumes = [{bind:?}]\nentrypoint");
    let mut object =
        converted(&scenario.job("scenario", "/trace/shared", ["driver = \"docker\"", &config, "to"])).remove(0);
    if let Some(spec) = object.pointer("/spec/template/spec").cloned() {
        (object["kind"], object["spec"]) = (ALLOCATION.1.into(), spec);
    }
    object
}

fn run_scenario(name: &str, manifest: fn(&Test, &Scenario) -> Value) {
    let (test, scenario) = (Test::start(), Scenario::load(name, 8080));
    std::os::unix::fs::symlink("../trace", test.trace.shared("trace")).unwrap();
    test.apply(&manifest(&test, &scenario));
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
            run_scenario(stringify!($name), MANIFEST);
        }
    };
}

const MANIFEST: fn(&Test, &Scenario) -> Value = as_written;
each_scenario!(on_the_cluster, restart_requests);

mod converted {
    use super::*;

    const MANIFEST: fn(&Test, &Scenario) -> Value = from_hcl;
    each_scenario!(on_the_cluster, restart_requests);
}
