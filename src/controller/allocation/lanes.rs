//! Which of the queue's lanes an Allocation waits in, and when ordinary work gives way to a failover. Pure.

use std::time::Duration;

use crate::api::{HeartbeatState, Status};
use crate::base::{Moment, RateLimiter};
use crate::controller::runtime::{Lane, Workers};

/// An Allocation that takes more memory than this is large.
const LARGE: usize = 512 * 1024;

/// How long one throttle lasts: enough for a replacement to be scheduled and started.
const THROTTLE_FOR: Duration = Duration::from_secs(4);
/// A failover asks twice: when the heartbeat is late, and when it is lost. A key that keeps asking gets one a minute.
const KEY_BURST: u32 = 2;
const KEY_GAP: Duration = Duration::from_secs(60);
/// All keys together get two failovers' worth, and then a fifth of the time.
const SHARED_BURST: u32 = 4;
const SHARED_GAP: Duration = Duration::from_secs(20);
/// The pods of one node all ask within about this time, and count once.
const SAME_FAILOVER: Duration = Duration::from_millis(1500);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum AllocationLane {
    #[default]
    Ordinary,
    /// A pod with heartbeats. A renewal counts from when it is looked at, so it does not wait behind a burst.
    Heartbeat,
    Failover,
    /// Work on one takes megabytes, so only a few are worked on at once.
    Large,
}

impl AllocationLane {
    /// The lane of an Allocation with this status, whose view takes about `size` bytes.
    pub fn of(status: &Status, size: usize) -> Self {
        let is_replacement = status.history.last().is_some_and(|last| last.reason.is_disruption());
        match status.heartbeat.as_ref().map(|heartbeat| heartbeat.state).filter(|_| !status.phase.is_final()) {
            _ if size > LARGE => Self::Large,
            Some(HeartbeatState::Late | HeartbeatState::Lost) => Self::Failover,
            Some(HeartbeatState::Pending | HeartbeatState::Ended) if is_replacement => Self::Failover,
            Some(HeartbeatState::Alive) => Self::Heartbeat,
            Some(HeartbeatState::Pending) if !status.node_name.is_empty() => Self::Heartbeat,
            _ => Self::Ordinary,
        }
    }
}

impl Lane for AllocationLane {
    const ALL: &[Self] = &[Self::Failover, Self::Heartbeat, Self::Ordinary, Self::Large];

    fn workers(self) -> Workers {
        match self {
            Self::Ordinary | Self::Failover => Workers { shared: 24, most: 96 },
            Self::Heartbeat => Workers { shared: 12, most: 96 },
            Self::Large => Workers { shared: 3, most: 4 },
        }
    }

    fn gives_way(self) -> bool {
        self == Self::Ordinary
    }

    /// The timer of a pod with heartbeats runs out when none has come.
    fn on_timer(self) -> Self {
        if self == Self::Heartbeat { Self::Failover } else { self }
    }
}

/// Slows ordinary work for a while during a failover.
///
/// A failover also waits for the scheduler and a kubelet, and they for the API server, which a burst would keep busy.
#[derive(Default)]
pub struct FailoverThrottle {
    until: Moment,
    shared: RateLimiter,
}

impl FailoverThrottle {
    /// Whether this change of status is a step of a failover.
    pub fn is_called_for(old: &Status, new: &Status) -> bool {
        let [old, new] = [old, new].map(|status| status.heartbeat.as_ref().map(|heartbeat| heartbeat.state));
        new != old && matches!(new, Some(HeartbeatState::Late | HeartbeatState::Lost))
    }

    /// Until when to throttle the queue for the Allocation that has this limiter, if it may have that now.
    pub fn ask(&mut self, own: &mut RateLimiter, now: Moment) -> Option<Moment> {
        let is_granted = (now + THROTTLE_FOR).since(self.until) >= SAME_FAILOVER
            && own.take(KEY_GAP, KEY_BURST, now).is_ok()
            && self.shared.take(SHARED_GAP, SHARED_BURST, now).is_ok();
        if !is_granted {
            return None;
        }
        self.until = now + THROTTLE_FOR;
        Some(self.until)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::AllocationLane::{Failover, Heartbeat, Ordinary};
    use super::*;
    use crate::base::rest::Key;
    use crate::controller::runtime::Queue;

    #[test]
    fn only_an_allocation_that_is_failing_over_takes_the_failover_lane() {
        let time = "2026-01-01T00:00:00Z";
        for (state, ended_by, lane) in [
            ("Pending", "Edited", AllocationLane::Heartbeat),
            ("Alive", "HeartbeatLost", AllocationLane::Heartbeat),
            ("Late", "Edited", AllocationLane::Failover),
            ("Lost", "HeartbeatLost", AllocationLane::Failover),
            ("Pending", "HeartbeatLost", AllocationLane::Failover),
            ("Ended", "Evicted", AllocationLane::Failover),
            ("Ended", "TaskFailed", AllocationLane::Ordinary),
        ] {
            let last = json!({"epoch": 1, "podName": "a", "startedAt": time, "endedAt": time, "reason": ended_by});
            let status = json!({"nodeName": "node", "heartbeat": {"state": state}, "history": [last]});
            assert_eq!(
                AllocationLane::of(&serde_json::from_value(status).unwrap(), 0),
                lane,
                "{state} after {ended_by}"
            );
        }
    }

    fn key(number: usize) -> Key {
        Key::new("test", number.to_string())
    }

    fn start_all(queue: &mut Queue<AllocationLane>, now: Moment) -> usize {
        std::iter::from_fn(|| queue.pop(now)).count()
    }

    fn throttle(queue: &mut Queue<AllocationLane>) {
        queue.throttle(FailoverThrottle::default().ask(&mut RateLimiter::default(), Moment(0)).unwrap());
    }

    /// A queue whose workers are all busy in these lanes, where many keys wait.
    fn crowded(lanes: &[AllocationLane]) -> Queue<AllocationLane> {
        let mut queue = Queue::new(usize::MAX);
        for (index, lane) in lanes.iter().enumerate() {
            (0..1000).for_each(|number| queue.push(&key(1000 * index + number), *lane));
        }
        start_all(&mut queue, Moment(0));
        queue
    }

    #[test]
    fn a_failover_finds_a_worker_when_bursts_and_heartbeats_have_all_that_they_may() {
        let mut queue = crowded(&[Ordinary, Heartbeat]);
        queue.push(&key(999), Failover);
        assert_eq!(queue.pop(Moment(0)), Some(key(999)));
    }

    #[test]
    fn another_namespace_finds_a_worker_in_every_lane_even_while_giving_way() {
        for &lane in AllocationLane::ALL {
            let (mut queue, other) = (crowded(AllocationLane::ALL), Key::new("other", "a"));
            throttle(&mut queue);
            queue.push(&other, lane);
            assert_eq!(queue.pop(Moment(0)), Some(other));
        }
    }

    #[test]
    fn an_ordinary_wake_up_does_not_demote_a_failover() {
        let mut queue = crowded(&[Ordinary]);
        queue.push(&key(999), Failover);
        queue.pop(Moment(0)).unwrap();
        queue.push(&key(999), Failover);
        queue.push(&key(999), Ordinary);
        queue.done(&key(999), None);
        assert_eq!(queue.pop(Moment(0)), Some(key(999)));
    }

    #[test]
    fn a_timer_takes_a_key_out_of_a_lane_that_is_stuck() {
        let (mut queue, deadline) = (crowded(&[Heartbeat]), Moment(0) + Duration::from_secs(5));
        queue.push(&key(0), Heartbeat);
        queue.done(&key(0), Some((deadline, Heartbeat.on_timer())));
        assert_eq!((start_all(&mut queue, Moment(0)), queue.pop(deadline)), (1, Some(key(0))));
    }

    #[test]
    fn ordinary_keys_give_way_for_a_while_and_never_stop() {
        let mut queue = Queue::new(usize::MAX);
        (0..1000).for_each(|number| queue.push(&key(number), Ordinary));
        throttle(&mut queue);
        assert_eq!(start_all(&mut queue, Moment(0)), 2);
        let later = queue.poll_timeout().unwrap();
        queue.push(&key(999), Failover);
        assert_eq!(queue.pop(Moment(0)), Some(key(999)));
        assert_eq!((later, start_all(&mut queue, later)), (Moment(0) + Duration::from_millis(100), 1));
        assert_eq!(start_all(&mut queue, Moment(0) + THROTTLE_FOR), 13);
    }

    /// For how many seconds out of 600 ordinary work is slowed, if one of this many keys asks every second.
    fn slowed_by(flapping: usize) -> usize {
        let (mut throttle, mut limiters) = (FailoverThrottle::default(), vec![RateLimiter::default(); flapping]);
        let is_slowed = |second: &usize| {
            let now = Moment(0) + Duration::from_secs(*second as u64);
            throttle.ask(&mut limiters[second % flapping], now);
            throttle.until > now
        };
        (0..600).filter(is_slowed).count()
    }

    #[test]
    fn keys_that_are_always_failing_over_slow_the_others_for_seconds_a_minute_however_many_they_are() {
        assert_eq!(slowed_by(1), 6 + 9 * 4);
        for flapping in [15, 1000] {
            assert!((60..=4 * (600 / 20 + 4)).contains(&slowed_by(flapping)), "{}", slowed_by(flapping));
        }
    }
}
