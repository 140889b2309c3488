//! AllocationSets with no cluster: `validate`, `plan` and `cadenza run`, and the verbs against a server that cannot help.

use serde_json::{Value, json};

use crate::harness::{Run, manifest, spec, task};
use crate::plugin::{VALID, command, run, server};

const SET: &str = "\
apiVersion: cadenza.dev/v1alpha1
kind: AllocationSet
metadata: {name: shop}
spec:
  replicas: 3
  update:
    runOnce: [migrate]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  template:
    spec:
      tasks:
        - {name: migrate, hook: Prestart, image: 'shop:2', command: [migrate]}
        - name: web
          image: shop:2
          command: [shop]
          volumeMounts: [{name: data, mountPath: /data}]
";

/// The exit code and the report of `validate -o json`.
fn validated(input: &str) -> (i32, Value) {
    let (code, output, _) = run(&mut command("validate -f - -o json"), input);
    (code, serde_json::from_str(&output).unwrap())
}

fn places(findings: &Value) -> Value {
    findings.as_array().unwrap().iter().map(|finding| json!([finding["line"], finding["field"]])).collect()
}

#[test]
fn validate_gives_the_errors_of_sets_and_allocations_in_the_order_of_the_file() {
    let set = SET.replace("[migrate]\n  volume", "[web]\n  volume") + "          killTimeout: soon\n";
    let (code, report) = validated(&format!("{set}---\n{VALID}      leeder: true\n---\n{VALID}---\n{SET}"));
    let expected = json!([
        [7, "spec.update.runOnce[0]"],
        [19, "spec.template.spec.tasks[1].killTimeout"],
        [29, "spec.tasks[0].leeder"]
    ]);
    assert_eq!((code, places(&report["errors"])), (2, expected));
    assert_eq!(report["valid"], json!(["shop", "allocset/shop"]));
}

#[test]
fn a_sets_warnings_and_the_limit_on_references_have_their_lines() {
    let (code, report) = validated(&format!("{SET}          ports: [{{containerPort: 80}}]\n"));
    assert_eq!((code, places(&report["warnings"])), (0, json!([[15, "spec.template.spec.tasks[1].shutdownDelay"]])));
    let (value, references) = ("x".repeat(1000), "$(A)".repeat(200));
    let (code, report) =
        validated(&format!("{SET}          env: [{{name: A, value: {value}}}]\n          args: ['{references}']\n"));
    assert_eq!((code, places(&report["errors"])), (2, json!([[20, "spec.template.spec.tasks[1].args[0]"]])));
}

#[test]
fn plan_shows_the_rollout_and_a_replica_without_what_runs_once() {
    let (code, page, _) = run(&mut command("plan -f -"), SET);
    let (rollout, replica) = page.split_once("shop-0 (Service)").unwrap();
    assert!(code == 0 && rollout.starts_with("allocset/shop\n") && rollout.contains("Runs once: migrate"), "{page}");
    assert!(replica.contains("web") && !replica.contains("migrate"), "{page}");

    let pod: Value = serde_json::from_str(&run(&mut command("plan -f - -o json"), SET).1).unwrap();
    assert_eq!(pod["spec"]["hostname"], "shop-0");
    assert_eq!(pod["metadata"]["labels"]["cadenza.dev/set"], "shop");
    assert_eq!(pod["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"], "data-shop-0");
}

fn set_of(tasks: &[Value]) -> String {
    let spec = json!({"replicas": 3, "update": {"runOnce": ["migrate"]}, "template": {"spec": spec("Service", tasks)}});
    json!({"apiVersion": "cadenza.dev/v1alpha1", "kind": "AllocationSet", "metadata": {"name": "shop"}, "spec": spec})
        .to_string()
}

#[test]
fn run_runs_the_first_replica_after_what_runs_once() {
    let env = json!([{"name": "PEER", "value": "$(CADENZA_SET)-$(CADENZA_INDEX)"}]);
    let file = set_of(&[
        task("migrate", "mark migrate", json!({"hook": "Prestart"})),
        task("web", "mark $CADENZA_ALLOCATION $CADENZA_SET $CADENZA_INDEX $PEER; sleep 600", json!({"env": env})),
    ]);
    let mut run = Run::with(file, |command| command.args(["manifest", "-o", "json"]).env("CADENZA_INDEX", "7"));
    run.wait_for("shop-0 shop 0 shop-0");
    run.signal(nix::sys::signal::Signal::SIGINT);
    run.ends("Stopped", &["Succeeded", "Killed"]);
    assert_eq!(run.trace()[0], "migrate");
    assert!(run.read("stderr").contains("spec.replicas: is ignored: cadenza run runs one replica"));
}

#[test]
fn run_names_a_sets_fields_by_their_place_in_the_template() {
    let mut run = Run::of_file(format!("{SET}          workingDir: /no/such/folder\n"), &[]);
    assert_eq!(run.exit_code(), Some(2));
    assert!(run.read("stderr").contains("manifest:19: spec.template.spec.tasks[1].workingDir: is not a folder"));
}

#[test]
fn run_tells_a_set_from_an_allocation_of_its_name_which_inherits_the_sets_variables_as_any_other() {
    let set =
        set_of(&[task("migrate", "mark set; exit 1", json!({"hook": "Prestart"})), task("web", "true", json!({}))]);
    let file = manifest(&spec("Batch", &[task("app", "mark allocation $CADENZA_INDEX", json!({}))])) + &set;
    for (name, trace) in [("shop", "allocation 7"), ("allocset/shop", "set")] {
        let mut run = Run::with(&file, |command| command.args(["manifest", "--name", name]).env("CADENZA_INDEX", "7"));
        run.exit_code();
        assert_eq!(run.trace(), [trace]);
    }
    let mut run = Run::of_file(&file, &[]);
    assert!(run.exit_code() == Some(2) && run.read("stderr").contains("--name: shop, allocset/shop"));
}

const VERBS_ON_A_SET: [&str; 11] = [
    "status",
    "logs",
    "wait --for deleted",
    "rollout status",
    "rollout history",
    "rollout undo",
    "rollout promote",
    "rollout abort",
    "rollout restart",
    "rollout pause",
    "rollout resume",
];

#[test]
fn a_cluster_without_sets_fails_every_verb_on_one() {
    let url = server(vec![(404, json!("404 page not found"))]);
    for verb in VERBS_ON_A_SET {
        let (code, _, errors) = run(&mut command(&format!("{verb} allocset/shop --server {url}")), "");
        assert!(code == 1 && errors.contains("does not know AllocationSets"), "{verb}: {errors}");
    }
}

#[test]
fn a_verb_or_a_flag_that_is_for_one_allocation_refuses_a_set() {
    let url = server(vec![(404, json!("404 page not found"))]);
    for line in ["stop allocset/shop", "timeline allocset/shop", "logs allocset/shop --epoch 1"] {
        let (code, _, errors) = run(&mut command(&format!("{line} --server {url}")), "");
        assert!(code == 2 && errors.contains("such as shop-0"), "{line}: {errors}");
    }
}

/// A set at its second generation, whose status says that the one `observed` is ready.
fn stored_set(observed: i64, image: &str) -> Value {
    let ready = json!({"type": "Ready", "status": "True", "reason": "Ready", "observedGeneration": observed,
        "lastTransitionTime": "2026-01-01T00:00:00Z"});
    json!({"apiVersion": "cadenza.dev/v1alpha1", "kind": "AllocationSet",
        "metadata": {"name": "shop", "namespace": "default", "uid": "s1", "generation": 2},
        "spec": {"template": {"spec": {"tasks": [{"name": "web", "image": image}]}}},
        "status": {"observedGeneration": observed, "updateRevision": "bbb", "conditions": [ready]}})
}

fn list(item: Value) -> (u16, Value) {
    (200, json!({"metadata": {"resourceVersion": "1"}, "items": [item]}))
}

#[test]
fn rollout_status_does_not_take_an_old_status_for_success() {
    let url = server(vec![(200, stored_set(1, "shop:2"))]);
    let (_, output, _) = run(&mut command(&format!("rollout status shop --watch=false --server {url}")), "");
    assert_eq!(output, "allocset/shop: waits for the controller to see the latest change\n");

    let url = server(vec![list(stored_set(1, "shop:2")), (500, json!({})), list(stored_set(2, "shop:2"))]);
    let (code, output, errors) = run(&mut command(&format!("rollout status shop --server {url}")), "");
    assert_eq!((code, output.as_str()), (0, "allocset/shop: ready\n"));
    assert!(errors.starts_with("allocset/shop: waits for the controller"), "{errors}");
}

#[test]
fn an_undo_outlasts_a_change_of_the_status_and_overwrites_no_edit() {
    let owner = json!({"apiVersion": "cadenza.dev/v1alpha1", "kind": "AllocationSet", "name": "shop", "uid": "s1",
        "controller": true});
    let metadata = json!({"name": "shop-aaa", "labels": {"cadenza.dev/revision": "aaa"}, "ownerReferences": [owner]});
    let revision = json!({"metadata": metadata, "revision": 1, "data": {"template": {"tasks": []}}});
    let conflict = (409, json!({"status": "Failure", "code": 409, "message": "the object has been modified"}));
    let undo = |image_meanwhile| {
        let (before, after) = (stored_set(2, "shop:2"), stored_set(2, image_meanwhile));
        let first_try = [(200, before), list(revision.clone()), conflict.clone()];
        let url = server([first_try, [(200, after.clone()), (200, after.clone()), list(after)]].concat());
        run(&mut command(&format!("rollout undo shop --server {url}")), "")
    };
    assert_eq!(undo("shop:2"), (0, "allocset/shop: goes back to revision 1 (aaa)\n".into(), String::new()));
    let (code, _, errors) = undo("shop:3");
    assert!(code == 1 && errors.contains("was edited meanwhile, so nothing was undone"), "{errors}");
}
