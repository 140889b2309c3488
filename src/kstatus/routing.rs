//! The rules of Ingresses and of the Gateway API.

use super::custom::{self, NO_STATUS, by_condition};
use super::fields::{Fields, Unreadable};
use super::ready::UNSEEN_SPEC;
use super::{GateResult, ObjectKind, Reading};

/// Twice what the Gateway API allows a route. It bounds the work of matching them.
const MOST_PARENTS: usize = 64;

pub fn ingress(object: Fields) -> Reading {
    Ok(match object.items("status.loadBalancer.ingress")?.next() {
        Some(_) => GateResult::open("has an address"),
        None => GateResult::closed("has no address yet; if its controller publishes none, use until: Exists"),
    })
}

pub fn gateway_api(kind: &ObjectKind, object: Fields) -> Reading {
    match kind.kind.as_str() {
        "GatewayClass" => by_condition(object, "Accepted"),
        "Gateway" | "ListenerSet" | "XListenerSet" => gateway(object),
        name if name.ends_with("Route") => route(object),
        _ => custom::judge(kind, object),
    }
}

fn gateway(object: Fields) -> Reading {
    // Before Programmed existed, Ready meant the same.
    let is_old = object.condition("Programmed")?.is_none() && object.condition("Ready")?.is_some();
    let gate_result = by_condition(object, if is_old { "Ready" } else { "Programmed" })?;
    let is_refused = object.condition("Accepted")?.is_some_and(|it| it.is("Accepted", "False"));
    if is_refused && matches!(gate_result, GateResult::Closed(_)) {
        by_condition(object, "Accepted")
    } else {
        Ok(gate_result)
    }
}

/// For a kind that reports as a route or a policy does. None for any other.
pub fn by_parents(object: Fields) -> Option<GateResult> {
    let reports_in = |list, key| object.items(list).is_ok_and(|mut entries| entries.any(|entry| entry.has(key)));
    if reports_in("status.parents", "parentRef") {
        route(object).ok()
    } else if reports_in("status.ancestors", "ancestorRef") {
        object.items("status.ancestors").and_then(|entries| accepted(object, entries, "ancestorRef")).ok()
    } else {
        None
    }
}

/// Each parent that the spec names must have accepted it. An entry for any other is left over from an older spec.
fn route(object: Fields) -> Reading {
    let reported: Vec<_> = object.items("status.parents")?.take(MOST_PARENTS).collect();
    let mut entries = Vec::new();
    for parent in object.items("spec.parentRefs")?.take(MOST_PARENTS) {
        let before = entries.len();
        for entry in &reported {
            entries.extend(is_about(*entry, parent, object.text("metadata.namespace")?)?.then_some(*entry));
        }
        if entries.len() == before {
            return Ok(GateResult::closed(format!("its parent {} has not yet reported on it", parent.text("name")?)));
        }
    }
    accepted(object, if entries.is_empty() { reported } else { entries }, "parentRef")
}

/// Controllers differ in which defaults they fill in when they echo a reference.
fn is_about(entry: Fields, parent: Fields, own_namespace: &str) -> Result<bool, Unreadable> {
    for (field, default) in [("name", ""), ("namespace", own_namespace), ("kind", "Gateway")] {
        let pair = [parent.text(field)?, entry.text(&format!("parentRef.{field}"))?];
        let [named, echoed] = pair.map(|text| if text.is_empty() { default } else { text });
        if named != echoed {
            return Ok(false);
        }
    }
    let (named, echoed) = (parent.text("sectionName")?, entry.text("parentRef.sectionName")?);
    Ok(named.is_empty() || echoed.is_empty() || named == echoed)
}

fn accepted<'a>(object: Fields, entries: impl IntoIterator<Item = Fields<'a>>, reference: &str) -> Reading {
    let mut gate_result = GateResult::closed(NO_STATUS);
    for entry in entries {
        let (parent, conditions) = (entry.text(&format!("{reference}.name"))?, entry.conditions_at("conditions")?);
        let unresolved = conditions.iter().find(|condition| condition.is("ResolvedRefs", "False"));
        let obstacle = match (conditions.iter().find(|condition| condition.is_of("Accepted")), unresolved) {
            (None, _) => format!("not accepted by {parent}"),
            (Some(it), _) if object.is_stale(Some(it))? => UNSEEN_SPEC.into(),
            (Some(it), _) if !it.is("Accepted", "True") => it.explain(&format!("not accepted by {parent}")),
            (_, Some(it)) => it.explain(&format!("{parent} cannot resolve its references")),
            (Some(_), None) => {
                gate_result = GateResult::open("accepted");
                continue;
            }
        };
        return Ok(GateResult::closed(obstacle));
    }
    Ok(gate_result)
}
