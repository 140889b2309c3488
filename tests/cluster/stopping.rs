//! However a pod ends, its tasks stop in order and its poststop runs once.

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

const ROLE: Kind = Kind("rbac.authorization.k8s.io/v1", "Role");
const ROLE_BINDING: Kind = Kind("rbac.authorization.k8s.io/v1", "RoleBinding");

/// Main leaves a file on an emptyDir as it ends, and the poststop marks what it finds there.
fn with_witness(test: &Test, name: &str, kind: &str, end: &str) {
    let mount = json!({"volumeMounts": [{"name": "data", "mountPath": "/data"}]});
    let main = format!("trap 'sleep 0.5; echo gone >/data/note' EXIT; trap exit TERM; mark {name} start; {end}");
    let last = format!("mark {name} $CADENZA_OUTCOME $(cat /data/note) $CADENZA_FAILED_TASK $CADENZA_FAILED_EXIT_CODE");
    test.apply(&test.allocation(name, no_second_chance(json!({
        "type": kind, "reschedule": {"onDisruption": "Fail"}, "pod": {"volumes": [{"name": "data", "emptyDir": {}}]},
        "tasks": [test.task("app", &main, mount.clone()), test.task("last", &last, merged(mount, json!({"hook": "Poststop"})))],
    }))));
}

#[test]
fn poststop_runs_once_after_success_failure_deletion_and_eviction() {
    let test = Test::start();
    with_witness(&test, "good", "Batch", "exit 0");
    with_witness(&test, "bad", "Batch", "exit 1");
    for name in ["deleted", "evicted"] {
        with_witness(&test, name, "Service", "sleep 3600 & wait");
        test.wait_ready(ALLOCATION, name);
    }
    test.delete(ALLOCATION, "deleted");
    test.evict(&test.pod_of("evicted"));

    test.wait_phase(ALLOCATION, "good", "Complete");
    test.wait_phase(ALLOCATION, "bad", "Failed");
    test.wait_gone(ALLOCATION, "deleted");
    assert_eq!(endings(&test.wait_phase(ALLOCATION, "evicted", "Failed")), ["Evicted"]);
    let lines = ["good Complete gone", "bad Failed gone app 1", "deleted Stopped gone", "evicted Stopped gone"];
    test.trace.assert_counts(&lines.map(|line| (line, 1)));

    // Only the last pods stay, for their logs.
    test.wait_for_only(POD, "", &[&test.pod_of("bad"), &test.pod_of("good")]);
    for kind in [LEASE, ROLE, ROLE_BINDING] {
        test.wait_for_only(kind, "", &[]);
    }
}

#[test]
fn a_sidecar_outlives_a_draining_main_whatever_signal_the_kubelet_sends() {
    let test = Test::start();
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("bin")).unwrap();
    std::fs::copy(static_busybox(), folder.path().join("bin/sh")).unwrap();
    for applet in ["sleep", "wget"] {
        std::os::unix::fs::symlink("sh", folder.path().join("bin").join(applet)).unwrap();
    }
    load_image("cadenza.local/odd-signal:1", folder.path(), &json!({"StopSignal": "SIGUSR1", "Env": ["PATH=/bin"]}));
    let proxy = format!("echo answered >/tmp/index.html; httpd -f -p 8080 -h /tmp & {}", serve("proxy"));
    let main = "trap 'sleep 5; mark $(wget -qO- http://127.0.0.1:8080); mark app end; exit' TERM; sleep 3600 & wait";
    test.apply(&test.allocation(
        "a",
        json!({"reschedule": {"onDisruption": "Fail"}, "tasks": [
            test.task("proxy", &proxy, json!({"hook": "Prestart", "sidecar": true})),
            test.task("app", main, json!({"image": "cadenza.local/odd-signal:1"})),
        ]}),
    ));
    test.wait_ready(ALLOCATION, "a");
    test.delete(POD, &test.pod_of("a"));
    assert_eq!(endings(&test.wait_phase(ALLOCATION, "a", "Failed")), ["PodDeleted"]);
    test.trace.assert_order(&["answered", "app end", "proxy term"]);
}

#[test]
fn deletion_ends_a_hook_that_hangs() {
    let test = Test::start();
    let hooks = ["Prestart", "Poststart", "Poststop"].map(|hook| (hook, hook.to_lowercase()));
    for (hook, name) in &hooks {
        let hang = format!("trap '' TERM; mark {name} hangs; sleep 3600");
        let limits = if *hook == "Poststop" { json!({"timeout": "10s"}) } else { json!({}) };
        let task = test.task("hook", &hang, merged(limits, json!({"hook": hook, "killTimeout": "1s"})));
        test.apply(
            &test.allocation(name, json!({"type": "Batch", "tasks": [task, test.task("app", "sleep 1", json!({}))]})),
        );
    }
    for (_, name) in &hooks {
        test.trace.wait_for(&format!("{name} hangs"));
        test.delete(ALLOCATION, name);
    }
    hooks.iter().for_each(|(_, name)| test.wait_gone(ALLOCATION, name));
    test.wait_for_only(POD, "", &[]);
}

#[test]
fn sidecars_that_ignore_the_signal_or_exit_badly_do_not_fail_a_good_run() {
    let test = Test::start();
    let sidecar = json!({"hook": "Prestart", "sidecar": true, "killTimeout": "2s"});
    let stubborn = "trap '' TERM; setsid sh -c 'while :; do echo child lives >>/trace/trace; sleep 0.1; done' & touch $SHARED/a; sleep 3600";
    test.apply(&test.allocation(
        "a",
        json!({"type": "Batch", "tasks": [
            test.task("a", stubborn, sidecar.clone()),
            test.task("b", "trap 'exit 143' TERM; touch $SHARED/b; sleep 3600 & wait", sidecar),
            test.task("app", "until [ -e $SHARED/a -a -e $SHARED/b ]; do sleep 0.1; done", json!({})),
            test.task("last", "mark last start; sleep 0.5; mark last end", json!({"hook": "Poststop"})),
        ]}),
    ));
    let done = test.wait_phase(ALLOCATION, "a", "Complete");
    assert_eq!(["a", "b"].map(|task| &task_status(&done, task)["exitCode"]), [137, 143]);
    assert!(test.trace.lines().ends_with(&["child lives", "last start", "last end"].map(String::from)));
    test.wait_phase(POD, &test.pod_of("a"), "Succeeded");
}

#[test]
fn a_timeout_fails_a_task_and_events_tell_the_story() {
    let test = Test::start();
    let slow = test.task("slow", &serve("slow"), json!({"hook": "Prestart", "timeout": "2s"}));
    test.apply(
        &test.allocation("a", json!({"type": "Batch", "tasks": [slow, test.task("app", "mark app", json!({}))]})),
    );
    let failed = test.wait_phase(ALLOCATION, "a", "Failed");
    assert_eq!(
        (outcomes(&failed), &task_status(&failed, "slow")["reason"]),
        (vec!["Failed", "Skipped"], &json!("TimedOut"))
    );
    let conditions = ["Ready", "Failed", "Reconciling", "Stalled"].map(|kind| &condition(&failed, kind)["status"]);
    assert_eq!(conditions, ["False", "True", "False", "True"]);
    eventually("the Events", || {
        let events = test.list(EVENT, "");
        let ours = events.iter().filter(|event| event["regarding"]["kind"] == "Allocation");
        let reasons: Vec<&Value> = ours.map(|event| &event["reason"]).collect();
        let expected = ["PodCreated", "TaskStarted", "TaskKilling", "TaskFailed", "Failed"];
        if expected.iter().all(|reason| reasons.contains(&&json!(reason))) {
            Ok(())
        } else {
            Err(format!("{reasons:?}"))
        }
    });
}

#[test]
fn foreground_deletion_and_deleting_the_namespace_stop_in_order_too() {
    let test = Test::start();
    for name in ["foreground", "namespace"] {
        with_witness(&test, name, "Service", "sleep 3600 & wait");
        test.wait_ready(ALLOCATION, name);
    }
    test.kubectl(&["delete", "allocation", "foreground", "--cascade=foreground", "--timeout=3m"]);
    test.delete(Kind("v1", "Namespace"), &test.namespace);
    test.wait_gone(ALLOCATION, "namespace");
    test.trace.assert_counts(&[("foreground Stopped gone", 1), ("namespace Stopped gone", 1)]);
}

#[test]
fn a_supervisor_obeys_a_stop_from_a_later_controller_beside_settings_that_it_cannot_read() {
    let test = Test::start();
    test.apply(&test.allocation("a", json!({"tasks": [test.task("app", &serve("app"), json!({}))]})));
    let ready = test.wait_ready(ALLOCATION, "a");
    let restart = json!({"attempts": 1, "interval": 1000, "delay": 0, "mode": "Fail"});
    let check = json!({"name": "up", "probe": {"quic": {}}, "interval": 1000, "timeout": 1000, "mode": "Healthiness"});
    let settings = json!({"app": {"restart": restart, "checks": [check]}});
    let directive = json!({"podUID": ready["status"]["pod"]["uid"], "stop": true, "settings": settings});
    test.patch_status(ALLOCATION, "a", &json!({"directive": directive}));
    test.trace.wait_for("app term");
    let log = test.kubectl(&["logs", ready["status"]["podName"].as_str().unwrap(), "--container", "cadenza"]);
    assert!(log.contains("/settings/app/checks/0") && log.contains("a stop was requested"), "{log}");
}
