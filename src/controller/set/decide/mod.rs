//! What to do about one set. Pure.
//!
//! ```text
//!  an edit ──► revision kept ──► proven ──► canaries ──► promoted ──► all replicas available: it is stable
//!              revisions.rs      proof.rs      └──────── update.rs ───────┘
//!                                              an abort, or a stall with autoRevert ──► back to the stable one
//! ```
//!
//! The status is written by compare-and-swap before any action, even when it has not changed, and each edit or
//! deletion of a replica is aimed at the version that the decision saw. So nothing is done from a stale view of the set
//! or of that replica. `updating.rs` guards against a stale view of the other replicas.

mod claims;
mod context;
mod effects;
mod goal;
mod proof;
mod requests;
mod revisions;
mod rollout;
mod scale;
mod summary;
mod teardown;
mod update;
mod updating;
mod write;

use self::context::Context;
pub use self::context::Snapshot;
use self::effects::Effects;
use self::goal::{Census, Goal};
use super::action::Action;
use crate::api::set::SetStatus;
use crate::base::{Deadlines, Moment, Now};

/// The most actions of one decision, so that the status keeps up with a large set.
const MOST_ACTIONS: usize = 100;

#[derive(Debug)]
pub struct Decision {
    /// The status to write.
    pub status: Option<SetStatus>,
    /// What to do, in order, once that status is stored.
    pub actions: Vec<Action>,
    /// The template's images should be looked up.
    pub wants_images: bool,
    /// When to decide again, even if nothing has changed.
    pub wake_at: Option<Moment>,
}

pub fn decide(seen: &Snapshot, now: Now) -> Decision {
    let ctx = &Context::new(seen, now);
    let (mut status, deadlines) = (seen.set.status.clone(), &mut Deadlines::new(now));
    let effects = if seen.set.deleting || seen.set.policy.is_none() {
        let effects = teardown::advance(ctx, deadlines);
        summary::write_idle(ctx, &mut status, deadlines);
        effects
    } else {
        advance(ctx, &mut status, deadlines)
    };
    let Effects { mut actions, unread_revision, wants_images, .. } = effects;
    let is_due = !actions.is_empty() || summary::is_worth_writing(ctx, &status, deadlines);
    let wake_at = deadlines.next();
    if let Some(revision) = unread_revision {
        // Alone, since a status that was decided without it would be out of date at once.
        return Decision { status: None, actions: vec![Action::ReadRevision(revision)], wants_images, wake_at };
    }
    actions.truncate(MOST_ACTIONS);
    Decision { status: is_due.then_some(status), actions, wants_images, wake_at }
}

fn advance(ctx: &Context, status: &mut SetStatus, deadlines: &mut Deadlines) -> Effects {
    // What the user asks for.
    rollout::follow_template(ctx, status);
    requests::take(ctx, status, deadlines);

    // How far the template's revision has come.
    let revision = revisions::keep(ctx, status, deadlines);
    let proof = proof::advance(ctx, status, deadlines);
    rollout::advance(ctx, status, deadlines);

    // What the replicas should be.
    let goal = &Goal::of(ctx, status);
    status.surge = scale::surge(ctx, goal, status.surge, deadlines);
    let census = &Census::take(ctx, goal, status.surge, deadlines);
    let updates = update::advance(ctx, goal, census, deadlines);
    let scaling = scale::advance(ctx, goal, census, deadlines);
    let claims = claims::maintain(ctx, &mut status.differing_claims, deadlines);
    let pruning = revisions::prune(ctx, status, deadlines);

    let finalizer = teardown::keep_finalizer(ctx, deadlines);
    let effects = [revision, proof, updates, scaling, claims, pruning].into_iter().fold(finalizer, Effects::then);
    status.updating = updating::record(ctx, goal, census, &effects.actions);
    status.removals = updating::removals(ctx, &effects.actions);
    status.last_serial = updating::last_serial(ctx, &effects.actions);
    summary::write(ctx, goal, census, effects.holdup.as_deref().cloned(), status, deadlines);
    effects
}
