//! A bounded cache whose values say how long they last, and whose callers share one computation for a key.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A value and its expiry. It is locked while the value is being computed.
type Slot<V> = Arc<tokio::sync::Mutex<Option<(V, Instant)>>>;

pub struct TtlCache<K, V> {
    capacity: usize,
    /// Each key's slot, and when it was last used.
    slots: Mutex<HashMap<K, (Slot<V>, Instant)>>,
}

impl<K: Clone + Eq + Hash, V: Clone> TtlCache<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, slots: Mutex::default() }
    }

    /// The value for `key`, computed anew if it has expired. `compute` gets the old value, if any, and returns the new
    /// one with its lifetime.
    pub async fn get<F: Future<Output = (V, Duration)>>(&self, key: K, compute: impl FnOnce(Option<V>) -> F) -> V {
        let slot = self.slot(key);
        let mut slot = slot.lock().await;
        let expired = match &*slot {
            Some((value, expiry)) if Instant::now() < *expiry => return value.clone(),
            other => other.as_ref().map(|(value, _)| value.clone()),
        };
        let (value, lifetime) = compute(expired).await;
        *slot = Some((value.clone(), Instant::now() + lifetime));
        value
    }

    fn slot(&self, key: K) -> Slot<V> {
        let mut slots = self.slots.lock();
        let slot = slots.remove(&key).map(|(slot, _)| slot).unwrap_or_default();
        if slots.len() >= self.capacity
            && let Some(stalest) = slots.iter().min_by_key(|(_, (_, used))| *used).map(|(key, _)| key.clone())
        {
            slots.remove(&stalest);
        }
        slots.insert(key, (slot.clone(), Instant::now()));
        slot
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{advance, sleep};

    use super::*;

    const CAPACITY: usize = 8;

    const HOUR: Duration = Duration::from_secs(3600);

    /// Counts the computations for a key.
    async fn count(previous: Option<u32>) -> (u32, Duration) {
        sleep(Duration::from_millis(1)).await;
        (previous.unwrap_or(0) + 1, HOUR)
    }

    #[tokio::test(start_paused = true)]
    async fn callers_share_a_value_until_it_expires() {
        let cache = TtlCache::new(CAPACITY);
        assert_eq!(tokio::join!(cache.get("a", count), cache.get("a", async |_| (9, HOUR))), (1, 1));
        advance(HOUR).await;
        assert_eq!(cache.get("a", count).await, 2);
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_cache_forgets_what_was_used_least_lately() {
        let cache = TtlCache::new(CAPACITY);
        for key in (0..CAPACITY).chain([0, CAPACITY]) {
            cache.get(key, count).await;
        }
        assert_eq!(cache.get(0, async |_| (9, HOUR)).await, 1);
        assert_eq!(cache.get(1, async |_| (9, HOUR)).await, 9);
    }
}
