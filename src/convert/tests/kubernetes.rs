//! Kubernetes' workloads.

use serde_json::json;

use super::*;

const APP: &str = "containers: [{name: app, image: app}]";

/// `spec` and `pod` are fields in flow style. The workload's own are on line 2, and its pod's on line 3.
fn workload(kind: &str, spec: &str, pod: &str) -> String {
    let version = if kind == "Job" { "batch/v1" } else { "apps/v1" };
    let comma = if spec.is_empty() { "" } else { "," };
    format!(
        "{{apiVersion: {version}, kind: {kind}, metadata: {{name: web}},\n spec: {{{spec}{comma}\n \
         template: {{metadata: {{labels: {{app: web}}}}, spec: {{{pod}}}}}}}}}\n"
    )
}

fn job(spec: &str, policy: &str) -> Converted {
    convert(&workload("Job", spec, &format!("restartPolicy: {policy}, {APP}")))
}

#[test]
fn a_deployment_has_its_defaults_written_out_and_no_count_that_it_lacked() {
    let converted = convert(&workload("Deployment", "selector: {matchLabels: {app: web}}", APP));
    let expected = "{apiVersion: cadenza.dev/v1alpha1, kind: AllocationSet, metadata: {name: web}, spec: {
        update: {maxSurge: 25%, maxUnavailable: 25%, minHealthyTime: 0s},
        template: {spec: {restart: {attempts: 5, interval: 5m, delay: 10s, mode: Delay},
            pod: {labels: {app: web}}, tasks: [{name: app, image: app}]}}}}";
    assert_eq!((converted.object(0), converted.todo()), (&value(expected), vec![]));
}

#[test]
fn a_deployments_strategy_is_carried_over() {
    let update = |spec| {
        let converted = convert(&workload("Deployment", spec, APP));
        (converted.object(0)["spec"]["update"].clone(), converted.todo())
    };
    let given = "strategy: {rollingUpdate: {maxUnavailable: 0}}, minReadySeconds: 90, progressDeadlineSeconds: 2147483647, paused: true";
    let expected = "{maxSurge: 25%, maxUnavailable: 0, minHealthyTime: 1m30s, progressDeadline: 8760h, paused: true}";
    assert_eq!(update(given), (value(expected), vec![]));
    let at_once = value("{maxUnavailable: 100%, minHealthyTime: 0s}");
    assert_eq!(update("strategy: {type: Recreate}"), (at_once.clone(), vec![]));
    assert_eq!(update("replicas: 2, strategy: {type: Recreate}"), (at_once, vec!["2 spec.strategy.type".into()]));
}

#[test]
fn containers_start_in_the_kubelets_order() {
    let pod = "initContainers: [
        {name: a, image: i}, {name: b, image: i, restartPolicy: Always}, {name: c, image: i},
        {name: d, image: i, restartPolicy: Always, startupProbe: {tcpSocket: {port: 1}}}],
      containers: [{name: e, image: i, lifecycle: {postStart: {sleep: {seconds: 1}}}}, {name: f, image: i}]";
    let converted = convert(&workload("Job", "", pod));
    let place =
        |task: &Value| json!([task["hook"], task["sidecar"], task["after"][0]["task"], task["after"][0]["state"]]);
    let expected = "[[Prestart, null, null, null], [Prestart, true, a, Succeeded], [Prestart, null, b, Started],
        [Prestart, true, c, Succeeded], [null, null, d, Healthy], [null, null, e, Started]]";
    assert_eq!(Value::from_iter((0..6).map(|index| place(converted.task(index)))), value(expected));
    assert_eq!(
        (&converted.spec()["reserve"], &converted.task(1)["restart"]["mode"]),
        (&json!("Peak"), &json!("Delay"))
    );
}

#[test]
fn a_container_that_reads_its_request_is_told_that_the_peak_may_change_it() {
    let pod = "initContainers: [{name: a, image: a}], containers: [{name: b, image: b, env: [{name: A, valueFrom: {resourceFieldRef: {resource: WHAT.cpu}}}]}]";
    let is_told = |what| {
        let converted = convert(&workload("Deployment", "", &pod.replace("WHAT", what)));
        converted.noted(Level::Note).contains(&"3 spec.template.spec.initContainers".into())
    };
    assert_eq!([is_told("requests"), is_told("limits")], [true, false]);
}

#[test]
fn a_stateful_set_keeps_its_claims_its_order_and_its_replicas_names() {
    let spec = "replicas: 3, serviceName: peers, updateStrategy: {rollingUpdate: {partition: 2}}, \
        persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, volumeClaimTemplates: [{kind: PersistentVolumeClaim, \
        metadata: {name: data, creationTimestamp: null}, status: {}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]";
    let pod = r#"hostname: ignored, volumes: [{name: data, emptyDir: {}}], containers: [{name: a, image: a, env: [
        {name: ID, valueFrom: {fieldRef: {fieldPath: metadata.name}}},
        {name: AT, valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}}]}]"#;
    let service = "{apiVersion: v1, kind: Service, metadata: {name: first}, spec: {selector: {statefulset.kubernetes.io/pod-name: web-0}}}";
    let converted = convert(&format!("---\n{}---\n{service}", workload("StatefulSet", spec, pod)));
    let mut spec = converted.object(0)["spec"].clone();
    spec["template"].take();
    let expected = "{replicas: 3, serviceName: peers, startOrder: Ordered, update: {canary: 1, minHealthyTime: 0s}, template: null,
        claimRetention: {whenScaled: Delete},
        volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}";
    assert_eq!((spec, converted.todo()), (value(expected), vec![]));
    let fields = [0, 1].map(|index| converted.task(0)["env"][index]["valueFrom"]["fieldRef"]["fieldPath"].clone());
    assert_eq!(fields, ["metadata.labels['cadenza.dev/allocation']", "metadata.labels['cadenza.dev/index']"]);
    assert_eq!(converted.object(1)["spec"]["selector"], json!({"cadenza.dev/allocation": "web-0"}));
}

#[test]
fn a_job_is_tried_as_often_and_for_as_long() {
    let in_place = |attempts| format!("{{attempts: {attempts}, interval: 8760h, delay: 10s}}");
    for (spec, policy, restart, reschedule, deadline) in [
        ("", "Never", "{attempts: 0}".into(), "{attempts: 6, delay: 10s, maxDelay: 6m}", None),
        ("backoffLimit: 2", "OnFailure", in_place(2), "null", None),
        ("backoffLimit: 0", "Never", "{attempts: 0}".into(), "{onDisruption: Fail}", None),
        ("backoffLimit: 3, activeDeadlineSeconds: 60", "Never", in_place(3), "null", Some(60)),
        (
            "backoffLimit: 0, podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}",
            "Never",
            "{attempts: 0}".into(),
            "null",
            None,
        ),
    ] {
        let converted = job(spec, policy);
        let found = converted.spec();
        assert_eq!((&found["restart"], &found["reschedule"]), (&value(&restart), &value(reschedule)), "{spec}");
        assert_eq!((found["pod"]["activeDeadlineSeconds"].as_u64(), converted.todo()), (deadline, vec![]), "{spec}");
    }
    let held = job("suspend: true, ttlSecondsAfterFinished: 0, completions: 1, completionMode: Indexed", "Never");
    assert_eq!((&held.spec()["stop"], &held.spec()["ttlAfterFinished"]), (&json!(true), &json!("0s")));
    assert_eq!((&held.task(0)["env"][0]["value"], &held.spec()["pod"]["hostname"]), (&json!("0"), &json!("web-0")));
}

#[test]
fn a_cron_job_still_allows_overlaps_and_keeps_its_zone() {
    let converted = convert(&format!(
        "{{apiVersion: batch/v1, kind: CronJob, metadata: {{name: a}}, spec: {{schedule: 'CRON_TZ=Asia/Tokyo 0 3 * * *',
         startingDeadlineSeconds: 120, suspend: true, failedJobsHistoryLimit: 0, successfulJobsHistoryLimit: 500,
         jobTemplate: {{spec: {{backoffLimit: 0, template: {{spec: {{restartPolicy: Never, {APP}}}}}}}}}}}}}"
    ));
    let expected = "{schedule: 0 3 * * *, timeZone: Asia/Tokyo, concurrencyPolicy: Allow, startingDeadline: 2m, suspend: true,
        history: {complete: 100, failed: 0},
        template: {spec: {restart: {attempts: 0}, reschedule: {onDisruption: Fail}, tasks: [{name: app, image: app}]}}}";
    assert_eq!(converted.object(0)["spec"], value(expected));
    assert!(converted.noted(Level::Note).contains(&"2 spec.successfulJobsHistoryLimit".into()));
}

#[test]
fn a_pod_keeps_its_hostname_and_is_not_replaced() {
    let converted = convert(&format!(
        "{{apiVersion: v1, kind: Pod, status: {{}}, spec: {{restartPolicy: Never, {APP}}}, metadata: {{name: a, uid: u, labels: {{l: v}},
         annotations: {{mesh: 'on', meta.helm.sh/release-name: r, kubectl.kubernetes.io/last-applied-configuration: x}}}}}}"
    ));
    let expected = "{apiVersion: cadenza.dev/v1alpha1, kind: Allocation,
        metadata: {name: a, labels: {l: v}, annotations: {meta.helm.sh/release-name: r}},
        spec: {type: Batch, restart: {attempts: 0}, reschedule: {attempts: 0, onDisruption: Fail},
            pod: {hostname: a, labels: {l: v}, annotations: {mesh: 'on'}}, tasks: [{name: app, image: app}]}}";
    assert_eq!(converted.object(0), &value(expected));
}

#[test]
fn what_cannot_be_carried_over_is_left_as_it_is_with_the_field_and_its_line() {
    for (kind, spec, pod, noted) in [
        ("Job", "completions: 3", APP, "2 spec.completions"),
        ("Job", "parallelism: 2", APP, "2 spec.parallelism"),
        ("Job", "successPolicy: {rules: []}", APP, "2 spec.successPolicy"),
        ("Job", "podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {}}]}", APP, "2 spec.podFailurePolicy"),
        ("Deployment", "replica: 3", APP, "2 spec.replica"),
        ("Deployment", "replicas: '3'", APP, "2 spec.replicas"),
        ("Deployment", "strategy: {rollingUpdate: {maxSurge: x}}", APP, "2 spec.strategy.rollingUpdate.maxSurge"),
        ("Deployment", "", "containers: [{name: cadenza, image: a}]", "3 spec.template.spec.containers[0].name"),
        ("Deployment", "", "hostname: a, containers: [{name: a, image: a}]", "3 spec.template.spec.hostname"),
        (
            "Deployment",
            "",
            "containers: [{name: a, image: a, hook: Prestart}]",
            "3 spec.template.spec.containers[0].hook",
        ),
        ("StatefulSet", "ordinals: {start: 1}", APP, "2 spec.ordinals.start"),
        ("StatefulSet", "updateStrategy: {type: OnDelete}", APP, "2 spec.updateStrategy.type"),
    ] {
        let text = workload(kind, spec, pod);
        let converted = convert(&text);
        assert_eq!((converted.object(0), converted.todo()), (&value(&text), vec![noted.into()]), "{spec} {pod}");
    }
    let with =
        |metadata: &str| convert(&workload("Job", "", APP).replace("name: web", &format!("name: a, {metadata}")));
    let (hook, owned) = (with("annotations: {helm.sh/hook: test}"), with("ownerReferences: [{controller: true}]"));
    assert_eq!((&hook.object(0)["kind"], hook.todo()), (&json!("Job"), vec![]));
    assert_eq!((&owned.object(0)["kind"], owned.todo()), (&json!("Job"), vec!["1 metadata.ownerReferences".into()]));
}

#[test]
fn a_capability_that_would_be_lost_is_replaced_or_pointed_out() {
    let with = |capability: &str| {
        let context = format!("{{allowPrivilegeEscalation: false, capabilities: {{add: [{capability}]}}}}");
        convert(&workload(
            "Deployment",
            "",
            &format!("containers: [{{name: a, image: a, securityContext: {context}}}]"),
        ))
    };
    let low_ports = with("NET_BIND_SERVICE");
    assert_eq!(
        (&low_ports.spec()["pod"]["securityContext"]["sysctls"][0]["value"], low_ports.todo()),
        (&json!("0"), vec![])
    );
    assert_eq!(with("NET_RAW").todo(), ["3 spec.template.spec.containers[0].securityContext.capabilities.add"]);
}

#[test]
fn an_autoscaler_follows_its_workload_only_if_that_was_converted() {
    let target = |scaler: &str, key: &str, target: &str, workload: &str| {
        let (version, kind) = scaler.split_once(' ').unwrap();
        let scaler =
            format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: s}}, spec: {{{key}: {{{target}}}}}}}");
        convert(&format!("---\n{scaler}\n---\n{workload}")).object(0)["spec"][key].clone()
    };
    let (web, ours) =
        (workload("Deployment", "", APP), value("{apiVersion: cadenza.dev/v1alpha1, kind: AllocationSet, name: web}"));
    let (hpa, theirs) = ("autoscaling/v2 HorizontalPodAutoscaler", "apiVersion: apps/v1, kind: Deployment, name: web");
    assert_eq!(target(hpa, "scaleTargetRef", theirs, &web), ours);
    assert_eq!(target("autoscaling.k8s.io/v1 VerticalPodAutoscaler", "targetRef", theirs, &web), ours);
    assert_eq!(target("keda.sh/v1alpha1 ScaledObject", "scaleTargetRef", "name: web", &web), ours);
    for other in [workload("Deployment", "odd: 1", APP), workload("StatefulSet", "", APP), String::new()] {
        assert_eq!(target(hpa, "scaleTargetRef", theirs, &other)["kind"], "Deployment", "{other}");
    }
}

#[test]
fn lists_are_opened_and_what_is_lost_in_reading_is_pointed_out() {
    let list = format!("{{apiVersion: v1, kind: PodList, items: [{{metadata: {{name: a}}, spec: {{{APP}}}}}]}}");
    assert_eq!(convert(&list).object(0)["kind"], "Allocation");
    assert_eq!(convert("apiVersion: v1\nkind: A\na: 1\na: 2").todo(), ["3"]);
    assert!(refusal("replicas: 3").starts_with("file:1: apiVersion: is missing"));
    assert!(refusal("# nothing").contains("has no Kubernetes object"));
}
