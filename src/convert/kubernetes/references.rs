//! Mends the objects that refer to a converted workload: autoscalers by its kind, and selectors by its pods' labels.

use std::collections::HashMap;

use serde_json::Value;

use super::pod::{CONTROLLER_LABELS, each_field};
use crate::api::set::SET_KIND;
use crate::api::{ALLOCATION_LABEL, entries};
use crate::convert::document::{API_VERSION, Document, Level, Note, Origin};
use crate::manifest::Diagnostic;

/// Each autoscaler's group and kind, and its field that names a workload.
const AUTOSCALERS: [(&str, &str, &str); 3] = [
    ("autoscaling/", "HorizontalPodAutoscaler", "scaleTargetRef"),
    ("autoscaling.k8s.io/", "VerticalPodAutoscaler", "targetRef"),
    ("keda.sh/", "ScaledObject", "scaleTargetRef"),
];
const WORKLOADS: [&str; 4] = ["Deployment", "StatefulSet", "Job", "CronJob"];

/// The workloads in the files by their kind and name, each with its namespace and what it has become.
#[derive(Default)]
struct Workloads(HashMap<(String, String), Vec<(Value, String)>>);

impl Workloads {
    fn of(documents: &[Document]) -> Self {
        let mut workloads = Self::default();
        for Document { object, origin, .. } in documents {
            let was = if let Origin::Workload { kind } = origin { kind } else { text(&object["kind"]) };
            let key = (was.to_owned(), text(&object["metadata"]["name"]).to_owned());
            let found = (object["metadata"]["namespace"].clone(), text(&object["kind"]).to_owned());
            workloads.0.entry(key).or_default().push(found);
        }
        workloads
    }

    /// The kind that a workload now has. An object with no namespace may be applied to any.
    fn kind_now(&self, kind: &str, name: &str, namespace: &Value) -> Option<&str> {
        let all = self.0.get(&(kind.to_owned(), name.to_owned()))?;
        let same = all.iter().find(|(its, _)| its == namespace);
        same.or(all.iter().find(|(its, _)| its.is_null() || namespace.is_null())).map(|(_, kind)| kind.as_str())
    }

    fn is_converted(&self, kind: &str, name: &str, namespace: &Value) -> bool {
        self.kind_now(kind, name, namespace).is_some_and(|now| now != kind)
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn follow_references(documents: &mut [Document]) {
    let workloads = Workloads::of(documents);
    let has_converted = documents.iter().any(|document| matches!(document.origin, Origin::Workload { .. }));
    for document in documents {
        let Origin::Kept { file } = document.origin.clone() else { continue };
        let mut found = retarget(&mut document.object, &workloads);
        if has_converted {
            found.extend(reselect(&mut document.object, &workloads));
        }
        for (level, field, message) in found {
            let line = document.layout.line_of(&field);
            let about = Diagnostic { field: field.clone(), ..Diagnostic::new(&file, line, message) };
            document.notes.push(Note { level, about, place: field });
        }
    }
}

/// A note's level, its field and its message.
type Finding = (Level, String, String);

fn retarget(object: &mut Value, workloads: &Workloads) -> Vec<Finding> {
    let is_this =
        |(group, kind, _): &(&str, &str, _)| text(&object["apiVersion"]).starts_with(group) && object["kind"] == *kind;
    let Some((_, scaler, key)) = AUTOSCALERS.into_iter().find(is_this) else { return Vec::new() };
    let (target, field) = (&object["spec"][key], format!("spec.{key}"));
    let (kind, name) = (target["kind"].as_str().unwrap_or("Deployment"), text(&target["name"]));
    let is_built_in = target["apiVersion"].as_str().is_none_or(|version| !version.contains('.'));
    if !WORKLOADS.contains(&kind) || !is_built_in || !target.is_object() {
        return Vec::new();
    }
    let now = match workloads.kind_now(kind, name, &object["metadata"]["namespace"]) {
        Some(now) if now == kind => return Vec::new(),
        Some(now) => now,
        None => {
            let message = format!("is left as it is, since {kind} {name} is not in these files; convert them together");
            return vec![(Level::Note, field, message)];
        }
    };
    object["spec"][key]["apiVersion"] = API_VERSION.into();
    object["spec"][key]["kind"] = now.into();

    let (spec, mut found) = (&object["spec"], Vec::new());
    if now != SET_KIND {
        found.push((Level::Todo, field, format!("names a kind with no scale subresource, which a {scaler} needs")));
    }
    let is_utilization = |metric: &Value| metric["resource"]["target"]["type"] == "Utilization";
    if entries(&spec["metrics"]).any(is_utilization) || spec.get("targetCPUUtilizationPercentage").is_some() {
        let message = "a pod's utilization now counts the requests of the supervisor and of every prestart; \
                       to measure one task alone, use a ContainerResource metric";
        found.push((Level::Note, "spec.metrics".into(), message.into()));
    }
    for (index, trigger) in entries(&spec["triggers"]).enumerate() {
        if trigger["metadata"].as_object().is_some_and(|settings| settings.keys().any(|key| key.ends_with("FromEnv"))) {
            let message = "KEDA finds no variables in a set; replace the FromEnv settings with a TriggerAuthentication";
            found.push((Level::Todo, format!("spec.triggers[{index}]"), message.into()));
        }
    }
    found
}

/// Makes the selectors that pick one converted replica or Job use our label, and points out those that may need to.
fn reselect(object: &mut Value, workloads: &Workloads) -> Vec<Finding> {
    let kind = text(&object["kind"]);
    if kind == "CustomResourceDefinition" || WORKLOADS.contains(&kind) {
        return Vec::new();
    }
    let (namespace, mut found) = (object["metadata"]["namespace"].clone(), Vec::new());
    let mut mend = |selector: &mut Value| {
        for (theirs, ours) in CONTROLLER_LABELS {
            let is_in_expression = entries(selector).any(|expression| expression["key"] == theirs);
            let Some(value) = selector.get(theirs).map(text).or(is_in_expression.then_some("")) else { continue };
            let (kind, name) = match value.rsplit_once('-') {
                Some((name, _)) if theirs.starts_with("statefulset") => ("StatefulSet", name),
                _ => ("Job", value),
            };
            if ours != ALLOCATION_LABEL || is_in_expression {
                let message = format!("selects by {theirs}, which no converted pod has; for those, select by {ours}");
                found.push((Level::Todo, "spec".into(), message));
            } else if workloads.is_converted(kind, name, &namespace) {
                selector[ours] = selector.as_object_mut().and_then(|labels| labels.remove(theirs)).into();
                found.push((Level::Note, "spec".into(), format!("now selects by {ours}, in the place of {theirs}")));
            }
        }
    };
    for name in ["selector", "matchLabels", "matchExpressions"] {
        object.get_mut("spec").into_iter().for_each(|spec| each_field(spec, name, &mut mend));
    }
    found
}
