//! The rules of one task.

use k8s_openapi::api::core::v1::Container;

use super::checks::Validator;
use super::{checks, gates, pod};
use crate::api::allocation::spec::{Spec, TaskSpec};
use crate::api::allocation::{ValidatedTask, defaults, messages};
use crate::api::schema::problems::{Problems, shown};
use crate::base::{Millis, signal_number};
use crate::protocol::{
    After, AllocationType, Hook, OnChange, RestartMode, RestartPolicy, Settings, TERMINATION_LOG, TaskPlan, TaskRole,
    TerminationLog,
};

/// `kill_timeout` is for a task that has none of its own.
pub fn check(spec: &Spec, index: usize, kill_timeout: Millis, root: &str, problems: &mut Problems) -> ValidatedTask {
    let (task, path) = (&spec.tasks[index], format!("{root}.tasks[{index}]"));
    pod::check_container(&task.container, &spec.pod, root, &path, problems);
    let role = check_role(task, &path, problems);
    if task.timeout.is_some() && !role.is_meant_to_end(spec.kind.unwrap_or_default()) {
        problems.refuse(format!("{path}.timeout"), messages::endless_timeout(shown(&task.container.name)));
    }
    let kill_signal = check_kill_signal(task, &path, problems);
    let restart = merge_restart(spec, task, root, &path, problems);
    let mut checks = checks::check(task, &spec.tasks, &path, problems);
    let mut validator = Validator { task, all: &spec.tasks, problems };
    checks.extend(validator.probes(&path));
    let lifecycle = task.container.lifecycle.clone().unwrap_or_default();
    let post_start = lifecycle.post_start.map(|hook| validator.hook(&hook, &format!("{path}.lifecycle.postStart")));
    let pre_stop = lifecycle.pre_stop.map(|hook| validator.hook(&hook, &format!("{path}.lifecycle.preStop")));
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
        kill_signal,
        kill_timeout: task.kill_timeout.map_or(kill_timeout, |duration| duration.0),
        shutdown_delay: task.shutdown_delay.map_or(defaults::SHUTDOWN_DELAY, |duration| duration.0),
        settings: Settings { restart, checks },
        programs: Default::default(),
        post_start,
        pre_stop,
        on_change: check_on_change(task, &path, problems),
        termination_log: termination_log(&task.container),
        is_held: false,
    };
    // The kubelet would run these on a task that is still waiting.
    let (startup_probe, readiness_probe, liveness_probe, lifecycle) = Default::default();
    let container = Container { startup_probe, readiness_probe, liveness_probe, lifecycle, ..task.container.clone() };
    ValidatedTask { plan, container, gates: gates::check(&task.wait_for, &path, problems) }
}

fn check_signal(name: &Option<String>, field: String, problems: &mut Problems) -> Option<i32> {
    let number = signal_number(name.as_ref()?);
    if number.is_none() {
        problems.refuse(field, messages::SIGNAL);
    }
    number
}

/// The task's `killSignal`, or the same under Kubernetes' name.
fn check_kill_signal(task: &TaskSpec, path: &str, problems: &mut Problems) -> Option<String> {
    let stop_signal = task.container.lifecycle.as_ref().and_then(|lifecycle| lifecycle.stop_signal.clone());
    let field = format!("{path}.lifecycle.stopSignal");
    let ours = check_signal(&task.kill_signal, format!("{path}.killSignal"), problems);
    if ours.zip(check_signal(&stop_signal, field.clone(), problems)).is_some_and(|(ours, theirs)| ours != theirs) {
        problems.refuse(field, "differs from killSignal, which means the same; remove one");
    }
    task.kill_signal.clone().or(stop_signal)
}

fn check_on_change(task: &TaskSpec, path: &str, problems: &mut Problems) -> Vec<OnChange> {
    let mut entries = Vec::new();
    for (index, entry) in task.on_change.iter().enumerate() {
        let path = format!("{path}.onChange[{index}]");
        if entry.signal.is_some() == entry.restart {
            problems.refuse(&path, messages::ONE_CHANGE_ACTION);
        }
        check_signal(&entry.signal, format!("{path}.signal"), problems);
        let splay = entry.splay.map(|duration| duration.0).unwrap_or_default();
        entries.push(OnChange { path: entry.path.clone(), signal: entry.signal.clone(), splay });
    }
    entries
}

fn termination_log(container: &Container) -> TerminationLog {
    TerminationLog {
        path: container.termination_message_path.clone().filter(|path| !path.is_empty() && path != TERMINATION_LOG),
        falls_back_to_logs: container.termination_message_policy.as_deref() == Some("FallbackToLogsOnError"),
    }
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
                    "startupProbe" => task.container.startup_probe.is_some(),
                    "readinessProbe" => task.container.readiness_probe.is_some(),
                    "livenessProbe" => task.container.liveness_probe.is_some(),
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
