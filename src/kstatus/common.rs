//! The rules that many kinds share: one condition, or a phase.

use super::fields::{Fields, RuleResult, explained};
use super::result::{GateResult, NO_STATUS, UNSEEN_SPEC};

/// Opens once the condition `kind` is True of the present spec.
pub fn by_condition(object: Fields, kind: &str) -> RuleResult {
    let word = kind.to_lowercase();
    Ok(match object.condition(kind)? {
        Some(found) if object.is_stale(Some(&found))? => GateResult::closed(UNSEEN_SPEC),
        Some(found) if found.is(kind, "True") => GateResult::open(word),
        Some(found) => GateResult::closed(found.explain(&format!("not {word}"))),
        None => GateResult::closed(format!("its controller has not yet reported the condition {kind}")),
    })
}

/// Opens once `status.phase` is one of `ready`.
pub fn in_phase(object: Fields, ready: &[&str]) -> RuleResult {
    Ok(match object.text("status.phase")? {
        "" => GateResult::closed(NO_STATUS),
        phase if ready.contains(&phase) => GateResult::open(phase.to_lowercase()),
        phase => GateResult::closed(explained(&format!("in phase {phase}"), object.text("status.message")?)),
    })
}
