//! The controller's proof that a silent pod has stopped. Pure.
//!
//! The clock lives in memory only, so a controller that has just started or taken over waits afresh.

use crate::base::{Deadlines, Millis, Moment};
use crate::protocol::Timings;

/// What the controller sees of an epoch's Lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ObservedLease {
    /// It exists. The renewal is opaque: only a change in it means anything.
    Present {
        renewal: Option<u64>,
    },
    Missing,
}

/// What the clock says of a pod. `since` is when the controller last saw its Lease change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Liveness {
    /// The pod has never renewed, so it has run nothing. It may be revoked at any time.
    Unstarted,
    /// It has renewed within `stopAfter`.
    Alive,
    /// The pod's permit has lapsed, unless we have missed a renewal.
    Late { since: Moment, safe_at: Moment },
    /// The full wait is over. Delete the Lease, with the resourceVersion that was observed as a precondition.
    Overdue { since: Moment },
    /// No task of the pod runs, or ever will.
    Fenced { since: Moment, ran: bool },
}

/// The time for which one pod's Lease has stood still, on the controller's clock.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LossClock {
    stop_after: Millis,
    full_wait: Millis,
    last_change: Option<(ObservedLease, Moment)>,
    may_have_run: bool,
    revoked: bool,
}

impl LossClock {
    /// How long a shim under a CPU limit may have to wait for the processor. `docs/heartbeats.md` has the measurements.
    pub const STARVATION: Millis = Millis::seconds(45);

    /// A clock with the usual margin, which covers the time that SIGKILL takes, and clocks whose rates differ by 1%.
    pub fn new(timings: Timings) -> Self {
        Self::allowing(timings, Millis(0))
    }

    /// A clock for a pod with a CPU limit, where whatever the tripwire misses must wait for a starved shim.
    pub fn for_limited_cpu(timings: Timings) -> Self {
        Self::allowing(timings, Self::STARVATION)
    }

    fn allowing(timings: Timings, lateness: Millis) -> Self {
        let on_the_node = timings.stop_after + timings.grace + lateness;
        Self::with_margin(timings, lateness + Millis::seconds(1) + Millis(on_the_node.0.div_ceil(100)))
    }

    /// A clock that waits for `margin` beyond the pod's hard deadline.
    pub fn with_margin(timings: Timings, margin: Millis) -> Self {
        let full_wait = timings.stop_after + timings.grace + margin;
        Self { stop_after: timings.stop_after, full_wait, last_change: None, may_have_run: false, revoked: false }
    }

    /// Takes in the latest view of the Lease. Any change in it begins the wait afresh.
    ///
    /// `cleared_at` is given the start of the silence, and says when witnesses cut the wait short, if they do.
    pub fn observe(
        &mut self,
        observed: ObservedLease,
        cleared_at: impl FnOnce(Moment) -> Option<Moment>,
        deadlines: &mut Deadlines,
    ) -> Liveness {
        let since = match self.last_change {
            Some((last, since)) if last == observed || self.revoked => since,
            _ => {
                self.last_change = Some((observed, deadlines.now.moment));
                deadlines.now.moment
            }
        };
        let safe_at = cleared_at(since).into_iter().fold(since + self.full_wait, Moment::min);
        if self.revoked {
            // A set of witnesses may have come to light since the revocation.
            let is_safe = !self.may_have_run || deadlines.reached(safe_at);
            return if is_safe {
                Liveness::Fenced { since, ran: self.may_have_run }
            } else {
                Liveness::Late { since, safe_at }
            };
        }
        self.may_have_run |= observed != ObservedLease::Present { renewal: None };
        match observed {
            _ if !self.may_have_run => Liveness::Unstarted,
            // Whoever removed the Lease may have done so just after a renewal, but none can follow.
            ObservedLease::Missing if deadlines.reached(safe_at) => Liveness::Fenced { since, ran: true },
            ObservedLease::Missing => Liveness::Late { since, safe_at },
            ObservedLease::Present { .. } if !deadlines.reached(since + self.stop_after) => Liveness::Alive,
            ObservedLease::Present { .. } if !deadlines.reached(safe_at) => Liveness::Late { since, safe_at },
            ObservedLease::Present { .. } => Liveness::Overdue { since },
        }
    }

    pub fn full_wait(&self) -> Millis {
        self.full_wait
    }

    /// Notes that the deletion that the last `Overdue` or `Unstarted` allowed has succeeded, with its precondition.
    pub fn revoked(&mut self) {
        self.revoked = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Now;

    fn at(millis: u64) -> Moment {
        Moment(0) + Millis(millis)
    }

    fn clock() -> LossClock {
        LossClock::new(Timings { stop_after: Millis::seconds(90), grace: Millis::seconds(10) })
    }

    fn see(clock: &mut LossClock, observed: ObservedLease, millis: u64) -> Liveness {
        clock.observe(observed, |_| None, &mut Deadlines::new(Now::at(at(millis))))
    }

    const FIRST: ObservedLease = ObservedLease::Present { renewal: Some(1) };

    #[test]
    fn a_silent_pod_is_overdue_after_both_periods_and_the_margin() {
        let mut clock = clock();
        assert_eq!(see(&mut clock, FIRST, 0), Liveness::Alive);
        assert_eq!(see(&mut clock, FIRST, 101_999), Liveness::Late { since: at(0), safe_at: at(102_000) });
        assert_eq!(see(&mut clock, FIRST, 102_000), Liveness::Overdue { since: at(0) });
        clock.revoked();
        assert_eq!(see(&mut clock, ObservedLease::Missing, 102_001), Liveness::Fenced { since: at(0), ran: true });
    }

    #[test]
    fn a_lease_that_someone_else_removed_restarts_the_full_wait() {
        let mut clock = clock();
        see(&mut clock, FIRST, 0);
        let late = Liveness::Late { since: at(101_000), safe_at: at(203_000) };
        assert_eq!(see(&mut clock, ObservedLease::Missing, 101_000), late);
        assert_eq!(
            see(&mut clock, ObservedLease::Missing, 203_000),
            Liveness::Fenced { since: at(101_000), ran: true }
        );
    }

    #[test]
    fn the_clock_starts_at_the_first_renewal_and_never_goes_back_to_unstarted() {
        let mut clock = clock();
        let blank = ObservedLease::Present { renewal: None };
        see(&mut clock, blank, 0);
        assert_eq!(see(&mut clock, blank, 900_000), Liveness::Unstarted);
        assert_eq!(see(&mut clock, FIRST, 900_001), Liveness::Alive);
        assert_eq!(see(&mut clock, blank, 900_002), Liveness::Alive);
    }
}
