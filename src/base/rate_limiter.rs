//! A token bucket that takes the time as an argument. Pure.

use std::time::Duration;

use super::time::Moment;

/// A token bucket: it allows a burst, and then a steady rate.
#[derive(Clone, Copy, Debug, Default)]
pub struct RateLimiter {
    paid_until: Moment,
}

impl RateLimiter {
    /// Takes a token, or says when the next one comes. The bucket holds `burst` of them, and gains one every `gap`.
    pub fn take(&mut self, gap: Duration, burst: u32, now: Moment) -> Result<(), Moment> {
        match self.paid_until.since(now).checked_sub(gap * (burst - 1)).filter(|wait| !wait.is_zero()) {
            Some(wait) => Err(now + wait),
            None => {
                self.paid_until = self.paid_until.max(now) + gap;
                Ok(())
            }
        }
    }
}
