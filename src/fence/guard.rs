//! A shim's own deadline, which holds when the supervisor is frozen or dead.

use crate::wire::{Alarm, Fence, Moment};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Guard {
    fence: Option<Fence>,
    tripped: bool,
}

impl Guard {
    /// Moves the deadlines on, unless the hard one has already passed.
    pub fn extend(&mut self, fence: Fence, now: Moment) {
        self.tripped |= self.fence.is_some_and(|held| now >= held.kill_at);
        if !self.tripped && self.fence.is_none_or(|held| fence.kill_at > held.kill_at) {
            self.fence = Some(fence);
        }
    }

    /// Whether everything must die now. Once true, it stays true.
    pub fn must_kill(&mut self, alarm: &mut Alarm) -> bool {
        self.tripped = self.tripped || self.fence.is_some_and(|fence| alarm.reached(fence.kill_at));
        self.tripped
    }

    /// A pod with no heartbeats never sets a fence. One with heartbeats sets it in the order that starts a task.
    pub fn may_start(&self, now: Moment) -> bool {
        !self.tripped && self.fence.is_none_or(|fence| now < fence.start_by)
    }
}
