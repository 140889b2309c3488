//! The rules of custom resources: those of well-known operators, then the conventions that most others follow.

use serde_json::Value;

use super::common::{by_condition, in_phase};
use super::fields::{Fields, RuleResult, Unreadable, explained};
use super::result::{GateResult, NO_STATUS, UNSEEN_SPEC};
use super::{ObjectKind, routing};

/// The condition types that sum an object up. The first of these that it has decides.
const SUMMARIES: [&str; 10] = [
    "Ready",
    "Programmed",
    "Available",
    "Healthy",
    "Established",
    "Succeeded",
    "Complete",
    "Completed",
    "Accepted",
    "Synced",
];
/// The phases that no author means as ready.
const UNREADY_PHASES: [&str; 9] =
    ["Pending", "Creating", "Initializing", "Provisioning", "Progressing", "Terminating", "Failed", "Error", "Unknown"];

pub fn evaluate(kind: &ObjectKind, object: Fields) -> RuleResult {
    // Crossplane's managed and composite resources are in groups of any name.
    let is_crossplane =
        || ["spec.forProvider", "spec.compositionRef", "spec.crossplane"].iter().any(|path| object.has(path));
    match (kind.group.as_str(), kind.kind.as_str()) {
        ("argoproj.io", "Rollout") => rollout(object),
        ("snapshot.storage.k8s.io" | "groupsnapshot.storage.k8s.io", name) if !name.ends_with("Class") => {
            snapshot(object)
        }
        ("pkg.crossplane.io", "Provider" | "Configuration" | "Function") => by_condition(object, "Healthy"),
        ("apiextensions.crossplane.io", "CompositeResourceDefinition") => by_condition(object, "Established"),
        (group, _) if kind.has_status_subresource && (always_reports_ready(group) || is_crossplane()) => {
            by_condition(object, "Ready")
        }
        _ => by_convention(kind, object),
    }
}

/// Whether a group's operator is known to report Ready. It may write others first, such as Issuing or Approved.
fn always_reports_ready(group: &str) -> bool {
    matches!(group, "cert-manager.io" | "serving.knative.dev" | "eventing.knative.dev")
        || group.ends_with(".toolkit.fluxcd.io")
}

/// The rule for an Argo Rollout. Its observed generation is text: a number, or in old versions a meaningless hash.
fn rollout(object: Fields) -> RuleResult {
    let seen = object.text("status.observedGeneration").ok().and_then(|text| text.parse::<i64>().ok());
    if object.integer("metadata.generation")?.zip(seen).is_some_and(|(latest, seen)| seen < latest) {
        return Ok(GateResult::closed(UNSEEN_SPEC));
    }
    if object.has("status.phase") { in_phase(object, &["Healthy"]) } else { by_condition(object, "Available") }
}

fn snapshot(object: Fields) -> RuleResult {
    Ok(match object.flag("status.readyToUse")? {
        Some(true) => GateResult::open("ready to use"),
        _ => GateResult::closed(explained("not ready to use", object.text("status.error.message")?)),
    })
}

/// The rule for a kind whose schema is unknown. A field of an unexpected type is taken to mean something else.
fn by_convention(kind: &ObjectKind, object: Fields) -> RuleResult {
    let conditions = object.conditions()?;
    if let Some(summary) = SUMMARIES.iter().find(|summary| conditions.iter().any(|condition| condition.is_of(summary)))
    {
        return by_condition(object, summary);
    }
    if let Some(gate_result) = routing::by_parents(object) {
        return Ok(gate_result);
    }
    if let Ok(Some(is_ready)) = object.flag("status.ready") {
        return Ok(if is_ready { GateResult::open("ready") } else { GateResult::closed("not ready") });
    }
    let phase = object.text("status.phase").unwrap_or_default();
    if UNREADY_PHASES.iter().any(|unready| unready.eq_ignore_ascii_case(phase)) {
        return Ok(GateResult::closed(format!("in phase {phase}")));
    }
    let is_undecided = conditions.iter().all(|condition| condition.status.eq_ignore_ascii_case("Unknown"));
    Ok(match conditions.first() {
        Some(first) if is_undecided => GateResult::closed(first.explain("its conditions are all Unknown")),
        _ if !kind.has_status_subresource => GateResult::open("exists"),
        _ if has_status(object)? => GateResult::open("its controller has reported a status"),
        _ => GateResult::closed(NO_STATUS),
    })
}

fn has_status(object: Fields) -> Result<bool, Unreadable> {
    Ok(object.map("status")?.any(|(name, value)| name != "observedGeneration" && !is_blank(value)))
}

/// Whether a value is an empty shell, such as `loadBalancer: {}`. Go's types and a schema's defaults leave those.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.iter().all(is_blank),
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
