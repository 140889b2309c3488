//! The rules and defaults of one task.

use super::{checks, gates, pod};
use crate::api::problems::{Problems, shown};
use crate::api::spec::{Spec, Task};
use crate::api::{ValidatedTask, remedy};
use crate::base::{Millis, signal_number};
use crate::protocol::{After, AllocationType, Hook, RestartMode, RestartPolicy, Settings, TaskPlan, TaskRole};

pub fn check(spec: &Spec, index: usize, problems: &mut Problems) -> ValidatedTask {
    let (task, path) = (&spec.tasks[index], format!("spec.tasks[{index}]"));
    pod::check_container(&task.container, &spec.pod, &path, problems);
    let role = check_role(task, &path, problems);
    if task.timeout.is_some() && !role.is_meant_to_end(spec.kind.unwrap_or_default()) {
        problems.refuse(format!("{path}.timeout"), remedy::endless_timeout(shown(&task.container.name)));
    }
    if task.kill_signal.as_deref().is_some_and(|name| signal_number(name).is_none()) {
        problems.refuse(format!("{path}.killSignal"), remedy::SIGNAL);
    }
    let plan = TaskPlan {
        name: task.container.name.clone(),
        role,
        leader: task.leader,
        after: task.after.iter().map(|after| After { task: after.task.clone(), state: after.state }).collect(),
        has_wait_for: !task.wait_for.is_empty(),
        timeout: task.timeout.map(|span| span.0).or((role == TaskRole::Poststop).then_some(Millis::seconds(300))),
        kill_signal: task.kill_signal.clone(),
        kill_timeout: task.kill_timeout.map_or(Millis::seconds(30), |span| span.0),
        shutdown_delay: task.shutdown_delay.map_or(Millis(0), |span| span.0),
        settings: Settings {
            restart: merge_restart(spec, task, &path, problems),
            checks: checks::check(task, &spec.tasks, &path, problems),
        },
        programs: Default::default(),
    };
    ValidatedTask { plan, container: task.container.clone(), gates: gates::check(&task.wait_for, &path, problems) }
}

fn check_role(task: &Task, path: &str, problems: &mut Problems) -> TaskRole {
    match (task.hook, task.sidecar) {
        (Some(Hook::Prestart), false) => TaskRole::Prestart,
        (Some(Hook::Prestart), true) => TaskRole::PrestartSidecar,
        (Some(Hook::Poststart), false) => TaskRole::Poststart,
        (Some(Hook::Poststart), true) => TaskRole::PoststartSidecar,
        (None, sidecar) => {
            if sidecar {
                problems.refuse(format!("{path}.sidecar"), remedy::SIDECAR_WITHOUT_HOOK);
            }
            TaskRole::Main
        }
        (Some(Hook::Poststop), sidecar) => {
            for (field, remedy) in remedy::POSTSTOP_FIELDS {
                let is_set = match field {
                    "sidecar" => sidecar,
                    "leader" => task.leader,
                    "after" => !task.after.is_empty(),
                    "waitFor" => !task.wait_for.is_empty(),
                    _ => !task.checks.is_empty(),
                };
                if is_set {
                    problems.refuse(format!("{path}.{field}"), remedy);
                }
            }
            TaskRole::Poststop
        }
    }
}

fn merge_restart(spec: &Spec, task: &Task, path: &str, problems: &mut Problems) -> RestartPolicy {
    let (own, shared) = (&task.restart, &spec.restart);
    let (attempts, interval) = match spec.kind.unwrap_or_default() {
        AllocationType::Service => (2, Millis::seconds(30 * 60)),
        AllocationType::Batch => (3, Millis::seconds(24 * 3600)),
    };
    let policy = RestartPolicy {
        attempts: own.attempts.or(shared.attempts).unwrap_or(attempts),
        interval: own.interval.or(shared.interval).map_or(interval, |span| span.0),
        delay: own.delay.or(shared.delay).map_or(Millis::seconds(15), |span| span.0),
        mode: own.mode.or(shared.mode).unwrap_or(RestartMode::Fail),
    };
    let field = |is_own: bool| format!("{}.restart", if is_own { path } else { "spec" });
    if policy.attempts == 0 && policy.mode == RestartMode::Delay {
        let field = field(own.attempts.is_some() || own.mode.is_some());
        problems.refuse(field, remedy::delay_without_attempts(shown(&task.container.name)));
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
