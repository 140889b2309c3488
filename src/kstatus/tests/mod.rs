mod ecosystem;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::result::MESSAGE_LIMIT;
use super::*;

const UNSEEN: &str = "closed: its controller has not yet seen its latest spec";

fn kind(name: &str) -> ObjectKind {
    let (kind, group) = name.split_once('.').unwrap_or((name, ""));
    ObjectKind { group: group.into(), kind: kind.into(), has_status_subresource: kind != "Plain" }
}

fn words(evaluation: Evaluation) -> String {
    match evaluation {
        Evaluation::Decided(GateResult::Open(text)) => format!("open: {text}"),
        Evaluation::Decided(GateResult::Closed(text)) => format!("closed: {text}"),
        Evaluation::Decided(GateResult::Failed(text)) => format!("failed: {text}"),
        Evaluation::NeedsEndpoint => "needs an endpoint".into(),
    }
}

/// Applies edits such as `status.replicas=2 status.phase=Running`. `Ready:True:Reason` sets a condition.
fn edited(mut object: Value, edits: &str) -> Value {
    for edit in edits.split_whitespace() {
        if let Some((path, text)) = edit.split_once('=') {
            let field = path.split('.').fold(&mut object, |value, name| &mut value[name]);
            *field = serde_json::from_str(text).unwrap_or_else(|_| text.into());
        } else {
            let parts: Vec<&str> = edit.split(':').collect();
            let mut list = object["status"]["conditions"].as_array().cloned().unwrap_or_default();
            list.retain(|condition| condition["type"] != parts[0]);
            list.push(json!({"type": parts[0], "status": parts[1], "reason": parts.get(2)}));
            object["status"]["conditions"] = list.into();
        }
    }
    object
}

/// For each kind, an object that is ready and has no field that its rule does not read.
const READY: [(&str, &str); 11] = [
    (
        "Deployment.apps",
        "spec.replicas=3 spec.progressDeadlineSeconds=600 status.replicas=3 status.updatedReplicas=3 \
         status.readyReplicas=3 status.availableReplicas=3 Available:True Progressing:True:NewReplicaSetAvailable",
    ),
    (
        "StatefulSet.apps",
        "spec.replicas=3 status.replicas=3 status.readyReplicas=3 status.currentReplicas=3 status.updatedReplicas=3 \
         status.currentRevision=a status.updateRevision=a",
    ),
    (
        "DaemonSet.apps",
        "status.desiredNumberScheduled=3 status.currentNumberScheduled=3 status.updatedNumberScheduled=3 \
         status.numberAvailable=3 status.numberReady=3",
    ),
    (
        "ReplicaSet.apps",
        "spec.replicas=3 status.replicas=3 status.fullyLabeledReplicas=3 status.availableReplicas=3 \
         status.readyReplicas=3",
    ),
    ("Pod", "status.phase=Running Ready:True"),
    ("Job.batch", "Complete:True"),
    ("PersistentVolumeClaim", "status.phase=Bound"),
    ("Service", "spec.type=LoadBalancer spec.clusterIP=10.0.0.1"),
    ("CustomResourceDefinition.apiextensions.k8s.io", "NamesAccepted:True Established:True"),
    ("Allocation.cadenza.dev", "spec.type=Service status.phase=Running Ready:True"),
    ("Widget.example.com", "Ready:True"),
];

fn ready(name: &str) -> Value {
    let edits = READY.iter().find(|(known, _)| kind(known).kind == kind(name).kind).map_or("", |(_, edits)| edits);
    edited(json!({"metadata": {"generation": 2}, "status": {"observedGeneration": 2}}), edits)
}

#[track_caller]
fn check_until(name: &str, until: &Until, table: &[(&str, &str)]) {
    for (edits, expected) in table {
        assert_eq!(words(evaluate(&kind(name), until, &edited(ready(name), edits))), *expected, "{name} with {edits}");
    }
}

#[track_caller]
fn check(name: &str, table: &[(&str, &str)]) {
    check_until(name, &Until::Ready, table);
}

#[test]
fn the_generic_rules_close_any_kind_and_never_fail_it() {
    let own_rule = READY.iter().map(|(name, _)| *name).filter(|name| !name.starts_with("Allocation"));
    let no_rule = ["Secret", "ConfigMap", "CronJob.batch", "PodDisruptionBudget.policy"];
    let table = [
        ("metadata.deletionTimestamp=now status.observedGeneration=1", "closed: being deleted"),
        ("status.observedGeneration=1 Stalled:True", UNSEEN),
        ("Reconciling:True:Scaling Stalled:True", "closed: reconciling: Scaling"),
        ("Stalled:True:NoQuota Reconciling:True", "closed: stalled: NoQuota"),
    ];
    own_rule.chain(no_rule).for_each(|name| check(name, &table));
    no_rule.iter().for_each(|name| check(name, &[("status=null", "open: exists"), ("Ready:False", "open: exists")]));
}

#[test]
fn a_deployment_opens_once_rolled_out() {
    let table = [
        ("", "open: 3 of 3 replicas ready"),
        ("status=null", "closed: 0 of 3 replicas ready"),
        ("status=null spec.replicas=null", "closed: 0 of 1 replicas ready"),
        ("status.readyReplicas=1", "closed: 1 of 3 replicas ready"),
        ("status.replicas=2", "closed: 2 of 3 replicas created"),
        ("status.replicas=4 status.updatedReplicas=1", "closed: 1 of 3 replicas updated"),
        ("status.replicas=4", "closed: its new replicas have not yet replaced the old"),
        ("spec.replicas=2", "closed: 3 replicas exist, but it wants only 2"),
        ("status.availableReplicas=2", "closed: 2 of 3 replicas available"),
        ("Progressing:True:ReplicaSetUpdated", "closed: its rollout is not complete"),
        ("Progressing:Unknown spec.progressDeadlineSeconds=null", "open: 3 of 3 replicas ready"),
        ("Progressing:Unknown spec.progressDeadlineSeconds=2147483647", "open: 3 of 3 replicas ready"),
        ("Available:False", "closed: not available"),
        (
            "status.readyReplicas=0 Progressing:False:ProgressDeadlineExceeded",
            "closed: 0 of 3 replicas ready, past its progress deadline",
        ),
    ];
    check("Deployment.apps", &table);
    check("Deployment.extensions", &table);
}

#[test]
fn a_stateful_set_opens_once_rolled_out_as_far_as_its_partition() {
    let table = [
        ("", "open: 3 of 3 replicas ready"),
        ("status=null spec.updateStrategy.type=OnDelete", "open: its OnDelete strategy has no rollout to wait for"),
        ("status.readyReplicas=2", "closed: 2 of 3 replicas ready"),
        ("status.replicas=2", "closed: 2 of 3 replicas created"),
        ("status.replicas=4", "closed: 4 replicas exist, but it wants only 3"),
        ("status.currentReplicas=2", "closed: 2 of 3 replicas current"),
        ("status.updateRevision=b", "closed: its rollout is not complete"),
        ("status.updateRevision=b status.updatedReplicas=1", "closed: 1 of 3 replicas updated"),
        ("spec.updateStrategy.rollingUpdate.partition=0 status.updateRevision=b", "open: 3 of 3 replicas ready"),
        ("spec.updateStrategy.rollingUpdate.partition=2 status.updatedReplicas=1", "open: 3 of 3 replicas ready"),
        ("spec.updateStrategy.rollingUpdate.partition=1 status.updatedReplicas=1", "closed: 1 of 2 replicas updated"),
    ];
    check("StatefulSet.apps", &table);
}

#[test]
fn a_daemon_set_opens_once_every_node_has_a_current_pod() {
    let table = [
        ("", "open: 3 of 3 pods ready"),
        ("metadata.generation=null", UNSEEN),
        ("status.observedGeneration=null", UNSEEN),
        ("status.desiredNumberScheduled=null", UNSEEN),
        ("status.currentNumberScheduled=2", "closed: 2 of 3 pods scheduled"),
        ("status.updatedNumberScheduled=2", "closed: 2 of 3 pods updated"),
        ("status.numberAvailable=2", "closed: 2 of 3 pods available"),
        ("status.numberReady=null", "closed: 0 of 3 pods ready"),
    ];
    check("DaemonSet.apps", &table);
    check("DaemonSet.extensions", &table);
}

#[test]
fn a_replica_set_opens_with_exactly_its_replicas() {
    let table = [
        ("", "open: 3 of 3 replicas ready"),
        ("ReplicaFailure:True:NoQuota", "closed: cannot make or remove a replica: NoQuota"),
        ("status.fullyLabeledReplicas=2", "closed: 2 of 3 replicas labelled"),
        ("status.availableReplicas=2", "closed: 2 of 3 replicas available"),
        ("status.readyReplicas=2", "closed: 2 of 3 replicas ready"),
        ("status.replicas=4", "closed: 4 replicas exist, but it wants only 3"),
    ];
    check("ReplicaSet.apps", &table);
    check("ReplicaSet.extensions", &table);
}

#[test]
fn a_pod_fails_a_gate_only_in_phase_failed() {
    let container = |state: &str| format!(r#"Ready:False status.containerStatuses=[{{"name":"db",{state}}}]"#);
    let crashed = "closed: running but not ready: container db has crashed";
    let unpulled = "closed: running but not ready: container db cannot pull its image";
    let table = [
        ("", "open: ready"),
        ("Ready:False status.phase=Succeeded", "open: succeeded"),
        ("status.phase=Failed status.reason=Evicted", "failed: failed: Evicted"),
        ("Ready:False", "closed: running but not ready"),
        (&container(r#""state":{"waiting":{"reason":"CrashLoopBackOff"}}"#), crashed),
        (&container(r#""state":{"running":{}},"lastState":{"terminated":{"exitCode":1}}"#), crashed),
        (&container(r#""state":{"waiting":{"reason":"ErrImagePull"}}"#), unpulled),
        (&container(r#""state":{"waiting":{"reason":"ImagePullBackOff"}}"#), unpulled),
        (
            "status.phase=Pending PodScheduled:False:Unschedulable metadata.creationTimestamp=2000-01-01T00:00:00Z",
            "closed: not scheduled: Unschedulable",
        ),
        ("status.phase=Pending", "closed: pending"),
        ("status=null", "closed: pending"),
        ("status.phase=Unknown", "closed: in phase Unknown"),
    ];
    check("Pod", &table);
}

#[test]
fn a_job_opens_only_once_complete() {
    let table = [
        ("", "open: complete"),
        ("Complete:False Failed:True:BackoffLimitExceeded", "failed: failed: BackoffLimitExceeded"),
        ("status=null Suspended:True spec.suspend=true", "closed: suspended"),
        ("status=null", "closed: not started"),
        ("status=null status.startTime=now status.active=1", "closed: 0 of 1 completions"),
        ("status=null status.startTime=now status.failed=2", "closed: 0 of 1 completions, after 2 failed pods"),
        ("status=null status.startTime=now status.succeeded=2 spec.completions=5", "closed: 2 of 5 completions"),
    ];
    check("Job.batch", &table);
}

#[test]
fn a_claim_opens_once_bound() {
    let table = [
        ("", "open: bound"),
        ("status.phase=Pending", "closed: not bound"),
        ("status.phase=Lost", "closed: its volume is lost"),
    ];
    check("PersistentVolumeClaim", &table);
}

#[test]
fn a_service_needs_a_ready_endpoint_in_any_slice() {
    let table = [
        ("", "needs an endpoint"),
        ("spec=null", "needs an endpoint"),
        ("spec.clusterIP=null", "closed: no cluster IP"),
        ("spec.type=ExternalName", "open: exists, and as an ExternalName has no endpoints"),
    ];
    check("Service", &table);

    let slice = |ready: Value| evaluate_slice(&json!({"endpoints": [{"conditions": {"ready": ready}}]}));
    let service = |slices: &[GateResult]| words(Evaluation::Decided(evaluate_endpoints(slices.iter())));
    assert_eq!(service(&[]), "closed: no ready endpoint");
    assert_eq!(
        service(&[evaluate_slice(&json!({"endpoints": null})), slice(json!(false))]),
        "closed: no ready endpoint"
    );
    assert_eq!(service(&[slice(json!(false)), slice(json!(true))]), "open: has a ready endpoint");
    assert_eq!(service(&[slice(Value::Null)]), "open: has a ready endpoint");
    assert_eq!(
        service(&[slice(json!(false)), slice(json!("yes"))]),
        "closed: cannot read endpoints[].conditions.ready: it is not true or false"
    );
}

#[test]
fn a_definition_opens_once_established() {
    let table = [
        ("", "open: established"),
        ("status=null", "closed: not established"),
        ("Established:False:Installing", "closed: not established"),
        ("Established:False:Broken", "closed: not established: Broken"),
        ("NamesAccepted:False:Conflict Established:True", "closed: its names are not accepted: Conflict"),
    ];
    check("CustomResourceDefinition.apiextensions.k8s.io", &table);
}

#[test]
fn a_custom_resource_waits_for_its_controller_if_it_can_have_one() {
    let untouched = "closed: its controller has not yet reported a status";
    let table = [
        ("", "open: ready"),
        ("status.observedGeneration=null", "open: ready"),
        ("status=null", untouched),
        ("status.conditions=null", untouched),
        ("status.conditions=[]", untouched),
        ("status.conditions=null status.url=here", "open: its controller has reported a status"),
        ("Ready:False:Provisioning", "closed: not ready: Provisioning"),
        ("Ready:Unknown", "closed: not ready"),
        (r#"status.conditions=[{"type":"Ready","status":"True","observedGeneration":1}]"#, UNSEEN),
    ];
    check("Widget.example.com", &table);
    check("Plain.example.com", &[("status=null", "open: exists"), ("Ready:False", "closed: not ready")]);
    check("Job.example.com", &[("status=null Ready:True", "open: ready")]);
}

#[test]
fn an_allocation_opens_as_a_ready_service_or_a_complete_batch() {
    let table = [
        ("", "open: ready"),
        ("spec.type=null", "open: ready"),
        ("status.observedGeneration=-1", UNSEEN),
        ("status=null", UNSEEN),
        ("Ready:False Stalled:True", "closed: not ready: it is Running"),
        ("Ready:False status.phase=Stopped", "closed: not ready: it is Stopped"),
        ("spec.type=Batch", "closed: not complete: it is Running"),
        ("spec.type=Batch Ready:False status.phase=Complete", "open: complete"),
        ("status.phase=Failed status.message=crashed Stalled:True", "failed: failed: crashed"),
        ("status.phase=Lost", "failed: lost"),
        ("status.phase=Failed metadata.generation=3", UNSEEN),
    ];
    check("Allocation.cadenza.dev", &table);
}

#[test]
fn exists_and_deleted_ignore_status() {
    check_until("Job.batch", &Until::Exists, &[("status=null Failed:True", "open: exists")]);
    let table = [("", "closed: still exists"), ("metadata.deletionTimestamp=now", "closed: still being deleted")];
    check_until("Job.batch", &Until::Deleted, &table);
    assert_eq!(evaluate_absent(&Until::Deleted), GateResult::open("does not exist"));
    assert_eq!(evaluate_absent(&Until::Exists), GateResult::closed("not found"));
    assert_eq!(evaluate_absent(&Until::Ready), GateResult::closed("not found"));
}

#[test]
fn a_condition_matches_in_any_case_but_not_from_an_older_generation() {
    let table = [
        ("", "closed: has no condition synced"),
        ("Synced:True Stalled:True", "open: condition Synced is True"),
        ("Synced:False:Drift", "closed: condition Synced is False, not true: Drift"),
        ("Synced:True status.observedGeneration=1", UNSEEN),
        (r#"status.conditions=[{"type":"Synced","status":"True","observedGeneration":1}]"#, UNSEEN),
    ];
    check_until("Widget.example.com", &Until::Condition { kind: "synced".into(), status: "true".into() }, &table);
}

#[test]
fn a_json_path_must_match_one_plain_value() {
    let until = |path: &str, value: Option<&str>| Until::JsonPath { path: path.into(), value: value.map(Into::into) };
    let table = [
        ("", "closed: nothing is at jsonPath .n"),
        ("n=3", r#"open: .n is "3""#),
        (r#"n="3""#, r#"open: .n is "3""#),
        ("n=true", r#"closed: .n is "true", not "3""#),
        ("n=[3]", "closed: jsonPath .n is a list or an object; name one value inside it"),
    ];
    check_until("ConfigMap", &until(".n", Some("3")), &table);
    let table = [
        ("n=[]", "closed: nothing is at jsonPath .n[*]"),
        ("n=[{}]", "open: .n[*] is set"),
        ("n=[1,2]", "closed: jsonPath .n[*] matches several values; narrow it to one"),
    ];
    check_until("ConfigMap", &until(".n[*]", None), &table);
}

#[test]
fn a_secrets_value_is_never_shown() {
    let until = Until::JsonPath { path: ".data.key".into(), value: Some("YQ".into()) };
    let table = [
        ("data.key=Yg", "closed: .data.key does not have the awaited value"),
        ("data.key=YQ", "open: .data.key has the awaited value"),
    ];
    check_until("Secret", &until, &table);
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        prop_oneof![Just(i64::MIN), Just(i64::MAX), -2..5_i64].prop_map(Value::from),
        Just(json!(1.5)),
        "True|Failed|(\u{1b}é\n){0,200}".prop_map(Value::from),
    ];
    leaf.prop_recursive(2, 8, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map("type|status|reason|conditions", inner, 0..3).prop_map(|map| json!(map)),
        ]
    })
}

/// The JSON pointer of every value that is not null.
fn pointers(value: &Value, at: String) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Null => return Vec::new(),
        Value::Object(map) => map.iter().map(|(name, child)| (name.clone(), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    children.into_iter().flat_map(|(name, child)| pointers(child, format!("{at}/{name}"))).chain([at.clone()]).collect()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    #[test]
    fn a_mangled_object_gets_one_short_line(
        (name, _) in prop::sample::select(&READY[..]),
        damage in prop::collection::vec((any::<prop::sample::Index>(), any_json()), 1..5),
    ) {
        let mut object = ready(name);
        let places = pointers(&object, String::new());
        for (place, value) in damage {
            if let Some(field) = object.pointer_mut(place.get::<String>(&places)) {
                *field = value;
            }
        }
        let untils = [
            Until::Ready,
            Until::Deleted,
            Until::Condition { kind: "Ready".into(), status: "True".into() },
            Until::JsonPath { path: "{.status.conditions[-1].status}".into(), value: Some("True".into()) },
        ];
        for until in untils {
            let text = words(evaluate(&kind(name), &until, &object));
            prop_assert!(text.len() <= MESSAGE_LIMIT + "closed: ".len() && !text.contains(crate::base::is_unsafe_to_show), "{}", text);
        }
    }

    #[test]
    fn a_field_of_the_wrong_type_keeps_the_gate_closed_and_is_named(
        (name, _) in prop::sample::select(&READY[..]),
        place in any::<prop::sample::Index>(),
        value in any_json(),
    ) {
        let mut object = ready(name);
        let mut places = pointers(&object, String::new());
        places.retain(|place| !place.contains("/conditions/") && !place.ends_with("/observedGeneration"));
        let place = place.get(&places).clone();
        let field = object.pointer_mut(&place).unwrap();
        let same_type = std::mem::discriminant(field) == std::mem::discriminant(&value) && !value.is_f64();
        *field = if same_type || value.is_null() { json!(true) } else { value };

        let text = words(evaluate(&kind(name), &Until::Ready, &object));
        let named = place.rsplit('/').find(|step| step.parse::<u8>().is_err()).unwrap();
        prop_assert!(text.starts_with("closed: cannot read") && text.contains(named), "{}: {}", place, text);
    }
}
