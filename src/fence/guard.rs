//! A shim's own deadline, which holds when the supervisor's whole container is dead. Pure.

use crate::base::{Deadlines, Moment};
use crate::protocol::Fence;

/// The latest deadlines that a shim has been given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Guard {
    fence: Option<Fence>,
    /// The killing has begun.
    tripped: bool,
}

impl Guard {
    pub fn fence(&self) -> Option<Fence> {
        self.fence
    }

    /// Moves the deadlines on, unless the killing has begun.
    ///
    /// Every fence stands for a renewal, however late it is read. So a shim that was starved past one deadline, and
    /// finds the next waiting, kills nothing.
    pub fn extend(&mut self, fence: Fence) {
        if !self.tripped {
            let held = self.fence.unwrap_or(fence);
            self.fence =
                Some(Fence { start_by: held.start_by.max(fence.start_by), kill_at: held.kill_at.max(fence.kill_at) });
        }
    }

    /// Whether everything must die now. Once true, it stays true.
    pub fn must_kill(&mut self, deadlines: &mut Deadlines) -> bool {
        self.tripped = self.tripped || self.fence.is_some_and(|fence| deadlines.reached(fence.kill_at));
        self.tripped
    }

    /// Whether a task may start now.
    ///
    /// A pod with no heartbeats never sets a fence. One with heartbeats sets it in the order that starts a task.
    pub fn may_start(&self, now: Moment) -> bool {
        !self.tripped && self.fence.is_none_or(|fence| now < fence.start_by)
    }
}
