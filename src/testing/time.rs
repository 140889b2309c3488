//! Time in tests.

use crate::base::{Moment, Now, WallTime};

impl Now {
    /// A virtual clock that started at the Unix epoch.
    pub fn at(moment: Moment) -> Self {
        Self { moment, wall: WallTime::default().plus(moment.since(Moment(0))) }
    }
}

/// The time on tokio's clock, which a test can pause. It starts when this thread first asks.
pub fn tokio_clock() -> Now {
    thread_local!(static ORIGIN: tokio::time::Instant = tokio::time::Instant::now());
    Now::at(Moment(0) + ORIGIN.with(tokio::time::Instant::elapsed))
}
