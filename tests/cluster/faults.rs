//! The faults that other tests rely on really happen. If one did not, those tests would pass for nothing.

use std::time::Duration;

use serde_json::json;

use crate::harness::{Alone, POD, Test, eventually, holds_for, workers};

/// Marks whether the API server answers, each time that the test asks. Plain HTTP gets a 400 from it.
const PROBE: &str = r#"
while :; do
  until rm "$SHARED/ask" 2>/dev/null; do sleep 0.1; done
  url=http://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT
  if timeout 3 wget -O- "$url" 2>&1 | grep -q '400 Bad'; then mark answered; else mark silent; fi
done"#;

fn api_answers(test: &Test) -> bool {
    let before = test.trace.lines().len();
    test.trace.touch("ask");
    eventually("the probe", || test.trace.lines().get(before).cloned().ok_or("nothing".into())) == "answered"
}

#[test]
fn each_network_fault_parts_a_pod_from_the_api_server_until_healed() {
    let test = Alone::start();
    let [node, _] = workers();
    test.apply(&test.pod("probe", PROBE, json!({"nodeName": node})));
    let await_answer = || eventually("an answer", || api_answers(&test).then_some(()).ok_or("silence".into()));
    await_answer();
    for name in ["cut", "drop_replies", "cut_api", "stop_api"] {
        let fault = match name {
            "cut" => test.cut(&node),
            "drop_replies" => test.drop_replies(&node),
            "cut_api" => test.cut_api(),
            _ => test.stop_api(),
        };
        assert!(!api_answers(&test), "the API server answered during {name}");
        fault.heal();
        await_answer();
    }
}

#[test]
#[ignore = "slow; make soak runs it"]
fn a_container_outlives_its_kubelet_but_not_its_node() {
    let test = Alone::start();
    let [_, node] = workers();
    test.apply(&test.pod("idle", "trap 'mark term' TERM; mark start; sleep 600 & wait", json!({"nodeName": node})));
    test.wait_ready(POD, "idle");
    test.trace.wait_for("start");
    test.restart_kubelet(&node);
    holds_for(Duration::from_secs(2), "the container ran once", || test.trace.count("start") == 1);
    test.restart_node(&node);
    test.trace.wait_for_count("start", 2);
    test.trace.assert_counts(&[("term", 0)]);
}

#[test]
fn a_signal_from_the_node_reaches_the_chosen_process() {
    let test = Test::start();
    let script = "trap 'mark usr1 to $$' USR1; sleep 600 & mark start; wait; wait";
    test.apply(&test.pod("idle", script, json!({})));
    test.trace.wait_for("start");
    let processes = test.processes("idle", "main");
    assert_eq!(processes.len(), 2, "{processes:?}");
    assert_eq!(processes[1].parent, processes[0].pid);
    processes[0].signal("USR1");
    test.trace.wait_for("usr1 to 1");
}
