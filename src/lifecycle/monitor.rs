//! One check of one execution: when to probe, and what its results mean.
//!
//! | | A check | A Kubernetes probe |
//! |---|---|---|
//! | The first regular try | half an interval after the initial delay | the first whole period that ends after it |
//! | The next | an interval after the last one ended | a period after the last one began |
//! | Extra tries, until the first pass | many | nine in about three seconds, for readiness only |

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::unsaved::Unsaved;
use crate::base::{Backoff, Deadlines, Millis, Moment, Now, excerpt};
use crate::protocol::{
    CHECK_OUTPUT_LIMIT, Check, CheckState, CheckStatus, KubeletProbe, Probe, ProbeFailure, ProbeResult, is_default,
};

/// How long past its timeout a probe may stay unanswered, as when a shim is frozen.
const ANSWER_MARGIN: Millis = Millis::seconds(5);
/// The kubelet also tries an unready container out of turn, each time that it looks at a pod which is starting. Its
/// first look comes late enough for a quick server. Ours does not, so the first gaps are short.
const KUBELET_EXTRA_PROBES: u32 = 9;
const KUBELET_EXTRA_GAPS: Backoff = Backoff::new(Duration::from_millis(10), Duration::from_secs(1));

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckMonitor {
    pub status: CheckStatus,
    began_at: Moment,
    has_passed: bool,
    /// Consecutive failures that count toward `checkRestart`.
    #[serde(rename = "strikes")]
    failures: u32,
    /// Consecutive results that go against its state, and are still short of their threshold.
    #[serde(default, skip_serializing_if = "is_default")]
    contrary: u32,
    #[serde(skip)]
    times: Unsaved<ProbeTimes>,
}

#[derive(Clone, Debug, Default)]
struct ProbeTimes {
    last_ended_at: Option<Moment>,
    /// When the next probe at the check's interval is due.
    regular_at: Option<Moment>,
    extra_probes: u32,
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
        // As for the kubelet, a task is alive until it is shown not to be.
        let state = if check.decides_ready() { CheckState::Pending } else { CheckState::Passing };
        let name = check.name.clone();
        let status = CheckStatus { name, state, since: now.wall, reason: String::new(), output: String::new() };
        Self { status, began_at: now.moment, has_passed: false, failures: 0, contrary: 0, times: Unsaved::default() }
    }

    /// The monitor of a startup probe that an edit has given to a task which has already started.
    pub fn already_passed(check: &Check, now: Now) -> Self {
        let mut monitor = Self { has_passed: true, ..Self::new(check, now) };
        monitor.status.state = CheckState::Passing;
        monitor
    }

    pub fn has_passed(&self) -> bool {
        self.has_passed
    }

    pub fn is_passing(&self) -> bool {
        self.status.state == CheckState::Passing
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
            self.take_result(check, Err(ProbeFailure::new("no answer from the task's container", "")), deadlines.now);
        }
        if !deadlines.reached(self.began_at + check.initial_delay) {
            return false;
        }
        let now = deadlines.now.moment;
        let first_at = self.first_regular_probe_at(check, now);
        let is_regular = deadlines.reached(*self.times.0.regular_at.get_or_insert(first_at));
        let is_due = is_regular || self.extra_probe_at(check, yet_to_pass).is_some_and(|at| deadlines.reached(at));
        if is_due {
            self.times.0.in_flight = Some(ProbeInFlight { id, began_at: now, is_regular });
            self.times.0.extra_probes += u32::from(!is_regular);
            deadlines.reached(now + check.timeout + ANSWER_MARGIN);
        }
        is_due
    }

    /// When the first regular probe is due, for a check that may be tried from `now` on.
    fn first_regular_probe_at(&self, check: &Check, now: Moment) -> Moment {
        if check.kubelet.is_none() {
            return self.began_at + check.initial_delay + check.interval.duration() / 2;
        }
        let periods = Millis::from(now.since(self.began_at)).0 / check.interval.0.max(1) + 1;
        self.began_at + Millis(periods * check.interval.0)
    }

    /// When the next extra probe is due, if there is to be one.
    ///
    /// A check's gap is a fiftieth of the wait so far, so a task that comes up is noticed about 1% late. Its floor
    /// bounds the cost: a process for an exec check, and 500 probes a second for the whole pod.
    fn extra_probe_at(&self, check: &Check, yet_to_pass: u32) -> Option<Moment> {
        if self.has_passed || check.kubelet.is_some_and(|probe| probe != KubeletProbe::Readiness) {
            return None;
        }
        let Some(last) = self.times.0.last_ended_at else { return Some(self.began_at) };
        if check.kubelet.is_some() {
            let made = self.times.0.extra_probes;
            return (made < KUBELET_EXTRA_PROBES).then(|| last + KUBELET_EXTRA_GAPS.pause(made));
        }
        let floor =
            Duration::from_millis(if matches!(check.probe, Probe::Exec(_)) { 20 } else { 2 }) * yet_to_pass.max(5);
        Some(last + floor.max(last.since(self.began_at + check.initial_delay) / 50))
    }

    pub fn take_result(&mut self, check: &Check, result: ProbeResult, now: Now) {
        let Some(probe) = self.times.0.in_flight.take() else { return };
        self.times.0.last_ended_at = Some(now.moment);
        if probe.is_regular || result.is_ok() {
            let from = if check.kubelet.is_some() { probe.began_at } else { now.moment };
            self.times.0.regular_at = Some(from + check.interval);
        }
        match result {
            Ok(()) => self.take_pass(check, now),
            Err(failure) => self.take_failure(check, probe, &failure, now),
        }
    }

    fn take_pass(&mut self, check: &Check, now: Now) {
        (self.has_passed, self.failures) = (true, 0);
        if self.is_passing() || self.reaches(check.success_threshold) {
            self.show(CheckState::Passing, "", "", now);
        }
    }

    fn take_failure(&mut self, check: &Check, probe: ProbeInFlight, failure: &ProbeFailure, now: Now) {
        if failure.inconclusive && check.kubelet.is_some() {
            // Nothing follows from it, but the reason is worth showing.
            self.status.reason = excerpt(&failure.reason, CHECK_OUTPUT_LIMIT);
            return;
        }
        let counts = |grace| probe.is_regular && (self.has_passed || probe.began_at >= self.began_at + grace);
        if check.restart.is_some_and(|restart| counts(restart.grace)) {
            self.failures += 1;
        }
        if !self.is_passing() || self.is_due_for_restart(check) || self.reaches(check.failure_threshold) {
            self.show(CheckState::Failing, &failure.reason, &failure.output, now);
        }
    }

    /// Counts a result that goes against the state, and says whether there are now enough to change it.
    fn reaches(&mut self, threshold: Option<u32>) -> bool {
        self.contrary += 1;
        self.contrary >= threshold.unwrap_or(1)
    }

    fn show(&mut self, state: CheckState, reason: &str, output: &str, now: Now) {
        self.contrary = 0;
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

    fn is_due_for_restart(&self, check: &Check) -> bool {
        check.restart.is_some_and(|restart| self.failures >= restart.limit.max(1))
    }

    /// Why the task must be restarted, if it must.
    pub fn restart_message(&self, check: &Check) -> Option<String> {
        let times = match self.failures {
            _ if !self.is_due_for_restart(check) => return None,
            1 => String::new(),
            failures => format!(" {failures} times in a row"),
        };
        Some(format!("check {} failed{times}: {}", check.name, self.status.reason))
    }
}
