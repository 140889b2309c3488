//! The replicas' claims, on volumes that are folders of the test's.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

const CLAIM: Kind = Kind("v1", "PersistentVolumeClaim");

/// A storage class of the test's own, with some volumes.
pub struct Disks<'a>(&'a Test);

impl<'a> Disks<'a> {
    pub fn new(test: &'a Test, count: usize) -> Self {
        let metadata = |name: String| json!({"name": name, "labels": {"test": test.namespace}});
        test.apply(&json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": metadata(test.namespace.clone()),
            "provisioner": "cadenza.local/none",
        }));
        for number in 0..count {
            fs::create_dir(test.trace.shared(&format!("disk-{number}"))).unwrap();
            let path = format!("{}/shared/disk-{number}", test.trace.volume()["hostPath"]["path"].as_str().unwrap());
            test.apply(&json!({
                "apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata(format!("{}-{number}", test.namespace)),
                "spec": {"storageClassName": test.namespace, "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": path}},
            }));
        }
        Self(test)
    }

    pub fn templates(&self, size: &str) -> Value {
        let spec = json!({"storageClassName": self.0.namespace, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
        json!([{"metadata": {"name": "data", "labels": {"tier": "db"}}, "spec": spec}])
    }
}

impl Drop for Disks<'_> {
    fn drop(&mut self) {
        let selector = format!("test={}", self.0.namespace);
        let _ = self.0.try_kubectl(&["delete", "pv,storageclass", "--selector", &selector, "--wait=false"]);
    }
}

/// Adds a word to its disk, and marks all that is there. It takes a moment to stop.
fn store(test: &Test, word: &str) -> Value {
    let script = format!(
        "echo -n \" {word}\" >>/data/log; mark $(hostname)$(cat /data/log)
        trap 'sleep 3; mark $(hostname) {word} ended; exit' TERM; sleep 3600 & wait"
    );
    test.task("store", &script, json!({"volumeMounts": [{"name": "data", "mountPath": "/data"}]}))
}

#[test]
fn a_set_takes_over_a_deleted_stateful_sets_claims_and_its_epochs_never_go_back() {
    let test = Test::start();
    let disks = Disks::new(&test, 2);
    let spec = json!({"replicas": 2, "serviceName": "db", "volumeClaimTemplates": disks.templates("1Gi")});
    test.apply(&test.peer(STATEFUL_SET, "db", &store(&test, "old-$(hostname)"), spec.clone()));
    test.trace.wait_for("db-1 old-db-1");

    let set = test.set("db", &[store(&test, "$CADENZA_EPOCH")], spec);
    test.apply(&set);
    test.wait_until(SET, "db", "the wait", |set| {
        set["status"]["message"].to_string().contains("is in use by pod db-0")
    });
    test.delete(STATEFUL_SET, "db");
    test.wait_set("db", "Ready");
    test.trace.assert_order(&["db-0 old-db-0 ended", "db-0 old-db-0 1"]);
    test.trace.assert_order(&["db-1 old-db-1 ended", "db-1 old-db-1 1"]);

    for replicas in ["--replicas=1", "--replicas=2"] {
        test.kubectl(&["scale", "allocset/db", replicas]);
        test.wait_set("db", "Ready");
    }
    test.delete(SET, "db");
    test.apply(&set);
    test.wait_set("db", "Ready");
    test.trace.assert_order(&["db-1 old-db-1 1 2", "db-1 2 ended", "db-1 old-db-1 1 2 3"]);
    test.trace.assert_order(&["db-0 1 ended", "db-0 old-db-0 1 2"]);
}

#[test]
fn claims_grow_or_are_named_and_go_only_when_the_retention_says_so() {
    let test = Test::start();
    let disks = Disks::new(&test, 3);
    let apply = |replicas: u32, size: &str, retention: Value| {
        let spec =
            json!({"replicas": replicas, "volumeClaimTemplates": disks.templates(size), "claimRetention": retention});
        test.apply(&test.set("db", &[store(&test, "new")], spec));
        test.wait_set("db", "Ready")
    };
    apply(3, "1Gi", json!({}));
    test.wait_for_only(CLAIM, "tier=db,cadenza.dev/set=db", &["data-db-0", "data-db-1", "data-db-2"]);

    apply(2, "2Gi", json!({}));
    let differing = test.wait_until(SET, "db", "two claims", |set| set["status"]["differingClaims"][1].is_object());
    assert_eq!(differing["status"]["differingClaims"][0]["name"], "data-db-0");
    assert_mentions(&differing["status"]["differingClaims"][0]["message"], "cannot grow to 2Gi");
    test.patch(Kind("storage.k8s.io/v1", "StorageClass"), &test.namespace, &json!({"allowVolumeExpansion": true}));
    test.wait_until(SET, "db", "no difference", |set| set["status"]["differingClaims"].is_null());
    let sizes =
        Vec::from_iter(test.list(CLAIM, "").iter().map(|it| it["spec"]["resources"]["requests"]["storage"].clone()));
    assert_eq!(sizes, ["2Gi", "2Gi", "1Gi"]);
    test.trace.assert_counts(&[("db-0 new", 1), ("db-0 new ended", 0)]);

    apply(1, "2Gi", json!({"whenScaled": "Delete"}));
    test.wait_for_only(CLAIM, "", &["data-db-0", "data-db-2"]);
    apply(1, "2Gi", json!({"whenDeleted": "Delete"}));
    test.wait_until(CLAIM, "data-db-0", "an owner", |claim| claim["metadata"]["ownerReferences"].is_array());
    test.delete(SET, "db");
    test.wait_for_only(CLAIM, "", &["data-db-2"]);
    test.trace.assert_counts(&[("db-0 new ended", 1)]);
}
