//! Waiting for something to become true, and checking that it stays so.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Long enough for a loaded machine. No test may rely on it for timing.
const PATIENCE: Duration = Duration::from_secs(180);
const PAUSE: Duration = Duration::from_millis(200);

/// Retries `attempt` until it succeeds. Its error says what it saw instead.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let began = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(seen) => assert!(began.elapsed() < PATIENCE, "timed out waiting for {what}; last saw: {seen}"),
        }
        sleep(PAUSE);
    }
}

/// Asserts `check` again and again until `period` has passed.
#[track_caller]
pub fn holds_for(period: Duration, what: &str, mut check: impl FnMut() -> bool) {
    let began = Instant::now();
    loop {
        let elapsed = began.elapsed();
        assert!(check(), "after {elapsed:.1?} it no longer held that {what}");
        if elapsed >= period {
            return;
        }
        sleep(PAUSE);
    }
}
