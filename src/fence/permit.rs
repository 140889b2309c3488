//! The pod's right to run tasks. Pure.

use serde::{Deserialize, Serialize};

use crate::base::{Deadlines, Millis, Moment};
use crate::protocol::{Fence, Timings, is_default};

/// The right to run tasks until `stopAfter` after the last good renewal was sent.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Permit {
    timings: Timings,
    asked_at: Moment,
    /// When the last good renewal was sent. The controller cannot have seen it any earlier.
    sent_at: Option<Moment>,
    /// It has run out, for good: a renewal that succeeds afterwards counts for nothing.
    lapsed: bool,
    /// No task has needed it yet, so the pod does not renew and nothing is timed.
    #[serde(default, skip_serializing_if = "is_default")]
    deferred: bool,
    /// The pod has written its Lease, so it has a way to the API server.
    #[serde(default, skip_serializing_if = "is_default")]
    reached: bool,
}

impl Permit {
    /// How long a new pod tries for its first renewal.
    pub const FIRST_RENEWAL_TIMEOUT: Millis = Millis::seconds(60);
    /// How long a pod tries if it has had a way to the API server and lost it, as while a mesh's proxy is being pulled.
    pub const LONG_FIRST_RENEWAL_TIMEOUT: Millis = Millis::seconds(15 * 60);

    /// A permit that is asked for now.
    pub fn new(timings: Timings, now: Moment) -> Self {
        Self { timings, asked_at: now, sent_at: None, lapsed: false, deferred: false, reached: false }
    }

    /// A permit that waits for [`Permit::ask`].
    ///
    /// From the first renewal on, the controller must take silence for a loss. So a pod makes none until a task is
    /// about to start, and until then no delay or outage costs it anything.
    pub fn deferred(timings: Timings) -> Self {
        Self { deferred: true, ..Self::new(timings, Moment(0)) }
    }

    /// Begins the wait for a first renewal, if that was deferred.
    pub fn ask(&mut self, now: Moment) {
        if self.deferred {
            self.deferred = false;
            self.asked_at = now;
        }
    }

    pub fn note_reached(&mut self) {
        self.reached = true;
    }

    pub fn has_reached(&self) -> bool {
        self.reached
    }

    /// How long this pod tries for its first renewal.
    pub fn first_renewal_timeout(&self) -> Millis {
        if self.reached { Self::LONG_FIRST_RENEWAL_TIMEOUT } else { Self::FIRST_RENEWAL_TIMEOUT }
    }

    pub fn wants_renewals(&self) -> bool {
        !self.deferred && !self.lapsed
    }

    /// Notes that the API server has confirmed a renewal that was sent at `sent_at`.
    pub fn renew(&mut self, sent_at: Moment, now: Moment) {
        self.ask(now);
        self.lapsed |= now >= self.lapses_at();
        if !self.lapsed && now < sent_at + self.timings.stop_after {
            self.sent_at = self.sent_at.max(Some(sent_at));
        }
    }

    /// Notes that the Lease is gone. The hard deadline stays where it is.
    pub fn revoke(&mut self) {
        self.lapsed = true;
    }

    /// Lets it lapse, if its time has come.
    pub fn advance(&mut self, deadlines: &mut Deadlines) {
        self.lapsed = self.lapsed || (!self.deferred && deadlines.reached(self.lapses_at()));
    }

    fn lapses_at(&self) -> Moment {
        self.sent_at.map_or(self.asked_at + self.first_renewal_timeout(), |sent_at| sent_at + self.timings.stop_after)
    }

    pub fn has_lapsed(&self) -> bool {
        self.lapsed
    }

    pub fn was_granted(&self) -> bool {
        self.sent_at.is_some()
    }

    /// A shim's deadlines.
    pub fn fence(&self) -> Option<Fence> {
        let stop_at = self.sent_at? + self.timings.stop_after;
        Some(Fence { start_by: stop_at, kill_at: stop_at + self.timings.grace })
    }

    /// The deadlines of a poststop's shim, which alone may start its task within the grace.
    pub fn poststop_fence(&self) -> Option<Fence> {
        self.fence().map(|fence| Fence { start_by: fence.kill_at, ..fence })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Now;

    fn at(seconds: u64) -> Moment {
        Moment(0) + Millis::seconds(seconds)
    }

    fn permit() -> Permit {
        Permit::new(Timings { stop_after: Millis::seconds(10), grace: Millis::seconds(3) }, at(0))
    }

    #[test]
    fn a_permit_counts_from_when_the_renewal_was_sent() {
        let mut permit = permit();
        permit.renew(at(1), at(5));
        assert_eq!(permit.fence(), Some(Fence { start_by: at(11), kill_at: at(14) }));
        assert_eq!(permit.poststop_fence(), Some(Fence { start_by: at(14), kill_at: at(14) }));
    }

    #[test]
    fn a_reply_that_comes_after_the_deadline_revives_nothing() {
        let mut permit = permit();
        permit.renew(at(1), at(1));
        permit.renew(at(10), at(11));
        assert!(permit.has_lapsed());
        assert_eq!(permit.fence().unwrap().kill_at, at(14));
    }

    #[test]
    fn a_first_reply_that_is_already_stale_leaves_the_pod_waiting() {
        let mut permit = permit();
        permit.renew(at(1), at(11));
        assert!(!permit.was_granted() && !permit.has_lapsed());
    }

    #[test]
    fn a_pod_with_no_first_renewal_gives_up_after_a_minute() {
        let mut permit = permit();
        let mut deadlines = Deadlines::new(Now::at(at(59)));
        permit.advance(&mut deadlines);
        assert_eq!((permit.has_lapsed(), deadlines.next()), (false, Some(at(60))));
        permit.advance(&mut Deadlines::new(Now::at(at(60))));
        assert_eq!((permit.has_lapsed(), permit.poststop_fence()), (true, None));
    }
}
