//! A work queue in which no key can starve another, and no namespace another's.
//!
//! A key is worked on by one worker at a time, at a bounded rate. It waits in a [`Lane`], so that a burst of new
//! Allocations cannot hold up a failover, and in each lane namespaces take [`Turns`].

mod lane;
mod turns;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

pub use self::lane::Lane;
pub use self::turns::{Turns, Workers};
use super::Key;
use crate::base::clock;
use crate::base::{Moment, RateLimiter};

/// Long enough for a replacement to be scheduled and started.
const GIVE_WAY_FOR: Duration = Duration::from_secs(4);
/// A failover asks twice: when the heartbeat is late, and when it is lost. A key that keeps asking gets one a minute.
const GIVE_WAY_BURST: u32 = 2;
const GIVE_WAY_GAP: Duration = Duration::from_secs(60);
/// All keys together get two failovers' worth, and then a fifth of the time.
const SHARED_GIVE_WAY_BURST: u32 = 4;
const SHARED_GIVE_WAY_GAP: Duration = Duration::from_secs(20);
/// The pods of one node all ask at about the same time, and count once.
const SAME_FAILOVER: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    slots: HashMap<Key, Slot>,
    /// By [`Lane`].
    lanes: [Turns<Key>; Lane::ALL.len()],
    timers: BTreeSet<(Moment, Lane, Key)>,
    gives_way_until: Moment,
    give_way_pace: RateLimiter,
}

#[derive(Default)]
struct Slot {
    wanted: Option<Lane>,
    working: Option<Lane>,
    timer: Option<(Moment, Lane)>,
    pace: RateLimiter,
    give_way_pace: RateLimiter,
}

impl Queue {
    pub fn push(&self, key: &Key, lane: Lane) {
        self.state.lock().push(key, lane);
        self.changed.notify_one();
    }

    /// For one consumer, which must call [`Queue::done`] for each key.
    pub async fn pop(&self) -> Key {
        loop {
            let next_timer = match self.state.lock().pop(clock::moment()) {
                Ok(key) => return key,
                Err(next_timer) => next_timer,
            };
            tokio::select! {
                () = self.changed.notified() => {}
                () = clock::sleep_until(next_timer) => {}
            }
        }
    }

    /// `forget` says that the key stands for nothing any more, unless it is to come `again`.
    pub fn done(&self, key: &Key, again: Option<(Moment, Lane)>, forget: bool) {
        self.state.lock().done(key, again, forget);
        self.changed.notify_one();
    }

    /// Slows ordinary work for a while. A failover also waits for the scheduler and a kubelet, and they for the API
    /// server, which a burst would otherwise keep busy.
    pub fn give_way(&self, to: &Key) {
        self.state.lock().give_way(to, clock::moment());
    }

    pub fn depth(&self) -> usize {
        self.state.lock().slots.values().filter(|slot| slot.wanted.is_some() && slot.working.is_none()).count()
    }
}

impl State {
    fn push(&mut self, key: &Key, lane: Lane) {
        let slot = self.slots.entry(key.clone()).or_default();
        if slot.wanted < Some(lane) {
            slot.wanted = Some(lane);
            if slot.working.is_none() {
                self.lanes[lane as usize].push(&key.namespace, key.clone());
            }
        }
    }

    fn give_way(&mut self, to: &Key, now: Moment) {
        let Some(slot) = self.slots.get_mut(to) else { return };
        if (now + GIVE_WAY_FOR).since(self.gives_way_until) >= SAME_FAILOVER
            && slot.give_way_pace.take(GIVE_WAY_GAP, GIVE_WAY_BURST, now).is_ok()
            && self.give_way_pace.take(SHARED_GIVE_WAY_GAP, SHARED_GIVE_WAY_BURST, now).is_ok()
        {
            self.gives_way_until = now + GIVE_WAY_FOR;
        }
    }

    fn pop(&mut self, now: Moment) -> Result<Key, Option<Moment>> {
        while let Some((_, lane, key)) = self.timers.first().filter(|(at, ..)| *at <= now).cloned() {
            self.set_timer(&key, None);
            self.push(&key, lane);
        }
        let resumes_at = Some(self.gives_way_until).filter(|at| *at > now);
        for lane in Lane::ALL {
            while let Some(key) = self.lanes[lane as usize].start(lane.workers(resumes_at.is_some())) {
                if self.begin(&key, lane, now) {
                    return Ok(key);
                }
                self.lanes[lane as usize].finish(&key.namespace);
            }
        }
        Err(self.timers.first().map(|(at, ..)| *at).into_iter().chain(resumes_at).min())
    }

    /// False for a key that has moved to another lane, or has had its turns for now.
    fn begin(&mut self, key: &Key, lane: Lane, now: Moment) -> bool {
        let is_waiting_here = |slot: &&mut Slot| slot.wanted == Some(lane) && slot.working.is_none();
        let Some(slot) = self.slots.get_mut(key).filter(is_waiting_here) else { return false };
        let later = slot.pace.take(Duration::from_millis(100), 30, now).err();
        (slot.wanted, slot.working) = (None, later.is_none().then_some(lane));
        self.set_timer(key, later.map(|at| (at, lane)));
        later.is_none()
    }

    fn done(&mut self, key: &Key, again: Option<(Moment, Lane)>, forget: bool) {
        let Some(slot) = self.slots.get_mut(key) else { return };
        if let Some(lane) = slot.working.take() {
            self.lanes[lane as usize].finish(&key.namespace);
        }
        match slot.wanted.take() {
            Some(lane) => self.push(key, lane),
            None if forget && again.is_none() => _ = self.slots.remove(key),
            None => {}
        }
        // Also for a key that is in line again, since the timer's lane may be the quicker.
        self.set_timer(key, again);
    }

    fn set_timer(&mut self, key: &Key, timer: Option<(Moment, Lane)>) {
        let Some(slot) = self.slots.get_mut(key) else { return };
        if let Some((at, lane)) = std::mem::replace(&mut slot.timer, timer) {
            self.timers.remove(&(at, lane, key.clone()));
        }
        self.timers.extend(timer.map(|(at, lane)| (at, lane, key.clone())));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(number: usize) -> Key {
        Key { namespace: "test".into(), name: number.to_string() }
    }

    fn start_all(state: &mut State, now: Moment) -> usize {
        std::iter::from_fn(|| state.pop(now).ok()).count()
    }

    /// Its workers are all busy, and many keys wait.
    fn crowded(lanes: &[Lane]) -> State {
        let mut state = State::default();
        for (index, lane) in lanes.iter().enumerate() {
            (0..1000).for_each(|number| state.push(&key(1000 * index + number), *lane));
        }
        start_all(&mut state, Moment(0));
        state
    }

    #[test]
    fn a_failover_finds_a_worker_when_bursts_and_heartbeats_have_all_that_they_may() {
        let mut state = crowded(&[Lane::Ordinary, Lane::Heartbeat]);
        state.push(&key(999), Lane::Failover);
        assert_eq!(state.pop(Moment(0)), Ok(key(999)));
    }

    #[test]
    fn another_namespace_finds_a_worker_in_every_lane_even_while_giving_way() {
        for lane in Lane::ALL {
            let (mut state, other) = (crowded(&Lane::ALL), Key { namespace: "other".into(), name: "a".into() });
            state.give_way(&key(1), Moment(0));
            state.push(&other, lane);
            assert_eq!(state.pop(Moment(0)), Ok(other));
        }
    }

    #[test]
    fn an_ordinary_wake_up_does_not_demote_a_failover() {
        let mut state = crowded(&[Lane::Ordinary]);
        state.push(&key(999), Lane::Failover);
        state.pop(Moment(0)).unwrap();
        state.push(&key(999), Lane::Failover);
        state.push(&key(999), Lane::Ordinary);
        state.done(&key(999), None, false);
        assert_eq!(state.pop(Moment(0)), Ok(key(999)));
    }

    #[test]
    fn a_timer_takes_a_key_out_of_a_lane_that_is_stuck() {
        let (mut state, deadline) = (crowded(&[Lane::Heartbeat]), Moment(0) + Duration::from_secs(5));
        state.push(&key(0), Lane::Heartbeat);
        state.done(&key(0), Some((deadline, Lane::Heartbeat.on_timer())), false);
        assert_eq!((start_all(&mut state, Moment(0)), state.pop(deadline)), (1, Ok(key(0))));
    }

    #[test]
    fn ordinary_keys_give_way_for_a_while_and_never_stop() {
        let mut state = State::default();
        (0..1000).for_each(|number| state.push(&key(number), Lane::Ordinary));
        state.give_way(&key(999), Moment(0));
        assert_eq!(start_all(&mut state, Moment(0)), 2);
        let later = state.pop(Moment(0)).unwrap_err().unwrap();
        state.push(&key(999), Lane::Failover);
        assert_eq!(state.pop(Moment(0)), Ok(key(999)));
        assert_eq!(start_all(&mut state, later), 14);
    }

    /// For how many seconds out of 600.
    fn slowed_by(flapping: usize) -> usize {
        let mut state = crowded(&[Lane::Failover]);
        let is_slowed = |second: &usize| {
            let now = Moment(0) + Duration::from_secs(*second as u64);
            state.give_way(&key(second % flapping), now);
            state.gives_way_until > now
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

    #[test]
    fn a_key_that_changes_while_it_is_worked_on_comes_again_but_not_at_once() {
        let mut state = State::default();
        state.push(&key(1), Lane::Ordinary);
        state.pop(Moment(0)).unwrap();
        state.push(&key(1), Lane::Ordinary);
        assert_eq!(state.pop(Moment(0)), Err(None));
        state.done(&key(1), None, false);
        assert_eq!(state.pop(Moment(0)), Ok(key(1)));
    }

    #[test]
    fn a_key_that_never_rests_is_slowed_down_and_not_lost() {
        let mut state = State::default();
        let mut turn = |now| {
            state.push(&key(1), Lane::Failover);
            state.pop(now).inspect(|key| state.done(key, None, false))
        };
        assert_eq!((0..100).filter(|_| turn(Moment(0)).is_ok()).count(), 30);
        let next = turn(Moment(0)).unwrap_err().unwrap();
        assert_eq!(state.pop(next), Ok(key(1)));
    }
}
