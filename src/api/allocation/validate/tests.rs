use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Problems, SpecSchema, check, check_at};
use crate::api::{Reschedule, Until, ValidatedSpec};
use crate::base::Millis;
use crate::protocol::{CheckRestart, Probe, RestartMode, RestartPolicy, TaskRole, Timings, Tls};

/// A spec from YAML, with an image for each task.
fn spec(yaml: &str) -> Value {
    let mut spec: Value = serde_saphyr::from_str(yaml).unwrap();
    for task in spec["tasks"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        task.entry("image").or_insert(json!("app"));
    }
    spec
}

fn validated(yaml: &str) -> ValidatedSpec {
    check("shop", &spec(yaml)).unwrap()
}

fn refusals(yaml: &str) -> Vec<String> {
    check("shop", &spec(yaml)).unwrap_err().iter().map(ToString::to_string).collect()
}

#[test]
fn a_bare_service_and_batch_get_their_defaults() {
    let service = validated("{disconnect: {stopAfter: 1m}, tasks: [{name: web}, {name: last, hook: Poststop}]}");
    let (delay, mode) = (Millis::seconds(15), RestartMode::Fail);
    let [web, last] = [0, 1].map(|index| &service.tasks[index].plan);
    assert_eq!(web.settings.restart, RestartPolicy { attempts: 2, interval: Millis::seconds(1800), delay, mode });
    assert_eq!((web.role, web.kill_timeout, web.timeout), (TaskRole::Main, Millis::seconds(30), None));
    assert_eq!(last.timeout, Some(Millis::seconds(300)));
    assert_eq!(service.disconnect, Some(Timings { stop_after: Millis::seconds(60), grace: Millis::seconds(10) }));
    let reschedule =
        Reschedule { attempts: None, delay: Millis(5000), max_delay: Millis(300_000), replace_on_disruption: true };
    assert_eq!((service.reschedule, service.progress_deadline), (reschedule, Millis::seconds(600)));
    assert_eq!(service.warnings, []);

    let batch = validated("{type: Batch, tasks: [{name: job}]}");
    let policy = RestartPolicy { attempts: 3, interval: Millis::seconds(86_400), delay, mode };
    assert_eq!((batch.tasks[0].plan.settings.restart, batch.reschedule.attempts), (policy, Some(0)));
}

#[test]
fn a_tasks_restart_is_merged_over_the_specs_field_by_field() {
    let spec =
        validated("{restart: {attempts: 1, delay: 1s}, tasks: [{name: a, restart: {attempts: 5, mode: Delay}}]}");
    let policy =
        RestartPolicy { attempts: 5, interval: Millis(1_800_000), delay: Millis(1000), mode: RestartMode::Delay };
    assert_eq!(spec.tasks[0].plan.settings.restart, policy);
}

#[test]
fn one_reschedule_delay_moves_the_default_of_the_other() {
    assert_eq!(validated("{reschedule: {delay: 1h}, tasks: [{name: a}]}").reschedule.max_delay, Millis::seconds(3600));
    assert_eq!(validated("{reschedule: {maxDelay: 1s}, tasks: [{name: a}]}").reschedule.delay, Millis::seconds(1));
}

#[test]
fn a_port_name_is_sought_in_the_task_before_the_others() {
    let spec = validated(
        "tasks:
        - {name: a, ports: [{name: http, containerPort: 1}, {name: admin, containerPort: 2}]}
        - name: b
          ports: [{name: http, containerPort: 3}]
          checks:
          - {name: own, http: {port: http, scheme: HTTPS}, checkRestart: {limit: 2}}
          - {name: other, tcp: {port: admin}, checkRestart: {limit: 0}}",
    );
    let [own, other] = &spec.tasks[1].plan.settings.checks[..] else { panic!("{spec:?}") };
    let (Probe::Http(http), Probe::Tcp(tcp)) = (&own.probe, &other.probe) else { panic!("{spec:?}") };
    assert_eq!((http.endpoint.port, &*http.method, &*http.path, &http.tls), (3, "GET", "/", &Some(Tls::default())));
    assert_eq!((own.interval, own.timeout), (Millis::seconds(10), Millis::seconds(2)));
    assert_eq!(own.restart, Some(CheckRestart { limit: 2, grace: Millis::seconds(1) }));
    assert_eq!((tcp.port, other.restart), (2, None));
}

#[test]
fn kubernetes_fields_and_gates_pass_through() {
    let spec = validated(
        "pod: {labels: {app: shop}, volumes: [{name: data, emptyDir: {sizeLimit: 1Gi}}], hostname: null}
tasks:
- name: a
  resources: {limits: {cpu: 0.5}}
  waitFor: [{apiVersion: apps/v1, kind: Deployment, name: db, condition: {type: Available}}]",
    );
    let task = &spec.tasks[0];
    assert_eq!(task.container.resources.as_ref().unwrap().limits.as_ref().unwrap()["cpu"].0, "0.5");
    assert_eq!((&*spec.labels["app"], spec.pod.volumes.as_ref().unwrap().len()), ("shop", 1));
    assert_eq!(task.gates[0].target.until, Until::Condition { kind: "Available".into(), status: "True".into() });
    assert!(task.plan.has_wait_for);
}

#[test]
fn errors_of_shape_and_of_meaning_come_together_and_once_each() {
    let found = refusals(
        "stop: maybe
tasks:
- {name: a, hook: prestart, sidecar: true, killTimeout: 5, comand: [x]}
- {name: b, killSignal: SIGNOPE, env: [{name: PORT, value: 80}], checks: [{name: up, tcp: 80}]}
- 7",
    );
    let expected = [
        "spec.stop: must be true or false",
        "spec.tasks[0].comand: unknown field; did you mean command?",
        "spec.tasks[0].hook: must be one of Prestart, Poststart, Poststop",
        "spec.tasks[0].killTimeout: must be a duration of at least 0s",
        "spec.tasks[1].checks[0].tcp: must be a mapping",
        "spec.tasks[1].env[0].value: must be a string, but reads as 80; put it in quotes",
        "spec.tasks[2]: must be a mapping",
        "spec.tasks[1].killSignal: is not a Linux signal",
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn a_cycle_through_stages_and_after_is_shown_as_a_path() {
    let found = refusals(
        "tasks:
        - {name: a, after: [{task: b, state: Started}]}
        - {name: b, after: [{task: warm, state: Started}]}
        - {name: warm, hook: Poststart}",
    );
    assert!(found[0].starts_with("spec.tasks[1].after[0]: ") && found.len() == 1, "{found:?}");
    assert!(found[0].contains("b -> warm -> b (an earlier stage);"), "{found:?}");
}

#[test]
fn kill_timeouts_that_outlast_grace_and_attempts_that_never_run_out_draw_warnings() {
    let fields = |yaml| validated(yaml).warnings.into_iter().map(|warning| warning.field).collect::<Vec<_>>();
    let waves =
        "{disconnect: {stopAfter: 5s}, tasks: [{name: a, killTimeout: 6s, leader: true}, {name: b, killTimeout: 6s}]}";
    assert_eq!(fields(waves), ["spec.disconnect.grace"]);
    assert_eq!(validated(&waves.replace(", leader: true", "")).warnings, []);
    assert_eq!(fields("{restart: {attempts: 5, interval: 1m}, tasks: [{name: a}, {name: b}]}"), ["spec.restart"]);
}

#[test]
fn only_an_edit_that_needs_a_new_pod_changes_the_revision() {
    let revision = validated("tasks: [{name: a}]").revision;
    // The start of the SHA-256 of {"tasks":[{"image":"app","name":"a"}]}. A new value replaces every user's pods.
    assert_eq!(revision, "3bba3e1a1536963b");
    for same in [
        "{type: Service, stop: true, pod: {}, waitFor: [], disconnect: null, tasks: [{name: a, leader: false}]}",
        "{restart: {attempts: 9}, reschedule: {attempts: 1}, tasks: [{name: a, restart: {delay: 1s}}]}",
        "{pod: {labels: {a: b}, annotations: {c: d}}, tasks: [{name: a, checks: [{name: up, tcp: {port: 1}}]}]}",
        "{ttlAfterFinished: 1h, reserve: Sum, tasks: [{name: a, livenessProbe: {tcpSocket: {port: 1}}}]}",
    ] {
        assert_eq!(validated(same).whole_revision(), (&*revision, ""), "{same}");
    }
    for other in [
        "{type: Batch, tasks: [{name: a}]}",
        "{pod: {automountServiceAccountToken: false}, tasks: [{name: a}]}",
        "{disconnect: {stopAfter: 5s}, tasks: [{name: a}]}",
        "tasks: [{name: a, image: other}]",
        "tasks: [{name: a, lifecycle: {preStop: {sleep: {seconds: 1}}}}]",
    ] {
        assert_ne!(validated(other).revision, revision, "{other}");
    }
    // What a rollback would drop shows only in the extension.
    let extensions = [
        "{reserve: Peak, tasks: [{name: a}]}",
        "{supervisor: {resources: {limits: {memory: 99Mi}}}, tasks: [{name: a}]}",
        "{pod: {hostnameOverride: one}, tasks: [{name: a}]}",
        "tasks: [{name: a, onChange: [{path: /etc, restart: true}]}]",
        "tasks: [{name: a, onChange: [{path: /var, restart: true}]}]",
    ]
    .map(validated);
    assert!(extensions.iter().all(|spec| spec.revision == revision && !spec.revision_extension.is_empty()));
    assert_ne!(extensions[3].revision_extension, extensions[4].revision_extension);
}

#[test]
fn a_spec_that_is_no_mapping_and_a_long_name_are_both_refused() {
    let fields: Vec<_> = check(&"a".repeat(64), &Value::Null).unwrap_err().into_iter().map(|p| p.field).collect();
    assert_eq!(fields, ["metadata.name", "spec"]);
}

/// The cluster's tests hold the API server and the controller to the same table.
#[test]
fn each_refusal_names_its_field_and_remedy_and_nothing_else() {
    let table: BTreeMap<String, Vec<(Value, String, String)>> =
        serde_saphyr::from_str(include_str!("../../../../tests/cluster/refusals.yaml")).unwrap();
    for (spec, field, remedy) in table.into_values().flatten() {
        let found = refusals(&spec.to_string());
        assert!(found.len() == 1 && found[0].starts_with(&field) && found[0].contains(&remedy), "{spec}: {found:?}");
    }
}

#[test]
fn the_problems_of_a_spec_in_a_template_are_named_by_that_path_and_quote_it() {
    let schema = SpecSchema::new("spec.template.spec");
    let table: BTreeMap<String, Vec<(Value, String, String)>> =
        serde_saphyr::from_str(include_str!("../../../../tests/cluster/refusals.yaml")).unwrap();
    let refused = table.into_values().flatten().map(|(spec, ..)| spec.to_string());
    let others = [
        "{restart: {attempts: 5, interval: 1m}, disconnect: {stopAfter: 5s}, tasks: [{name: a, killTimeout: 1m}]}"
            .into(),
        "{pod: {containers: [], initContainers: [], restartPolicy: Never, labels: {a: '-'}}, tasks: [{name: a}]}"
            .into(),
        "tasks: [{name: a, volumeMounts: [{name: v, mountPath: /v}], after: [{task: b, state: Started}]}]".into(),
        "{pod: {volumes: [{name: v}, {name: v}]}, tasks: [{name: a, leader: true}, {name: a, leader: true}]}".into(),
        format!("tasks: [{{name: a, args: [{}]}}]", "a".repeat(300_000)),
    ];
    let lines = |result: Result<ValidatedSpec, _>| -> Vec<String> {
        result.map_or_else(|errors| errors, |spec| spec.warnings).iter().map(ToString::to_string).collect()
    };
    for spec in refused.chain(others).map(|yaml| spec(&yaml)) {
        let own = lines(check("shop", &spec));
        let expected: Vec<_> = own.iter().map(|line| line.replace(" spec.", " spec.template.spec.")).collect();
        let expected: Vec<_> = expected.iter().map(|line| format!("spec.template.{line}")).collect();
        assert!(!own.is_empty(), "{spec}");
        assert_eq!(lines(check_at(&schema, &spec, Problems::default())), expected);
    }
}

#[test]
fn too_many_tasks_checks_or_gates_are_refused_with_the_limit() {
    let list =
        |count, entry: &str| (0..count).map(|n| entry.replace('#', &n.to_string())).collect::<Vec<_>>().join(",");
    let gates = |count| list(count, "{apiVersion: v1, kind: Pod, name: p#}");
    for (spec, expected) in [
        (format!("tasks: [{}]", list(33, "{name: t#}")), "spec.tasks: has 33 entries; keep at most 32"),
        (format!("tasks: [{{name: a, checks: [{}]}}]", list(17, "{name: c#, tcp: {port: 1}}")), "keep at most 16"),
        (format!("{{waitFor: [{}], tasks: [{{name: a, waitFor: [{}]}}]}}", gates(32), gates(33)), "more than 64 gates"),
    ] {
        assert!(refusals(&spec).concat().contains(expected), "{expected}");
    }
}

/// Every place in `value`, as a JSON pointer.
fn places(value: &Value, pointer: String) -> Vec<String> {
    let inner: Vec<_> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), field)).collect(),
        _ => Vec::new(),
    };
    inner
        .into_iter()
        .flat_map(|(step, item)| places(item, format!("{pointer}/{step}")))
        .chain([pointer.clone()])
        .collect()
}

#[test]
fn rubbish_in_any_place_hides_no_other_error() {
    let whole = spec(
        "progressDeadline: never
disconnect: {stopAfter: 5s}
reschedule: {attempts: 1, onDisruption: Fail}
waitFor: [{apiVersion: v1, kind: Pod, name: p, jsonPath: {path: .a}}]
pod: {labels: {a: b}, volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {}, metadata: {creationTimestamp: null}}}}]}
tasks:
- name: a
  after: [{task: b, state: Started}]
  resources: {limits: {cpu: 1}}
  ports: [{name: p, containerPort: 1}]
  checks: [{name: c, http: {port: p, headers: [{name: a, value: b}]}, checkRestart: {limit: 1}}]
- {name: b, hook: Prestart, command: [x]}",
    );
    for place in
        places(&whole, String::new()).iter().filter(|place| !matches!(place.as_str(), "" | "/progressDeadline"))
    {
        for rubbish in
            [json!(null), json!(-1), json!(u64::MAX), json!(0.5), json!(""), json!("é\n"), json!([[]]), json!({})]
        {
            let mut spec = whole.clone();
            *spec.pointer_mut(place).unwrap() = rubbish.clone();
            let problems = check("Shop", &spec).unwrap_err();
            let is_found = |field| problems.iter().any(|problem| problem.field == field);
            assert!(
                is_found("metadata.name") && is_found("spec.progressDeadline"),
                "{place} = {rubbish}: {problems:?}"
            );
        }
    }
}

#[test]
fn what_would_work_otherwise_in_a_plain_pod_draws_a_warning() {
    let warned = |task: &str| {
        let pod = "{volumes: [{name: config, configMap: {name: c}}]}";
        let warnings = validated(&format!("{{type: Batch, pod: {pod}, tasks: [{{name: a, {task}}}]}}")).warnings;
        Vec::from_iter(warnings.iter().map(|warning| warning.field.replace("spec.tasks[0].", ""))).join(" ")
    };
    let capable = "securityContext: {runAsUser: 9, allowPrivilegeEscalation: false, capabilities: {add: [NET_RAW]}}";
    let frozen =
        "onChange: [{path: /etc/a, restart: true}], volumeMounts: [{name: config, mountPath: /etc/a, subPath: a}]";
    let gated = "envFrom: [{secretRef: {name: s}}], waitFor: [{apiVersion: v1, kind: Secret, name: s}]";
    let resized = "resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]";
    for (task, field, (from, to)) in [
        (capable, "securityContext.capabilities.add", ("runAsUser: 9", "runAsUser: 0")),
        ("command: [/sbin/init]", "command", ("/sbin/init", "/bin/app")),
        (resized, "resizePolicy", ("RestartContainer", "NotRequired")),
        (frozen, "onChange[0].path", (", subPath: a", "")),
        (gated, "waitFor[0]", ("kind: Secret", "kind: ConfigMap")),
    ] {
        assert_eq!([warned(task), warned(&task.replace(from, to))], [field, ""], "{task}");
    }
}

#[test]
fn a_container_is_held_only_if_an_earlier_task_can_change_what_its_creation_settles() {
    let second = |first: &str, second: &str| {
        let pod = "{volumes: [{name: v, emptyDir: {}}]}";
        let spec = validated(&format!("{{pod: {pod}, tasks: [{{name: a, {first}}}, {{name: b, {second}}}]}}"));
        (spec.tasks[1].plan.is_held, spec.warnings.len())
    };
    let writer = "hook: Prestart, volumeMounts: [{name: v, mountPath: /v}]";
    let by_sub_path = "volumeMounts: [{name: v, mountPath: /etc/a, subPath: a}]";
    let whole = "volumeMounts: [{name: v, mountPath: /v}]";
    assert_eq!(second(writer, by_sub_path), (true, 0));
    assert_eq!(second(writer, &format!("workingDir: /v/app, {whole}")), (true, 0));
    assert_eq!(second(writer, &format!("workingDir: /v, {whole}")), (false, 0));
    assert_eq!(second(&writer.replace("/v}", "/v, readOnly: true}"), by_sub_path), (false, 0));
    assert_eq!(second(whole, by_sub_path), (false, 0), "both are main tasks");
    assert_eq!(second(whole, &format!("hook: Poststop, {by_sub_path}")), (false, 1));
}
