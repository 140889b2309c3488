//! The Events that a change of a set's status calls for. Pure.

use crate::api::set::{AnswerState, RequestKind, SetStatus};
use crate::api::{ConditionType, Reason};
use crate::controller::runtime::Event;

pub fn events_for(old: &SetStatus, new: &SetStatus) -> Vec<Event> {
    let mut events = Vec::new();
    for kind in RequestKind::ALL {
        match new.answer(kind).filter(|answer| old.answer(kind) != Some(answer)) {
            Some(answer) if answer.state == AnswerState::Refused => {
                events.push(Event::warning("RequestRefused", format!("{}: {}", kind.annotation(), answer.message)));
            }
            Some(answer) => {
                events.push(Event::normal("RequestAccepted", format!("{}: {}", kind.annotation(), answer.id)))
            }
            None => {}
        }
    }
    let is_same_rollout = old.update_revision == new.update_revision;
    if is_same_rollout && new.rollout.skips_images && !old.rollout.skips_images {
        let message = "a quota has no room for the pod that tries the new images, so they are rolled out untried";
        events.push(Event::warning("ProofSkipped", message));
    }
    let is_new = |name: &str| old.differing_claims.iter().all(|claim| claim.name != name);
    for claim in new.differing_claims.iter().filter(|claim| is_new(&claim.name)) {
        events.push(Event::warning("ClaimDiffers", format!("claim {} {}", claim.name, claim.message)));
    }
    // A replica that comes and goes has Events of its own.
    let is_of_a_replica =
        [&old.reason, &new.reason].iter().all(|it| matches!(it, Reason::Ready | Reason::ReplicaNotReady));
    if (new.reason != old.reason || !is_same_rollout) && !is_of_a_replica {
        let event = if new.holds(ConditionType::Stalled).is_some() { Event::warning } else { Event::normal };
        events.push(event(new.reason.as_str(), new.message.clone()));
    }
    events
}
