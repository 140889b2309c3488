//! From a pod's spec to an Allocation's: containers become tasks, which start in the kubelet's order.

use serde_json::{Value, json};

use super::draft::Draft;
use super::fields::{Fields, Obstacle, obstacle};
use crate::api::set::{INDEX_LABEL, REVISION_LABEL};
use crate::api::{ALLOCATION_LABEL, ALLOCATION_UID_LABEL, LOW_PORTS_SYSCTL, entries, list};
use crate::convert::document::{LOOK_UP, set};

/// The labels that Kubernetes' controllers put on pods, each with ours that says the same.
pub const CONTROLLER_LABELS: [(&str, &str); 8] = [
    ("statefulset.kubernetes.io/pod-name", ALLOCATION_LABEL),
    ("apps.kubernetes.io/pod-index", INDEX_LABEL),
    ("controller-revision-hash", REVISION_LABEL),
    ("pod-template-hash", REVISION_LABEL),
    ("batch.kubernetes.io/job-name", ALLOCATION_LABEL),
    ("job-name", ALLOCATION_LABEL),
    ("batch.kubernetes.io/controller-uid", ALLOCATION_UID_LABEL),
    ("controller-uid", ALLOCATION_UID_LABEL),
];

/// The kubelet's way with a container that is always restarted: after 10 s, some five times in five minutes, for ever.
pub fn endless_restart() -> Value {
    json!({"attempts": 5, "interval": "5m", "delay": "10s", "mode": "Delay"})
}

/// A workload's pod template, read as far as the workload's own fields need.
pub struct Template {
    labels: Fields,
    annotations: Fields,
    pub spec: Fields,
}

impl Template {
    pub fn of(workload: &mut Fields) -> Result<Self, Obstacle> {
        let mut template = workload.fields("template")?;
        let (mut metadata, spec) = (template.fields("metadata")?, template.fields("spec")?);
        let (mut labels, annotations) = (metadata.fields("labels")?, metadata.fields("annotations")?);
        // A Job that was read from a cluster has these.
        if labels.get("batch.kubernetes.io/controller-uid").or(labels.get("controller-uid")).is_some() {
            labels.discard(&CONTROLLER_LABELS.map(|(theirs, _)| theirs));
        }
        // No controller reads these.
        metadata.discard(&["name", "generateName", "namespace"]);
        metadata.finish().and(template.finish())?;
        Ok(Self { labels, annotations, spec })
    }

    pub fn new(labels: Fields, annotations: Fields, spec: Fields) -> Self {
        Self { labels, annotations, spec }
    }

    /// The `pod`, `tasks` and `reserve` of the spec at `root`.
    pub fn convert(mut self, root: &str, draft: &mut Draft) -> Result<Value, Obstacle> {
        let (source, has_pool) = (self.spec.path.clone(), self.spec.get("resources").is_some());
        draft.moved(self.spec.path_of("containers"), format!("{root}.tasks"));
        draft.moved(&source, format!("{root}.pod"));
        let mut tasks = tasks(&mut self.spec, root, draft)?;
        let node = self.spec.text("nodeName")?;
        let mut pod = self.spec.rest();
        if let Some(node) = node {
            let mut selector = Fields::new(format!("{source}.nodeSelector"), pod["nodeSelector"].take())?.rest();
            selector["kubernetes.io/hostname"] = node.into();
            pod["nodeSelector"] = selector;
            draft.moved(format!("{source}.nodeName"), format!("{root}.pod.nodeSelector"));
            let message = "is now a nodeSelector; check that the node's hostname label is its name, and its taints";
            draft.note(format!("{source}.nodeName"), message);
        }
        for (index, task) in tasks.iter().enumerate() {
            let field = |field| draft.source_of(&format!("{root}.tasks[{index}].{field}"));
            let (capabilities, pull_policy) = (field("securityContext.capabilities"), field("imagePullPolicy"));
            if binds_low_ports(task, &pod) && allow_low_ports(&mut pod) {
                let message =
                    format!("a task cannot keep a file capability, so the sysctl {LOW_PORTS_SYSCTL} allows low ports");
                draft.note(capabilities, message);
            }
            if task["imagePullPolicy"] == "Never" && task["command"].is_null() {
                draft
                    .todo(pull_policy, "the image's entrypoint is read from a registry; if it is in none, set command");
            }
        }
        if let Some(index) = tasks.iter().position(|task| task["command"].is_null()) {
            draft.note(draft.source_of(&format!("{root}.tasks[{index}]")), LOOK_UP);
        }
        for (key, metadata) in [("labels", self.labels), ("annotations", self.annotations)] {
            draft.moved(&metadata.path, format!("{root}.pod.{key}"));
            set(&mut pod, key, metadata.rest());
        }
        let own_labels = pod["labels"].clone();
        tasks.iter_mut().chain([&mut pod]).for_each(|part| use_our_labels(part, &own_labels));

        let has_init = tasks.iter().any(|task| task["hook"] == "Prestart" && task["sidecar"] != true);
        let reserves_the_peak = has_init && !has_pool;
        let mut spec = json!({"tasks": tasks});
        let mut reads_a_request = false;
        each_field(&mut spec, "resourceFieldRef", &mut |reference| {
            reads_a_request |= reference["resource"].as_str().is_some_and(|name| name.starts_with("requests."));
        });
        if reserves_the_peak && reads_a_request {
            let message = "with reserve: Peak a task outside the peak requests 0, which its resourceFieldRef then reads; \
                           have it read the limit, or remove reserve";
            draft.note(format!("{source}.initContainers"), message);
        }
        set(&mut spec, "pod", pod);
        set(&mut spec, "reserve", reserves_the_peak.then_some("Peak"));
        Ok(spec)
    }
}

fn tasks(spec: &mut Fields, root: &str, draft: &mut Draft) -> Result<Vec<Value>, Obstacle> {
    let mut tasks = Vec::new();
    let mut add = |container: Fields, draft: &mut Draft, ours: Value| {
        if let Some(key) = TASK_FIELDS.iter().find(|key| container.get(key).is_some()) {
            return obstacle(container.path_of(key), "is not a container's field; remove it");
        }
        draft.moved(&container.path, format!("{root}.tasks[{}]", tasks.len()));
        let mut task = container.rest();
        ours.as_object().into_iter().flatten().for_each(|(key, value)| set(&mut task, key, value));
        tasks.push(task.clone());
        Ok(task)
    };
    // What the kubelet waits for before it starts the next container.
    let (mut awaited, mut sidecars) = (None, 0);
    for mut container in spec.list("initContainers")? {
        let is_sidecar = container.get("restartPolicy").is_some_and(|policy| policy == "Always");
        if is_sidecar {
            container.discard(&["restartPolicy"]);
            sidecars += 1;
            note_sidecar(&container, sidecars, draft);
        }
        let ours = json!({"hook": "Prestart", "sidecar": is_sidecar.then_some(true), "after": awaited.as_slice()});
        let task = add(container, draft, ours)?;
        let state = match is_sidecar {
            true if task.get("startupProbe").is_some() => "Healthy",
            true => "Started",
            false => "Succeeded",
        };
        awaited = Some(json!({"task": task["name"], "state": state}));
    }
    // A main task waits for every prestart to succeed, and for every sidecar to start, in any case.
    awaited = awaited.filter(|last| last["state"] == "Healthy");
    for container in spec.list("containers")? {
        let task = add(container, draft, json!({"after": awaited.as_slice()}))?;
        if task["lifecycle"].get("postStart").is_some() {
            awaited = Some(json!({"task": task["name"], "state": "Started"}));
        }
    }
    Ok(tasks)
}

/// The fields that the conversion sets, or that would change a task's place in the order.
const TASK_FIELDS: [&str; 5] = ["hook", "sidecar", "after", "leader", "restart"];

fn note_sidecar(sidecar: &Fields, number: usize, draft: &mut Draft) {
    if number == 2 {
        let message =
            "sidecars start in order, but are stopped together; give a shutdownDelay to one that must go last";
        draft.note(&sidecar.path, message);
    }
    if sidecar.get("startupProbe").and(sidecar.get("readinessProbe")).is_some() {
        let message = "the next task now waits for this probe too; if it needs a later task, make it a check with \
                       mode: Readiness";
        draft.note(sidecar.path_of("readinessProbe"), message);
    }
}

/// Whether the one capability that a task would lose under the shim is that for ports below 1024.
fn binds_low_ports(task: &Value, pod: &Value) -> bool {
    let context = &task["securityContext"];
    let user = context.get("runAsUser").unwrap_or(&pod["securityContext"]["runAsUser"]);
    context["capabilities"]["add"] == json!(["NET_BIND_SERVICE"])
        && context["allowPrivilegeEscalation"] == false
        && user != 0
}

/// Returns whether it added the sysctl. A pod on the host's network may not have it.
fn allow_low_ports(pod: &mut Value) -> bool {
    let context = &pod["securityContext"];
    let is_set = entries(&context["sysctls"]).any(|sysctl| sysctl["name"] == LOW_PORTS_SYSCTL);
    let can = pod["hostNetwork"] != true && !is_set && (context.is_null() || context.is_object());
    if can {
        list(&mut pod["securityContext"]["sysctls"]).push(json!({"name": LOW_PORTS_SYSCTL, "value": "0"}));
    }
    can
}

/// Makes whatever names a controller's label on the pod itself name ours, unless the template sets that label.
fn use_our_labels(part: &mut Value, own_labels: &Value) {
    for (theirs, ours) in CONTROLLER_LABELS.into_iter().filter(|(theirs, _)| own_labels.get(theirs).is_none()) {
        replace_field_path(part, &format!("metadata.labels['{theirs}']"), ours);
        for list in ["matchLabelKeys", "mismatchLabelKeys"] {
            each_field(part, list, &mut |keys| {
                let keys = keys.as_array_mut().into_iter().flatten();
                keys.filter(|key| *key == theirs).for_each(|key| *key = ours.into());
            });
        }
    }
}

/// Makes each downward reference to `field` read one of the pod's labels. Returns whether there was any.
pub fn replace_field_path(part: &mut Value, field: &str, label: &str) -> bool {
    let mut found = false;
    each_field(part, "fieldRef", &mut |reference| {
        if reference["fieldPath"] == field {
            reference["fieldPath"] = format!("metadata.labels['{label}']").into();
            found = true;
        }
    });
    found
}

/// Calls `visit` with the value of each field of this name, at any depth.
pub fn each_field(value: &mut Value, name: &str, visit: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_field(item, name, visit)),
        Value::Object(fields) => {
            for (key, field) in fields {
                if key == name {
                    visit(field);
                }
                each_field(field, name, visit);
            }
        }
        _ => {}
    }
}
