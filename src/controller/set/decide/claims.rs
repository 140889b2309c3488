//! The replicas' claims. The set never deletes one: where `claimRetention` says Delete, it gives the claim an owner.

use k8s_openapi::api::core::v1::PersistentVolumeClaimSpec;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::context::Context;
use super::effects::{Effects, Holdup};
use crate::api::quantity::amount;
use crate::api::set::{ClaimTemplate, DifferingClaim, Retention, claim_name, replica_name};
use crate::base::Deadlines;
use crate::controller::set::action::{Action, Subject};
use crate::controller::set::view::{ClaimOwner, ClaimView};

const MOST_LISTED: usize = 10;
const STORAGE: &str = "storage";

/// The steps that give a replica these claims, or None if it has them all.
pub fn provide(ctx: &Context, index: u32, templates: &[ClaimTemplate], deadlines: &mut Deadlines) -> Option<Effects> {
    let steps = templates.iter().filter_map(|template| provide_one(ctx, index, template, deadlines));
    steps.reduce(Effects::then)
}

fn provide_one(ctx: &Context, index: u32, template: &ClaimTemplate, deadlines: &mut Deadlines) -> Option<Effects> {
    let name = claim_name(&template.name, &replica_name(ctx.seen.name, index));
    let Some(claim) = ctx.claims.get(name.as_str()) else {
        // A revision has the template as it first was.
        let template = Box::new(present_template(ctx, &template.name).unwrap_or(template).clone());
        return Some(Effects::attempt(ctx, Action::ProvideClaim { name, index, template }, deadlines));
    };
    is_doomed(ctx, claim, index).then(|| Effects::held_up(Holdup::new(format!("waits for claim {name} to be deleted"))))
}

fn present_template<'a>(ctx: &Context<'a>, name: &str) -> Option<&'a ClaimTemplate> {
    ctx.wanted?.release.claims.iter().find(|template| template.name == name)
}

/// Whether a claim is being deleted, or has an owner that has gone, so that it will be.
fn is_doomed(ctx: &Context, claim: &ClaimView, index: u32) -> bool {
    claim.meta.deleting
        || match &claim.owner {
            Some(ClaimOwner::Set(uid)) => *uid != ctx.seen.set.uid,
            Some(ClaimOwner::Replica(uid)) => ctx.replicas.get(&index).is_none_or(|replica| replica.meta.uid != *uid),
            None => false,
        }
}

/// The owner that `claimRetention` asks for. A claim that no replica uses never gains one.
fn wanted_owner(ctx: &Context, claim: &ClaimView, index: u32) -> Option<ClaimOwner> {
    let (retention, replica) = (ctx.policy.claim_retention, ctx.replicas.get(&index));
    match replica {
        Some(replica) if index >= ctx.policy.replicas && retention.when_scaled == Retention::Delete => {
            Some(ClaimOwner::Replica(replica.meta.uid.clone()))
        }
        _ if retention.when_deleted == Retention::Retain => None,
        Some(_) => Some(ClaimOwner::Set(ctx.seen.set.uid.clone())),
        None => claim.owner.clone(),
    }
}

/// Whether a replica can be deleted, with its claims then kept or deleted as they should be.
pub fn have_their_owner(ctx: &Context, index: u32) -> bool {
    let templates = ctx.replicas.get(&index).into_iter().flat_map(|replica| &replica.written.claims);
    let names = templates.map(|template| claim_name(template, &replica_name(ctx.seen.name, index)));
    let mut claims = names.filter_map(|name| ctx.claims.get(name.as_str()));
    ctx.seen.set.deleting || claims.all(|it| is_doomed(ctx, it, index) || it.owner == wanted_owner(ctx, it, index))
}

/// Keeps the claims' owners and sizes as the spec wants them, and makes again a replica's claim that has gone.
pub fn maintain(ctx: &Context, differing: &mut Vec<DifferingClaim>, deadlines: &mut Deadlines) -> Effects {
    let mut effects = Effects::default();
    differing.clear();
    for claim in ctx.claims.values() {
        let Some((template, index)) = claim.place.as_ref().filter(|(_, index)| !is_doomed(ctx, claim, *index)) else {
            continue;
        };
        let owner = wanted_owner(ctx, claim, *index);
        if owner != claim.owner {
            let action = Action::SetClaimOwner { claim: claim.meta.clone(), index: *index, owner };
            effects.add(Effects::attempt(ctx, action, deadlines));
        }
        let Some(template) = present_template(ctx, template).filter(|_| *index < ctx.policy.replicas) else { continue };
        let mut differences = fixed_differences(&claim.spec, &template.spec);
        if let Some(size) = size(&template.spec).filter(|_| bytes(&template.spec) > bytes(&claim.spec)) {
            effects.add(Effects::attempt(ctx, Action::GrowClaim(claim.meta.clone(), size.clone()), deadlines));
            let refused = ctx.seen.refusals.get(&Subject::ClaimSize(claim.meta.name.clone()));
            differences.extend(refused.map(|it| format!("cannot grow to {}: {}", size.0, it.refusal.message())));
        }
        if !differences.is_empty() && differing.len() < MOST_LISTED {
            differing.push(DifferingClaim { name: claim.meta.name.clone(), message: differences.join("; ") });
        }
    }
    for (index, replica) in ctx.replicas_below(ctx.policy.replicas) {
        for template in replica.written.claims.iter().filter_map(|name| present_template(ctx, name)) {
            let name = claim_name(&template.name, &replica.meta.name);
            if !ctx.claims.contains_key(name.as_str()) {
                effects.add(provide_one(ctx, index, template, deadlines).unwrap_or_default());
            }
        }
    }
    effects
}

fn size(spec: &PersistentVolumeClaimSpec) -> Option<&Quantity> {
    spec.resources.as_ref()?.requests.as_ref()?.get(STORAGE)
}

fn bytes(spec: &PersistentVolumeClaimSpec) -> Option<i128> {
    amount(&spec.resources.as_ref()?.requests, STORAGE)
}

/// How a claim differs from its template in ways that Kubernetes lets no one change.
fn fixed_differences(claim: &PersistentVolumeClaimSpec, template: &PersistentVolumeClaimSpec) -> Vec<String> {
    let mut differences = Vec::new();
    if let (Some(has), Some(wanted)) = (size(claim), size(template))
        && bytes(claim) > bytes(template)
    {
        differences.push(format!("has {} and not {}, and cannot shrink", has.0, wanted.0));
    }
    let modes = |spec: &PersistentVolumeClaimSpec| {
        let mut modes = spec.access_modes.clone()?;
        modes.sort();
        Some(modes.join(","))
    };
    for (field, has, wanted) in [
        ("storageClassName", claim.storage_class_name.clone(), template.storage_class_name.clone()),
        ("volumeMode", claim.volume_mode.clone(), template.volume_mode.clone()),
        ("accessModes", modes(claim), modes(template)),
    ] {
        let has = has.unwrap_or_default();
        if let Some(wanted) = wanted.filter(|wanted| *wanted != has) {
            differences.push(format!("has {field} {has:?} and not {wanted:?}, which only a new claim can have"));
        }
    }
    differences
}
