//! The default rule: what holds for every kind, then the kind's own rule.

use super::fields::{Fields, Unreadable};
use super::{Finding, Judgement, ObjectKind, Reading, kinds, workloads};

pub const UNSEEN_SPEC: &str = "its controller has not yet seen its latest spec";

pub fn judge(kind: &ObjectKind, object: Fields) -> Result<Finding, Unreadable> {
    if let Some(closed) = unsettled(object)? {
        return Ok(Finding::Judged(closed));
    }
    // A failed Allocation also reads Stalled, which must not hide that the failure is final.
    if kind.is_allocation() {
        return kinds::allocation(object).map(Finding::Judged);
    }
    if let Some(closed) = reconciling_or_stalled(object)? {
        return Ok(Finding::Judged(closed));
    }
    let reading = match (kind.group.as_str(), kind.kind.as_str()) {
        ("apps" | "extensions", "Deployment") => workloads::deployment(object),
        ("apps", "StatefulSet") => workloads::stateful_set(object),
        ("apps" | "extensions", "DaemonSet") => workloads::daemon_set(object),
        ("apps" | "extensions", "ReplicaSet") => workloads::replica_set(object),
        ("", "Pod") => workloads::pod(object),
        ("batch", "Job") => workloads::job(object),
        ("", "Service") => return kinds::service(object),
        ("", "PersistentVolumeClaim") => kinds::volume_claim(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => kinds::definition(object),
        ("", "Secret" | "ConfigMap") | ("batch", "CronJob") | ("policy", "PodDisruptionBudget") => {
            Ok(Judgement::open("exists"))
        }
        _ => any_other(kind, object),
    };
    reading.map(Finding::Judged)
}

fn unsettled(object: Fields) -> Result<Option<Judgement>, Unreadable> {
    if !object.text("metadata.deletionTimestamp")?.is_empty() {
        return Ok(Some(Judgement::closed("being deleted")));
    }
    let generations = object.integer("metadata.generation")?.zip(object.integer("status.observedGeneration")?);
    Ok(generations.filter(|(latest, seen)| latest != seen).map(|_| Judgement::closed(UNSEEN_SPEC)))
}

fn reconciling_or_stalled(object: Fields) -> Result<Option<Judgement>, Unreadable> {
    Ok(object.conditions()?.iter().find_map(|condition| match (condition.kind, condition.status) {
        ("Reconciling", "True") => Some(Judgement::closed(condition.explain("reconciling"))),
        ("Stalled", "True") => Some(Judgement::closed(condition.explain("stalled"))),
        _ => None,
    }))
}

fn any_other(kind: &ObjectKind, object: Fields) -> Reading {
    if let Some(ready) = object.conditions()?.iter().find(|condition| condition.kind == "Ready") {
        let generations = object.integer("metadata.generation")?.zip(ready.observed_generation);
        return Ok(match ready.status {
            _ if generations.is_some_and(|(latest, seen)| seen < latest) => Judgement::closed(UNSEEN_SPEC),
            "True" => Judgement::open("ready"),
            _ => Judgement::closed(ready.explain("not ready")),
        });
    }
    if !kind.has_status_subresource {
        return Ok(Judgement::open("exists"));
    }
    let reported = object.map("status")?.any(|(name, value)| {
        name != "observedGeneration" && !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty())
    });
    Ok(if reported {
        Judgement::open("its controller has reported a status")
    } else {
        Judgement::closed("its controller has not yet reported a status")
    })
}
