//! Notices when the time of day is set. Timers run on the other clock, so one for a time of day is then wrong. Pure.

use std::time::Duration;

use crate::base::Now;

/// The two clocks are not read at the same instant, so a smaller difference may be no step.
const LEAST_STEP: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct ClockSteps {
    /// Both clocks at the last step.
    reference: Option<Now>,
}

impl ClockSteps {
    /// Whether the time of day has stepped since this last said so.
    pub fn has_stepped(&mut self, now: Now) -> bool {
        let expected = self.reference.get_or_insert(now).wall_time_of(now.moment);
        let has_stepped = expected.since(now.wall) + now.wall.since(expected) >= LEAST_STEP;
        if has_stepped {
            self.reference = Some(now);
        }
        has_stepped
    }
}
