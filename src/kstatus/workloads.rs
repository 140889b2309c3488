//! The rules of the built-in kinds that run pods.

use super::fields::{Fields, RuleResult, Unreadable, explained};
use super::result::{GateResult, UNSEEN_SPEC};

fn wanted_replicas(object: Fields) -> Result<i64, Unreadable> {
    Ok(object.integer("spec.replicas")?.unwrap_or(1))
}

fn shortfall(have: i64, wanted: i64, what: &str) -> Option<String> {
    (have < wanted).then(|| format!("{have} of {wanted} {what}"))
}

fn surplus(have: i64, wanted: i64) -> Option<String> {
    (have > wanted).then(|| format!("{have} replicas exist, but it wants only {wanted}"))
}

/// Opens the gate, unless there is an obstacle. The first is then the reason.
fn open_unless<const N: usize>(obstacles: [Option<String>; N], wanted: i64, what: &str) -> GateResult {
    match obstacles.into_iter().flatten().next() {
        Some(obstacle) => GateResult::closed(obstacle),
        None => GateResult::open(format!("{wanted} of {wanted} {what} ready")),
    }
}

pub fn deployment(object: Fields) -> RuleResult {
    let wanted = wanted_replicas(object)?;
    let (replicas, updated) = (object.count("status.replicas")?, object.count("status.updatedReplicas")?);
    let conditions = object.conditions()?;
    let progressing = conditions.iter().find(|condition| condition.kind == "Progressing");
    let overdue = progressing.is_some_and(|condition| condition.reason == "ProgressDeadlineExceeded");
    let rolled_out = object.integer("spec.progressDeadlineSeconds")?.is_none_or(|limit| limit == i64::from(i32::MAX))
        || progressing
            .is_some_and(|progressing| progressing.status == "True" && progressing.reason == "NewReplicaSetAvailable");
    let available = conditions.iter().any(|condition| condition.is("Available", "True"));
    let obstacles = [
        // While old replicas remain, the ready count says nothing of the rollout.
        shortfall(updated, wanted, "replicas updated").filter(|_| replicas > updated),
        shortfall(object.count("status.readyReplicas")?, wanted, "replicas ready"),
        shortfall(replicas, wanted, "replicas created"),
        shortfall(updated, wanted, "replicas updated"),
        (replicas > updated)
            .then(|| "its new replicas have not yet replaced the old".into())
            .filter(|_| replicas > wanted),
        surplus(replicas, wanted),
        shortfall(object.count("status.availableReplicas")?, updated, "replicas available"),
        (overdue || !rolled_out).then(|| "its rollout is not complete".into()),
        (!available).then(|| "not available".into()),
    ];
    Ok(match open_unless(obstacles, wanted, "replicas") {
        GateResult::Closed(text) if overdue => GateResult::closed(format!("{text}, past its progress deadline")),
        gate_result => gate_result,
    })
}

pub fn stateful_set(object: Fields) -> RuleResult {
    if object.text("spec.updateStrategy.type")? == "OnDelete" {
        return Ok(GateResult::open("its OnDelete strategy has no rollout to wait for"));
    }
    let (wanted, replicas) = (wanted_replicas(object)?, object.count("status.replicas")?);
    let updated = object.count("status.updatedReplicas")?;
    let rollout = match object.integer("spec.updateStrategy.rollingUpdate.partition")? {
        Some(partition) => shortfall(updated, wanted.saturating_sub(partition), "replicas updated"),
        None if object.text("status.currentRevision")? != object.text("status.updateRevision")? => {
            shortfall(updated, wanted, "replicas updated").or_else(|| Some("its rollout is not complete".into()))
        }
        None => shortfall(object.count("status.currentReplicas")?, wanted, "replicas current"),
    };
    let obstacles = [
        shortfall(object.count("status.readyReplicas")?, wanted, "replicas ready"),
        shortfall(replicas, wanted, "replicas created"),
        surplus(replicas, wanted),
        rollout,
    ];
    Ok(open_unless(obstacles, wanted, "replicas"))
}

pub fn daemon_set(object: Fields) -> RuleResult {
    let (Some(_), Some(_), Some(wanted)) = (
        object.integer("metadata.generation")?,
        object.integer("status.observedGeneration")?,
        object.integer("status.desiredNumberScheduled")?,
    ) else {
        return Ok(GateResult::closed(UNSEEN_SPEC));
    };
    let obstacles = [
        shortfall(object.count("status.numberReady")?, wanted, "pods ready"),
        shortfall(object.count("status.currentNumberScheduled")?, wanted, "pods scheduled"),
        shortfall(object.count("status.updatedNumberScheduled")?, wanted, "pods updated"),
        shortfall(object.count("status.numberAvailable")?, wanted, "pods available"),
    ];
    Ok(open_unless(obstacles, wanted, "pods"))
}

pub fn replica_set(object: Fields) -> RuleResult {
    let wanted = wanted_replicas(object)?;
    let conditions = object.conditions()?;
    let failure = conditions.iter().find(|condition| condition.is("ReplicaFailure", "True"));
    let obstacles = [
        failure.map(|condition| condition.explain("cannot make or remove a replica")),
        shortfall(object.count("status.readyReplicas")?, wanted, "replicas ready"),
        shortfall(object.count("status.fullyLabeledReplicas")?, wanted, "replicas labelled"),
        shortfall(object.count("status.availableReplicas")?, wanted, "replicas available"),
        surplus(object.count("status.replicas")?, wanted),
    ];
    Ok(open_unless(obstacles, wanted, "replicas"))
}

pub fn pod(object: Fields) -> RuleResult {
    let conditions = object.conditions()?;
    let unscheduled = conditions.iter().find(|condition| condition.is("PodScheduled", "False"));
    Ok(match object.text("status.phase")? {
        "Succeeded" => GateResult::open("succeeded"),
        "Failed" => GateResult::failed(explained("failed", object.text("status.reason")?)),
        "Running" if conditions.iter().any(|condition| condition.is("Ready", "True")) => GateResult::open("ready"),
        "Running" => GateResult::closed(explained("running but not ready", &waiting_container(object)?)),
        "Pending" | "" => match unscheduled {
            // The scheduler's own message counts nodes, and so changes without progress.
            Some(condition) => GateResult::closed(explained("not scheduled", condition.reason)),
            None => GateResult::closed(explained("pending", &waiting_container(object)?)),
        },
        phase => GateResult::closed(format!("in phase {phase}")),
    })
}

/// Words a container's trouble the same way throughout a loop of attempts and back-offs.
fn waiting_container(pod: Fields) -> Result<String, Unreadable> {
    for container in pod.items("status.initContainerStatuses")?.chain(pod.items("status.containerStatuses")?) {
        let crashed = container.count("state.terminated.exitCode")? != 0
            || container.count("lastState.terminated.exitCode")? != 0;
        let trouble = match container.text("state.waiting.reason")? {
            _ if container.flag("ready")? == Some(true) => continue,
            "ErrImagePull" | "ImagePullBackOff" => "cannot pull its image".to_owned(),
            reason if crashed || reason == "CrashLoopBackOff" => "has crashed".to_owned(),
            "" | "ContainerCreating" | "PodInitializing" => continue,
            reason => format!("is in {reason}"),
        };
        return Ok(format!("container {} {trouble}", container.text("name")?));
    }
    Ok(String::new())
}

pub fn job(object: Fields) -> RuleResult {
    for condition in object.conditions()? {
        match (condition.kind, condition.status) {
            ("Complete", "True") => return Ok(GateResult::open("complete")),
            ("Failed", "True") => return Ok(GateResult::failed(condition.explain("failed"))),
            _ => {}
        }
    }
    if object.flag("spec.suspend")? == Some(true) {
        return Ok(GateResult::closed("suspended"));
    }
    if object.text("status.startTime")?.is_empty() {
        return Ok(GateResult::closed("not started"));
    }
    let (succeeded, wanted) = (object.count("status.succeeded")?, object.integer("spec.completions")?.unwrap_or(1));
    let progress = format!("{succeeded} of {wanted} completions");
    Ok(GateResult::closed(match object.count("status.failed")? {
        0 => progress,
        1 => format!("{progress}, after 1 failed pod"),
        failed => format!("{progress}, after {failed} failed pods"),
    }))
}
