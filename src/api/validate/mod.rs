//! Turns a spec into a [`ValidatedSpec`] one, or into every reason why it cannot run.

mod checks;
mod gates;
mod order;
mod pod;
mod task;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde_json::Value;

use super::problems::Problems;
use super::spec::{self, GATE_LIMIT, OnDisruption, Spec};
use super::{Problem, Reschedule, ValidatedSpec, ValidatedTask, remedy, revision, schema, shape, size, syntax};
use crate::base::Millis;
use crate::protocol::{AllocationType, TaskRole, Timings};

/// Checks the spec of the Allocation called `name`.
pub fn check(name: &str, spec: &Value) -> Result<ValidatedSpec, Vec<Problem>> {
    size::check_size(spec).map_err(|problem| vec![problem])?;
    let mut problems = Problems::default();
    if name.len() > 63 {
        problems.refuse("metadata.name", remedy::NAME_TOO_LONG);
    } else if name.is_empty() {
        problems.refuse("metadata.name", "is required; give the Allocation a name");
    } else if !syntax::is_dns_name(name) {
        problems.refuse("metadata.name", remedy::DNS_LABEL);
    }
    let mut value = spec.clone();
    if shape::conform(&mut value, &schema::SPEC, "spec", &mut problems) {
        match serde_path_to_error::deserialize(&value) {
            Ok(spec) => {
                let checked = check_spec(spec, revision::revision(&value), &mut problems);
                if problems.errors.is_empty() {
                    return Ok(ValidatedSpec { warnings: problems.warnings, ..checked });
                }
            }
            Err(error) => problems.unreadable(&format!("spec.{}", error.path()), error.inner().to_string()),
        }
    }
    Err(problems.errors)
}

fn check_spec(spec: Spec, revision: String, problems: &mut Problems) -> ValidatedSpec {
    let kind = spec.kind.unwrap_or_default();
    let reschedule = check_reschedule(&spec.reschedule, kind, problems);
    let gates = gates::check(&spec.wait_for, "spec", problems);
    pod::check(&spec.pod, problems);
    let tasks: Vec<_> = (0..spec.tasks.len()).map(|index| task::check(&spec, index, problems)).collect();
    check_group(&tasks, problems);
    order::check(&tasks, kind, problems);
    if gates.len() + tasks.iter().map(|task| task.gates.len()).sum::<usize>() > GATE_LIMIT {
        problems.refuse("spec.waitFor", remedy::TOO_MANY_GATES);
    }
    let disconnect = spec.disconnect.as_ref().map(|disconnect| Timings {
        stop_after: disconnect.stop_after.0,
        grace: disconnect.grace.map_or(Millis::seconds(10), |span| span.0),
    });
    if let Some(timings) = disconnect {
        warn_of_short_grace(&spec.tasks, &tasks, timings.grace, problems);
    }
    ValidatedSpec {
        kind,
        stop: spec.stop,
        reschedule,
        disconnect,
        progress_deadline: spec.progress_deadline.map_or(Millis::seconds(600), |span| span.0),
        gates,
        labels: spec.pod.labels,
        annotations: spec.pod.annotations,
        pod: Box::new(spec.pod.spec),
        tasks,
        revision,
        warnings: Vec::new(),
    }
}

fn check_reschedule(given: &spec::Reschedule, kind: AllocationType, problems: &mut Problems) -> Reschedule {
    // A default gives way to the other field, so that setting only one of them is never an error.
    let max_delay = given.max_delay.map(|span| span.0);
    let delay = given.delay.map_or(Millis::seconds(5).min(max_delay.unwrap_or(Millis(u64::MAX))), |span| span.0);
    let max_delay = max_delay.unwrap_or(Millis::seconds(300).max(delay));
    if max_delay < delay {
        problems.refuse("spec.reschedule.maxDelay", remedy::MAX_DELAY);
    }
    Reschedule {
        attempts: given.attempts.or((kind == AllocationType::Batch).then_some(0)),
        delay,
        max_delay,
        replace_on_disruption: given.on_disruption != Some(OnDisruption::Fail),
    }
}

fn check_group(tasks: &[ValidatedTask], problems: &mut Problems) {
    if !tasks.iter().any(|task| task.plan.role == TaskRole::Main) {
        problems.refuse("spec.tasks", remedy::NO_MAIN);
    }
    for (index, _) in tasks.iter().enumerate().filter(|(_, task)| task.plan.leader).skip(1) {
        problems.refuse(format!("spec.tasks[{index}].leader"), format!("spec.tasks {}", remedy::TWO_LEADERS));
    }
    refuse_duplicates(tasks.iter().map(|task| &*task.plan.name), "spec.tasks", problems);
}

fn refuse_duplicates<'a>(names: impl Iterator<Item = &'a str>, list: &str, problems: &mut Problems) {
    let mut seen = BTreeSet::new();
    for (index, _) in names.enumerate().filter(|(_, name)| !seen.insert(*name)) {
        problems.refuse(format!("{list}[{index}].name"), format!("{list} {}", remedy::DUPLICATE_NAME));
    }
}

/// The default kill timeout is longer than the default grace, so only those that the user chose count.
fn warn_of_short_grace(given: &[spec::Task], tasks: &[ValidatedTask], grace: Millis, problems: &mut Problems) {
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
        problems.warn("spec.disconnect.grace", message);
    }
}
