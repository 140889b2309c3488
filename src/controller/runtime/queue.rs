//! A work queue in which no key can starve another, and no namespace another's. Pure.
//!
//! A key is worked on by one worker at a time, at a bounded rate. It waits in a [`Lane`], so that a burst of ordinary
//! work cannot hold up urgent work, and in each lane namespaces take turns. kube's `Controller` has no priorities.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::fair_queue::{FairQueue, Workers};
use crate::base::rest::Key;
use crate::base::{Moment, RateLimiter};

/// A key may be worked on this many times in a row, and then once in each [`KEY_GAP`].
const KEY_BURST: u32 = 30;
const KEY_GAP: Duration = Duration::from_millis(100);
/// While the queue is throttled, the lanes that give way begin this many keys at once, and then one in each
/// [`THROTTLED_GAP`]. Fewer workers would not do: even one keeps a small API server busy.
const THROTTLED_BURST: u32 = 2;
const THROTTLED_GAP: Duration = Duration::from_millis(100);

/// A class of work that has workers of its own. A key that is wanted in two lanes waits in the greater.
pub trait Lane: Copy + Ord + Default + 'static {
    /// Every lane, in the order in which they are served.
    const ALL: &[Self];

    fn workers(self) -> Workers;

    /// Whether it slows down while the queue is throttled.
    fn gives_way(self) -> bool {
        true
    }

    /// The lane for a key of this one whose timer runs out.
    fn on_timer(self) -> Self {
        self
    }
}

/// The lane of a queue whose work is all alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct OneLane;

impl Lane for OneLane {
    const ALL: &[Self] = &[Self];

    fn workers(self) -> Workers {
        Workers { shared: 24, most: 96 }
    }
}

pub struct Queue<L> {
    slots: BTreeMap<Key, Slot<L>>,
    lanes: BTreeMap<L, FairQueue<Key>>,
    timers: BTreeSet<(Moment, L, Key)>,
    throttled_until: Option<Moment>,
    throttled_rate: RateLimiter,
    /// When a lane that has run into that rate may go on.
    held_until: Option<Moment>,
    most_workers: usize,
}

/// What the queue knows of one key.
#[derive(Default)]
struct Slot<L> {
    wanted: Option<L>,
    working: Option<L>,
    timer: Option<(Moment, L)>,
    limiter: RateLimiter,
}

impl<L: Lane> Queue<L> {
    /// A queue none of whose lanes has more workers than this.
    pub fn new(most_workers: usize) -> Self {
        let (slots, lanes, timers, throttled_until, throttled_rate, held_until) = Default::default();
        Self { slots, lanes, timers, throttled_until, throttled_rate, held_until, most_workers }
    }

    /// Asks for work on a key. One that is being worked on comes again afterwards, from the back of its lane.
    pub fn push(&mut self, key: &Key, lane: L) {
        let slot = self.slots.entry(key.clone()).or_default();
        if slot.wanted < Some(lane) {
            slot.wanted = Some(lane);
            if slot.working.is_none() {
                self.lanes.entry(lane).or_default().push(&key.namespace, key.clone());
            }
        }
    }

    /// Gives a worker to the next key that may have one. Call [`Queue::done`] afterwards.
    pub fn pop(&mut self, now: Moment) -> Option<Key> {
        while let Some((_, lane, key)) = self.timers.first().filter(|(at, ..)| *at <= now).cloned() {
            self.set_timer(&key, None);
            self.push(&key, lane);
        }
        self.throttled_until.take_if(|until| *until <= now);
        self.held_until = None;
        for &lane in L::ALL {
            let mut rate = self.throttled_rate;
            if self.throttled_until.is_some()
                && lane.gives_way()
                && let Err(later) = rate.take(THROTTLED_GAP, THROTTLED_BURST, now)
            {
                self.held_until = Some(later);
                continue;
            }
            let mut workers = lane.workers();
            workers.most = workers.most.min(self.most_workers);
            while let Some(key) = self.lanes.get_mut(&lane).and_then(|waiting| waiting.start(workers)) {
                if self.begin(&key, lane, now) {
                    self.throttled_rate = rate;
                    return Some(key);
                }
                self.lanes.entry(lane).or_default().finish(&key.namespace);
            }
        }
        None
    }

    /// When [`Queue::pop`] may have a key, if nothing else happens.
    pub fn poll_timeout(&self) -> Option<Moment> {
        self.timers.first().map(|(at, ..)| *at).into_iter().chain(self.held_until).min()
    }

    /// Frees a key's worker, and sets the time and the lane in which it is to come again.
    pub fn done(&mut self, key: &Key, again: Option<(Moment, L)>) {
        let Some(slot) = self.slots.get_mut(key) else { return };
        if let Some(lane) = slot.working.take() {
            self.lanes.entry(lane).or_default().finish(&key.namespace);
        }
        if let Some(lane) = slot.wanted.take() {
            self.push(key, lane);
        }
        // Also for a key that is waiting again, since the timer's lane may be the quicker.
        self.set_timer(key, again);
    }

    /// Drops what is known of a key that stands for nothing any more, unless it is to come again.
    pub fn forget(&mut self, key: &Key) {
        if self.slots.get(key).is_some_and(|slot| slot.wanted.or(slot.working).is_none() && slot.timer.is_none()) {
            self.slots.remove(key);
        }
    }

    /// Slows the lanes that give way, for a while.
    pub fn throttle(&mut self, until: Moment) {
        self.throttled_until = Some(until);
    }

    pub fn throttled_until(&self) -> Option<Moment> {
        self.throttled_until
    }

    /// How many keys wait for a worker.
    pub fn depth(&self) -> usize {
        self.slots.values().filter(|slot| slot.wanted.is_some() && slot.working.is_none()).count()
    }

    /// Marks a key as being worked on. False if it has moved to another lane, or is over its rate for now.
    fn begin(&mut self, key: &Key, lane: L, now: Moment) -> bool {
        let Some(slot) = self.slots.get_mut(key) else { return false };
        if slot.wanted != Some(lane) || slot.working.is_some() {
            return false;
        }
        slot.wanted = None;
        match slot.limiter.take(KEY_GAP, KEY_BURST, now) {
            Ok(()) => {
                slot.working = Some(lane);
                self.set_timer(key, None);
                true
            }
            Err(later) => {
                self.set_timer(key, Some((later, lane)));
                false
            }
        }
    }

    fn set_timer(&mut self, key: &Key, timer: Option<(Moment, L)>) {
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

    #[test]
    fn a_key_that_changes_while_it_is_worked_on_comes_again_but_not_at_once() {
        let (mut queue, key) = (Queue::new(usize::MAX), Key::new("test", "a"));
        queue.push(&key, OneLane);
        queue.pop(Moment(0)).unwrap();
        queue.push(&key, OneLane);
        assert_eq!((queue.pop(Moment(0)), queue.poll_timeout()), (None, None));
        queue.done(&key, None);
        assert_eq!(queue.pop(Moment(0)), Some(key));
    }

    #[test]
    fn a_key_that_never_rests_is_slowed_down_and_not_lost() {
        let (mut queue, key) = (Queue::new(usize::MAX), Key::new("test", "a"));
        let mut work = |now| {
            queue.push(&key, OneLane);
            queue.pop(now).inspect(|key| queue.done(key, None))
        };
        assert_eq!((0..100).filter_map(|_| work(Moment(0))).count(), 30);
        assert_eq!(queue.pop(queue.poll_timeout().unwrap()), Some(key));
    }
}
