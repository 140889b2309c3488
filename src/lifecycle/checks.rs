//! The pod's checks: their monitors come and go with executions and edits, and ask for probes.

use std::iter::zip;

use super::monitor::CheckMonitor;
use super::task::{StopCause, Task, TaskPhase};
use crate::base::{Deadlines, Millis, Now};
use crate::protocol::{Check, KubeletProbe, Probe, ProbeResult, TaskPlan};

/// One probe for the supervisor to make. Its result comes back under `id`.
#[derive(Clone, Debug, PartialEq)]
pub struct ProbeRequest {
    pub id: u64,
    /// The index of the task that it checks.
    pub task: usize,
    pub probe: Probe,
    pub timeout: Millis,
    /// It is a `postStart` or `preStop` hook, and no check.
    pub is_hook: bool,
}

/// Hands a result to the monitor that awaits it. If none does, its check was removed or its task stopped.
pub fn take_result(plans: &[TaskPlan], tasks: &mut [Task], id: u64, result: ProbeResult, now: Now) {
    let mut pairs = zip(plans, tasks).flat_map(|(plan, task)| zip(&plan.settings.checks, &mut task.monitors));
    if let Some((check, monitor)) = pairs.find(|(_, monitor)| monitor.awaited_probe() == Some(id)) {
        monitor.take_result(check, result, now);
    }
}

/// Keeps the monitors of the checks that an edit has left the same, and makes new ones for the others.
pub fn apply_edit(task: &mut Task, old_checks: &[Check], new_checks: &[Check], now: Now) {
    if !task.is_serving() || task.monitors.len() != old_checks.len() {
        return;
    }
    let has_started = !task.awaits_startup_probe(old_checks);
    let monitor = |check: &Check| match zip(old_checks, &task.monitors).find(|(old, _)| *old == check) {
        Some((_, monitor)) => monitor.clone(),
        None if has_started && check.kubelet == Some(KubeletProbe::Startup) => CheckMonitor::already_passed(check, now),
        None => CheckMonitor::new(check, now),
    };
    task.monitors = new_checks.iter().map(monitor).collect();
}

/// Gives a serving task its monitors, and stops it if one has failed too often.
pub fn enforce(plan: &TaskPlan, task: &mut Task, now: Now) {
    let checks = &plan.settings.checks;
    if task.monitors.len() != checks.len() {
        task.monitors = checks.iter().map(|check| CheckMonitor::new(check, now)).collect();
    }
    task.cycle.was_healthy |= task.is_healthy(plan);
    let failed =
        zip(&task.monitors, checks).find_map(|(monitor, check)| Some((check, monitor.restart_message(check)?)));
    if let Some((check, message)) = failed {
        task.stop(StopCause::Unhealthy, Millis(0), &message, now);
        if let TaskPhase::Launched { stop: Some(stop) } = &mut task.phase {
            stop.kill_timeout = check.kill_timeout;
        }
    }
}

/// The probes that are due, numbered from `next_id`.
pub fn begin_probes(
    plans: &[TaskPlan],
    tasks: &mut [Task],
    next_id: &mut u64,
    deadlines: &mut Deadlines,
) -> Vec<ProbeRequest> {
    let monitors = tasks.iter().flat_map(|task| &task.monitors);
    let yet_to_pass = u32::try_from(monitors.filter(|monitor| !monitor.has_passed()).count()).unwrap_or(u32::MAX);
    let mut requests = Vec::new();
    for (index, (plan, task)) in zip(plans, tasks).enumerate() {
        let is_starting = task.awaits_startup_probe(&plan.settings.checks);
        for (check, monitor) in zip(&plan.settings.checks, &mut task.monitors) {
            // A startup probe runs until it has passed, and the other two only from then on. Checks always run.
            let may_run = check.kubelet.is_none_or(|probe| (probe == KubeletProbe::Startup) == is_starting);
            let id = *next_id;
            if may_run && monitor.begin_probe_if_due(check, id, yet_to_pass, deadlines) {
                *next_id += 1;
                let (probe, timeout) = (check.probe.clone(), check.timeout);
                requests.push(ProbeRequest { id, task: index, probe, timeout, is_hook: false });
            }
        }
    }
    requests
}
