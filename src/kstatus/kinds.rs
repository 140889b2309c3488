//! The rules of Services, volume claims, autoscalers, CRDs and Allocations.

use serde_json::{Value, json};

use super::fields::{Fields, RuleResult, Unreadable, explained};
use super::result::{Evaluation, GateResult, UNSEEN_SPEC};

pub const NO_ENDPOINT: &str = "no ready endpoint";

pub fn service(object: Fields) -> Result<Evaluation, Unreadable> {
    Ok(match object.text("spec.type")? {
        "ExternalName" => Evaluation::Decided(GateResult::open("exists, and as an ExternalName has no endpoints")),
        "LoadBalancer" if object.text("spec.clusterIP")?.is_empty() => {
            Evaluation::Decided(GateResult::closed("no cluster IP"))
        }
        _ => Evaluation::NeedsEndpoint,
    })
}

pub fn endpoint_slice(slice: Fields) -> RuleResult {
    for endpoint in slice.items("endpoints")? {
        // Kubernetes routes to an endpoint whose readiness is unknown.
        if endpoint.flag("conditions.ready")? != Some(false) {
            return Ok(GateResult::open("has a ready endpoint"));
        }
    }
    Ok(GateResult::closed(NO_ENDPOINT))
}

pub fn volume_claim(object: Fields) -> RuleResult {
    Ok(match object.text("status.phase")? {
        "Bound" => GateResult::open("bound"),
        "Lost" => GateResult::closed("its volume is lost"),
        _ => GateResult::closed("not bound"),
    })
}

/// The rule for an autoscaler. One whose target is scaled to zero is idle on purpose.
pub fn autoscaler(object: Fields) -> RuleResult {
    // Read through autoscaling/v1, its conditions are in an annotation.
    let annotation = object.entry("metadata.annotations", "autoscaling.alpha.kubernetes.io/conditions")?;
    let annotated = json!({"conditions": serde_json::from_str::<Value>(annotation).ok()});
    let mut conditions = object.conditions()?;
    conditions.extend(Fields::of(&annotated).conditions_at("conditions")?);
    let unable = conditions.iter().find(|condition| condition.is("AbleToScale", "False"));
    let active = conditions.iter().find(|condition| condition.is_of("ScalingActive"));
    Ok(match (unable, active) {
        (_, Some(active)) if active.is("ScalingActive", "True") => GateResult::open("scaling is active"),
        (_, Some(active)) if active.reason == "ScalingDisabled" => GateResult::open("its target is scaled to zero"),
        (Some(condition), _) | (_, Some(condition)) => GateResult::closed(condition.explain("not scaling")),
        // With a target outside its bounds, it rescales before it reads any metric.
        (None, None) => GateResult::closed("not scaling yet"),
    })
}

pub fn custom_resource_definition(object: Fields) -> RuleResult {
    let decisive = object.conditions()?.into_iter().find_map(|condition| match (condition.kind, condition.status) {
        ("NamesAccepted", "False") => Some(GateResult::closed(condition.explain("its names are not accepted"))),
        ("Established", "False") if condition.reason != "Installing" => {
            Some(GateResult::closed(condition.explain("not established")))
        }
        ("Established", "True") => Some(GateResult::open("established")),
        _ => None,
    });
    Ok(decisive.unwrap_or_else(|| GateResult::closed("not established")))
}

/// The rule for an Allocation. A waiting one's message is left out: it quotes its gates, so would echo down a chain.
pub fn allocation(object: Fields) -> RuleResult {
    let (latest, seen) = (object.integer("metadata.generation")?, object.integer("status.observedGeneration")?);
    if seen.is_none_or(|seen| latest.is_some_and(|latest| latest != seen)) {
        return Ok(GateResult::closed(UNSEEN_SPEC));
    }
    let batch = object.text("spec.type")? == "Batch";
    let ready = object.conditions()?.iter().any(|condition| condition.is("Ready", "True"));
    Ok(match object.text("status.phase")? {
        "Failed" => GateResult::failed(explained("failed", object.text("status.message")?)),
        "Lost" => GateResult::failed(explained("lost", object.text("status.message")?)),
        "Complete" if batch => GateResult::open("complete"),
        "Running" if ready && !batch => GateResult::open("ready"),
        phase => {
            let summary = if batch { "not complete" } else { "not ready" };
            GateResult::closed(format!("{summary}: it is {}", if phase.is_empty() { "Pending" } else { phase }))
        }
    })
}
