//! The cluster autoscaler's rules for emptying a node, imitated on real pods.

use serde_json::{Value, json};

use super::Workload;
use crate::harness::*;

const SAFE: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const DISPOSABLE: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";

/// Every reason for which the autoscaler would keep this pod's node, with its default flags.
fn pins(pod: &Value) -> Vec<&str> {
    let annotations = &pod["metadata"]["annotations"];
    if annotations[SAFE] == "true" {
        return Vec::new();
    }
    let owner = pod["metadata"]["ownerReferences"][0]["kind"].as_str().unwrap_or_default();
    let is_replicated = ["ReplicationController", "ReplicaSet", "StatefulSet", "Job"].contains(&owner);
    let disposable: Vec<_> = annotations[DISPOSABLE].as_str().unwrap_or_default().split(',').collect();
    let is_local = |volume: &&Value| {
        volume["hostPath"].is_object() || volume["emptyDir"].is_object() && volume["emptyDir"]["medium"] != "Memory"
    };
    let local = pod["spec"]["volumes"].as_array().unwrap().iter().filter(is_local);
    let volumes = local.map(|volume| volume["name"].as_str().unwrap()).filter(|name| !disposable.contains(name));
    let others = [(!is_replicated).then_some("owner"), (annotations[SAFE] == "false").then_some("author")];
    others.into_iter().flatten().chain(volumes).collect()
}

#[test]
fn a_service_pins_its_node_only_for_its_own_data_or_by_its_authors_latest_word() {
    let test = Test::start();
    let idle = |pod| Workload::new("exec sleep 3600", pod, json!({}));
    test.apply(&idle(json!({})).allocation("service", "Service"));
    test.apply(&idle(json!({})).allocation("batch", "Batch"));
    test.apply(&idle(json!({"volumes": [{"name": "data", "emptyDir": {}}]})).allocation("keeper", "Service"));
    let pods = ["service", "batch", "keeper"].map(|name| test.pod_of(name));
    let [service, batch, keeper] = &pods;
    assert_eq!(pins(&test.get(POD, service)), [""; 0]);
    assert_eq!(pins(&test.get(POD, batch)), ["owner"]);
    assert_eq!(pins(&test.get(POD, keeper)), ["owner", "data"]);

    for (name, pod, annotations, expected) in [
        ("service", service, json!({SAFE: "false"}), &["owner", "author"][..]),
        ("service", service, json!({SAFE: null}), &[]),
        ("keeper", keeper, json!({DISPOSABLE: "data"}), &[]),
        ("keeper", keeper, json!({DISPOSABLE: null}), &["owner", "data"]),
    ] {
        test.patch(ALLOCATION, name, &json!({"spec": {"pod": {"annotations": annotations}}}));
        test.wait_until(POD, pod, &format!("to be pinned by {expected:?}"), |pod| pins(pod) == expected);
        assert_eq!(&test.pod_of(name), pod);
    }
}
