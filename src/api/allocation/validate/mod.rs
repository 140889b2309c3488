//! Turns a spec into a [`ValidatedSpec`], or into every reason why it cannot run.
//!
//! Throughout, `root` is the path of the spec in its object, and `path` is that of the part in hand.

mod checks;
mod creation;
mod differences;
mod duplicates;
mod gates;
mod order;
mod pod;
mod probes;
mod supervisor;
mod task;
#[cfg(test)]
mod tests;

use serde_json::Value;

use self::duplicates::refuse_duplicates;
use super::limits::{GATE_LIMIT, check_size_at};
use super::spec::SHORTEST_TOLERANT_STOP;
use super::spec::{self, OnDisruption, Reserve, Spec};
use super::spec_schema::{SPEC, SpecSchema};
use super::{Reschedule, ValidatedSpec, ValidatedTask, defaults, messages, revision};
use crate::api::schema::problems::{Problem, Problems};
use crate::api::schema::{schema_check, syntax};
use crate::base::Millis;
use crate::protocol::{AllocationType, TaskRole, Timings};

/// Validates the spec of the Allocation called `name`.
pub fn check(name: &str, spec: &Value) -> Result<ValidatedSpec, Vec<Problem>> {
    let mut problems = Problems::default();
    if name.len() > 63 {
        problems.refuse("metadata.name", messages::NAME_TOO_LONG);
    } else if name.is_empty() {
        problems.refuse("metadata.name", "is required; give the Allocation a name");
    } else if !syntax::is_dns_name(name) {
        problems.refuse("metadata.name", messages::DNS_LABEL);
    }
    check_at(&SPEC, spec, problems)
}

/// Validates a spec that is at the root path of `schema`. `problems` holds those of the object around it.
pub fn check_at(schema: &SpecSchema, spec: &Value, mut problems: Problems) -> Result<ValidatedSpec, Vec<Problem>> {
    let root = schema.root;
    check_size_at(root, spec).map_err(|problem| vec![problem])?;
    let mut value = spec.clone();
    if schema_check::conform(&mut value, &schema.openapi, root, &mut problems) {
        match serde_path_to_error::deserialize(&value) {
            Ok(spec) => {
                let validated = check_spec(spec, revision::revision(&value), root, &mut problems);
                if problems.errors.is_empty() {
                    return Ok(ValidatedSpec { warnings: problems.warnings, ..validated });
                }
            }
            Err(error) => problems.unreadable(&format!("{root}.{}", error.path()), error.inner().to_string()),
        }
    }
    Err(problems.errors)
}

fn check_spec(
    spec: Spec,
    (revision, revision_extension): (String, String),
    root: &str,
    problems: &mut Problems,
) -> ValidatedSpec {
    let kind = spec.kind.unwrap_or_default();
    let reschedule = check_reschedule(&spec.reschedule, kind, root, problems);
    let gates = gates::check(&spec.wait_for, root, problems);
    pod::check(&spec.pod, root, problems);
    let kill_timeout = spec.pod.spec.termination_grace_period_seconds.map_or(defaults::KILL_TIMEOUT, |given| {
        probes::seconds(given, format!("{root}.pod.terminationGracePeriodSeconds"), problems)
    });
    let mut tasks: Vec<_> =
        (0..spec.tasks.len()).map(|index| task::check(&spec, index, kill_timeout, root, problems)).collect();
    check_group(&tasks, root, problems);
    order::check(&tasks, kind, root, problems);
    creation::hold_containers(&mut tasks, &spec.pod.spec, root, problems);
    for (index, task) in tasks.iter().enumerate() {
        differences::warn(task, &spec.pod.spec, kind, &format!("{root}.tasks[{index}]"), problems);
    }
    let reserve = spec.reserve.unwrap_or(defaults::RESERVE);
    if reserve == Reserve::Peak && spec.pod.spec.resources.is_some() {
        problems.refuse(format!("{root}.reserve"), messages::PEAK_WITH_POOL);
    }
    if gates.len() + tasks.iter().map(|task| task.gates.len()).sum::<usize>() > GATE_LIMIT {
        problems.refuse(format!("{root}.waitFor"), messages::TOO_MANY_GATES);
    }
    let disconnect = spec.disconnect.as_ref().map(|disconnect| Timings {
        stop_after: disconnect.stop_after.0,
        grace: disconnect.grace.map_or(defaults::DISCONNECT_GRACE, |duration| duration.0),
    });
    if let Some(timings) = disconnect {
        warn_of_short_grace(&spec.tasks, &tasks, timings.grace, root, problems);
    }
    let outage_tolerance = spec.disconnect.as_ref().and_then(|disconnect| Some(disconnect.outage_tolerance?.0));
    if let Some((Timings { stop_after, .. }, tolerance)) = disconnect.zip(outage_tolerance) {
        if stop_after < SHORTEST_TOLERANT_STOP {
            problems.refuse(format!("{root}.disconnect.stopAfter"), messages::TOO_QUICK_FOR_WITNESSES);
        }
        if tolerance <= stop_after {
            problems.refuse(format!("{root}.disconnect.outageTolerance"), messages::TOLERANCE_TOO_SHORT);
        }
    }
    ValidatedSpec {
        kind,
        stop: spec.stop,
        reschedule,
        disconnect,
        outage_tolerance,
        progress_deadline: spec.progress_deadline.map_or(defaults::PROGRESS_DEADLINE, |duration| duration.0),
        ttl_after_finished: spec.ttl_after_finished.map(|duration| duration.0),
        reserve,
        supervisor_resources: supervisor::check(spec.supervisor.resources, root, problems),
        gates,
        labels: spec.pod.labels,
        annotations: spec.pod.annotations,
        pod: Box::new(spec.pod.spec),
        tasks,
        revision,
        revision_extension,
        warnings: Vec::new(),
    }
}

fn check_reschedule(
    given: &spec::RescheduleSpec,
    kind: AllocationType,
    root: &str,
    problems: &mut Problems,
) -> Reschedule {
    // A default gives way to the other field, so that setting only one of them is never an error.
    let max_delay = given.max_delay.map(|duration| duration.0);
    let delay = given
        .delay
        .map_or(defaults::RESCHEDULE_DELAY.min(max_delay.unwrap_or(Millis(u64::MAX))), |duration| duration.0);
    let max_delay = max_delay.unwrap_or(defaults::RESCHEDULE_MAX_DELAY.max(delay));
    if max_delay < delay {
        problems.refuse(format!("{root}.reschedule.maxDelay"), messages::MAX_DELAY);
    }
    Reschedule {
        attempts: given.attempts.or((kind == AllocationType::Batch).then_some(defaults::BATCH_RESCHEDULE_ATTEMPTS)),
        delay,
        max_delay,
        replace_on_disruption: given.on_disruption.unwrap_or(defaults::ON_DISRUPTION) == OnDisruption::Replace,
    }
}

/// Checks the rules for the tasks as a whole.
fn check_group(tasks: &[ValidatedTask], root: &str, problems: &mut Problems) {
    let list = format!("{root}.tasks");
    if !tasks.iter().any(|task| task.plan.role == TaskRole::Main) {
        problems.refuse(&list, messages::NO_MAIN);
    }
    for (index, _) in tasks.iter().enumerate().filter(|(_, task)| task.plan.leader).skip(1) {
        problems.refuse(format!("{list}[{index}].leader"), format!("{list} {}", messages::TWO_LEADERS));
    }
    refuse_duplicates(tasks.iter().map(|task| &*task.plan.name), &list, problems);
}

/// Warns if the kill timeouts outlast `grace`. Only those that the user chose count, since the default does so too.
fn warn_of_short_grace(
    given: &[spec::TaskSpec],
    tasks: &[ValidatedTask],
    grace: Millis,
    root: &str,
    problems: &mut Problems,
) {
    let mut waves = [Millis(0); 3];
    for (given, task) in given.iter().zip(tasks) {
        if let (Some(timeout), Some(wave)) = (given.kill_timeout, task.plan.kill_wave()) {
            waves[usize::from(wave)] = waves[usize::from(wave)].max(timeout.0);
        }
    }
    let needed = waves.into_iter().fold(Millis(0), |sum, wave| sum + wave);
    if needed > grace {
        let message = format!(
            "is {grace}, but the tasks' killTimeout values need {needed}, so a cut-off pod may kill them early; \
             raise grace, or lower killTimeout"
        );
        problems.warn(format!("{root}.disconnect.grace"), message);
    }
}
