//! The rules of Services, volume claims, CRDs and Allocations.

use super::fields::{Fields, Unreadable, explained};
use super::ready::UNSEEN_SPEC;
use super::{Finding, Judgement, Reading};

pub const NO_ENDPOINT: &str = "no ready endpoint";

pub fn service(object: Fields) -> Result<Finding, Unreadable> {
    Ok(match object.text("spec.type")? {
        "ExternalName" => Finding::Judged(Judgement::open("exists, and as an ExternalName has no endpoints")),
        "LoadBalancer" if object.text("spec.clusterIP")?.is_empty() => {
            Finding::Judged(Judgement::closed("no cluster IP"))
        }
        _ => Finding::NeedsEndpoint,
    })
}

pub fn endpoint_slice(slice: Fields) -> Reading {
    for endpoint in slice.items("endpoints")? {
        // Kubernetes routes to an endpoint whose readiness is unknown.
        if endpoint.flag("conditions.ready")? != Some(false) {
            return Ok(Judgement::open("has a ready endpoint"));
        }
    }
    Ok(Judgement::closed(NO_ENDPOINT))
}

pub fn volume_claim(object: Fields) -> Reading {
    Ok(match object.text("status.phase")? {
        "Bound" => Judgement::open("bound"),
        "Lost" => Judgement::closed("its volume is lost"),
        _ => Judgement::closed("not bound"),
    })
}

pub fn definition(object: Fields) -> Reading {
    let decisive = object.conditions()?.into_iter().find_map(|condition| match (condition.kind, condition.status) {
        ("NamesAccepted", "False") => Some(Judgement::closed(condition.explain("its names are not accepted"))),
        ("Established", "False") if condition.reason != "Installing" => {
            Some(Judgement::closed(condition.explain("not established")))
        }
        ("Established", "True") => Some(Judgement::open("established")),
        _ => None,
    });
    Ok(decisive.unwrap_or_else(|| Judgement::closed("not established")))
}

/// A waiting Allocation's message is left out: it quotes its own gates, so it would echo down a chain.
pub fn allocation(object: Fields) -> Reading {
    if object.integer("status.observedGeneration")?.is_none() {
        return Ok(Judgement::closed(UNSEEN_SPEC));
    }
    let batch = object.text("spec.type")? == "Batch";
    let ready = object.conditions()?.iter().any(|condition| condition.is("Ready", "True"));
    Ok(match object.text("status.phase")? {
        "Failed" => Judgement::failed(explained("failed", object.text("status.message")?)),
        "Lost" => Judgement::failed(explained("lost", object.text("status.message")?)),
        "Complete" if batch => Judgement::open("complete"),
        "Running" if ready && !batch => Judgement::open("ready"),
        phase => {
            let summary = if batch { "not complete" } else { "not ready" };
            Judgement::closed(format!("{summary}: it is {}", if phase.is_empty() { "Pending" } else { phase }))
        }
    })
}
