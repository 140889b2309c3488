//! From a Job or a Pod to an Allocation, and from a CronJob to a CronAllocation.

use serde_json::{Value, json};

use super::draft::Draft;
use super::fields::{Fields, Obstacle, obstacle};
use super::pod::{Template, each_field, endless_restart};
use super::replicas::history_limit;
use crate::api::{LONGEST_DURATION, entries, list, syntax};
use crate::convert::document::{LOST_NODE, set};

const DEFAULT_BACKOFF_LIMIT: u64 = 6;
/// The most retries that fit in the longest interval. A higher limit is as good as none.
const MOST_RETRIES: u64 = 1_000_000;
const COMPLETION_INDEX: &str = "batch.kubernetes.io/job-completion-index";
/// The annotations of the tools that deploy an object have one of these in their keys.
const DEPLOYERS: [&str; 5] = ["helm.sh/", "argoproj.io/", "fluxcd.io/", "config.kubernetes.io/", "config.k8s.io/"];

pub fn bare_pod(mut given: Fields, metadata: &mut Value, draft: &mut Draft) -> Result<Value, Obstacle> {
    let policy = given.choice("restartPolicy", &["Always", "OnFailure", "Never"])?;
    let labels = Fields::new("metadata.labels", metadata["labels"].clone())?;
    let all = metadata.as_object_mut().and_then(|metadata| metadata.remove("annotations")).unwrap_or_default();
    let is_a_deployers = |(key, _): &(String, Value)| DEPLOYERS.iter().any(|tool| key.contains(tool));
    let (kept, moved): (serde_json::Map<_, _>, _) =
        all.as_object().cloned().into_iter().flatten().partition(is_a_deployers);
    set(metadata, "annotations", kept);
    let annotations = Fields::new("metadata.annotations", moved.into())?;
    let mut spec = Template::new(labels, annotations, given).convert("spec", draft)?;
    if spec["pod"]["hostname"].is_null() && metadata["name"].as_str().is_some_and(syntax::is_dns_label) {
        spec["pod"]["hostname"] = metadata["name"].clone();
    }
    spec["restart"] = if policy == "Never" { json!({"attempts": 0}) } else { endless_restart() };
    spec["reschedule"] = json!({"attempts": 0, "onDisruption": "Fail"});
    if policy != "Always" {
        make_batch(&mut spec, "spec", draft);
    }
    Ok(spec)
}

pub fn job(given: Fields, metadata: &mut Value, draft: &mut Draft) -> Result<Value, Obstacle> {
    job_spec(given, metadata, "spec", draft)
}

pub fn cron_job(mut given: Fields, _: &mut Value, draft: &mut Draft) -> Result<Value, Obstacle> {
    let mut template = given.fields("jobTemplate")?;
    let mut metadata = template.fields("metadata")?;
    metadata.discard(&["name", "namespace"]);
    let metadata = metadata.rest();
    if metadata.get("labels").or(metadata.get("annotations")).is_some() {
        let message = "is left out, as a run has no labels or annotations but ours; select runs by cadenza.dev/cron";
        draft.note("spec.jobTemplate.metadata", message);
    }
    draft.moved(&template.path, "spec.template");
    let mut run =
        job_spec(template.fields("spec")?, &json!({"labels": metadata["labels"]}), "spec.template.spec", draft)?;
    run.as_object_mut().and_then(|run| run.remove("type"));

    let (schedule, mut zone) = (given.text("schedule")?.unwrap_or_default(), given.text("timeZone")?);
    let prefixed = schedule.strip_prefix("CRON_TZ=").or(schedule.strip_prefix("TZ="));
    let schedule = match prefixed.and_then(|rest| rest.split_once(' ')) {
        Some((named, rest)) if zone.is_none() => {
            zone = Some(named.into());
            rest.trim()
        }
        _ => &schedule,
    };
    let policy = given.choice("concurrencyPolicy", &["Allow", "Forbid", "Replace"])?;
    let mut spec = json!({"schedule": schedule, "concurrencyPolicy": policy, "template": {"spec": run}});
    set(&mut spec, "timeZone", zone);
    set(&mut spec, "startingDeadline", given.duration("startingDeadlineSeconds")?);
    set(&mut spec, "suspend", given.flag("suspend")?.then_some(true));
    let mut history = json!({});
    set(&mut history, "complete", history_limit(&mut given, "successfulJobsHistoryLimit", draft)?);
    set(&mut history, "failed", history_limit(&mut given, "failedJobsHistoryLimit", draft)?);
    set(&mut spec, "history", history);
    template.finish().and(given.finish())?;
    Ok(spec)
}

/// The spec at `root` for a Job with this metadata.
fn job_spec(mut given: Fields, metadata: &Value, root: &str, draft: &mut Draft) -> Result<Value, Obstacle> {
    let is_held = has_one_pod(&mut given, metadata)?;
    given.discard(&["selector", "manualSelector", "podReplacementPolicy"]);
    let mut template = Template::of(&mut given)?;
    let is_in_place = template.spec.choice("restartPolicy", &["Never", "OnFailure"])? == "OnFailure";
    let mut spec = template.convert(root, draft)?;
    make_batch(&mut spec, root, draft);
    retries(&mut given, is_in_place, &mut spec, draft)?;
    if given.choice("completionMode", &["NonIndexed", "Indexed"])? == "Indexed" {
        give_index(&mut spec, metadata["name"].as_str());
    }
    set(&mut spec, "stop", is_held.then_some(true));
    set(&mut spec, "ttlAfterFinished", given.duration("ttlSecondsAfterFinished")?);
    draft.note("", LOST_NODE);
    given.finish()?;
    Ok(spec)
}

/// Fails unless the Job needs one pod to succeed. Returns whether it is kept from starting that.
fn has_one_pod(given: &mut Fields, metadata: &Value) -> Result<bool, Obstacle> {
    let (parallelism, completions) = (given.number("parallelism")?.unwrap_or(1), given.number("completions")?);
    if completions.unwrap_or(parallelism.max(1)) != 1 {
        let field = given.path_of(if completions.is_some() { "completions" } else { "parallelism" });
        return obstacle(
            field,
            "has no equal, as an Allocation is one pod; write an Allocation for each part of the work",
        );
    }
    if metadata["labels"].get("kueue.x-k8s.io/queue-name").is_some() {
        return obstacle("metadata.labels", "puts it in a queue of Kueue's, which admits no Allocation");
    }
    Ok(given.flag("suspend")? || parallelism == 0)
}

fn make_batch(spec: &mut Value, root: &str, draft: &mut Draft) {
    spec["type"] = "Batch".into();
    let sidecars = list(&mut spec["tasks"]).iter_mut().filter(|task| task["sidecar"] == true);
    sidecars.for_each(|sidecar| sidecar["restart"] = endless_restart());
    if entries(&spec["tasks"]).filter(|task| task["hook"].is_null()).count() > 1 {
        let message = "when one of these fails for good the others are stopped, and do not run to their ends";
        draft.note(draft.source_of(&format!("{root}.tasks")), message);
    }
}

/// Carries over the limits on retries and on time.
fn retries(given: &mut Fields, mut is_in_place: bool, spec: &mut Value, draft: &mut Draft) -> Result<(), Obstacle> {
    let limit = given.number("backoffLimit")?.unwrap_or(DEFAULT_BACKOFF_LIMIT).min(MOST_RETRIES);
    if let Some(deadline) = given.number("activeDeadlineSeconds")? {
        let field = given.path_of("activeDeadlineSeconds");
        let of_each_pod = spec["pod"]["activeDeadlineSeconds"].as_u64().filter(|own| *own < deadline);
        if of_each_pod.is_some() && limit > 0 {
            return obstacle(field, "has no equal beside a shorter deadline for each pod; remove one of them");
        }
        spec["pod"]["activeDeadlineSeconds"] = of_each_pod.unwrap_or(deadline).into();
        if !is_in_place && limit > 0 {
            draft.note(field, "is the pod's deadline, so the retries that it covers are now made in the same pod");
        }
        is_in_place = true;
    }
    let mut reschedule = json!({});
    spec["restart"] = json!({"attempts": 0});
    if limit > 0 && is_in_place {
        spec["restart"] = json!({"attempts": limit, "interval": LONGEST_DURATION.to_string(), "delay": "10s"});
    } else if limit > 0 {
        reschedule = json!({"attempts": limit, "delay": "10s", "maxDelay": "6m"});
    }
    // A disruption counts against a Job's limit, so with none to spare its work is not repeated.
    if !ignores_disruptions(given)? && limit == 0 {
        reschedule["onDisruption"] = "Fail".into();
    }
    set(spec, "reschedule", reschedule);
    Ok(())
}

/// Reads the one `podFailurePolicy` that has an equal, which is what an Allocation does by default.
fn ignores_disruptions(given: &mut Fields) -> Result<bool, Obstacle> {
    let Some(policy) = given.take("podFailurePolicy") else { return Ok(false) };
    let is_disruption = |condition: &Value| condition["type"] == "DisruptionTarget" && condition["status"] != "False";
    let is_ours = |rule: &Value| {
        rule["action"] == "Ignore"
            && rule["onExitCodes"].is_null()
            && entries(&rule["onPodConditions"]).all(is_disruption)
    };
    if !entries(&policy["rules"]).all(is_ours) {
        let message = "has no equal, as a task is retried whatever its exit code; remove all rules but one to ignore \
                       DisruptionTarget";
        return obstacle(given.path_of("podFailurePolicy"), message);
    }
    Ok(entries(&policy["rules"]).next().is_some())
}

/// Gives the pod of an Indexed Job what the one with index 0 has.
fn give_index(spec: &mut Value, name: Option<&str>) {
    for task in list(&mut spec["tasks"]) {
        let is_set = entries(&task["env"]).any(|variable| variable["name"] == "JOB_COMPLETION_INDEX");
        if !is_set && task.get("env").is_none_or(Value::is_array) {
            list(&mut task["env"]).push(json!({"name": "JOB_COMPLETION_INDEX", "value": "0"}));
        }
    }
    let mut is_read = false;
    each_field(spec, "fieldPath", &mut |path| is_read |= path.as_str().is_some_and(|it| it.contains(COMPLETION_INDEX)));
    for metadata in ["labels", "annotations"].into_iter().filter(|_| is_read) {
        spec["pod"][metadata][COMPLETION_INDEX] = "0".into();
    }
    if let Some(name) = name {
        spec["pod"]["hostname"] = format!("{name}-0").into();
    }
}
