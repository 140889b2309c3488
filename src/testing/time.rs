//! Time in tests.

use crate::base::{Moment, Now, WallTime};

impl Now {
    /// A virtual clock that started at the Unix epoch.
    pub fn at(moment: Moment) -> Self {
        Self { moment, wall: WallTime::default().plus(moment.since(Moment(0))) }
    }
}
