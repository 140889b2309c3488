//! What holds a set up, and what to do about it. Pure.
//!
//! Where that is one of its Allocations, the remedy is that Allocation's, and none is given here.

use kube::ResourceExt;

use super::facts::SetFacts;
use super::holdup::{Cause, Holdup, of_the_controller};
use crate::api::{ConditionType, Reason};
use crate::base::WallTime;
use crate::cli::set::Set;

/// What holds the set up. None if it is ready.
pub fn diagnose(facts: &SetFacts, now: WallTime) -> Option<Holdup> {
    let (set, status) = (&facts.set, &facts.set.status);
    of_the_controller(facts.controller, &set.metadata, set.is_up_to_date(), now).or_else(|| {
        let (remedy, command) = remedy(set);
        let holdup =
            Holdup { reason: Cause::Reported(status.reason.clone()), message: status.message.clone(), remedy, command };
        status.holds(ConditionType::Ready).is_none().then_some(holdup)
    })
}

/// Advice, and a command that helps.
fn remedy(set: &Set) -> (&'static str, String) {
    let edit = format!("kubectl -n {} edit allocset {}", set.namespace().unwrap_or_default(), set.name_any());
    let status = &set.status;
    let can_go_back = !status.stable_revision.is_empty() && status.stable_revision != status.update_revision;
    match status.reason {
        Reason::InvalidSpec => ("Correct the spec. The replicas that run are left alone.", edit),
        Reason::ImageLookupFailed => ("Set the task's command, or check the image's name and pull secret.", edit),
        Reason::NameTaken => ("Delete that object if nothing needs it; it is tried again.", String::new()),
        Reason::Refused => ("Raise the quota, or change the spec or the policy; it is tried again.", String::new()),
        Reason::AwaitingPromotion => {
            ("Promote the canaries if they do well, or else use `rollout abort`.", set.rollout_command("promote"))
        }
        Reason::Paused => ("Resume the rollout when you want it to go on.", set.rollout_command("resume")),
        Reason::ProofFailed => {
            ("Correct the template; or mend the cause, and try again.", set.rollout_command("restart"))
        }
        Reason::Reverting | Reason::Reverted => {
            ("Correct the template, or write the stable revision back into it.", set.rollout_command("undo"))
        }
        Reason::ReplicaFailed | Reason::ProgressDeadlineExceeded if can_go_back => {
            ("Correct the template, or go back to the stable revision.", set.rollout_command("undo"))
        }
        _ => ("", String::new()),
    }
}
