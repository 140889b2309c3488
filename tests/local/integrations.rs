//! The files for other tools: the Kustomize component, through kubectl, and the JSON schemas.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::plugin::{command, run};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn tool(program: &str, arguments: &[&str], folder: &Path) -> Result<String, String> {
    let output =
        Command::new(program).args(arguments).current_dir(folder).env("KUBECONFIG", "/dev/null").output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

fn objects(text: &str) -> Vec<Value> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(text).unwrap();
    objects.sort_by_key(|object| format!("{} {}", object["metadata"]["name"], object["kind"]));
    objects
}

fn convert(text: &str) -> String {
    let (code, output, notes) = run(&mut command("convert -f -"), text);
    assert_eq!(code, 0, "{notes}");
    output
}

/// Builds `overlay` over a base with these objects. The component is in the layer of that name.
fn kustomize(resources: &str, mut overlay: Value, component_in: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    tool("cp", &["-r", &format!("{ROOT}/integrations/kustomize"), "cadenza"], folder.path()).unwrap();
    let generate = |name| json!([{"name": name, "literals": ["a=1"]}]);
    // The ConfigMap has the name of a workload, as is common.
    let base =
        json!({"resources": ["all.yaml"], "configMapGenerator": generate("web"), "secretGenerator": generate("keys")});
    overlay["resources"] = json!(["../base"]);
    for (name, mut layer) in [("base", base), ("overlay", overlay)] {
        if name == component_in {
            layer["components"] = json!(["../cadenza"]);
        }
        fs::create_dir(folder.path().join(name)).unwrap();
        fs::write(folder.path().join(name).join("kustomization.yaml"), layer.to_string()).unwrap();
    }
    fs::write(folder.path().join("base/all.yaml"), resources).unwrap();
    tool("kubectl", &["kustomize", "overlay"], folder.path()).unwrap()
}

const POD: &str = "{metadata: {labels: {app: a}}, spec: {POLICY serviceAccountName: runner, imagePullSecrets: [{name: keys}],
  volumes: [{name: a, configMap: {name: web}}, {name: b, secret: {secretName: keys}}, {name: c, persistentVolumeClaim: {claimName: disk}},
    {name: d, projected: {sources: [{configMap: {name: web}}, {secret: {name: keys}}]}}],
  containers: [
    {name: app, image: 'shop:1', ports: [{containerPort: 80, protocol: TCP}], volumeMounts: [{name: a, mountPath: /a}],
     envFrom: [{configMapRef: {name: web}}, {secretRef: {name: keys}}],
     env: [{name: A, valueFrom: {configMapKeyRef: {name: web, key: a}}}, {name: B, valueFrom: {secretKeyRef: {name: keys, key: a}}}]},
    {name: proxy, image: 'proxy:1'}]}}";

fn workloads() -> String {
    let (serves, ends) = (POD.replace("POLICY", ""), POD.replace("POLICY", "restartPolicy: Never,"));
    format!(
        "---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{template: {serves}}}}}
---\n{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: db}}, spec: {{serviceName: peers, template: {serves}}}}}
---\n{{apiVersion: batch/v1, kind: Job, metadata: {{name: load}}, spec: {{template: {ends}}}}}
---\n{{apiVersion: batch/v1, kind: CronJob, metadata: {{name: report}}, spec: {{schedule: '@daily', jobTemplate: {{spec: {{template: {ends}}}}}}}}}
---\n{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: runner}}}}
---\n{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: disk}}}}
---\n{{apiVersion: v1, kind: Service, metadata: {{name: peers}}, spec: {{selector: {{app: a}}}}}}
---\n{{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {{name: scaler}},
  spec: {{scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: web}}}}}}\n"
    )
}

/// Patches one container of each of these workloads, which has them at that path.
fn overlay(workloads: &[(&str, &str, &str, &str)]) -> Value {
    let app = json!({
        "name": "app", "env": [{"name": "C", "value": "c"}], "ports": [{"containerPort": 81, "protocol": "TCP"}],
        "volumeMounts": [{"name": "b", "mountPath": "/b"}], "resources": {"limits": {"memory": "1Gi"}},
    });
    let patch = |(version, kind, name, path): &(&str, &str, &str, &str)| {
        let mut patch = path.rsplit('.').fold(json!([app]), |inner, key| json!({key: inner}));
        (patch["apiVersion"], patch["kind"], patch["metadata"]) = (json!(version), json!(kind), json!({"name": name}));
        json!({"patch": patch.to_string()})
    };
    json!({
        "namePrefix": "prod-",
        "namespace": "shop",
        "images": [{"name": "shop", "newName": "registry.example/shop", "newTag": "2"}],
        "replicas": [{"name": "web", "count": 4}],
        "labels": [{"pairs": {"env": "prod"}, "includeSelectors": true}, {"pairs": {"team": "till"}, "includeTemplates": true}],
        "commonAnnotations": {"owner": "till"},
        "patches": Vec::from_iter(workloads.iter().map(patch)),
    })
}

const THEIRS: [(&str, &str, &str, &str); 4] = [
    ("apps/v1", "Deployment", "web", "spec.template.spec.containers"),
    ("apps/v1", "StatefulSet", "db", "spec.template.spec.containers"),
    ("batch/v1", "Job", "load", "spec.template.spec.containers"),
    ("batch/v1", "CronJob", "report", "spec.jobTemplate.spec.template.spec.containers"),
];

#[test]
fn an_overlay_does_to_our_kinds_what_it_does_to_the_workloads_that_they_were_converted_from() {
    let ours = overlay(&[
        ("cadenza.dev/v1alpha1", "AllocationSet", "web", "spec.template.spec.tasks"),
        ("cadenza.dev/v1alpha1", "AllocationSet", "db", "spec.template.spec.tasks"),
        ("cadenza.dev/v1alpha1", "Allocation", "load", "spec.tasks"),
        ("cadenza.dev/v1alpha1", "CronAllocation", "report", "spec.template.spec.tasks"),
    ]);
    let expected = convert(&kustomize(&workloads(), overlay(&THEIRS), "neither"));
    assert!(
        ["registry.example/shop:2", "replicas: 4", "name: prod-keys-", "1Gi"].iter().all(|it| expected.contains(it))
    );
    for layer in ["base", "overlay"] {
        let found = objects(&kustomize(&convert(&workloads()), ours.clone(), layer));
        assert_eq!(found.len(), objects(&expected).len());
        found
            .iter()
            .zip(objects(&expected))
            .for_each(|(found, expected)| assert_eq!(*found, expected, "in the {layer}"));
    }
}

#[test]
fn the_component_changes_nothing_for_kubernetes_own_kinds() {
    let built = ["neither", "base", "overlay"].map(|layer| kustomize(&workloads(), overlay(&THEIRS), layer));
    assert_eq!([&built[1], &built[2]], [&built[0]; 2]);
}

#[test]
fn a_gate_follows_a_renamed_workload_and_not_a_config_map_of_the_same_name() {
    let gate = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}]);
    let waiter =
        crate::harness::manifest(&json!({"waitFor": gate, "tasks": [{"name": "a", "image": "a", "waitFor": gate}]}));
    let built =
        objects(&kustomize(&format!("{}---\n{waiter}", workloads()), json!({"namePrefix": "prod-"}), "overlay"));
    let spec = &built.iter().find(|object| object["kind"] == "Allocation").unwrap()["spec"];
    assert_eq!([&spec["waitFor"][0]["name"], &spec["tasks"][0]["waitFor"][0]["name"]], ["prod-web"; 2]);
}

/// Checks an object against its kind's schema. Helm checks a chart's values with the library that kubeconform uses.
fn check_schema(object: &Value) -> Result<String, String> {
    let (chart, kind) = (tempfile::tempdir().unwrap(), object["kind"].as_str().unwrap().to_lowercase());
    fs::copy(format!("{ROOT}/integrations/schemas/{kind}_v1alpha1.json"), chart.path().join("values.schema.json"))
        .unwrap();
    fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: a, version: 1.0.0}").unwrap();
    fs::write(chart.path().join("values.yaml"), object.to_string()).unwrap();
    tool("helm", &["template", "."], chart.path())
}

#[test]
fn the_schemas_accept_every_example_and_what_convert_makes() {
    let examples =
        fs::read_dir(format!("{ROOT}/examples")).unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    let converted =
        run(&mut command(&format!("convert -f {ROOT}/tests/jobs/shop.json {ROOT}/tests/jobs/workloads.yaml")), "").1;
    let all = Vec::from_iter(examples.chain([converted]).flat_map(|text| objects(&text)));
    let ours = Vec::from_iter(all.iter().filter(|object| object["apiVersion"] == "cadenza.dev/v1alpha1"));
    assert!(ours.len() > 12);
    ours.into_iter().for_each(|object| drop(check_schema(object).unwrap()));
}

#[test]
fn the_schemas_name_a_misspelt_field_or_a_bad_value_at_any_depth() {
    let all = objects(&convert(&workloads()));
    for (kind, pointer, field, value) in [
        ("Allocation", "", "sepc", json!({})),
        ("Allocation", "/metadata", "lables", json!({})),
        ("Allocation", "/spec/tasks/0", "killTimout", json!("5s")),
        ("Allocation", "/spec/tasks/0", "killTimeout", json!("5")),
        ("Allocation", "/spec/tasks/0", "hook", json!("prestart")),
        ("Allocation", "/spec/pod", "nodeName", json!("one")),
        ("AllocationSet", "/spec/update", "maxSruge", json!(1)),
        ("AllocationSet", "/spec/template/spec/pod/volumes/0/configMap", "optinal", json!(true)),
        ("CronAllocation", "/spec", "timezone", json!("UTC")),
        ("CronAllocation", "/spec/template/spec/tasks/0", "resources", json!({"limits": {"memory": "1GB"}})),
    ] {
        let mut object = all.iter().find(|object| object["kind"] == kind).unwrap().clone();
        object.pointer_mut(pointer).unwrap()[field] = value;
        let error = check_schema(&object).expect_err(field);
        assert!(error.contains(field), "{error}");
    }
}
