use serde_json::{Value, json};

use super::*;
use crate::api;

/// A template with a task of each role that matters to a proof.
fn spec() -> Value {
    let mounts = json!([{"name": "data", "mountPath": "/data"}, {"name": "keys", "mountPath": "/keys"}, {"name": "shared", "mountPath": "/shared"}]);
    let after = |task: &str, state: &str| json!([{"task": task, "state": state}]);
    let term = json!({"labelSelector": {"matchLabels": {"app": "shop"}}, "topologyKey": "zone"});
    json!({
        "replicas": 3,
        "serviceName": "shops",
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}],
        "update": {"runOnce": ["migrate", "seed"]},
        "template": {"spec": {
            "reschedule": {"attempts": 5},
            "pod": {
                "labels": {"app": "shop", "tier": "web"},
                "volumes": [{"name": "keys", "secret": {"secretName": "keys"}}, {"name": "shared", "persistentVolumeClaim": {"claimName": "shared"}}],
                "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
                "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}],
            },
            "tasks": [
                {"name": "fetch", "image": "tools", "hook": "Prestart"},
                {"name": "proxy", "image": "proxy", "hook": "Prestart", "sidecar": true, "ports": [{"containerPort": 1, "hostPort": 1}]},
                {"name": "migrate", "image": "shop:2", "hook": "Prestart", "after": after("fetch", "Succeeded")},
                {"name": "seed", "image": "shop:2", "hook": "Prestart", "after": after("migrate", "Succeeded")},
                {"name": "cache", "image": "cache", "hook": "Prestart", "sidecar": true, "after": after("seed", "Succeeded")},
                {
                    "name": "web", "image": "shop:2", "args": ["serve"], "volumeMounts": mounts, "leader": true,
                    "resources": {"limits": {"memory": "8Gi", "example.com/gpu": 1}}, "livenessProbe": {"tcpSocket": {"port": 1}},
                },
            ],
        }},
    })
}

fn release() -> Release {
    let images = [("shop:2".to_owned(), "shop:2@sha256:1".to_owned())].into();
    Release { images, ..check("shop", &spec()).unwrap().release }
}

/// Each task's name and role, once the spec has passed as an Allocation's.
fn roles(spec: &Value) -> Vec<String> {
    let tasks = api::check("shop-0", spec).unwrap().tasks;
    tasks.iter().map(|task| format!("{} {:?}", task.plan.name, task.plan.role)).collect()
}

fn edited(pointer: &str, value: Value) -> Value {
    let (mut spec, (parent, field)) = (spec(), pointer.rsplit_once('/').unwrap());
    spec.pointer_mut(parent).unwrap()[field] = value;
    spec
}

#[test]
fn a_replica_has_its_own_names_the_pinned_images_and_no_run_once_task() {
    let replica = replica_spec(&release(), "shop", 7);
    assert_eq!(roles(&replica), ["fetch Prestart", "proxy PrestartSidecar", "cache PrestartSidecar", "web Main"]);
    let (pod, web) = (&replica["pod"], &replica["tasks"][3]);
    let claim = &pod["volumes"][2]["persistentVolumeClaim"]["claimName"];
    assert_eq!(
        [&pod["hostname"], &pod["subdomain"], claim, &web["image"]],
        ["shop-7", "shops", "data-shop-7", "shop:2@sha256:1"]
    );
    assert_eq!(web["env"], json!([{"name": "CADENZA_SET", "value": "shop"}, {"name": "CADENZA_INDEX", "value": "7"}]));
}

#[test]
fn a_proof_runs_what_its_run_once_tasks_need_and_only_the_shim_of_the_rest() {
    let proof = |runs_once, has_stand_ins| {
        proof_spec(&release(), "shop", &ProofPlan { runs_once, has_stand_ins, ..Default::default() })
    };
    let real = ["fetch Prestart", "proxy PrestartSidecar", "migrate Prestart", "seed Main"];
    assert_eq!(roles(&proof(true, false)), real);
    assert_eq!(roles(&proof(true, true)), [&real[..], &["cache Prestart", "web Prestart"]].concat());
    assert_eq!(roles(&proof(false, true)), ["fetch Main", "proxy Main", "cache Main", "web Main"]);

    let both = proof(true, true);
    let stand_in = json!({
        "name": "web", "image": "shop:2@sha256:1", "hook": "Prestart", "command": ["/.cadenza/shim", "exists", "/"],
        "env": [{"name": "CADENZA_SET", "value": "shop"}], "volumeMounts": [{"name": "keys", "mountPath": "/keys"}],
        "resources": {"requests": {"memory": "16Mi"}, "limits": {"memory": "64Mi"}},
    });
    assert_eq!((&both["tasks"][5], &both["pod"]["labels"]), (&stand_in, &json!({"app": "shop", "tier": "web"})));
    for word in ["persistentVolumeClaim", "hostPort", "podAntiAffinity", "topologySpread", "reschedule"] {
        assert!(!both.to_string().contains(word), "{word} in {both}");
    }
}

#[test]
fn a_proof_evades_anti_affinity_by_losing_only_the_labels_that_it_selects() {
    let plan = ProofPlan {
        has_stand_ins: true,
        evades_anti_affinity: true,
        preferred_node: Some("a".into()),
        ..Default::default()
    };
    let proof = api::check("shop-once", &proof_spec(&release(), "shop", &plan)).unwrap();
    assert_eq!(Vec::from_iter(proof.labels.keys()), ["tier"]);
    assert!(json!(proof.pod.affinity).to_string().contains(r#""values":["a"]"#));
}

#[test]
fn only_what_replicas_run_makes_a_revision() {
    let revision = |spec: Value| check("shop", &spec).unwrap().release.revision("uid");
    for (pointer, value, is_new) in [
        ("/replicas", json!(9), false),
        ("/update/maxUnavailable", json!("50%"), false),
        ("/update/runOnce", json!(["seed", "migrate"]), false),
        ("/volumeClaimTemplates/0/spec/resources/requests/storage", json!("2Gi"), false),
        ("/template/spec/type", json!("Service"), false),
        ("/template/spec/disconnect", Value::Null, false),
        ("/template/spec/pod/labels/tier", json!("api"), true),
        ("/update/runOnce", json!(["migrate"]), true),
        ("/serviceName", json!("other"), true),
    ] {
        assert_eq!(revision(edited(pointer, value)) != revision(spec()), is_new, "{pointer}");
    }
}

#[test]
fn percentages_round_so_that_a_rollout_can_always_go_on() {
    let budgets = |replicas: u32, unavailable: Value, surge: Value| {
        let spec = json!({"replicas": replicas, "update": {"maxUnavailable": unavailable, "maxSurge": surge}});
        let update = Policy::read(&spec).unwrap().update;
        (update.max_unavailable, update.max_surge)
    };
    assert_eq!(budgets(10, json!("25%"), json!("25%")), (2, 3));
    assert_eq!(budgets(1, json!("25%"), json!("25%")), (0, 1));
    assert_eq!(budgets(3, json!("25%"), json!(0)), (1, 0));
    assert_eq!(budgets(3, Value::Null, Value::Null), (1, 0));
}

#[test]
fn problems_that_no_rule_can_find_name_their_field() {
    for (pointer, value, expected) in [
        (
            "/volumeClaimTemplates/0/metadata/name",
            json!("keys"),
            "spec.volumeClaimTemplates[0].metadata.name: has the name of",
        ),
        (
            "/volumeClaimTemplates/0/spec/resources",
            json!({}),
            "spec.volumeClaimTemplates[0].spec.resources.requests.storage: is required",
        ),
        ("/template/spec/pod", json!("none"), "spec.template.spec.pod: must be a mapping"),
        ("/template/spec/pod/subdomain", json!("a"), "spec.template.spec.pod.subdomain: is set by spec.serviceName"),
        ("/template", Value::Null, "spec.template: is required"),
        ("/replica", json!(1), "spec.replica: unknown field; did you mean replicas?"),
        ("/replicas", json!(1001), "spec.replicas: must be a whole number from 0 to 1000"),
    ] {
        let problems = check("shop", &edited(pointer, value)).unwrap_err();
        assert!(problems[0].to_string().starts_with(expected), "{problems:?}");
    }
}

#[test]
fn a_task_that_would_drop_requests_or_migrate_an_empty_folder_is_warned_of() {
    let warned = |pointer, value| {
        Vec::from_iter(check("shop", &edited(pointer, value)).unwrap().warnings.into_iter().map(|it| it.field))
    };
    assert_eq!(warned("/replicas", json!(1)), [""; 0]);
    assert_eq!(
        warned("/template/spec/tasks/5/ports", json!([{"containerPort": 80}])),
        ["spec.template.spec.tasks[5].shutdownDelay"]
    );
    let mounts = json!([{"name": "data", "mountPath": "/data"}]);
    assert_eq!(warned("/template/spec/tasks/2/volumeMounts", mounts), ["spec.template.spec.tasks[2].volumeMounts[0]"]);
}

#[test]
fn a_request_reads_back_as_written_and_an_unclear_one_is_refused() {
    for text in ["id=1", "id=2026-01-02T03:04:05Z,revision=abc"] {
        assert_eq!(SetRequest::parse(RequestKind::Promote, text).unwrap().to_string(), text);
    }
    for text in ["", "7", "id=", "revision=a", "id=1,id=2", "id=1,scope=new-pod", "id=a b"] {
        assert!(SetRequest::parse(RequestKind::Abort, text).unwrap_err().contains("cadenza.dev/abort"), "{text}");
    }
}

#[test]
fn only_a_replicas_own_name_has_an_index() {
    let indexes =
        ["shop-0", "shop-12", "shop-012", "shop-+1", "shop-1-0", "shop", "shops-1"].map(|name| index_of("shop", name));
    assert_eq!(indexes, [Some(0), Some(12), None, None, None, None, None]);
}
