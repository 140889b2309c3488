//! What must not be taken for a loss, and needs no fault of the cluster's.

use std::time::Duration;

use serde_json::json;

use super::writer::{Writer, each, timings};
use crate::harness::{ALLOCATION, LEASE, POD, Test, cluster, eventually, holds_for, merged, run};

#[test]
fn a_pod_that_waits_long_for_an_image_or_a_volume_is_not_given_up() {
    let test = Test::start();
    let image = format!("cadenza.local/late:{}", test.namespace);
    let writers = ["late-image", "late-volume"].map(|name| Writer::new(&test, name));
    let task = writers[0].task(json!({"image": image, "imagePullPolicy": "Never"}));
    writers[0].apply(merged(timings(12, 1), json!({"tasks": [task]})));
    // This holds back the supervisor too, as a slow pull of its own image would.
    let mount = json!({"volumeMounts": [{"name": "late", "mountPath": "/late"}]});
    let pod = json!({"volumes": [{"name": "late", "configMap": {"name": "late"}}]});
    writers[1].apply(merged(timings(12, 1), json!({"pod": pod, "tasks": [writers[1].task(mount)]})));
    each(&writers, |_, writer| drop(test.wait_phase(POD, &writer.pod(), "Pending")));
    holds_for(Duration::from_secs(25), "both wait", || writers.iter().all(|writer| writer.count("start") == 0));
    assert_eq!(writers[1].status()["heartbeat"]["state"], "Pending");

    test.kubectl(&["create", "configmap", "late"]);
    let folder = tempfile::tempdir().unwrap();
    let archive = folder.path().join("late.tar").display().to_string();
    run("hack/busybox-image", &[&image, &archive]);
    cluster(&["load", &archive]);
    each(&writers, |_, writer| {
        writer.assert_undisturbed();
        assert_eq!(writer.status()["epoch"], 1);
    });
}

#[test]
fn a_workload_that_writes_rubbish_to_its_lease_harms_no_other_and_cannot_write_anothers() {
    let test = Test::start();
    // With no heartbeats, its supervisor has no reason to write over the rubbish.
    let writers = [Writer::start(&test, "vandal", json!({})), Writer::start(&test, "bystander", timings(15, 1))];
    each(&writers, |_, writer| writer.wait_running());
    let ([vandal, bystander], [own, others]) = (&writers, writers.each_ref().map(Writer::pod));
    let workload = test.as_pod(&own, "default");
    let annotate = |key: &str, value: &str| json!({"metadata": {"annotations": {format!("cadenza.dev/{key}"): value}}});
    let report = |message: String| json!({"tasks": [{"name": "vandal", "state": "Running", "message": message}]});

    for rubbish in ["{".into(), "[".repeat(100_000), report("x".repeat(250_000)).to_string()] {
        workload.patch(LEASE, &own, &annotate("report", &rubbish));
        bystander.wait_writing();
    }
    workload.patch(LEASE, &own, &annotate("report", &report("\u{1b}[2Jy".repeat(15_000)).to_string()));
    let status =
        vandal.wait_status("the long message", |status| status["tasks"][0]["message"].to_string().contains("2Jy"));
    let message = status["tasks"][0]["message"].as_str().unwrap();
    assert!(message.len() <= 256 && !message.contains('\u{1b}'), "{message:?}");

    for forgery in [annotate("renewal", "forged"), annotate("report", r#"{"finished":true}"#)] {
        let refusal = workload.try_patch(LEASE, &others, &forgery).unwrap_err();
        assert!(refusal.code == 403 && refusal.message.contains("only its own Lease"), "{refusal}");
    }
    bystander.assert_undisturbed();
    // The controller still serves the bystander.
    test.patch(ALLOCATION, "bystander", &json!({"spec": {"stop": true}}));
    eventually("the bystander's stop", || (bystander.count("term") == 1).then_some(()).ok_or("no signal".into()));
}

#[test]
fn a_crash_of_the_supervisor_or_of_its_whole_container_leaves_a_healthy_task_running() {
    let test = Test::start();
    let writers = ["supervisor", "container", "starved"].map(|name| Writer::start(&test, name, timings(24, 1)));
    each(&writers, |_, writer| {
        let outlive_a_deadline = || {
            holds_for(Duration::from_secs(27), "the task runs on", || writer.count("start") == 1);
            writer.assert_undisturbed();
        };
        writer.wait_running();
        // The first deadline must be past, so that a keeper which went back to it would kill.
        outlive_a_deadline();
        let (pod, restarts) = (writer.pod(), usize::from(writer.name == "container"));
        // A stopped shim stands for one that gets no processor, and so is late to find the new supervisor.
        let shim = (writer.name == "starved").then(|| test.processes(&pod, &writer.name).swap_remove(0));
        shim.iter().for_each(|shim| shim.signal("STOP"));
        test.processes(&pod, "cadenza")[1 - restarts].signal("KILL");
        test.wait_until(POD, &pod, "the restart", |pod| {
            crate::scripts::container_status(pod, "cadenza")["restartCount"] == restarts
        });
        outlive_a_deadline();
        shim.iter().for_each(|shim| shim.signal("CONT"));
        writer.assert_undisturbed();
        assert_eq!((writer.pod(), writer.status()["restarts"].as_u64().unwrap_or(0)), (pod, 0));
    });
}
