//! The rules of custom resources: those of well-known operators, then the conventions that most others follow.

use serde_json::Value;

use super::fields::{Fields, Unreadable, explained};
use super::ready::UNSEEN_SPEC;
use super::{GateResult, ObjectKind, Reading, routing};

pub const NO_STATUS: &str = "its controller has not yet reported a status";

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

pub fn judge(kind: &ObjectKind, object: Fields) -> Reading {
    // Crossplane's managed and composite resources are in groups of any name.
    let is_crossplane =
        || ["spec.forProvider", "spec.compositionRef", "spec.crossplane"].iter().any(|it| object.has(it));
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

/// These operators may write other conditions first, such as Issuing or Approved, and Ready only later.
fn always_reports_ready(group: &str) -> bool {
    matches!(group, "cert-manager.io" | "serving.knative.dev" | "eventing.knative.dev")
        || group.ends_with(".toolkit.fluxcd.io")
}

/// Open once the condition `kind` is True of the present spec.
pub fn by_condition(object: Fields, kind: &str) -> Reading {
    let word = kind.to_lowercase();
    Ok(match object.condition(kind)? {
        Some(found) if object.is_stale(Some(&found))? => GateResult::closed(UNSEEN_SPEC),
        Some(found) if found.is(kind, "True") => GateResult::open(word),
        Some(found) => GateResult::closed(found.explain(&format!("not {word}"))),
        None => GateResult::closed(format!("its controller has not yet reported the condition {kind}")),
    })
}

pub fn in_phase(object: Fields, ready: &[&str]) -> Reading {
    Ok(match object.text("status.phase")? {
        "" => GateResult::closed(NO_STATUS),
        phase if ready.contains(&phase) => GateResult::open(phase.to_lowercase()),
        phase => GateResult::closed(explained(&format!("in phase {phase}"), object.text("status.message")?)),
    })
}

/// An Argo Rollout's observed generation is text: a number, or in old versions a hash, which says nothing.
fn rollout(object: Fields) -> Reading {
    let seen = object.text("status.observedGeneration").ok().and_then(|text| text.parse::<i64>().ok());
    if object.integer("metadata.generation")?.zip(seen).is_some_and(|(latest, seen)| seen < latest) {
        return Ok(GateResult::closed(UNSEEN_SPEC));
    }
    if object.has("status.phase") { in_phase(object, &["Healthy"]) } else { by_condition(object, "Available") }
}

fn snapshot(object: Fields) -> Reading {
    Ok(match object.flag("status.readyToUse")? {
        Some(true) => GateResult::open("ready to use"),
        _ => GateResult::closed(explained("not ready to use", object.text("status.error.message")?)),
    })
}

/// Nothing is known of this kind's schema, so a field of an unexpected type is taken to mean something else.
fn by_convention(kind: &ObjectKind, object: Fields) -> Reading {
    let conditions = object.conditions()?;
    if let Some(summary) = SUMMARIES.iter().find(|summary| conditions.iter().any(|it| it.is_of(summary))) {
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

/// Go's types and a schema's defaults leave empty shells, such as `loadBalancer: {}`, before any controller has looked.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.iter().all(is_blank),
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
