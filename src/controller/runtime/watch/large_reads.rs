//! Lets only a few large objects arrive at once, however many connections have one to send.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const LARGE: usize = 64 * 1024;
const AT_ONCE: usize = 8;
/// A connection that dies in the middle of an object keeps its turn until that is noticed.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct LargeReads(Arc<Semaphore>);

impl Default for LargeReads {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(AT_ONCE)))
    }
}

/// The right of one object to go on arriving.
#[derive(Default)]
pub struct ReadPermit {
    has_waited: bool,
    _permit: Option<OwnedSemaphorePermit>,
}

impl ReadPermit {
    /// Waits, once, if the `bytes` that have come so far make the object large.
    pub async fn wait(&mut self, large_reads: &LargeReads, bytes: usize) {
        if bytes > LARGE && !self.has_waited {
            let permit = tokio::time::timeout(LONGEST_WAIT, large_reads.0.clone().acquire_owned()).await;
            *self = Self { has_waited: true, _permit: permit.ok().and_then(Result::ok) };
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_large_object_waits_for_the_others_and_not_for_ever() {
        let (large_reads, began_at) = (LargeReads::default(), Instant::now());
        let mut permits = Vec::from_iter((0..AT_ONCE).map(|_| ReadPermit::default()));
        for permit in &mut permits {
            permit.wait(&large_reads, LARGE + 1).await;
        }
        ReadPermit::default().wait(&large_reads, LARGE).await;
        assert_eq!(began_at.elapsed(), Duration::ZERO);
        ReadPermit::default().wait(&large_reads, LARGE + 1).await;
        permits.pop();
        ReadPermit::default().wait(&large_reads, LARGE + 1).await;
        assert_eq!(began_at.elapsed(), LONGEST_WAIT);
    }
}
