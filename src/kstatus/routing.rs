//! The rules of Ingresses and of the Gateway API.

use super::common::by_condition;
use super::fields::{Fields, RuleResult, Unreadable};
use super::result::{GateResult, NO_STATUS, UNSEEN_SPEC};

/// The most parents that are read, to bound the work of matching them. It is twice what the Gateway API allows.
const MOST_PARENTS: usize = 64;

pub fn ingress(object: Fields) -> RuleResult {
    Ok(match object.items("status.loadBalancer.ingress")?.next() {
        Some(_) => GateResult::open("has an address"),
        None => GateResult::closed("has no address yet; if its controller publishes none, use until: Exists"),
    })
}

pub fn gateway(object: Fields) -> RuleResult {
    // Before Programmed existed, Ready meant the same.
    let is_old = object.condition("Programmed")?.is_none() && object.condition("Ready")?.is_some();
    let gate_result = by_condition(object, if is_old { "Ready" } else { "Programmed" })?;
    let is_refused = object.condition("Accepted")?.is_some_and(|accepted| accepted.is("Accepted", "False"));
    if is_refused && matches!(gate_result, GateResult::Closed(_)) {
        by_condition(object, "Accepted")
    } else {
        Ok(gate_result)
    }
}

/// The rule for a kind that reports as a route or a policy does. None for any other.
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

/// Opens once each parent that the spec names has accepted the route. An entry for any other is from an older spec.
pub fn route(object: Fields) -> RuleResult {
    let reported: Vec<_> = object.items("status.parents")?.take(MOST_PARENTS).collect();
    let mut entries = Vec::new();
    for parent in object.items("spec.parentRefs")?.take(MOST_PARENTS) {
        let before = entries.len();
        for entry in &reported {
            if is_about(*entry, parent, object.text("metadata.namespace")?)? {
                entries.push(*entry);
            }
        }
        if entries.len() == before {
            return Ok(GateResult::closed(format!("its parent {} has not yet reported on it", parent.text("name")?)));
        }
    }
    accepted(object, if entries.is_empty() { reported } else { entries }, "parentRef")
}

/// Whether an entry of the status is about `parent`. Controllers differ in which defaults they fill in.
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

fn accepted<'a>(object: Fields, entries: impl IntoIterator<Item = Fields<'a>>, reference: &str) -> RuleResult {
    let mut gate_result = GateResult::closed(NO_STATUS);
    for entry in entries {
        let (parent, conditions) = (entry.text(&format!("{reference}.name"))?, entry.conditions_at("conditions")?);
        let unresolved = conditions.iter().find(|condition| condition.is("ResolvedRefs", "False"));
        let obstacle = match (conditions.iter().find(|condition| condition.is_of("Accepted")), unresolved) {
            (None, _) => format!("not accepted by {parent}"),
            (Some(found), _) if object.is_stale(Some(found))? => UNSEEN_SPEC.into(),
            (Some(found), _) if !found.is("Accepted", "True") => found.explain(&format!("not accepted by {parent}")),
            (_, Some(unresolved)) => unresolved.explain(&format!("{parent} cannot resolve its references")),
            (Some(_), None) => {
                gate_result = GateResult::open("accepted");
                continue;
            }
        };
        return Ok(GateResult::closed(obstacle));
    }
    Ok(gate_result)
}
