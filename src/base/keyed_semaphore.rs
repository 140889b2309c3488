//! A semaphore for each key, so that one key's slow work holds up no other's.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Gives each key the same number of permits. A key takes memory only while its permits are held or awaited.
pub struct KeyedSemaphore<K> {
    permits: usize,
    in_use: Mutex<HashMap<K, Weak<Semaphore>>>,
}

impl<K: Eq + Hash> KeyedSemaphore<K> {
    pub fn new(permits: usize) -> Self {
        Self { permits, in_use: Mutex::default() }
    }

    /// Waits for one of `key`'s permits.
    pub async fn acquire(&self, key: K) -> OwnedSemaphorePermit {
        self.semaphore(key).acquire_owned().await.expect("the semaphore is never closed")
    }

    fn semaphore(&self, key: K) -> Arc<Semaphore> {
        let mut in_use = self.in_use.lock();
        if let Some(semaphore) = in_use.get(&key).and_then(Weak::upgrade) {
            return semaphore;
        }
        in_use.retain(|_, semaphore| semaphore.strong_count() > 0);
        let semaphore = Arc::new(Semaphore::new(self.permits));
        in_use.insert(key, Arc::downgrade(&semaphore));
        semaphore
    }
}
