//! The making and editing of one Allocation, with whatever must be there first.

use std::sync::Arc;

use super::claims;
use super::context::{Context, healthy_since};
use super::effects::{self, Effects, Holdup};
use crate::api::Reason;
use crate::api::set::{Membership, ProofPlan, Release, SetStatus};
use crate::base::Deadlines;
use crate::controller::set::action::{Action, Desired};
use crate::controller::set::view::{Health, MemberView, Written};
use crate::podspec::short_digest;

fn desired(ctx: &Context, index: Option<u32>, release: &Arc<Release>, written: Written) -> Desired {
    let member = Membership {
        set: ctx.seen.name.to_owned(),
        set_uid: ctx.seen.set.uid.clone(),
        index,
        revision: written.revision.clone(),
        claim_templates: written.claims.clone(),
    };
    Desired {
        member,
        release: release.clone(),
        written: Written { time: ctx.now.wall, ..written },
        proof: None,
        new_pod: None,
    }
}

pub fn proof(ctx: &Context, status: &SetStatus, release: &Arc<Release>, plan: ProofPlan) -> Desired {
    let written = Written {
        revision: status.update_revision.clone(),
        proof: status.rollout.proof,
        runs_once: plan.runs_once,
        has_stand_ins: plan.has_stand_ins,
        ..Written::default()
    };
    Desired { proof: Some(plan), ..desired(ctx, None, release, written) }
}

pub fn create(ctx: &Context, desired: Desired, deadlines: &mut Deadlines) -> Effects {
    let name = desired.member.name();
    if ctx.predecessors.contains_key(name.as_str()) {
        let message = format!("waits for Allocation {name}, of an earlier set of this name, to go");
        return Effects::held_up(Holdup { allocation: name, ..Holdup::new(message) });
    }
    Effects::attempt(ctx, Action::CreateAllocation(Box::new(desired)), deadlines)
}

/// Makes the replica with this index, or edits the one that there is, once it has its claims.
pub fn replica(ctx: &Context, index: u32, revision: &str, restart_id: &str, deadlines: &mut Deadlines) -> Effects {
    let release = match effects::release(ctx, revision, deadlines) {
        Ok(release) => release,
        Err(effects) => return effects,
    };
    if let Some(effects) = claims::provide(ctx, index, &release.claims, deadlines) {
        return effects;
    }
    let claims = release.claims.iter().map(|claim| claim.name.clone()).collect();
    let written = Written {
        revision: revision.to_owned(),
        restart_id: restart_id.to_owned(),
        claims,
        serial: ctx.serial,
        ..Written::default()
    };
    let mut desired = desired(ctx, Some(index), release, written);
    let Some(replica) = ctx.replicas.get(&index) else { return create(ctx, desired, deadlines) };

    // An edit that applies in place would not wake a replica that has given up, or that waits out a long delay.
    let is_idle = replica.phase.is_final() || matches!(replica.reason, Reason::Rescheduling | Reason::CrashLoop);
    if replica.written.restart_id != restart_id || (is_idle && replica.written.revision != revision) {
        // An ID that the replica has seen would do nothing, and it has seen none of this version of itself.
        let unique = short_digest([&*replica.meta.uid, &replica.meta.resource_version].concat().as_bytes(), 10);
        desired.new_pod = Some(format!("set-{unique}"));
    }
    Effects::attempt(ctx, Action::EditReplica(replica.meta.clone(), Box::new(desired)), deadlines)
}

/// Whether an Allocation has been unable to start for a while, for a cause that seldom passes by itself.
pub fn is_stuck(member: &MemberView, deadlines: &mut Deadlines) -> bool {
    use Reason::{ContainerError, ImageLookupFailed, ImagePull, LeaseRefused, NameTaken, PodAltered, PodRefused};
    member.health == Health::Unready
        && matches!(
            member.reason,
            ContainerError | ImageLookupFailed | ImagePull | LeaseRefused | NameTaken | PodAltered | PodRefused
        )
        && deadlines.reached_wall(healthy_since(member).plus(effects::PATIENCE.duration()))
}
