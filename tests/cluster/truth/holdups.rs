//! Each thing that holds an Allocation up is named for what it is, and one that needs help gets a Warning.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{service, wait_for_warning, warnings};
use crate::harness::*;
use crate::scripts::*;

const QUOTA: Kind = Kind("v1", "ResourceQuota");

fn set_quota(test: &Test, hard: Value) {
    test.apply(&json!({"apiVersion": QUOTA.0, "kind": QUOTA.1, "metadata": {"name": "quota"}, "spec": {"hard": hard}}));
    test.wait_until(QUOTA, "quota", "to be in force", |quota| {
        quota["status"]["hard"] == hard && quota["status"]["used"].is_object()
    });
}

#[test]
fn what_needs_help_gets_a_warning_that_names_it_and_a_healthy_start_gets_none() {
    let test = Test::start();
    let check = |port: u16| json!({"checks": [{"name": "up", "tcp": {"port": port}, "interval": "1s"}]});
    let secret = json!({"volumes": [{"name": "key", "secret": {"secretName": "absent"}}]});
    let mount = json!({"volumeMounts": [{"name": "key", "mountPath": "/key"}]});
    let cases = [
        ("port", json!({}), check(1), "CheckFailing", "check up of task app"),
        (
            "image",
            json!({}),
            json!({"image": "cadenza.local/absent:1", "imagePullPolicy": "Never"}),
            "ImagePull",
            "absent:1",
        ),
        (
            "gated",
            json!({"schedulingGates": [{"name": "example.com/queue"}]}),
            json!({}),
            "SchedulingGated",
            "example.com/queue",
        ),
        (
            "unmet",
            json!({"readinessGates": [{"conditionType": "example.com/lb"}]}),
            json!({}),
            "PodNotReady",
            "example.com/lb",
        ),
        ("volume", secret, mount, "PodNotStarted", "volumes"),
    ];
    test.apply(&service(&test, "healthy", json!({}), json!({})));
    for (name, pod, fields, ..) in &cases {
        test.apply(&service(&test, name, pod.clone(), fields.clone()));
    }
    for (name, _, _, reason, words) in cases {
        assert_mentions(&wait_for_warning(&test, name, reason), words);
        assert_eq!(test.get(ALLOCATION, name)["status"]["reason"], reason);
    }
    test.wait_ready(ALLOCATION, "healthy");
    assert_eq!(warnings(&test, "healthy"), [""; 0]);
    let table = test.kubectl(&["get", "alloc"]);
    assert!(table.lines().all(|line| line.len() <= 80 && !line.contains('/')), "{table}");
}

#[test]
fn a_pod_that_is_kept_for_its_logs_gives_way_to_a_quota() {
    let test = Test::start();
    set_quota(&test, json!({"count/pods": "1"}));
    test.apply(&service(&test, "a", json!({}), json!({})));
    test.wait_ready_in_epoch("a", 1);
    test.request_restart("a", "1", ",scope=new-pod");
    test.wait_ready_in_epoch("a", 2);
    assert_eq!(test.trace.lines(), ["a start", "a term", "a start"]);
}

#[test]
fn a_refused_lease_and_a_foreign_role_are_not_blamed_on_the_pod_or_the_network() {
    let test = Test::start();
    let role = Kind("rbac.authorization.k8s.io/v1", "Role");
    test.apply(&json!({"apiVersion": role.0, "kind": role.1, "metadata": {"name": "cadenza-pods-default"}}));
    set_quota(&test, json!({"count/leases.coordination.k8s.io": "0"}));
    test.apply(&service(&test, "a", json!({}), json!({})));
    assert_mentions(&test.wait_reason("a", "LeaseRefused")["status"]["message"], "exceeded quota");
    test.delete(QUOTA, "quota");
    assert_mentions(&test.wait_reason("a", "GrantFailed")["status"]["message"], "cadenza-pods-default");
    test.delete(role, "cadenza-pods-default");
    test.wait_until(ALLOCATION, "a", "a report", |allocation| {
        allocation["status"]["reason"] == "Ready" && task_status(allocation, "app")["state"] == "Running"
    });
}

#[test]
fn a_webhook_that_fails_is_no_refusal() {
    let test = Test::start();
    let webhook = Webhook::start(&test, |_| None);
    test.apply(&service(&test, "a", json!({}), json!({})));
    assert_mentions(&test.wait_reason("a", "CreateFailed")["status"]["message"], "failed calling webhook");
    drop(webhook);
    test.wait_ready(ALLOCATION, "a");
}

#[test]
fn a_webhook_that_drops_our_scheduling_gate_is_named_and_gets_no_second_real_pod() {
    let test = Test::start();
    let (real, dry) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let counters = (real.clone(), dry.clone());
    let webhook = Webhook::start(&test, move |request| {
        if request["dryRun"] == true { &counters.1 } else { &counters.0 }.fetch_add(1, Ordering::SeqCst);
        Some(json!([{"op": "remove", "path": "/spec/schedulingGates"}]))
    });
    test.apply(&service(&test, "a", json!({}), json!({})));
    assert_mentions(&test.wait_reason("a", "PodAltered")["status"]["message"], "scheduling gate cadenza.dev/recorded");
    eventually("further tries", || if dry.load(Ordering::SeqCst) >= 2 { Ok(()) } else { Err("fewer".into()) });
    assert_eq!(real.load(Ordering::SeqCst), 1);
    drop(webhook);
    test.wait_ready_in_epoch("a", 1);
}
