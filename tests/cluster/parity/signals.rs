//! Signals that are sent to a container, from inside it and by the kubelet.

use serde_json::json;

use super::{Case, SERVE};
use crate::harness::*;
use crate::scripts::*;

const PASSED_ON: [&str; 9] = ["QUIT", "INT", "HUP", "USR1", "WINCH", "TTIN", "TTOU", "CONT", "PIPE"];

fn beside_another(test: &Test, mut case: Case) -> Case {
    case.containers.push(test.task("other", "mark other $WHO; trap exit TERM; sleep 3600 & wait", json!({})));
    case
}

#[test]
fn a_signal_to_pid_1_reaches_the_task_and_only_that_task_restarts_if_it_ends() {
    let test = Test::start();
    let traps: String = PASSED_ON.map(|signal| format!("trap 'mark $WHO {signal}' {signal}; ")).concat();
    let case = beside_another(&test, Case::new("kill", "Service", test.task("app", &(traps + SERVE), json!({}))));
    let marks = case.compare(&test, |twin| {
        twin.wait_for("start", 1);
        let pod = twin.pod_name();
        for signal in PASSED_ON {
            twin.exec(&format!("kill -{signal} 1"));
            twin.wait_for(signal, 1);
        }
        // In a plain pod the command dies with its container.
        let _ = test.try_kubectl(&["exec", &pod, "-c", "app", "--", "kill", "1"]);
        twin.wait_for("start", 2);
        twin.wait_restarts(1);
        assert_eq!((twin.pod_name(), test.trace.count(&format!("other {}", twin.name))), (pod, 1));
        twin.marks()
    });
    assert_eq!(marks, [&["start"][..], &PASSED_ON, &["term", "start"]].concat());
}

#[test]
fn a_resize_that_restarts_a_container_keeps_the_pod_and_the_other_tasks() {
    let test = Test::start();
    let script =
        format!("mark $WHO $(cat /sys/fs/cgroup/memory/memory.limit_in_bytes /sys/fs/cgroup/memory.max); {SERVE}");
    let fields = json!({
        "resources": {"requests": {"memory": "32Mi"}, "limits": {"memory": "64Mi"}},
        "resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}],
        "lifecycle": {"preStop": super::exec(&test, "mark $WHO preStop")},
    });
    let case = beside_another(&test, Case::new("resize", "Service", test.task("app", &script, fields)));
    let marks = case.compare(&test, |twin| {
        twin.wait_ready(true);
        twin.wait_for("start", 1);
        let pod = twin.pod_name();
        let larger = json!({"spec": {"containers": [{"name": "app", "resources": {"limits": {"memory": "128Mi"}}}]}});
        test.kubectl(&["patch", "pod", &pod, "--subresource=resize", "--patch", &larger.to_string()]);
        twin.wait_for("start", 2);
        twin.wait_restarts(1);
        twin.wait_ready(true);
        assert_eq!((twin.pod_name(), test.trace.count(&format!("other {}", twin.name))), (pod, 1));
        twin.marks()
    });
    assert_eq!(marks, ["67108864", "start", "preStop", "term", "134217728", "start"]);
    assert_eq!(endings(&test.get(ALLOCATION, "resize-ours")), [""; 0]);
}
