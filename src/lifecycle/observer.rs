//! One check of one run: when to try it, and what its results mean.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Unsaved;
use crate::base::{Deadlines, Millis, Moment, Now, excerpt};
use crate::protocol::{CHECK_OUTPUT_LIMIT, Check, CheckState, CheckStatus, Probe, ProbeFailure, ProbeResult};

/// How long past its timeout a try may stay unanswered, as when a shim is frozen.
const ANSWER_MARGIN: Millis = Millis::seconds(5);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Observer {
    pub status: CheckStatus,
    began_at: Moment,
    has_passed: bool,
    /// Consecutive failures that count toward `checkRestart`.
    strikes: u32,
    #[serde(skip)]
    schedule: Unsaved<Schedule>,
}

#[derive(Clone, Debug, Default)]
struct Schedule {
    last_ended_at: Option<Moment>,
    regular_at: Option<Moment>,
    in_flight: Option<Try>,
}

#[derive(Clone, Copy, Debug)]
struct Try {
    id: u64,
    began_at: Moment,
    regular: bool,
}

impl Observer {
    pub fn new(check: &Check, now: Now) -> Self {
        let (name, state) = (check.name.clone(), CheckState::Pending);
        let status = CheckStatus { name, state, since: now.wall, reason: String::new(), output: String::new() };
        Self { status, began_at: now.moment, has_passed: false, strikes: 0, schedule: Unsaved::default() }
    }

    pub fn has_passed(&self) -> bool {
        self.has_passed
    }

    pub fn awaited(&self) -> Option<u64> {
        self.schedule.0.in_flight.map(|attempt| attempt.id)
    }

    /// Begins a try under `id` if one is due. `crowd` is how many checks of the pod have yet to pass.
    pub fn begin_try(&mut self, check: &Check, id: u64, crowd: u32, deadlines: &mut Deadlines) -> bool {
        if let Some(attempt) = self.schedule.0.in_flight {
            if !deadlines.reached(attempt.began_at + check.timeout + ANSWER_MARGIN) {
                return false;
            }
            let failure = ProbeFailure { reason: "no answer from the task's container".into(), output: String::new() };
            self.take_result(check, Err(failure), deadlines.now);
        }
        let regular_at = self.schedule.0.regular_at.unwrap_or(self.began_at + check.interval.duration() / 2);
        let regular = deadlines.reached(regular_at);
        let due = regular || (!self.has_passed && deadlines.reached(self.extra_try_at(check, crowd)));
        if due {
            self.schedule.0.in_flight = Some(Try { id, began_at: deadlines.now.moment, regular });
            deadlines.reached(deadlines.now.moment + check.timeout + ANSWER_MARGIN);
        }
        due
    }

    /// The gap is a fiftieth of the wait so far, so a task that comes up is noticed about 1% late. Its floor
    /// bounds the cost: a process for an exec check, and 500 tries a second for the whole pod.
    fn extra_try_at(&self, check: &Check, crowd: u32) -> Moment {
        let Some(last) = self.schedule.0.last_ended_at else { return self.began_at };
        let floor = Duration::from_millis(if matches!(check.probe, Probe::Exec(_)) { 20 } else { 2 }) * crowd.max(5);
        last + floor.max(last.since(self.began_at) / 50)
    }

    pub fn take_result(&mut self, check: &Check, result: ProbeResult, now: Now) {
        let Some(attempt) = self.schedule.0.in_flight.take() else { return };
        self.schedule.0.last_ended_at = Some(now.moment);
        if attempt.regular || result.is_ok() {
            self.schedule.0.regular_at = Some(now.moment + check.interval);
        }
        let (state, reason, output) = match &result {
            Ok(()) => (CheckState::Passing, "", ""),
            Err(failure) => (CheckState::Failing, failure.reason.as_str(), failure.output.as_str()),
        };
        let counts = |grace| attempt.regular && (self.has_passed || attempt.began_at >= self.began_at + grace);
        if result.is_ok() {
            (self.has_passed, self.strikes) = (true, 0);
        } else if check.restart.is_some_and(|restart| counts(restart.grace)) {
            self.strikes += 1;
        }
        let reason = excerpt(reason, CHECK_OUTPUT_LIMIT);
        if state != self.status.state {
            self.status.since = now.wall;
        } else if reason == self.status.reason {
            // Output that differs on every try is not worth an API write.
            return;
        }
        (self.status.state, self.status.reason) = (state, reason);
        self.status.output = excerpt(output, CHECK_OUTPUT_LIMIT);
    }

    /// Why the task must be restarted, if it must.
    pub fn complaint(&self, check: &Check) -> Option<String> {
        let times = match self.strikes {
            strikes if strikes < check.restart?.limit.max(1) => return None,
            1 => String::new(),
            strikes => format!(" {strikes} times in a row"),
        };
        Some(format!("check {} failed{times}: {}", check.name, self.status.reason))
    }
}
