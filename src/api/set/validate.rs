//! Turns a set's spec into a [`ValidatedSet`], or into every reason why it cannot run.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::membership::SET_VARIABLES;
use super::messages::{self, NAME_LIMIT};
use super::policy::{Budget, Policy};
use super::release::{ClaimTemplate, Release};
use super::replica::replica_spec;
use super::schema::SET_SPEC;
use super::spec::{REPLICA_LIMIT, SetSpec};
use crate::api::SUPERVISOR_CONTAINER;
use crate::api::allocation::messages::{DNS_LABEL, DUPLICATE_NAME, RESERVED_KEY, RESERVED_VOLUME};
use crate::api::allocation::{ValidatedSpec, ValidatedTask, check_at, check_size_at};
use crate::api::quantity::amount;
use crate::api::schema::problems::{Problem, Problems, field_path, shown};
use crate::api::schema::syntax;
use crate::api::template::{self, TEMPLATE, TEMPLATE_ROOT, entries, list};
use crate::base::Millis;
use crate::protocol::{AllocationType, TaskRole};

#[derive(Clone, Debug, PartialEq)]
pub struct ValidatedSet {
    pub policy: Policy,
    /// It has no images yet.
    pub release: Release,
    /// The template as it is written, `runOnce` tasks included, with an `emptyDir` for each claim template.
    pub template: ValidatedSpec,
    /// What is allowed but probably not meant, in the template too.
    pub warnings: Vec<Problem>,
}

/// Validates the spec of the set called `name`.
pub fn check(name: &str, spec: &Value) -> Result<ValidatedSet, Vec<Problem>> {
    let mut problems = Problems::default();
    check_name(name, &mut problems);
    let Some((given, mut template)) = template::read_owner::<SetSpec>(spec, &SET_SPEC, &mut problems) else {
        return Err(problems.errors);
    };
    let policy = Policy::of(&given);
    check_update(&given, &template, &mut problems);
    check_template(&given, &template, &mut problems);
    let claims = check_claims(&given, &template, &mut problems);

    let validated = check_at(&TEMPLATE, &with_volumes_for(&claims, &template), problems)?;
    template["type"] = json!(AllocationType::Service);
    let (run_once, service_name) = (given.update.run_once, given.service_name);
    let release = Release { template, run_once, service_name, claims, ..Release::default() };
    let largest = replica_spec(&release, name, REPLICA_LIMIT);
    check_size_at(TEMPLATE_ROOT, &largest).map_err(|problem| vec![problem])?;
    let warnings = [validated.warnings.clone(), warnings(&release, &validated)].concat();
    Ok(ValidatedSet { policy, release, template: validated, warnings })
}

fn check_name(name: &str, problems: &mut Problems) {
    if name.len() > NAME_LIMIT {
        problems.refuse("metadata.name", messages::NAME_TOO_LONG);
    } else if name.is_empty() {
        problems.refuse("metadata.name", "is required; give the set a name");
    } else if name.contains('.') {
        problems.refuse("metadata.name", messages::NAME_WITH_DOT);
    } else if !syntax::is_dns_label(name) {
        problems.refuse("metadata.name", DNS_LABEL);
    }
}

fn check_update(given: &SetSpec, template: &Value, problems: &mut Problems) {
    let mut budget = |field: &str, given: &Option<_>| {
        let budget = Budget::parse(given.as_ref()?);
        if budget.is_none() {
            problems.refuse(format!("spec.update.{field}"), messages::BUDGET);
        }
        budget
    };
    let unavailable = budget("maxUnavailable", &given.update.max_unavailable);
    let has_surge = budget("maxSurge", &given.update.max_surge).is_some_and(|surge| !surge.is_zero());
    if !has_surge && unavailable.is_some_and(Budget::is_zero) {
        problems.refuse("spec.update.maxUnavailable", messages::NO_BUDGET);
    }
    if has_surge && template.get("disconnect").is_some() {
        problems.refuse("spec.update.maxSurge", messages::SURGE_WITH_DISCONNECT);
    }
    if has_surge && !given.volume_claim_templates.is_empty() {
        problems.refuse("spec.update.maxSurge", messages::SURGE_WITH_CLAIMS);
    }
    for (index, name) in given.update.run_once.iter().enumerate() {
        let ends = |task: &Value| task["name"] == *name && task["hook"] == "Prestart" && task["sidecar"] != true;
        if !entries(&template["tasks"]).any(ends) {
            let message = format!("{}, and {} is not one", messages::RUN_ONCE, shown(name));
            problems.refuse(format!("spec.update.runOnce[{index}]"), message);
        }
    }
}

/// Checks what an Allocation may have and a template may not.
fn check_template(given: &SetSpec, template: &Value, problems: &mut Problems) {
    if given.service_name.as_ref().is_some_and(|name| !syntax::is_dns_label(name)) {
        problems.refuse("spec.serviceName", DNS_LABEL);
    }
    for (is_wrong, field, message) in [
        (template["type"] == "Batch", "type", messages::NOT_A_SERVICE),
        (template["stop"] == true, "stop", messages::STOPPED),
        (!template["pod"]["hostname"].is_null(), "pod.hostname", messages::HOSTNAME),
        (!template["pod"]["subdomain"].is_null() && given.service_name.is_some(), "pod.subdomain", messages::SUBDOMAIN),
    ] {
        if is_wrong {
            problems.refuse(format!("{TEMPLATE_ROOT}.{field}"), message);
        }
    }
    template::refuse_variables(template, &SET_VARIABLES, messages::RESERVED_VARIABLE, problems);
}

/// Returns the claim templates whose names can be used.
fn check_claims(given: &SetSpec, template: &Value, problems: &mut Problems) -> Vec<ClaimTemplate> {
    let (mut claims, mut names) = (Vec::new(), BTreeSet::new());
    for (index, claim) in given.volume_claim_templates.iter().enumerate() {
        let (path, metadata, spec) = (format!("spec.volumeClaimTemplates[{index}]"), &claim.metadata, &claim.spec);
        if spec.access_modes.as_ref().is_none_or(Vec::is_empty) {
            problems.refuse(format!("{path}.spec.accessModes"), messages::NO_ACCESS_MODES);
        }
        if spec.resources.as_ref().and_then(|resources| amount(&resources.requests, "storage")).is_none() {
            problems.refuse(format!("{path}.spec.resources.requests.storage"), messages::NO_STORAGE);
        }
        for (map, entries) in [("labels", &metadata.labels), ("annotations", &metadata.annotations)] {
            for key in entries.keys().filter(|key| key.starts_with("cadenza.dev/")) {
                problems.refuse(field_path(&format!("{path}.metadata.{map}"), key), RESERVED_KEY);
            }
        }
        let (name, field) = (metadata.name.clone(), format!("{path}.metadata.name"));
        if !syntax::is_dns_label(&name) {
            problems.refuse(field, DNS_LABEL);
        } else if name.starts_with(&format!("{SUPERVISOR_CONTAINER}-")) {
            problems.refuse(field, RESERVED_VOLUME);
        } else if !names.insert(name.clone()) {
            problems.refuse(field, DUPLICATE_NAME);
        } else if entries(&template["pod"]["volumes"]).any(|volume| volume["name"] == name) {
            problems.refuse(field, messages::CLAIM_IS_A_VOLUME);
        } else {
            let (labels, annotations) = (metadata.labels.clone(), metadata.annotations.clone());
            claims.push(ClaimTemplate { name, labels, annotations, spec: spec.clone() });
        }
    }
    claims
}

/// The template with a volume for each claim, so that its tasks' mounts can be checked.
fn with_volumes_for(claims: &[ClaimTemplate], template: &Value) -> Value {
    let mut template = template.clone();
    let pod = &template["pod"];
    let has_its_shape = (pod.is_null() || pod.is_object()) && pod.get("volumes").is_none_or(Value::is_array);
    if has_its_shape && !claims.is_empty() {
        let volumes = claims.iter().map(|claim| json!({"name": claim.name, "emptyDir": {}}));
        list(&mut template["pod"]["volumes"]).extend(volumes);
    }
    template
}

fn warnings(release: &Release, template: &ValidatedSpec) -> Vec<Problem> {
    let mut problems = Problems::default();
    for (index, ValidatedTask { plan, container, .. }) in template.tasks.iter().enumerate() {
        let path = format!("{TEMPLATE_ROOT}.tasks[{index}]");
        for (mount_index, mount) in container.volume_mounts.iter().flatten().enumerate() {
            if release.run_once.contains(&plan.name) && release.claims.iter().any(|claim| claim.name == mount.name) {
                let message = "is an empty folder here, since a runOnce task gets no replica's claim; \
                               take the task out of runOnce if it needs the data";
                problems.warn(format!("{path}.volumeMounts[{mount_index}]"), message);
            }
        }
        let serves = plan.role == TaskRole::Main && container.ports.as_ref().is_some_and(|ports| !ports.is_empty());
        if serves && plan.shutdown_delay == Millis(0) && plan.pre_stop.is_none() {
            let message = "is not set, so a rollout signals the task while a Service may still route to it; \
                           set it to a few seconds";
            problems.warn(format!("{path}.shutdownDelay"), message);
        }
    }
    problems.warnings
}
