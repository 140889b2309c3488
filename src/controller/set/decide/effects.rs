//! What a step of a decision returns.

use std::sync::Arc;

use super::context::Context;
use crate::api::Reason;
use crate::api::set::Release;
use crate::base::{Deadlines, Millis};
use crate::controller::set::action::{Action, Subject};
use crate::controller::set::refusals::Refusal;

/// How long something that may pass by itself, such as a Secret that has yet to be made, is no stall.
pub const PATIENCE: Millis = Millis::seconds(20);

/// What keeps the set from going on.
#[derive(Clone, Debug, Default)]
pub struct Holdup {
    pub message: String,
    /// The Allocation that it is about, if any.
    pub allocation: String,
    /// Why the set is Stalled, if this is enough for that.
    pub stall: Option<Reason>,
}

impl Holdup {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }
}

/// What one step, or several in a row, ask for besides their changes to the status.
#[derive(Default)]
#[must_use]
pub struct Effects {
    pub actions: Vec<Action>,
    pub holdup: Option<Holdup>,
    /// A revision that must be read before the decision can be made.
    pub unread_revision: Option<String>,
    pub wants_images: bool,
}

impl Effects {
    pub fn held_up(holdup: Holdup) -> Self {
        Self { holdup: Some(holdup), ..Self::default() }
    }

    /// Performs an action, unless it waits out a back-off. Its last refusal holds the set up until it succeeds.
    pub fn attempt(ctx: &Context, action: Action, deadlines: &mut Deadlines) -> Self {
        let subject = action.subject();
        let Some(refused) = ctx.seen.refusals.get(&subject) else {
            return Self { actions: vec![action], ..Self::default() };
        };
        let stall = match refused.refusal {
            Refusal::NameTaken(_) => Some(Reason::NameTaken),
            Refusal::Denied(_) => deadlines.reached(refused.first_at + PATIENCE).then_some(Reason::Refused),
            Refusal::NotYet(_) => None,
        };
        let holdup = Holdup { stall, ..Holdup::new(refused.refusal.message()) };
        Self {
            actions: Vec::from_iter(deadlines.reached(refused.retry_at).then_some(action)),
            holdup: (!matches!(subject, Subject::ClaimSize(_))).then_some(holdup),
            ..Self::default()
        }
    }

    /// Adds those of a later step. The first holdup stands, unless only the later one is a stall.
    pub fn then(mut self, later: Self) -> Self {
        self.add(later);
        self
    }

    pub fn add(&mut self, later: Self) {
        let is_stall = |holdup: &Option<Holdup>| holdup.as_ref().is_some_and(|holdup| holdup.stall.is_some());
        if self.holdup.is_none() || (is_stall(&later.holdup) && !is_stall(&self.holdup)) {
            self.holdup = later.holdup;
        }
        self.actions.extend(later.actions);
        self.unread_revision = self.unread_revision.take().or(later.unread_revision);
        self.wants_images |= later.wants_images;
    }
}

/// What a revision runs, or the effects that will tell.
pub fn release<'a>(ctx: &Context<'a>, revision: &str, deadlines: &mut Deadlines) -> Result<&'a Arc<Release>, Effects> {
    if !ctx.revisions.contains_key(revision) {
        return Err(Effects::held_up(Holdup::new(format!("the ControllerRevision of revision {revision} is missing"))));
    }
    ctx.seen.releases.get(revision).ok_or_else(|| {
        let read = Effects::attempt(ctx, Action::ReadRevision(revision.to_owned()), deadlines);
        let unread_revision = (!read.actions.is_empty()).then(|| revision.to_owned());
        Effects { actions: Vec::new(), unread_revision, ..read }
    })
}
