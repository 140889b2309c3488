//! The controller, the supervisor and shims die, and order holds all the same.

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

const STAGES: [&str; 4] = ["init", "post", "app", "last"];

/// Each task runs until the test touches its name.
fn every_stage(test: &Test, kind: &str) -> Value {
    let task = |name, fields| test.task(name, &work_until_touched(name), fields);
    no_second_chance(json!({"type": kind, "tasks": [
        task("init", json!({"hook": "Prestart"})),
        test.task("side", &serve("side"), json!({"hook": "Prestart", "sidecar": true})),
        task("app", json!({})),
        task("post", json!({"hook": "Poststart"})),
        task("last", json!({"hook": "Poststop"})),
    ]}))
}

#[track_caller]
fn assert_ran_once_in_order(test: &Test) {
    let order = ["init start", "init end", "app start", "post end", "app end", "side term", "last start", "last end"];
    test.trace.assert_order(&order);
    test.trace
        .assert_counts(&["init start", "side start", "app start", "post start", "last start"].map(|line| (line, 1)));
}

/// The process under the container's pid 1.
fn supervisor(test: &Test, pod: &str) -> Process {
    eventually("a supervisor", || {
        let processes = test.processes(pod, "cadenza");
        let found = processes.iter().find(|process| process.command.starts_with("/cadenza-supervisor"));
        found.cloned().ok_or_else(|| format!("{processes:?}"))
    })
}

/// Runs a script on the pod's node, in the supervisor's state folder.
fn in_state_folder(supervisor: &Process, script: &str) {
    let script = format!("cd /proc/{}/root/state && {script}", supervisor.pid);
    cluster(&["node-exec", &supervisor.node, "/cadenza-test/bin/busybox", "sh", "-c", &script]);
}

#[test]
fn killing_the_supervisor_in_each_stage_repeats_nothing() {
    let test = Test::start();
    test.apply(&test.allocation("a", every_stage(&test, "Batch")));
    let pod = test.pod_of("a");
    for stage in STAGES {
        test.trace.wait_for(&format!("{stage} start"));
        supervisor(&test, &pod).signal("KILL");
        // The task ends while nobody listens, so its result has to wait in the shim.
        let frozen = supervisor(&test, &pod);
        frozen.signal("STOP");
        test.trace.touch(stage);
        test.trace.wait_for(&format!("{stage} end"));
        frozen.signal("KILL");
    }
    let done = test.wait_phase(ALLOCATION, "a", "Complete");
    assert_eq!(outcomes(&done), ["Succeeded", "Killed", "Succeeded", "Succeeded", "Succeeded"]);
    assert_ran_once_in_order(&test);
}

#[test]
fn a_services_tasks_keep_running_when_the_supervisors_whole_container_dies_and_a_batch_is_disrupted() {
    let test = Test::start();
    test.apply(&test.allocation("a", every_stage(&test, "Service")));
    let batch = json!({"type": "Batch", "tasks": [test.task("app", &serve("batch"), json!({}))]});
    test.apply(&test.allocation("batch", no_second_chance(batch)));
    test.trace.touch("init");
    for name in ["a", "batch"] {
        test.wait_ready(ALLOCATION, name);
        test.processes(&test.pod_of(name), "cadenza")[0].signal("KILL");
    }
    test.wait_until(POD, &test.pod_of("a"), "a restart", |pod| container_status(pod, "cadenza")["restartCount"] == 1);
    for stage in &STAGES[1..] {
        test.trace.touch(stage);
        test.trace.wait_for(&format!("{stage} end"));
    }
    assert_eq!(endings(&test.wait_phase(ALLOCATION, "a", "Failed")), ["TaskFailed"]);
    assert_ran_once_in_order(&test);

    let again = test.wait_ready_in_epoch("batch", 2);
    assert_eq!(endings(&again), ["Disrupted"]);
    assert_mentions(&again["status"]["history"][0]["message"], "Cadenza's supervisor, ended");
    test.trace.wait_for_count("batch start", 2);
    let lines: Vec<_> = test.trace.lines().into_iter().filter(|line| line.starts_with("batch")).collect();
    assert_eq!(lines, ["batch start", "batch term", "batch start"]);
}

#[test]
fn a_pod_whose_supervisor_cannot_start_is_replaced_at_no_cost_and_the_supervisor_is_blamed() {
    let test = Test::start();
    let set = |field: &str, value| json!({"op": "add", "path": format!("/spec/containers/0/{field}"), "value": value});
    let unpullable = json!([set("image", "cadenza.local/absent:1"), set("imagePullPolicy", "Never")]);
    let webhook = Webhook::patching(&test, unpullable);
    for (name, kind) in [("batch", "Batch"), ("service", "Service")] {
        let reschedule = json!({"onDisruption": "Fail", "delay": "1s", "maxDelay": "4s"});
        let spec =
            json!({"type": kind, "reschedule": reschedule, "tasks": [test.task("app", &serve(name), json!({}))]});
        test.apply(&test.allocation(name, no_second_chance(spec)));
    }
    for name in ["batch", "service"] {
        let waiting = test.wait_until(ALLOCATION, name, "a wait for a third pod", |allocation| {
            endings(allocation).len() >= 2 && allocation["status"]["reason"] == "Rescheduling"
        });
        assert_eq!(endings(&waiting)[..2], ["NeverStarted"; 2]);
        assert_mentions(&waiting["status"]["message"], "Cadenza's supervisor, cannot pull its image");
    }
    drop(webhook);
    for name in ["batch", "service"] {
        assert_eq!(test.wait_ready(ALLOCATION, name)["status"]["totalRestarts"], 0);
        test.trace.wait_for(&format!("{name} start"));
    }
}

#[test]
fn killing_the_controller_in_each_stage_repeats_nothing() {
    let test = Alone::start();
    test.apply(&test.allocation("a", every_stage(&test, "Batch")));
    for stage in STAGES {
        // A status that shows the stage proves that the last leader had a successor at work.
        test.wait_until(ALLOCATION, "a", stage, |allocation| task_status(allocation, stage)["state"] == "Running");
        test.kill_leader();
        // As if its 15 s had passed.
        Api::in_namespace(CONTROLLER_NAMESPACE).patch(
            LEASE,
            "cadenza-controller",
            &json!({"spec": {"holderIdentity": null}}),
        );
        test.trace.touch(stage);
    }
    assert_eq!(test.wait_phase(ALLOCATION, "a", "Complete")["status"]["epoch"], 1);
    assert_ran_once_in_order(&test);
}

/// A prestart that hangs until it is touched and then eats memory, with a main and a poststop behind it.
fn doomed_prestart(test: &Test, name: &str, kind: &str) -> String {
    let script = format!("{}; exec tail /dev/zero", work_until_touched(name));
    test.apply(&test.allocation(name, no_second_chance(json!({"type": kind, "tasks": [
        test.task("init", &script, json!({"hook": "Prestart", "resources": {"limits": {"memory": "32Mi"}}})),
        test.task("app", "mark doomed app", json!({})),
        test.task("last", "mark $CADENZA_ALLOCATION $CADENZA_OUTCOME $CADENZA_FAILED_TASK", json!({"hook": "Poststop"})),
    ]}))));
    test.trace.wait_for(&format!("{name} start"));
    test.pod_of(name)
}

fn doom_prestarts(test: &Test, then: impl FnOnce(&dyn Fn())) {
    let killed = ["Batch", "Service"].map(|kind| doomed_prestart(test, &kind.to_lowercase(), kind));
    doomed_prestart(test, "hungry", "Batch");
    then(&|| {
        killed.iter().for_each(|pod| test.processes(pod, "init")[0].signal("KILL"));
        test.trace.touch("hungry");
        ["batch", "service", "hungry"].iter().for_each(|name| test.trace.wait_for(&format!("{name} Failed init")));
    });
    for (name, reason) in [("batch", "ContainerDied"), ("service", "ContainerDied"), ("hungry", "OOMKilled")] {
        let failed = test.wait_phase(ALLOCATION, name, "Failed");
        assert_eq!(outcomes(&failed), ["Failed", "Skipped", "Succeeded"]);
        assert_eq!(task_status(&failed, "init")["reason"], reason);
    }
    test.trace.assert_counts(&[("doomed app", 0)]);
}

#[test]
fn a_killed_shim_or_a_memory_limit_fails_its_task() {
    doom_prestarts(&Test::start(), |strike| strike());
}

#[test]
fn with_the_controller_down_pods_run_to_their_end_and_a_malformed_allocation_stalls_nothing() {
    let test = Alone::start();
    test.apply(&test.allocation("a", every_stage(&test, "Batch")));
    let pod = test.pod_of("a");
    doom_prestarts(&test, |strike| {
        let _down = test.stop_controller();
        strike();
        for stage in STAGES {
            test.trace.touch(stage);
            test.trace.wait_for(&format!("{stage} end"));
        }
        test.wait_phase(POD, &pod, "Succeeded");
        assert_ran_once_in_order(&test);
        // The schema cannot say "a string or a number", so this passes it.
        let malformed = test.task("app", "true", json!({"resources": {"limits": {"cpu": true}}}));
        test.apply(&test.allocation("bad", json!({"type": "Batch", "tasks": [malformed]})));
        test.apply(&test.allocation("good", json!({"type": "Batch", "tasks": [test.task("app", "true", json!({}))]})));
    });
    test.wait_phase(ALLOCATION, "a", "Complete");
    test.wait_phase(ALLOCATION, "good", "Complete");
    assert_mentions(&test.wait_reason("bad", "InvalidSpec")["status"]["message"], "spec.tasks[0].resources.limits");
    test.delete(ALLOCATION, "bad");
    test.wait_gone(ALLOCATION, "bad");
}

#[test]
fn a_services_killed_shim_comes_back_and_counts_as_one_restart() {
    let test = Test::start();
    test.apply(&test.allocation(
        "a",
        json!({"restart": {"delay": "100ms"}, "tasks": [
            test.task("init", "mark init", json!({"hook": "Prestart"})), test.task("app", &serve("app"), json!({})),
        ]}),
    ));
    test.wait_ready(ALLOCATION, "a");
    test.processes(&test.pod_of("a"), "app")[0].signal("KILL");
    test.trace.wait_for_count("app start", 2);
    test.wait_until(ALLOCATION, "a", "one restart", |allocation| allocation["status"]["restarts"] == 1);
    test.wait_ready_in_epoch("a", 1);
    test.trace.assert_counts(&[("init", 1), ("app start", 2)]);
}

#[test]
fn with_no_supervisor_a_deleted_pods_shims_stop_their_own_tasks() {
    let test = Test::start();
    let tasks = [test.task("app", &serve("app"), json!({}))];
    test.apply(&test.allocation("a", json!({"reschedule": {"onDisruption": "Fail"}, "tasks": tasks})));
    test.wait_ready(ALLOCATION, "a");
    let pod = test.pod_of("a");
    supervisor(&test, &pod).signal("STOP");
    test.delete(POD, &pod);
    test.trace.wait_for("app term");
}

#[test]
fn state_that_is_torn_lost_or_cannot_be_written_starts_nothing_twice_and_says_why() {
    let test = Test::start();
    let faults = [
        ("torn", "head -c 100 state.json >half && cat half >state.json", "cannot be read"),
        ("lost", "rm state.json", "was lost"),
        ("rebooted", r#"sed -i 's/"boot":"/&other/' state.json"#, "has restarted"),
        ("full", "ln -sf /dev/full state.spare", "No space left"),
        ("read-only", "chmod a-w . *", "Permission denied"),
    ];
    for (name, ..) in faults {
        test.apply(&test.allocation(
            name,
            json!({"reschedule": {"onDisruption": "Fail"}, "tasks": [
                test.task("init", &format!("mark {name} init"), json!({"hook": "Prestart"})),
                test.task("app", &serve(name), json!({})),
            ]}),
        ));
    }
    for (name, damage, _) in faults {
        test.wait_ready(ALLOCATION, name);
        let supervisor = supervisor(&test, &test.pod_of(name));
        in_state_folder(&supervisor, damage);
        supervisor.signal("KILL");
    }
    for (name, _, reason) in faults {
        let failed = test.wait_phase(ALLOCATION, name, "Failed");
        assert_eq!(endings(&failed), ["Disrupted"], "{name}");
        assert_mentions(&failed["status"]["message"], reason);
        let lines = ["init", "start", "term"].map(|what| format!("{name} {what}"));
        test.trace.assert_counts(&lines.each_ref().map(|line| (line.as_str(), 1)));
    }
}

#[test]
fn a_shim_that_comes_late_starts_its_task_only_if_that_is_still_due() {
    let test = Test::start();
    // The kubelet cannot start this container until the ConfigMap exists.
    let late = json!({"envFrom": [{"configMapRef": {"name": "late"}}]});
    test.apply(&test.allocation(
        "sidecar",
        json!({"type": "Batch", "tasks": [
            test.task("app", "true", json!({})),
            test.task("tail", "mark tail start", merged(late.clone(), json!({"hook": "Poststart", "sidecar": true}))),
            test.task("last", &work_until_touched("last"), json!({"hook": "Poststop"})),
        ]}),
    ));
    test.apply(&test.allocation(
        "main",
        json!({"type": "Batch", "tasks": [
            test.task("init", "mark init", json!({"hook": "Prestart"})), test.task("app", "mark app", late),
        ]}),
    ));
    test.trace.wait_for("last start");
    test.trace.wait_for("init");
    assert_mentions(&test.wait_reason("main", "ContainerError")["status"]["message"], "\"late\" not found");
    test.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "late"}}));

    test.wait_phase(ALLOCATION, "main", "Complete");
    test.processes(&test.pod_of("sidecar"), "tail");
    test.trace.touch("last");
    assert_eq!(outcomes(&test.wait_phase(ALLOCATION, "sidecar", "Complete")), ["Succeeded", "Skipped", "Succeeded"]);
    test.wait_phase(POD, &test.pod_of("sidecar"), "Succeeded");
    test.trace.assert_counts(&[("init", 1), ("app", 1), ("tail start", 0)]);
}
