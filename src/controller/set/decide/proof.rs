//! The Batch Allocation that proves a revision before any replica gets it.
//!
//! The `runOnce` tasks succeed once for each revision because there is only one name for that Allocation, because its
//! success is on the ControllerRevision before anything follows from it, and because it then stays until the next proof.
//! A request to make it can land even later than that, so one that has those tasks is made held, and released by its UID.

use super::context::Context;
use super::effects::{self, Effects, Holdup};
use super::{rollout, write};
use crate::api::set::{ProofPlan, Rollout, SetStatus, proof_name};
use crate::api::{Phase, Reason};
use crate::base::Deadlines;
use crate::controller::set::action::{Action, Subject};
use crate::controller::set::view::{Health, MemberView};

const QUOTA_IS_FULL: &str = "exceeded quota";

pub fn advance(ctx: &Context, status: &mut SetStatus, deadlines: &mut Deadlines) -> Effects {
    let is_needed = rollout::is_under_way(status) && !status.rollout.proven;
    let Some(proof) = ctx.proof else {
        return if is_needed { begin(ctx, status, deadlines) } else { Effects::default() };
    };
    let has_run_once = proof.phase == Phase::Complete && proof.written.runs_once;
    if has_run_once && let Some(revision) = ctx.revisions.get(proof.written.revision.as_str()).filter(|it| !it.ran_once)
    {
        return Effects::attempt(ctx, Action::MarkRanOnce(revision.meta.clone()), deadlines);
    }
    let is_current = proof.written.proof == status.rollout.proof;
    if proof.meta.deleting {
        let holdup = about(proof, format!("waits for {}, an earlier proof, to stop", proof.meta.name));
        return if is_needed { Effects::held_up(holdup) } else { Effects::default() };
    }
    if is_needed && is_current && !proof.is_edited {
        if proof.is_held {
            return Effects::attempt(ctx, Action::ReleaseProof(proof.meta.clone()), deadlines);
        }
        return follow(proof, status, deadlines);
    }
    let is_worth_reading = has_run_once || (is_current && proof.stall.is_some());
    if is_worth_reading && !is_needed {
        return Effects::default();
    }
    Effects::attempt(ctx, Action::DeleteAllocation(proof.meta.clone()), deadlines)
}

pub fn try_again_if_failed(ctx: &Context, rollout: &mut Rollout) {
    if ctx.seen.set.status.reason == Reason::ProofFailed {
        rollout.proof = rollout.proof.wrapping_add(1);
    }
}

fn begin(ctx: &Context, status: &mut SetStatus, deadlines: &mut Deadlines) -> Effects {
    let has_stable = !status.stable_revision.is_empty();
    let (Some(wanted), Some(revision)) = (ctx.wanted, ctx.revisions.get(status.update_revision.as_str())) else {
        return Effects::default();
    };
    if ctx.policy.update.paused && has_stable {
        return Effects::default();
    }
    let refused = ctx.seen.refusals.get(&Subject::Allocation(proof_name(ctx.seen.name)));
    status.rollout.skips_images |= refused.is_some_and(|it| it.refusal.message().contains(QUOTA_IS_FULL));
    // A surge tries the release beside the old replicas, and a set that has never served has nothing to lose.
    let has_surge = ctx.policy.update.max_surge > 0 && ctx.policy.replicas > 0;
    let has_served = has_stable || ctx.replicas.values().any(|replica| replica.health == Health::Ready);
    let first_to_update = ctx.replicas_below(ctx.policy.replicas).find(|(_, replica)| !replica.node.is_empty());
    let plan = ProofPlan {
        runs_once: !wanted.release.run_once.is_empty() && !revision.ran_once,
        has_stand_ins: has_served && !has_surge && !status.rollout.skips_images,
        keeps_resources: status.rollout.keeps_resources,
        evades_anti_affinity: status.rollout.evades_anti_affinity,
        preferred_node: first_to_update.map(|(_, replica)| replica.node.clone()),
    };
    if !plan.runs_once && !plan.has_stand_ins {
        status.rollout.proven = true;
        return Effects::default();
    }
    match effects::release(ctx, &status.update_revision, deadlines) {
        Ok(release) => write::create(ctx, write::proof(ctx, status, release, plan), deadlines),
        Err(effects) => effects,
    }
}

/// Takes in how the present proof is doing.
fn follow(proof: &MemberView, status: &mut SetStatus, deadlines: &mut Deadlines) -> Effects {
    if proof.phase == Phase::Complete {
        (status.rollout.proven, status.progress) = (true, None);
        return Effects::default();
    }
    if concede(proof, &mut status.rollout) {
        status.rollout.proof = status.rollout.proof.wrapping_add(1);
        return Effects::default();
    }
    // With no report yet, it is a volume that holds the pod up, and not the pull of a large image.
    let cannot_mount = proof.reason == Reason::PodNotStarted && !proof.has_reported;
    let is_failed = proof.stall.is_some() || cannot_mount || write::is_stuck(proof, deadlines);
    let message = match (&proof.stall, &proof.reason) {
        (Some(why), _) => why,
        (None, Reason::Unset | Reason::PodNotReady | Reason::Starting | Reason::Ending) => "is running",
        (None, _) => &proof.message,
    };
    let holdup = about(proof, format!("{}: {message}", proof.meta.name));
    Effects::held_up(Holdup { stall: is_failed.then_some(Reason::ProofFailed), ..holdup })
}

/// Gives way to whatever keeps the proof's pod out and would not keep a replica's out. Returns whether it did.
fn concede(proof: &MemberView, rollout: &mut Rollout) -> bool {
    let says = |words: &[&str]| words.iter().any(|words| proof.message.contains(words));
    let is_refused = matches!(proof.reason, Reason::PodRefused | Reason::LeaseRefused) && proof.written.has_stand_ins;
    let concession = if is_refused && says(&[QUOTA_IS_FULL]) {
        &mut rollout.skips_images
    } else if is_refused && says(&[" per Container", " per Pod"]) {
        &mut rollout.keeps_resources
    } else if proof.reason == Reason::Unschedulable && says(&["existing pods anti-affinity"]) {
        &mut rollout.evades_anti_affinity
    } else {
        return false;
    };
    !std::mem::replace(concession, true)
}

fn about(proof: &MemberView, message: String) -> Holdup {
    Holdup { allocation: proof.meta.name.clone(), ..Holdup::new(message) }
}
