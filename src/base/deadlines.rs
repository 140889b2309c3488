//! The deadlines that one decision depends on. Pure.

use super::time::{Moment, Now, WallTime};

/// The present as one decision sees it. It remembers the earliest deadline that was asked about and has not come,
/// so a decision cannot depend on a deadline and forget to wake for it.
#[derive(Debug)]
pub struct Deadlines {
    pub now: Now,
    next: Option<Moment>,
}

impl Deadlines {
    pub fn new(now: Now) -> Self {
        Self { now, next: None }
    }

    pub fn reached(&mut self, deadline: Moment) -> bool {
        let reached = deadline <= self.now.moment;
        if !reached {
            self.next = Some(self.next.map_or(deadline, |next| next.min(deadline)));
        }
        reached
    }

    pub fn reached_wall(&mut self, deadline: WallTime) -> bool {
        self.reached(self.now.moment + deadline.since(self.now.wall))
    }

    pub fn next(&self) -> Option<Moment> {
        self.next
    }
}
