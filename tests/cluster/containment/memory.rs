//! Large objects, beside a controller that has far less memory than they would take if it held them.

use serde_json::{Value, json};

use super::{forged_lease, many, service, try_kubectl_on};
use crate::harness::*;
use crate::scripts::*;

#[test]
#[ignore = "slow; make soak runs it"]
fn large_objects_of_every_watched_kind_get_no_controller_killed() {
    let test = Alone::start();
    let create = |manifest: Value| drop(try_kubectl_on(&test, "create", &manifest).unwrap());
    let config_map = |name: &str, text: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": text}});
    for number in 0..50 {
        test.apply(&config_map(&format!("large-{number}"), &r#"{"a":0},"#.repeat(125_000)));
    }
    let volumes = many(40_000, |number| json!({"name": format!("v{number}")}));
    let mut pod = test.pod("forged", "true", json!({"schedulerName": "nobody", "volumes": volumes}));
    pod["metadata"]["labels"] = json!({"cadenza.dev/allocation": "nobody"});
    create(pod);
    let tolerations = many(100_000, |_| json!({"key": "a"}));
    create(service(&test, "huge", json!({"pod": {"tolerations": tolerations}})));
    let task = json!({"name": "a".repeat(190_000), "state": "Running"});
    let mut lease = forged_lease("forged", json!({"cadenza.dev/report": json!({"tasks": [task]}).to_string()}));
    lease["metadata"]["labels"]["cadenza.dev/allocation-uid"].take();
    create(lease);
    // Enough gates for one list to be cheaper than a look-up for each.
    let gate = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name});
    let gates = many(21, |number| gate(if number == 0 { "awaited".into() } else { format!("large-{number}") }));
    test.apply(&service(&test, "gated", json!({"waitFor": gates})));

    let _small = test.set_chart_values(&json!({"resources": {"limits": {"memory": "128Mi"}}}));
    test.apply(&config_map("awaited", ""));
    test.wait_ready(ALLOCATION, "gated");
    assert_mentions(&test.wait_reason("huge", "InvalidSpec")["status"]["message"], "more than 10000");
    test.delete(ALLOCATION, "huge");
    test.wait_gone(ALLOCATION, "huge");
    for controller in Api::in_namespace(CONTROLLER_NAMESPACE).list(POD, "") {
        assert_eq!(controller["status"]["containerStatuses"][0]["restartCount"], 0, "{}", controller["status"]);
    }
}
