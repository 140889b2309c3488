//! Turns a schedule's spec into a [`ValidatedCron`], or into every reason why it cannot run.

use serde_json::{Value, json};

use super::expression::Expression;
use super::messages::{self, NAME_LIMIT};
use super::run::{SCHEDULED_AT_VARIABLE, run_spec};
use super::schedule::{self, Schedule};
use super::schema::CRON_SPEC;
use super::spec::{ConcurrencyPolicy, CronSpec};
use crate::api::allocation::messages::DNS_LABEL;
use crate::api::allocation::{ValidatedSpec, check_at, check_size_at};
use crate::api::schema::problems::{Problem, Problems};
use crate::api::schema::syntax;
use crate::api::template::{self, TEMPLATE, TEMPLATE_ROOT};
use crate::base::{Millis, WallTime};
use crate::protocol::AllocationType;

const DEFAULT_ZONE: &str = "UTC";
const COMPLETE_RUNS_KEPT: u32 = 3;
const FAILED_RUNS_KEPT: u32 = 1;

#[derive(Clone, Debug, PartialEq)]
pub struct ValidatedCron {
    pub policy: Policy,
    /// `spec.template.spec`, with no nulls and with its type.
    pub written_template: Value,
    pub template: ValidatedSpec,
}

/// All of the spec but its template, with the defaults filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub schedule: Schedule,
    pub concurrency: ConcurrencyPolicy,
    pub starting_deadline: Option<Millis>,
    pub suspend: bool,
    pub complete_runs_kept: u32,
    pub failed_runs_kept: u32,
}

/// Validates the spec of the schedule called `name`.
pub fn check(name: &str, spec: &Value) -> Result<ValidatedCron, Vec<Problem>> {
    let mut problems = Problems::default();
    check_name(name, &mut problems);
    let Some((given, mut template)) = template::read_owner::<CronSpec>(spec, &CRON_SPEC, &mut problems) else {
        return Err(problems.errors);
    };
    let expression = Expression::parse(&given.schedule).map_err(|why| problems.refuse("spec.schedule", why));
    let zone = schedule::zone(given.time_zone.as_deref().unwrap_or(DEFAULT_ZONE));
    let zone = zone.map_err(|why| problems.refuse("spec.timeZone", why));
    check_template(&template, &mut problems);
    if let Some(fields) = template.as_object_mut() {
        fields.entry("type").or_insert(json!(AllocationType::Batch));
    }

    let validated = check_at(&TEMPLATE, &template, problems)?;
    let (Ok(expression), Ok(zone)) = (expression, zone) else { unreachable!("check_at returns every problem") };
    check_size_at(TEMPLATE_ROOT, &run_spec(&template, WallTime::default())).map_err(|problem| vec![problem])?;
    let policy = Policy {
        schedule: Schedule { expression, zone },
        concurrency: given.concurrency_policy.unwrap_or_default(),
        starting_deadline: given.starting_deadline.map(|deadline| deadline.0),
        suspend: given.suspend,
        complete_runs_kept: given.history.complete.unwrap_or(COMPLETE_RUNS_KEPT),
        failed_runs_kept: given.history.failed.unwrap_or(FAILED_RUNS_KEPT),
    };
    Ok(ValidatedCron { policy, written_template: template, template: validated })
}

fn check_name(name: &str, problems: &mut Problems) {
    if name.len() > NAME_LIMIT {
        problems.refuse("metadata.name", messages::NAME_TOO_LONG);
    } else if name.is_empty() {
        problems.refuse("metadata.name", "is required; give the schedule a name");
    } else if !syntax::is_dns_name(name) {
        problems.refuse("metadata.name", DNS_LABEL);
    }
}

/// Checks what an Allocation may have and a template may not.
fn check_template(template: &Value, problems: &mut Problems) {
    if template["type"] == "Service" {
        problems.refuse(format!("{TEMPLATE_ROOT}.type"), messages::NOT_A_BATCH);
    }
    if template["stop"] == true {
        problems.refuse(format!("{TEMPLATE_ROOT}.stop"), messages::STOPPED);
    }
    template::refuse_variables(template, &[SCHEDULED_AT_VARIABLE], messages::RESERVED_VARIABLE, problems);
}
