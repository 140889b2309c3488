//! One check of one execution: when to probe, and what its results mean.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::unsaved::Unsaved;
use crate::base::{Deadlines, Millis, Moment, Now, excerpt};
use crate::protocol::{CHECK_OUTPUT_LIMIT, Check, CheckState, CheckStatus, Probe, ProbeFailure, ProbeResult};

/// How long past its timeout a probe may stay unanswered, as when a shim is frozen.
const ANSWER_MARGIN: Millis = Millis::seconds(5);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckMonitor {
    pub status: CheckStatus,
    began_at: Moment,
    has_passed: bool,
    /// Consecutive failures that count toward `checkRestart`.
    #[serde(rename = "strikes")]
    failures: u32,
    #[serde(skip)]
    times: Unsaved<ProbeTimes>,
}

#[derive(Clone, Debug, Default)]
struct ProbeTimes {
    last_ended_at: Option<Moment>,
    /// When the next probe at the check's interval is due.
    regular_at: Option<Moment>,
    in_flight: Option<ProbeInFlight>,
}

#[derive(Clone, Copy, Debug)]
struct ProbeInFlight {
    id: u64,
    began_at: Moment,
    /// It is at the check's interval, and not one of the extra probes that come until the first pass.
    is_regular: bool,
}

impl CheckMonitor {
    pub fn new(check: &Check, now: Now) -> Self {
        let (name, state) = (check.name.clone(), CheckState::Pending);
        let status = CheckStatus { name, state, since: now.wall, reason: String::new(), output: String::new() };
        Self { status, began_at: now.moment, has_passed: false, failures: 0, times: Unsaved::default() }
    }

    pub fn has_passed(&self) -> bool {
        self.has_passed
    }

    pub fn awaited_probe(&self) -> Option<u64> {
        self.times.0.in_flight.map(|probe| probe.id)
    }

    /// Begins a probe under `id` if one is due, and says whether it did. `yet_to_pass` counts the pod's checks.
    pub fn begin_probe_if_due(&mut self, check: &Check, id: u64, yet_to_pass: u32, deadlines: &mut Deadlines) -> bool {
        if let Some(probe) = self.times.0.in_flight {
            if !deadlines.reached(probe.began_at + check.timeout + ANSWER_MARGIN) {
                return false;
            }
            let failure = ProbeFailure { reason: "no answer from the task's container".into(), output: String::new() };
            self.take_result(check, Err(failure), deadlines.now);
        }
        let regular_at = self.times.0.regular_at.unwrap_or(self.began_at + check.interval.duration() / 2);
        let is_regular = deadlines.reached(regular_at);
        let is_due = is_regular || (!self.has_passed && deadlines.reached(self.extra_probe_at(check, yet_to_pass)));
        if is_due {
            self.times.0.in_flight = Some(ProbeInFlight { id, began_at: deadlines.now.moment, is_regular });
            deadlines.reached(deadlines.now.moment + check.timeout + ANSWER_MARGIN);
        }
        is_due
    }

    /// When the next extra probe is due.
    ///
    /// The gap is a fiftieth of the wait so far, so a task that comes up is noticed about 1% late. Its floor bounds
    /// the cost: a process for an exec check, and 500 probes a second for the whole pod.
    fn extra_probe_at(&self, check: &Check, yet_to_pass: u32) -> Moment {
        let Some(last) = self.times.0.last_ended_at else { return self.began_at };
        let floor =
            Duration::from_millis(if matches!(check.probe, Probe::Exec(_)) { 20 } else { 2 }) * yet_to_pass.max(5);
        last + floor.max(last.since(self.began_at) / 50)
    }

    pub fn take_result(&mut self, check: &Check, result: ProbeResult, now: Now) {
        let Some(probe) = self.times.0.in_flight.take() else { return };
        self.times.0.last_ended_at = Some(now.moment);
        if probe.is_regular || result.is_ok() {
            self.times.0.regular_at = Some(now.moment + check.interval);
        }
        let (state, reason, output) = match &result {
            Ok(()) => (CheckState::Passing, "", ""),
            Err(failure) => (CheckState::Failing, failure.reason.as_str(), failure.output.as_str()),
        };
        let counts = |grace| probe.is_regular && (self.has_passed || probe.began_at >= self.began_at + grace);
        if result.is_ok() {
            (self.has_passed, self.failures) = (true, 0);
        } else if check.restart.is_some_and(|restart| counts(restart.grace)) {
            self.failures += 1;
        }
        let reason = excerpt(reason, CHECK_OUTPUT_LIMIT);
        if state != self.status.state {
            self.status.since = now.wall;
        } else if reason == self.status.reason {
            // Output that differs on every probe is not worth an API write.
            return;
        }
        (self.status.state, self.status.reason) = (state, reason);
        self.status.output = excerpt(output, CHECK_OUTPUT_LIMIT);
    }

    /// Why the task must be restarted, if it must.
    pub fn restart_message(&self, check: &Check) -> Option<String> {
        let times = match self.failures {
            failures if failures < check.restart?.limit.max(1) => return None,
            1 => String::new(),
            failures => format!(" {failures} times in a row"),
        };
        Some(format!("check {} failed{times}: {}", check.name, self.status.reason))
    }
}
