//! A work queue in which no key can starve another.
//!
//! A key is worked on by one worker at a time, at a bounded rate. Urgent keys go first, and some workers are kept
//! for them, so that a burst of new Allocations cannot hold up a failover.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Key;
use crate::clock;
use crate::wire::{Moment, Pace};

const WORKERS: usize = 32;
const KEPT_FOR_URGENT: usize = 8;
const WORKERS_WHILE_GIVING_WAY: usize = 2;
/// Long enough for a replacement to be scheduled and started.
const GIVE_WAY_FOR: Duration = Duration::from_secs(4);
/// A failover asks twice: when the heartbeat is late, and when it is lost. A key that keeps asking gets one a minute.
const GIVE_WAY_BURST: u32 = 2;
const GIVE_WAY_GAP: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    slots: HashMap<Key, Slot>,
    urgent: VecDeque<Key>,
    ordinary: VecDeque<Key>,
    timers: BTreeSet<(Moment, Key)>,
    working: usize,
    gives_way_until: Moment,
}

#[derive(Default)]
struct Slot {
    wanted: bool,
    urgent: bool,
    working: bool,
    timer: Option<Moment>,
    pace: Pace,
    give_way_pace: Pace,
}

impl Queue {
    pub fn push(&self, key: &Key, urgent: bool) {
        self.state.lock().push(key, urgent);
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

    /// `forget` says that the key stands for nothing any more.
    pub fn done(&self, key: &Key, again_at: Option<Moment>, forget: bool) {
        self.state.lock().done(key, again_at, forget);
        self.changed.notify_one();
    }

    /// Slows ordinary work for a while. A failover also waits for the scheduler and a kubelet, and they for the API
    /// server, which a burst would otherwise keep busy.
    pub fn give_way(&self, to: &Key) {
        self.state.lock().give_way(to, clock::moment());
    }

    pub fn depth(&self) -> usize {
        let state = self.state.lock();
        state.urgent.len() + state.ordinary.len()
    }
}

impl State {
    fn push(&mut self, key: &Key, urgent: bool) {
        let slot = self.slots.entry(key.clone()).or_default();
        let is_in_line = slot.wanted && (slot.urgent || !urgent);
        (slot.wanted, slot.urgent) = (true, urgent);
        if !slot.working && !is_in_line {
            if urgent { &mut self.urgent } else { &mut self.ordinary }.push_back(key.clone());
        }
    }

    fn give_way(&mut self, to: &Key, now: Moment) {
        if self.slots.get_mut(to).is_some_and(|slot| slot.give_way_pace.take(GIVE_WAY_GAP, GIVE_WAY_BURST, now).is_ok())
        {
            self.gives_way_until = now + GIVE_WAY_FOR;
        }
    }

    fn pop(&mut self, now: Moment) -> Result<Key, Option<Moment>> {
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.set_timer(&key, None);
            self.push(&key, self.slots.get(&key).is_some_and(|slot| slot.urgent));
        }
        let resumes_at = Some(self.gives_way_until).filter(|at| *at > now);
        let ordinary_workers = if resumes_at.is_some() { WORKERS_WHILE_GIVING_WAY } else { WORKERS - KEPT_FOR_URGENT };
        while self.working < WORKERS {
            let has_room = self.working < ordinary_workers;
            let Some(key) = self.urgent.pop_front().or_else(|| self.ordinary.pop_front_if(|_| has_room)) else { break };
            // A key that became urgent is in both lines.
            let Some(slot) = self.slots.get_mut(&key).filter(|slot| slot.wanted && !slot.working) else { continue };
            slot.wanted = false;
            match slot.pace.take(Duration::from_millis(100), 30, now) {
                Ok(()) => {
                    slot.working = true;
                    self.working += 1;
                    self.set_timer(&key, None);
                    return Ok(key);
                }
                Err(turn) => self.set_timer(&key, Some(turn)),
            }
        }
        Err(self.timers.first().map(|(at, _)| *at).into_iter().chain(resumes_at).min())
    }

    fn done(&mut self, key: &Key, again_at: Option<Moment>, forget: bool) {
        let Some(slot) = self.slots.get_mut(key) else { return };
        self.working -= 1;
        slot.working = false;
        let urgent = slot.urgent;
        if std::mem::take(&mut slot.wanted) {
            self.push(key, urgent);
        } else if forget {
            self.slots.remove(key);
        } else {
            self.set_timer(key, again_at);
        }
    }

    fn set_timer(&mut self, key: &Key, at: Option<Moment>) {
        let Some(slot) = self.slots.get_mut(key) else { return };
        if let Some(old) = std::mem::replace(&mut slot.timer, at) {
            self.timers.remove(&(old, key.clone()));
        }
        self.timers.extend(at.map(|at| (at, key.clone())));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(number: usize) -> Key {
        Key { namespace: "test".into(), name: number.to_string() }
    }

    #[test]
    fn an_urgent_key_finds_a_worker_when_ordinary_ones_have_all_that_they_may() {
        let mut state = State::default();
        (0..1000).for_each(|number| state.push(&key(number), false));
        assert_eq!(std::iter::from_fn(|| state.pop(Moment(0)).ok()).count(), WORKERS - KEPT_FOR_URGENT);
        state.push(&key(999), true);
        assert_eq!(state.pop(Moment(0)), Ok(key(999)));
    }

    #[test]
    fn ordinary_keys_give_way_for_a_while_and_never_stop() {
        let mut state = State::default();
        (0..1000).for_each(|number| state.push(&key(number), false));
        state.give_way(&key(999), Moment(0));
        assert_eq!(std::iter::from_fn(|| state.pop(Moment(0)).ok()).count(), WORKERS_WHILE_GIVING_WAY);
        let later = state.pop(Moment(0)).unwrap_err().unwrap();
        state.push(&key(999), true);
        assert_eq!(state.pop(Moment(0)), Ok(key(999)));
        while state.pop(later).is_ok() {}
        assert_eq!(state.working, WORKERS - KEPT_FOR_URGENT);
    }

    #[test]
    fn a_key_that_is_always_failing_over_slows_the_others_for_seconds_a_minute() {
        let mut state = State::default();
        state.push(&key(1), true);
        let mut is_slowed = |second| {
            let now = Moment(0) + Duration::from_secs(second);
            state.give_way(&key(1), now);
            state.gives_way_until > now
        };
        assert_eq!((0..600).filter(|second| is_slowed(*second)).count(), 5 + 9 * 4);
    }

    #[test]
    fn a_key_that_changes_while_it_is_worked_on_comes_again_but_not_at_once() {
        let mut state = State::default();
        state.push(&key(1), false);
        state.pop(Moment(0)).unwrap();
        state.push(&key(1), false);
        assert_eq!(state.pop(Moment(0)), Err(None));
        state.done(&key(1), None, false);
        assert_eq!(state.pop(Moment(0)), Ok(key(1)));
    }

    #[test]
    fn a_key_that_never_rests_is_slowed_down_and_not_lost() {
        let mut state = State::default();
        let mut turn = |now| {
            state.push(&key(1), true);
            state.pop(now).inspect(|key| state.done(key, None, false))
        };
        assert_eq!((0..100).filter(|_| turn(Moment(0)).is_ok()).count(), 30);
        let next = turn(Moment(0)).unwrap_err().unwrap();
        assert_eq!(state.pop(next), Ok(key(1)));
    }
}
