//! The rules of one task.

use super::{checks, gates, pod};
use crate::api::allocation::spec::{Spec, TaskSpec};
use crate::api::allocation::{ValidatedTask, defaults, messages};
use crate::api::schema::problems::{Problems, shown};
use crate::base::signal_number;
use crate::protocol::{After, AllocationType, Hook, RestartMode, RestartPolicy, Settings, TaskPlan, TaskRole};

pub fn check(spec: &Spec, index: usize, root: &str, problems: &mut Problems) -> ValidatedTask {
    let (task, path) = (&spec.tasks[index], format!("{root}.tasks[{index}]"));
    pod::check_container(&task.container, &spec.pod, root, &path, problems);
    let role = check_role(task, &path, problems);
    if task.timeout.is_some() && !role.is_meant_to_end(spec.kind.unwrap_or_default()) {
        problems.refuse(format!("{path}.timeout"), messages::endless_timeout(shown(&task.container.name)));
    }
    if task.kill_signal.as_deref().is_some_and(|name| signal_number(name).is_none()) {
        problems.refuse(format!("{path}.killSignal"), messages::SIGNAL);
    }
    let plan = TaskPlan {
        name: task.container.name.clone(),
        role,
        leader: task.leader,
        after: task.after.iter().map(|after| After { task: after.task.clone(), state: after.state }).collect(),
        has_wait_for: !task.wait_for.is_empty(),
        timeout: task
            .timeout
            .map(|duration| duration.0)
            .or((role == TaskRole::Poststop).then_some(defaults::POSTSTOP_TIMEOUT)),
        kill_signal: task.kill_signal.clone(),
        kill_timeout: task.kill_timeout.map_or(defaults::KILL_TIMEOUT, |duration| duration.0),
        shutdown_delay: task.shutdown_delay.map_or(defaults::SHUTDOWN_DELAY, |duration| duration.0),
        settings: Settings {
            restart: merge_restart(spec, task, root, &path, problems),
            checks: checks::check(task, &spec.tasks, &path, problems),
        },
        programs: Default::default(),
    };
    ValidatedTask { plan, container: task.container.clone(), gates: gates::check(&task.wait_for, &path, problems) }
}

fn check_role(task: &TaskSpec, path: &str, problems: &mut Problems) -> TaskRole {
    match (task.hook, task.sidecar) {
        (Some(Hook::Prestart), false) => TaskRole::Prestart,
        (Some(Hook::Prestart), true) => TaskRole::PrestartSidecar,
        (Some(Hook::Poststart), false) => TaskRole::Poststart,
        (Some(Hook::Poststart), true) => TaskRole::PoststartSidecar,
        (None, sidecar) => {
            if sidecar {
                problems.refuse(format!("{path}.sidecar"), messages::SIDECAR_WITHOUT_HOOK);
            }
            TaskRole::Main
        }
        (Some(Hook::Poststop), sidecar) => {
            for (field, message) in messages::POSTSTOP_FIELDS {
                let is_set = match field {
                    "sidecar" => sidecar,
                    "leader" => task.leader,
                    "after" => !task.after.is_empty(),
                    "waitFor" => !task.wait_for.is_empty(),
                    _ => !task.checks.is_empty(),
                };
                if is_set {
                    problems.refuse(format!("{path}.{field}"), message);
                }
            }
            TaskRole::Poststop
        }
    }
}

/// A task's restart policy: each field is its own, or else the spec's, or else the default.
fn merge_restart(spec: &Spec, task: &TaskSpec, root: &str, path: &str, problems: &mut Problems) -> RestartPolicy {
    let (own, shared) = (&task.restart, &spec.restart);
    let default = match spec.kind.unwrap_or_default() {
        AllocationType::Service => defaults::SERVICE_RESTART,
        AllocationType::Batch => defaults::BATCH_RESTART,
    };
    let policy = RestartPolicy {
        attempts: own.attempts.or(shared.attempts).unwrap_or(default.attempts),
        interval: own.interval.or(shared.interval).map_or(default.interval, |duration| duration.0),
        delay: own.delay.or(shared.delay).map_or(default.delay, |duration| duration.0),
        mode: own.mode.or(shared.mode).unwrap_or(default.mode),
    };
    let field = |is_own: bool| format!("{}.restart", if is_own { path } else { root });
    if policy.attempts == 0 && policy.mode == RestartMode::Delay {
        let field = field(own.attempts.is_some() || own.mode.is_some());
        problems.refuse(field, messages::delay_without_attempts(shown(&task.container.name)));
    }
    if policy.delay.0.saturating_mul(policy.attempts.into()) > policy.interval.0 {
        let field = field(own.attempts.is_some() || own.delay.is_some() || own.interval.is_some());
        let RestartPolicy { attempts, delay, interval, .. } = policy;
        let message = format!(
            "{attempts} attempts {delay} apart do not fit in an interval of {interval}, so they never run out; \
             raise interval, or lower attempts or delay"
        );
        if !problems.warnings.iter().any(|warning| warning.field == field) {
            problems.warn(field, message);
        }
    }
    policy
}
