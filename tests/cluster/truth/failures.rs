//! What a pod brings on itself is a failure with its cause, and a series of failures shows as one.

use serde_json::{Value, json};

use super::wait_for_warning;
use crate::harness::*;
use crate::scripts::*;

#[test]
fn what_a_pod_brings_on_itself_spends_an_attempt_and_shows_the_cause() {
    let test = Test::start();
    let fill = |file: &str| format!("dd if=/dev/zero of={file} bs=1M count=5; sleep 600");
    let scratch = json!({"volumes": [{"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}}]});
    let mount = json!({"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]});
    let sysctl = json!({"securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "65536"}]}});
    let variable = json!({"env": [{"name": "BIG", "value": "x".repeat(140_000)}]});
    let heartbeats = json!({"stopAfter": "1m"});
    let cases = [
        ("storage", json!({"pod": scratch}), fill("/scratch/big"), &mount, "exceeds the limit"),
        (
            "storage-hb",
            json!({"pod": scratch, "disconnect": heartbeats}),
            fill("/scratch/big"),
            &mount,
            "exceeds the limit",
        ),
        ("sysctl", json!({"pod": sysctl}), "true".into(), &json!({}), "SysctlForbidden"),
        ("sysctl-hb", json!({"pod": sysctl, "disconnect": heartbeats}), "true".into(), &json!({}), "SysctlForbidden"),
        ("variable", json!({}), "true".into(), &variable, "could not start"),
    ];
    for (name, spec, script, fields, _) in &cases {
        let batch = json!({"type": "Batch", "tasks": [test.task("app", script, Value::clone(fields))]});
        test.apply(&test.allocation(name, no_second_chance(merged(batch, spec.clone()))));
    }
    for (name, .., cause) in cases {
        let ended = test.wait_until(ALLOCATION, name, "an end", |allocation| !endings(allocation).is_empty());
        assert_eq!(endings(&ended)[0], "TaskFailed", "{name}: {}", ended["status"]["history"]);
        let failed = test.wait_phase(ALLOCATION, name, "Failed");
        assert_eq!(failed["status"]["epoch"], 1);
        assert_mentions(&failed["status"]["message"], cause);
    }
}

#[test]
fn a_crash_loop_shows_in_kubectl_get_and_its_first_failure_survives() {
    let test = Test::start();
    let script = "echo last words of $CADENZA_EPOCH; sleep 2; exit $((CADENZA_EPOCH + 2))";
    let spec = json!({
        "restart": {"attempts": 1, "delay": "1s"},
        "reschedule": {"delay": "1s", "maxDelay": "2s"},
        "progressDeadline": "10s",
        "tasks": [test.task("app", script, json!({}))],
    });
    test.apply(&test.allocation("a", spec));
    let first_pod = test.pod_of("a");
    let looping = test.wait_until(ALLOCATION, "a", "a stalled loop in a fourth pod", |allocation| {
        let is_stalled = condition(allocation, "Stalled")["status"] == "True";
        is_stalled && allocation["status"]["reason"] == "CrashLoop" && allocation["status"]["epoch"].as_u64() >= Some(4)
    });
    assert_mentions(&looping["status"]["message"], "exited with code 3");
    assert_eq!(looping["status"]["run"]["firstFailure"]["podName"], first_pod);
    wait_for_warning(&test, "a", "CrashLoop");

    let table = test.kubectl(&["get", "alloc", "a"]);
    let [header, row] = [0, 1].map(|line| Vec::from_iter(table.lines().nth(line).unwrap().split_whitespace()));
    assert_eq!(header, ["NAME", "PHASE", "READY", "RESTARTS", "REASON", "AGE"]);
    assert!(row[3].parse::<u32>().unwrap() >= 6, "one restart in each pod, and each new pod: {table}");

    eventually("the first pod to read as failed", || {
        let row = test.kubectl(&["get", "pod", &first_pod, "--no-headers"]);
        if row.split_whitespace().nth(2) == Some("Error") { Ok(()) } else { Err(row) }
    });
    let container = container_status(&test.get(POD, &first_pod), "app").clone();
    assert_eq!(container["state"]["terminated"]["exitCode"], 3);
    assert_eq!(test.kubectl(&["logs", &first_pod]), "last words of 1\nlast words of 1\n");
}
