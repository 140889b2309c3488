//! The plan, and what else follows from a spec's tasks: their order, their settings and the time to stop them.

use std::collections::BTreeMap;

use super::digest::short_digest;
use crate::api::{ValidatedSpec, ValidatedTask};
use crate::base::Millis;
use crate::protocol::{AllocationType, Check, Plan, Settings, TIME_AFTER_PRE_STOP, TaskPlan};

/// What is added to the stop's own time, for the supervisor to be found and for its last report.
pub(super) const GRACE_SLACK: Millis = Millis::seconds(10);

/// The plan for a pod. A task with no `command` still needs its image's `programs`.
pub fn plan(spec: &ValidatedSpec) -> Plan {
    Plan {
        kind: spec.kind,
        tasks: spec.tasks.iter().map(|task| task.plan.clone()).collect(),
        disconnect: spec.disconnect,
        outage_tolerance: spec.outage_tolerance,
        restarts_shims: spec.kind == AllocationType::Service,
    }
}

/// The longest that an ordered stop can take: every kill wave, then the poststops. In whole seconds.
pub fn grace_period(spec: &ValidatedSpec) -> Millis {
    let longest = |wave| {
        let tasks = spec.tasks.iter().map(|task| &task.plan).filter(|task| task.kill_wave() == wave);
        let before_signal = |task: &TaskPlan| wave.map_or(task.timeout.unwrap_or_default(), |_| task.shutdown_delay);
        let overtime = |task: &TaskPlan| task.pre_stop.as_ref().map_or(Millis(0), |_| TIME_AFTER_PRE_STOP);
        tasks.map(|task| before_signal(task) + task.kill_timeout + overtime(task)).max().unwrap_or_default()
    };
    let total = [Some(0), Some(1), Some(2), None].into_iter().map(longest).fold(GRACE_SLACK, std::ops::Add::add);
    Millis::seconds(total.0.div_ceil(1000))
}

/// The tasks in steps: each step can start once the ones before it have got far enough.
pub fn start_order(spec: &ValidatedSpec) -> Vec<Vec<&ValidatedTask>> {
    let follows = |task: &TaskPlan, other: &TaskPlan| {
        other.role.stage() < task.role.stage() || task.after.iter().any(|after| after.task == other.name)
    };
    let (mut steps, mut rest) = (Vec::new(), spec.tasks.iter().collect::<Vec<_>>());
    while !rest.is_empty() {
        let (free, held): (Vec<_>, Vec<_>) =
            rest.iter().partition(|task| !rest.iter().any(|other| follows(&task.plan, &other.plan)));
        // A validated spec has no cycle, but this must end even so.
        let (step, later) = if free.is_empty() { (held, free) } else { (free, held) };
        steps.push(step);
        rest = later;
    }
    steps
}

/// What an edit can change in a running pod, by task.
pub fn settings(spec: &ValidatedSpec) -> BTreeMap<String, Settings> {
    spec.tasks.iter().map(|task| (task.plan.name.clone(), task.plan.settings.clone())).collect()
}

/// The first protocol version whose supervisor can apply all of [`settings`].
pub fn needed_protocol_version(spec: &ValidatedSpec) -> u32 {
    spec.tasks.iter().flat_map(|task| &task.plan.settings.checks).map(Check::protocol_version).max().unwrap_or(1)
}

pub fn settings_digest(spec: &ValidatedSpec) -> String {
    let settings: Vec<_> = spec.tasks.iter().map(|task| &task.plan.settings).collect();
    short_digest(&serde_json::to_vec(&settings).expect("settings have only string keys"), 12)
}
