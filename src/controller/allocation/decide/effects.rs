//! What a step of a decision returns.

use super::decision::Action;
use crate::api::Reason;

/// A reason and its message, as a status or a condition has them.
#[derive(Clone)]
pub struct Explanation {
    pub reason: Reason,
    pub message: String,
}

impl Explanation {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

/// What one step, or several in a row, ask for besides their changes to the status.
#[derive(Default)]
#[must_use]
pub struct Effects {
    pub actions: Vec<Action>,
    /// An action that is safe whatever the status says, and whose result will change it. It is performed alone, in
    /// place of writing a status that would be out of date at once.
    pub prerequisite: Option<Box<Action>>,
    /// What keeps the Allocation from going on, for `status.reason`.
    pub blocker: Option<Explanation>,
    pub wanted_images: Vec<String>,
    pub wants_testimony: bool,
}

impl Effects {
    pub fn actions(actions: Vec<Action>) -> Self {
        Self { actions, ..Self::default() }
    }

    pub fn prerequisite(action: Action) -> Self {
        Self { prerequisite: Some(Box::new(action)), ..Self::default() }
    }

    pub fn blocked(reason: Reason, message: impl Into<String>) -> Self {
        Self { blocker: Some(Explanation::new(reason, message)), ..Self::default() }
    }

    /// Adds those of a later step. The first blocker stands, and so does the last list of images.
    pub fn then(mut self, later: Self) -> Self {
        self.actions.extend(later.actions);
        Self {
            actions: self.actions,
            prerequisite: later.prerequisite.or(self.prerequisite),
            wants_testimony: self.wants_testimony || later.wants_testimony,
            blocker: self.blocker.or(later.blocker),
            wanted_images: if later.wanted_images.is_empty() { self.wanted_images } else { later.wanted_images },
        }
    }
}
