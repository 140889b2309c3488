//! The set's ControllerRevisions: one for the template, with its images' digests, and a bounded history.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::context::Context;
use super::effects::{Effects, Holdup, PATIENCE};
use crate::api::Reason;
use crate::api::set::{Release, SetStatus};
use crate::base::Deadlines;
use crate::controller::set::action::Action;

/// Keeps the template's revision, as the newest. Its images are looked up first, once for all its replicas.
pub fn keep(ctx: &Context, status: &SetStatus, deadlines: &mut Deadlines) -> Effects {
    let Some(wanted) = ctx.wanted else { return Effects::default() };
    let others = ctx.revisions.values().filter(|other| other.revision != wanted.revision);
    let number = others.map(|other| other.number).max().unwrap_or(0).saturating_add(1);
    match ctx.revisions.get(wanted.revision.as_str()) {
        Some(kept) if kept.number < number => {
            Effects::attempt(ctx, Action::Renumber(kept.meta.clone(), number), deadlines)
        }
        Some(_) => Effects::default(),
        None => {
            let mut release = wanted.release.clone();
            let effects = match look_up(ctx, status, &wanted.images, &mut release, deadlines) {
                Some(holdup) => Effects::held_up(holdup),
                None => {
                    let (revision, release) = (wanted.revision.clone(), Arc::new(release));
                    Effects::attempt(ctx, Action::CreateRevision { revision, number, release }, deadlines)
                }
            };
            Effects { wants_images: true, ..effects }
        }
    }
}

/// Gives the release its images' digests, or says which is lacking.
fn look_up(
    ctx: &Context,
    status: &SetStatus,
    images: &[String],
    release: &mut Release,
    deadlines: &mut Deadlines,
) -> Option<Holdup> {
    let mut holdup = None;
    for image in images {
        match ctx.seen.images.get(image) {
            Some(Ok(resolved)) => _ = release.images.insert(image.clone(), resolved.pinned.clone()),
            Some(Err(why)) => {
                let has_lasted = deadlines.reached_wall(status.rollout.started_at.plus(PATIENCE.duration()));
                return Some(Holdup { stall: has_lasted.then_some(Reason::ImageLookupFailed), ..Holdup::new(why) });
            }
            None => holdup = holdup.or(Some(Holdup::new(format!("looks up image {image}")))),
        }
    }
    holdup
}

/// Deletes the oldest revisions past the limit. One that is in use does not count.
pub fn prune(ctx: &Context, status: &SetStatus, deadlines: &mut Deadlines) -> Effects {
    let members = ctx.replicas.values().chain(&ctx.proof).map(|member| &member.written.revision);
    let in_use = BTreeSet::from_iter(members.chain([&status.stable_revision, &status.update_revision]));
    let mut unused =
        Vec::from_iter(ctx.revisions.values().filter(|it| !in_use.contains(&it.revision) && !it.meta.deleting));
    unused.sort_by_key(|revision| revision.number);
    unused.truncate(unused.len().saturating_sub(ctx.policy.revision_history_limit as usize));
    let deletions = unused.iter().map(|it| Effects::attempt(ctx, Action::DeleteRevision(it.meta.clone()), deadlines));
    // A history that is too long holds nothing up.
    Effects { holdup: None, ..deletions.fold(Effects::default(), Effects::then) }
}
