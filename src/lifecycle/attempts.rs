//! A task's restart attempts, counted in fixed windows.

use serde::{Deserialize, Serialize};

use crate::base::{Millis, Moment};
use crate::protocol::{RestartMode, RestartPolicy};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempts {
    window_opened_at: Moment,
    spent: u32,
}

impl Attempts {
    /// Opens a window. The first opens when the pod's first task starts, not when this one does.
    pub fn new(now: Moment) -> Self {
        Self { window_opened_at: now, spent: 0 }
    }

    /// Counts a failed execution. Returns how long to wait before the next, or None if there is to be none.
    pub fn spend(&mut self, policy: &RestartPolicy, now: Moment) -> Option<Millis> {
        if policy.attempts == 0 {
            return None;
        }
        if now >= self.window_opened_at + policy.interval {
            *self = Self::new(now);
        }
        self.spent = self.spent.saturating_add(1);
        if self.spent <= policy.attempts {
            // The microseconds of an exit are random enough to spread restarts.
            let jitter = now.0 / 1000 % (policy.delay.0 / 4 + 1);
            return Some(policy.delay + Millis(jitter));
        }
        let rest_of_window = (self.window_opened_at + policy.interval).since(now);
        (policy.mode == RestartMode::Delay).then(|| rest_of_window.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Moment {
        Moment(0) + Millis::seconds(seconds)
    }

    fn policy(mode: RestartMode) -> RestartPolicy {
        RestartPolicy { attempts: 1, interval: Millis::seconds(60), delay: Millis::seconds(4), mode }
    }

    #[test]
    fn a_new_window_forgets_old_failures() {
        let mut attempts = Attempts::new(at(0));
        let outcomes = [59, 61, 120].map(|time| attempts.spend(&policy(RestartMode::Fail), at(time)).is_some());
        assert_eq!(outcomes, [true, true, false]);
    }

    #[test]
    fn mode_delay_waits_for_the_end_of_the_window() {
        let mut attempts = Attempts::new(at(0));
        attempts.spend(&policy(RestartMode::Delay), at(10));
        assert_eq!(attempts.spend(&policy(RestartMode::Delay), at(20)), Some(Millis::seconds(40)));
    }

    #[test]
    fn jitter_adds_up_to_a_quarter() {
        let wait = |micros: u64| Attempts::new(at(0)).spend(&policy(RestartMode::Fail), Moment(micros * 1000)).unwrap();
        let waits: Vec<_> = (0..5000).map(wait).collect();
        assert_eq!((waits.iter().min(), waits.iter().max()), (Some(&Millis(4000)), Some(&Millis(5000))));
    }
}
