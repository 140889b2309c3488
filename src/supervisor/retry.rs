//! What a pod does after a request to the API server has failed. Pure.
//!
//! Thousands of pods may fail at once, and must not come back at once.

use std::time::Duration;

use crate::base::{Backoff, rest};

/// The longest `Retry-After` that is honoured in full.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
const WATCH_BACKOFF: Backoff = Backoff::new(Duration::from_millis(60), Duration::from_millis(3840));
/// How long a watch must last to count as having worked, so that the pauses begin again from the shortest.
const HEALTHY_WATCH: Duration = Duration::from_secs(10);

/// Whether the connection on which `error` came is worth using again.
///
/// If the server is well and said no, a new connection would cost it a TLS handshake and get the same answer. But after
/// a 401 a new client reads the token again, and after a 5xx it may reach another server.
pub fn keeps_connection(error: &rest::Error) -> bool {
    error.code.is_some_and(|code| (402..500).contains(&code))
}

/// A seeded source of random pauses (SplitMix64).
pub struct Jitter(pub u64);

impl Jitter {
    /// Between half of `span` and all of it.
    pub fn shorten(&mut self, span: Duration) -> Duration {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        span / 2 + span / 2000 * ((mixed ^ (mixed >> 31)) % 1000) as u32
    }

    /// At least as long as the server's `Retry-After`, or zero if it sent none.
    pub fn retry_after(&mut self, error: &rest::Error) -> Duration {
        let asked = error.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
        asked / 2 + self.shorten(asked)
    }
}

/// The pauses between one watch of the Allocation and the next.
pub struct WatchBackoff {
    failures: u32,
    jitter: Jitter,
}

impl WatchBackoff {
    pub fn new(jitter_seed: u64) -> Self {
        Self { failures: 0, jitter: Jitter(jitter_seed) }
    }

    /// The pause after a watch that `lasted` so long and ended with `error`.
    pub fn pause(&mut self, lasted: Duration, error: &rest::Error) -> Duration {
        if lasted >= HEALTHY_WATCH {
            self.failures = 0;
        }
        // The first few are normal: a new RoleBinding takes a moment.
        if self.failures == 5 {
            tracing::warn!("cannot watch the Allocation, and will keep trying: {error}");
        }
        let pause = self.jitter.shorten(WATCH_BACKOFF.pause(self.failures));
        self.failures = self.failures.saturating_add(1);
        pause.max(self.jitter.retry_after(error))
    }
}
