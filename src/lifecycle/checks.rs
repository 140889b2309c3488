//! The pod's checks: observers come and go with runs and edits, and ask for tries.

use std::collections::{BTreeMap, BTreeSet};

use super::Lifecycle;
use super::observer::Observer;
use super::task::Why;
use crate::base::{Deadlines, Millis, Now};
use crate::protocol::{Probe, ProbeResult, Settings};

/// One try of a check, for the supervisor to make. Its result comes back under `id`.
#[derive(Clone, Debug, PartialEq)]
pub struct ProbeRequest {
    pub id: u64,
    pub task: usize,
    pub probe: Probe,
    pub timeout: Millis,
}

impl Lifecycle {
    /// A result that no observer awaits belongs to a check that was removed or purged, and is dropped.
    pub fn probe_ended(&mut self, id: u64, result: ProbeResult, now: Now) {
        let pairs = self.tasks_mut().flat_map(|(plan, task)| plan.settings.checks.iter().zip(&mut task.observers));
        if let Some((check, observer)) = pairs.into_iter().find(|(_, observer)| observer.awaited() == Some(id)) {
            observer.take_result(check, result, now);
        }
    }

    /// The tries whose results still matter.
    pub fn awaited_tries(&self) -> BTreeSet<u64> {
        self.state.tasks.iter().flat_map(|task| &task.observers).filter_map(Observer::awaited).collect()
    }

    pub(super) fn edit(&mut self, edits: &BTreeMap<String, Settings>, now: Now) {
        for (plan, task) in self.plan.tasks.iter_mut().zip(&mut self.state.tasks) {
            let Some(settings) = edits.get(&plan.name).filter(|settings| **settings != plan.settings) else { continue };
            if !task.observers.is_empty() {
                let kept = |check| plan.settings.checks.iter().zip(&task.observers).find(|(old, _)| *old == check);
                let observer = |check| kept(check).map_or_else(|| Observer::new(check, now), |(_, it)| it.clone());
                task.observers = settings.checks.iter().map(observer).collect();
            }
            plan.settings = settings.clone();
            self.state.edits.insert(plan.name.clone(), settings.clone());
        }
    }

    /// Gives running tasks their observers, and acts on their verdicts.
    pub(super) fn judge_checks(&mut self, now: Now) {
        let is_ending = self.state.cause.is_some();
        for (plan, task) in self.tasks_mut() {
            if is_ending || !task.is_serving() {
                task.observers.clear();
                continue;
            }
            let checks = &plan.settings.checks;
            if task.observers.len() != checks.len() {
                task.observers = checks.iter().map(|check| Observer::new(check, now)).collect();
            }
            task.round.was_healthy |= task.is_healthy(plan);
            let complaint = task.observers.iter().zip(checks).find_map(|(observer, check)| observer.complaint(check));
            if let Some(complaint) = complaint {
                task.stop(Why::Unhealthy, Millis(0), &complaint, now);
            }
        }
    }

    pub(super) fn begin_tries(&mut self, deadlines: &mut Deadlines) -> Vec<ProbeRequest> {
        let observers = self.state.tasks.iter().flat_map(|task| &task.observers);
        let crowd = u32::try_from(observers.filter(|observer| !observer.has_passed()).count()).unwrap_or(u32::MAX);
        let mut requests = Vec::new();
        for (index, (plan, task)) in self.plan.tasks.iter().zip(&mut self.state.tasks).enumerate() {
            for (check, observer) in plan.settings.checks.iter().zip(&mut task.observers) {
                let id = self.next_probe_id;
                if observer.begin_try(check, id, crowd, deadlines) {
                    self.next_probe_id += 1;
                    requests.push(ProbeRequest { id, task: index, probe: check.probe.clone(), timeout: check.timeout });
                }
            }
        }
        requests
    }
}
