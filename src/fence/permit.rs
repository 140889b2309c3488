//! The pod's right to run tasks. Pure.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::{Deadlines, Millis, Moment};
use crate::protocol::{Fence, Timings, is_default};

/// The right to run tasks until `stopAfter` after the last good renewal was sent, or the witnesses were asked.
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
    /// How long past `sent_at` witnesses may extend it.
    #[serde(default, skip_serializing_if = "is_default")]
    tolerance: Option<Millis>,
    /// When the pod asked the last question to which all its witnesses said yes.
    #[serde(default, skip_serializing_if = "is_default")]
    vouched_at: Option<Moment>,
}

/// When to ask the witnesses for a permit, and how often from then on.
#[derive(Clone, Copy, Debug)]
pub struct PermitRequest {
    pub from: Moment,
    pub every: Duration,
}

impl Permit {
    /// How long a new pod tries for its first renewal.
    pub const FIRST_RENEWAL_TIMEOUT: Millis = Millis::seconds(60);
    /// How long a pod tries if it has had a way to the API server and lost it, as while a mesh's proxy is being pulled.
    pub const LONG_FIRST_RENEWAL_TIMEOUT: Millis = Millis::seconds(15 * 60);

    /// A permit that is asked for now.
    pub fn new(timings: Timings, now: Moment) -> Self {
        let (sent_at, lapsed, deferred, reached, tolerance, vouched_at) = Default::default();
        Self { timings, asked_at: now, sent_at, lapsed, deferred, reached, tolerance, vouched_at }
    }

    /// The same permit, which witnesses may extend to `tolerance` past the last renewal.
    pub fn tolerating(self, tolerance: Option<Millis>) -> Self {
        Self { tolerance, ..self }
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

    /// Notes that every witness has said yes to a question of `asked_at` or later.
    pub fn vouch(&mut self, asked_at: Moment, now: Moment) {
        if self.was_granted() {
            self.lapsed |= now >= self.lapses_at();
            if !self.lapsed {
                self.vouched_at = self.vouched_at.max(Some(asked_at));
            }
        }
    }

    /// None before the first renewal, and once no witness could extend it.
    pub fn request(&self) -> Option<PermitRequest> {
        let (stop_after, limit) = (self.timings.stop_after.duration(), self.sent_at? + self.tolerance?);
        let from = self.sent_at.max(self.vouched_at)? + stop_after / 2;
        let every = (stop_after / 20).min(Duration::from_secs(2));
        (!self.lapsed && self.stop_at()? < limit).then_some(PermitRequest { from, every })
    }

    /// How long there has been no renewal, if only the witnesses' word has kept it from lapsing.
    pub fn outage(&self, now: Moment) -> Option<Millis> {
        let (sent_at, is_valid) = (self.sent_at?, !self.lapsed && now < self.lapses_at());
        (is_valid && now >= sent_at + self.timings.stop_after).then(|| now.since(sent_at).into())
    }

    /// Its tolerance, if witnesses have extended it to the end of that.
    pub fn spent_tolerance(&self) -> Option<Millis> {
        self.tolerance
            .filter(|tolerance| self.stop_at().is_some() && self.stop_at() == self.sent_at.map(|at| at + *tolerance))
    }

    pub fn is_tolerant(&self) -> bool {
        self.tolerance.is_some()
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
        self.stop_at().unwrap_or(self.asked_at + self.first_renewal_timeout())
    }

    fn stop_at(&self) -> Option<Moment> {
        let (sent_at, stop_after) = (self.sent_at?, self.timings.stop_after);
        let vouched = self.vouched_at.zip(self.tolerance);
        let by_witnesses = vouched.map(|(asked_at, tolerance)| (asked_at + stop_after).min(sent_at + tolerance));
        by_witnesses.max(Some(sent_at + stop_after))
    }

    pub fn has_lapsed(&self) -> bool {
        self.lapsed
    }

    pub fn was_granted(&self) -> bool {
        self.sent_at.is_some()
    }

    /// A shim's deadlines.
    pub fn fence(&self) -> Option<Fence> {
        let stop_at = self.stop_at()?;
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
    fn witnesses_extend_only_a_live_permit_and_only_as_far_as_the_tolerance() {
        let mut permit = permit().tolerating(Some(Millis::seconds(20)));
        permit.vouch(at(0), at(0));
        assert_eq!((permit.fence(), permit.request().is_some()), (None, false));
        permit.renew(at(1), at(1));
        let mut late = permit.clone();
        late.vouch(at(10), at(11));
        assert!(late.has_lapsed() && late.fence().unwrap().start_by == at(11));
        permit.vouch(at(6), at(9));
        assert_eq!((permit.fence().unwrap().start_by, permit.request().unwrap().from), (at(16), at(11)));
        permit.vouch(at(15), at(15));
        assert_eq!((permit.fence().unwrap().start_by, permit.request().is_some()), (at(21), false));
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
