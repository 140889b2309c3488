//! The chart's admission policy: a Lease's renewal and report are its own pod's, and nothing else of it is.

use serde_json::{Value, json};

use crate::harness::{Api, LEASE, POD, Test, eventually};

/// Two pods of one ServiceAccount, which RBAC lets patch the Lease that the first of them holds.
fn two_pods_and_a_lease() -> Test {
    let test = Test::start();
    let [holder, _] = ["holder", "other"]
        .map(|name| test.apply(&test.pod(name, "true", json!({"schedulingGates": [{"name": "example.test/never"}]}))));
    let uid = &holder["metadata"]["uid"];
    test.apply(&json!({
        "apiVersion": LEASE.0, "kind": LEASE.1,
        "metadata": {
            "name": "holder",
            "labels": {"cadenza.dev/allocation": "absent"},
            "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "holder", "uid": uid}],
        },
        "spec": {"holderIdentity": uid},
    }));
    test.kubectl(&["create", "role", "renew", "--verb=get,patch,delete", "--resource=leases"]);
    test.kubectl(&["create", "rolebinding", "renew", "--role=renew", "--group=system:serviceaccounts"]);
    let account = test.as_account("default");
    eventually("the grant", || account.try_get(LEASE, "holder").map_err(|refusal| refusal.to_string()));
    test
}

fn annotation(key: &str, value: Value) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

fn renewals(round: u8) -> [Value; 3] {
    [
        annotation("cadenza.dev/renewal", json!(round.to_string())),
        annotation("cadenza.dev/report", json!(round.to_string())),
        json!({"spec": {"renewTime": format!("2030-01-01T00:00:0{round}.000000Z")}}),
    ]
}

fn other_edits() -> [Value; 5] {
    [
        annotation("note", json!("x")),
        json!({"metadata": {"labels": {"note": "x"}}}),
        json!({"metadata": {"finalizers": ["example.test/keep"]}}),
        json!({"metadata": {"ownerReferences": null}}),
        json!({"spec": {"leaseDurationSeconds": 9999}}),
    ]
}

#[track_caller]
fn assert_refused(user: &Api, patches: &[Value], reason: &str) {
    for patch in patches {
        let refusal = user.try_patch(LEASE, "holder", patch).expect_err(&patch.to_string());
        assert!(refusal.code == 403 && refusal.message.contains(reason), "{patch}: {refusal}");
    }
}

#[test]
fn the_holder_may_renew_and_report_and_nothing_else() {
    let test = two_pods_and_a_lease();
    let holder = test.as_pod("holder", "default");
    for patch in [renewals(1), renewals(2)].concat() {
        holder.patch(LEASE, "holder", &patch);
    }
    assert_refused(&holder, &other_edits(), "a pod may change only");
    assert_eq!(test.get(LEASE, "holder")["metadata"]["annotations"]["cadenza.dev/renewal"], "2");
}

#[test]
fn another_pod_or_a_bare_token_of_the_same_account_may_change_nothing() {
    let test = two_pods_and_a_lease();
    for user in [test.as_pod("other", "default"), test.as_account("default")] {
        assert_refused(&user, &[&renewals(1)[..], &other_edits()].concat(), "only its own Lease");
    }
}

#[test]
fn not_even_an_administrator_may_renew_or_hand_over_the_lease() {
    let test = two_pods_and_a_lease();
    let holder = test.as_pod("holder", "default");
    assert_refused(&test, &renewals(1), "only the pod that holds");
    holder.patch(LEASE, "holder", &annotation("cadenza.dev/report", json!("stopped")));
    assert_refused(&test, &[annotation("cadenza.dev/report", Value::Null)], "only the pod that holds");
    let handovers = [
        json!({"spec": {"holderIdentity": "someone"}}),
        json!({"spec": null}),
        json!({"metadata": {"labels": null}}),
        json!({"metadata": {"labels": {"cadenza.dev/allocation": "another"}}}),
    ];
    assert_refused(&test, &handovers, "cannot change");
    assert_refused(&holder, &handovers, "cannot change");
}

#[test]
fn the_garbage_collector_may_orphan_the_lease() {
    let test = two_pods_and_a_lease();
    test.kubectl(&["delete", "pod", "holder", "--cascade=orphan", "--wait=false"]);
    test.wait_gone(POD, "holder");
    assert_eq!(test.get(LEASE, "holder")["metadata"].get("ownerReferences"), None);
}
