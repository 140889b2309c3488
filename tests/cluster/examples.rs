//! Every file of `examples/` and the manual's first workload, on images made here under the names that they use.

use std::fs;
use std::sync::Once;

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

pub fn load_images() {
    static LOADED: Once = Once::new();
    LOADED.call_once(|| {
        let folder = tempfile::tempdir().unwrap();
        run("hack/example-images", &[folder.path().to_str().unwrap()]);
        for archive in fs::read_dir(&folder).unwrap() {
            cluster(&["load", archive.unwrap().path().to_str().unwrap()]);
        }
    });
}

/// The test clusters have no DNS, so Services go first, and Allocations get their names as host aliases.
fn apply_text(text: &str) -> Test {
    let test = Test::start();
    load_images();
    let objects: Vec<Value> = serde_saphyr::from_multiple(text).unwrap();
    let (services, others): (Vec<_>, Vec<_>) = objects.into_iter().partition(|object| object["kind"] == "Service");
    let alias =
        |service: Value| json!({"ip": service["spec"]["clusterIP"], "hostnames": [service["metadata"]["name"]]});
    let aliases: Vec<_> = services.iter().map(|service| alias(test.apply(service))).collect();
    for mut object in others {
        if object["kind"] == "Allocation" {
            let tasks = object["spec"]["tasks"].as_array().unwrap();
            assert!(tasks.iter().all(|task| task["command"].is_array()), "this would ask a public registry");
            object["spec"]["pod"]["hostAliases"] = json!(aliases);
        }
        test.apply(&object);
    }
    test
}

fn apply_example(name: &str) -> Test {
    apply_text(&fs::read_to_string(checkout().join(format!("examples/{name}.yaml"))).unwrap())
}

fn fetch(test: &Test, allocation: &str, task: &str, url: &str) -> String {
    eventually(url, || {
        test.try_kubectl(&["exec", &test.pod_of(allocation), "-c", task, "--", "timeout", "5", "wget", "-qO-", url])
    })
}

#[test]
fn every_example_has_a_test() {
    for file in fs::read_dir(checkout().join("examples")).unwrap() {
        let call = format!("apply_example({:?})", file.unwrap().path().file_stem().unwrap());
        assert!(include_str!("examples.rs").contains(&call), "no test has {call}");
    }
}

#[test]
fn the_manuals_first_workload_serves_what_its_prestart_made() {
    let page = include_str!("../../docs/getting-started.md");
    let test = apply_text(page.split_once("<<'YAML'\n").unwrap().1.split_once("\nYAML\n").unwrap().0);
    test.wait_ready(ALLOCATION, "web");
    assert!(fetch(&test, "web", "serve", "http://127.0.0.1:8080").contains("UTC"));
}

#[test]
fn the_demo_completes() {
    let test = apply_example("lifecycle");
    let done = test.wait_phase(ALLOCATION, "lifecycle", "Complete");
    assert_eq!(outcomes(&done), ["Succeeded", "Killed", "Succeeded", "Succeeded", "Succeeded"]);
}

#[test]
fn the_migration_waits_for_a_real_postgresql_and_makes_its_table() {
    let test = apply_example("migration");
    test.wait_ready(ALLOCATION, "shop");
    let count = ["exec", &test.pod_of("shop"), "-c", "migrate", "--", "psql", "-Atc", "SELECT count(*) FROM orders"];
    assert_eq!(test.kubectl(&count), "0\n");
}

#[test]
fn the_proxy_serves_its_app_once_it_is_warm() {
    let test = apply_example("proxy");
    test.wait_ready(ALLOCATION, "proxy");
    assert_eq!(fetch(&test, "proxy", "app", "http://proxy"), "hello\n");
}

#[test]
fn the_batch_job_uploads_its_results() {
    let test = apply_example("batch-upload");
    test.wait_phase(ALLOCATION, "report", "Complete");
    let stored = fetch(&test, "report-store", "store", "http://127.0.0.1:8080/latest");
    assert!(stored.ends_with("part 3 is done\noutcome: Complete \n"), "{stored}");
}

#[test]
fn the_single_writer_renews_with_no_token_for_its_tasks_and_knows_its_epoch() {
    let test = apply_example("single-writer");
    assert_eq!(test.wait_ready(ALLOCATION, "ledger")["status"]["heartbeat"]["state"], "Alive");
    let pod = test.pod_of("ledger");
    test.patch(ALLOCATION, "ledger", &json!({"spec": {"stop": true}}));
    test.wait_phase(ALLOCATION, "ledger", "Stopped");
    assert!(test.kubectl(&["logs", &pod]).ends_with("epoch 1 writes\nepoch 1 flushes and stops\n"));
    assert_eq!(test.kubectl(&["logs", &pod, "-c", "farewell"]), "epoch 1 ended: Stopped\n");
}
