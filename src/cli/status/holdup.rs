//! What holds an Allocation up, and what to do about it. Pure.
//!
//! The controller names the cause. This adds the remedy, and the causes that a controller cannot report.

use std::time::Duration;

use kube::ResourceExt;
use kube::api::ObjectMeta;
use serde::Serialize;

use super::facts::{ControllerState, Facts};
use crate::api::set::PROOF_LABEL;
use crate::api::{ConditionType, Phase, Reason, SUPERVISOR_CONTAINER, Status};
use crate::base::WallTime;
use crate::cli::allocation::Allocation;
use crate::cli::cron::owning_cron;
use crate::cli::page::age;
use crate::cli::set::owning_set;
use crate::cli::tasks::{is_observed, status_of};
use crate::protocol::{AllocationType, CheckState, TaskOutcome, TaskState, TaskStatus};

/// How long a change may go unseen before that is a problem. A controller that is well acts far sooner.
const REACTION_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Holdup {
    pub reason: Cause,
    pub message: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub remedy: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub command: String,
}

/// What holds an Allocation up: the reason in its status, or something that a controller cannot report.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Cause {
    /// No controller is running.
    ControllerDown,
    /// The latest change is too recent for a controller to have seen it.
    NotObservedYet,
    /// A controller is running, but has not acted on the latest change.
    NotServed,
    /// No controller has acted on the latest change, and whether one is running is unknown.
    ControllerSilent,
    /// The kubelet has sent a Warning about a pod that is only said to be starting.
    PodNotStarting,
    #[serde(untagged)]
    Reported(Reason),
}

/// What holds the Allocation up. None if it is ready or complete.
pub fn diagnose(facts: &Facts, now: WallTime) -> Option<Holdup> {
    let (allocation, status) = (&facts.allocation, status_of(&facts.allocation));
    of_the_controller(facts.controller, &allocation.metadata, is_observed(allocation), now).or_else(|| {
        let (reason, message) = cause(facts, &status)?;
        let (remedy, command) = remedy(&reason, &message, allocation, &status);
        Some(Holdup { reason, message, remedy, command })
    })
}

/// What keeps an object's status from being up to date, if anything does.
pub fn of_the_controller(
    controller: ControllerState,
    metadata: &ObjectMeta,
    is_observed: bool,
    now: WallTime,
) -> Option<Holdup> {
    const IS_IT_RUNNING: &str = "Check that the controller is running. Tasks that have started run on without it.";
    let unseen_for = (!is_observed).then(|| now.since(last_change(metadata)));
    let (reason, message, remedy) = match (controller, unseen_for) {
        (ControllerState::Down, _) => {
            (Cause::ControllerDown, "no controller is running, so this status may be out of date".into(), IS_IT_RUNNING)
        }
        (_, None) => return None,
        (_, Some(wait)) if wait < REACTION_TIME => {
            (Cause::NotObservedYet, "the controller has yet to see the latest change".into(), "")
        }
        (ControllerState::Running, Some(_)) => (
            Cause::NotServed,
            "a controller is running, but has not acted on the latest change".into(),
            "Check that the chart's `namespaces` has this one, and read the controller's log.",
        ),
        (ControllerState::Unknown, Some(wait)) => (
            Cause::ControllerSilent,
            format!("no controller has acted on a change made over {} ago", age(roughly(wait))),
            IS_IT_RUNNING,
        ),
    };
    let command = if remedy.is_empty() { "" } else { "kubectl get pods -A -l app.kubernetes.io/name=cadenza" };
    Some(Holdup { reason, message, remedy, command: command.into() })
}

fn cause(facts: &Facts, status: &Status) -> Option<(Cause, String)> {
    if status.phase == Phase::Complete || status.reason == Reason::Ready {
        return None;
    }
    if status.reason == Reason::PodNotReady && is_proof(&facts.allocation) {
        return Some((Cause::Reported(Reason::Proving), "its tasks are running, and a proof is never ready".into()));
    }
    let is_starting = matches!(status.reason, Reason::Starting | Reason::PodNotStarted);
    // Only the kubelet knows of a volume that will not mount, or a network that will not come up.
    Some(match facts.warnings.iter().rfind(|event| is_starting && keeps_from_starting(&event.reason)) {
        Some(warning) => (Cause::PodNotStarting, format!("the pod is not starting: {}", warning.message)),
        None => (Cause::Reported(status.reason.clone()), status.message.clone()),
    })
}

fn is_proof(allocation: &Allocation) -> bool {
    allocation.labels().contains_key(PROOF_LABEL)
}

/// Whether a Warning with this reason keeps a pod from starting. Others, such as those about DNS, come from pods that
/// start all the same. If scheduling still fails, the controller says so.
fn keeps_from_starting(warning: &str) -> bool {
    (warning.starts_with("Failed") && warning != "FailedScheduling") || warning == "NetworkNotReady"
}

/// Rounds a wait down to minutes, so that the words do not change with every second.
fn roughly(wait: Duration) -> Duration {
    Duration::from_secs(wait.as_secs() / 60 * 60).max(REACTION_TIME)
}

fn last_change(metadata: &ObjectMeta) -> WallTime {
    let edits = metadata.managed_fields.iter().flatten().filter(|entry| entry.subresource.is_none());
    let times = edits.map(|entry| &entry.time).chain([&metadata.creation_timestamp, &metadata.deletion_timestamp]);
    times.flatten().map(|time| WallTime(time.0)).max().unwrap_or_default()
}

/// The epoch of the pod that a Service keeps for the logs of its first failure. A pod's name ends in its epoch.
pub fn first_failed_epoch(status: &Status) -> Option<u32> {
    let is_kept = status.pod.as_ref().is_some_and(|pod| pod.kind == AllocationType::Service);
    status.run.first_failure.as_ref().filter(|_| is_kept)?.pod_name.rsplit('-').next()?.parse().ok()
}

/// Advice, and a command that helps.
fn remedy(cause: &Cause, message: &str, allocation: &Allocation, status: &Status) -> (&'static str, String) {
    let (name, namespace) = (allocation.name_any(), allocation.namespace().unwrap_or_default());
    let kubectl = |words: &str| format!("kubectl -n {namespace} {words}");
    let plugin = |verb: &str, flags: &str| format!("kubectl alloc {verb} {name} -n {namespace}{flags}");
    let logs = |is_chosen: &dyn Fn(&TaskStatus) -> bool| {
        let task = status.tasks.iter().find(|task| is_chosen(task));
        plugin("logs", &task.map(|task| format!(" --task {}", task.name)).unwrap_or_default())
    };
    let describe_pod = kubectl(&format!("describe pod {}", status.pod_name));
    let has_failed = |task: &TaskStatus| task.outcome == Some(TaskOutcome::Failed);
    let lacks_something = "Provide what the pod lacks, or correct the spec.";
    let Cause::Reported(reason) = cause else { return (lacks_something, describe_pod) };
    // A set puts back any edit of its Allocations.
    let source = owning_set(allocation).map_or_else(|| format!("alloc {name}"), |(set, _)| format!("allocset {set}"));
    if let Some(cron) = owning_cron(allocation).filter(|_| status.phase.is_final()) {
        return match status.reason {
            Reason::TaskFailed => {
                ("Read the log. This run is not repeated; a trigger starts a new one.", logs(&has_failed))
            }
            _ => {
                ("This run is not repeated. Ask for a new one.", format!("kubectl alloc trigger {cron} -n {namespace}"))
            }
        };
    }
    match reason {
        Reason::InvalidSpec | Reason::InvalidPod => {
            ("Correct the spec. A running pod is left alone.", kubectl(&format!("edit {source}")))
        }
        // Admission has one reason, and only the API server's words say which plugin refused.
        Reason::PodRefused if message.contains("quota") => {
            ("Set or lower the tasks' resources, or raise the quota. It is tried again.", kubectl("describe quota"))
        }
        Reason::PodRefused if message.contains("PodSecurity") => (
            "Give the tasks the securityContext that the namespace's Pod Security level asks for.",
            format!("kubectl get namespace {namespace} --show-labels"),
        ),
        Reason::PodRefused => {
            ("Admission refused the pod. Change the spec or the policy; it is tried again.", String::new())
        }
        Reason::LeaseRefused => {
            ("Let the namespace's quota and policies allow a Lease; it is tried again.", String::new())
        }
        Reason::CreateFailed => ("Check the API server and the namespace's admission webhooks.", String::new()),
        Reason::NameTaken => ("Delete that object if nothing needs it; it is tried again.", kubectl("get pods,leases")),
        Reason::PodAltered => {
            ("Exempt Cadenza's pods from that webhook or policy.", "kubectl get mutatingwebhookconfigurations".into())
        }
        Reason::GrantFailed => {
            ("Remove what keeps the controller from granting the pod its rights.", kubectl("get roles,rolebindings"))
        }
        Reason::NamespaceTerminating => {
            ("Create the Allocation in another namespace if you still need it.", String::new())
        }
        Reason::SchedulingGated => {
            ("Wait for the controller that owns that gate, or find what keeps it.", describe_pod)
        }
        Reason::PodNotReady => ("Mend that container or readiness gate; the tasks themselves are ready.", describe_pod),
        Reason::CrashLoop => {
            let first = first_failed_epoch(status).map(|epoch| format!(" --epoch {epoch}"));
            (
                "Read the log of the first failure, which may explain the rest.",
                plugin("logs", &first.unwrap_or_default()),
            )
        }
        Reason::ReportsStopped => (
            "Restore the pod's access to the API server, or replace the pod.",
            if message.contains("new-pod") {
                plugin("restart", " --new-pod")
            } else {
                plugin("logs", &format!(" --task {SUPERVISOR_CONTAINER}"))
            },
        ),
        Reason::Unschedulable => {
            ("Lower the tasks' requests, relax spec.pod's placement, or add a node.", describe_pod)
        }
        Reason::ImagePull => ("Check the image's name and tag, and spec.pod.imagePullSecrets.", describe_pod),
        Reason::ImageLookupFailed => {
            ("Set the task's command, or check the image's name and pull secret.", String::new())
        }
        Reason::ContainerError | Reason::PodNotStarted => (lacks_something, describe_pod),
        Reason::WaitingForDisk => ("Wait, or have that driver's disks released as the message says.", describe_pod),
        Reason::WaitingForGates => ("Create or mend that object, or remove it from waitFor.", String::new()),
        Reason::CheckFailing => (
            "Read the task's log, and check the check's port, path or command.",
            logs(&|task| task.checks.iter().any(|check| check.state == CheckState::Failing)),
        ),
        Reason::TaskRestarting => {
            ("Read the task's log.", logs(&|task| task.restarts > 0 && task.state == TaskState::Waiting))
        }
        Reason::Prestart | Reason::WaitingForTask | Reason::Proving => {
            ("Wait, or follow the logs.", plugin("logs", " -f"))
        }
        Reason::Rescheduling if status.epoch > 0 => ("Read the last pod's logs.", logs(&has_failed)),
        Reason::TaskFailed if is_proof(allocation) => ("Read the task's log.", logs(&has_failed)),
        Reason::TaskFailed if !status.tasks.iter().any(has_failed) => {
            ("Mend what the kubelet names; then edit the spec, or use `restart --new-pod`.", describe_pod)
        }
        Reason::TaskFailed => ("Read the log; then edit the spec, or use `restart --new-pod`.", logs(&has_failed)),
        Reason::NoReport => (
            "Let the pod reach the API server, and read its supervisor's log.",
            plugin("logs", &format!(" --task {SUPERVISOR_CONTAINER}")),
        ),
        Reason::NodeUnreachable => (
            "Bring the node back; or, once it is surely off, delete the Node.",
            format!("kubectl describe node {}", status.node_name),
        ),
        Reason::HeartbeatLate | Reason::PodVanished => {
            ("Wait: the pod is replaced as soon as that is safe.", String::new())
        }
        Reason::WaitingForWitnesses => {
            ("Bring back a controller that this pod had as a witness, or wait until then.", String::new())
        }
        Reason::WaitingForPredecessor => ("Wait for that pod, or find what keeps it.", kubectl("get pods -o wide")),
        Reason::Stopped if status.phase == Phase::Stopped => ("Start it when you want it.", plugin("start", "")),
        _ if status.holds(ConditionType::Failed).is_some() => {
            ("Mend the cause, then run it anew.", plugin("restart", " --new-pod"))
        }
        _ => ("", String::new()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::cli::status::facts::Notice;
    use crate::testing::cli::{at, replica, shop};

    impl PartialEq<&str> for Cause {
        fn eq(&self, word: &&str) -> bool {
            json!(self) == *word
        }
    }

    fn facts(controller: ControllerState, changes: Value) -> Facts {
        Facts::new(shop(changes), controller)
    }

    fn held_by(reason: &str, message: &str) -> Holdup {
        diagnose(&facts(ControllerState::Running, json!({"status": {"reason": reason, "message": message}})), at(0))
            .unwrap()
    }

    #[test]
    fn a_ready_allocation_has_no_holdup_unless_the_controller_is_down() {
        let ready = json!({"status": {"reason": "Ready"}});
        assert_eq!(diagnose(&facts(ControllerState::Unknown, ready.clone()), at(99)), None);
        assert_eq!(diagnose(&facts(ControllerState::Down, ready), at(99)).unwrap().reason, "ControllerDown");
    }

    #[test]
    fn an_unseen_edit_is_blamed_on_the_controller_only_after_a_while() {
        let edited = json!({"metadata": {"generation": 2, "managedFields": [
            {"time": at(100)},
            {"time": at(500), "subresource": "status"},
        ]}});
        let reason = |controller, now| diagnose(&facts(controller, edited.clone()), at(now)).unwrap().reason;
        assert_eq!(reason(ControllerState::Unknown, 105), "NotObservedYet");
        assert_eq!(reason(ControllerState::Unknown, 115), "ControllerSilent");
        assert_eq!(reason(ControllerState::Running, 115), "NotServed");
    }

    #[test]
    fn a_replicas_spec_is_corrected_in_its_set() {
        let facts = Facts::new(replica(0, json!({"status": {"reason": "InvalidPod"}})), ControllerState::Running);
        assert_eq!(diagnose(&facts, at(0)).unwrap().command, "kubectl -n prod edit allocset shop");
    }

    #[test]
    fn nobody_is_told_to_mend_the_readiness_gate_of_a_proof() {
        let proof = replica(
            "once",
            json!({"metadata": {"labels": {PROOF_LABEL: "shop"}}, "status": {"reason": "PodNotReady"}}),
        );
        let holdup = diagnose(&Facts::new(proof, ControllerState::Running), at(0)).unwrap();
        assert_eq!(holdup.command, "kubectl alloc logs shop-once -n prod -f");
    }

    #[test]
    fn a_quota_and_an_admission_policy_get_different_remedies() {
        assert_eq!(held_by("PodRefused", "forbidden: exceeded quota: small").command, "kubectl -n prod describe quota");
        assert!(held_by("PodRefused", "violates PodSecurity \"restricted\"").remedy.contains("securityContext"));
        assert!(held_by("PodRefused", "a webhook denied the request").remedy.starts_with("Admission"));
    }

    #[test]
    fn the_kubelets_warning_explains_a_pod_that_is_only_said_to_be_starting() {
        let mut facts = facts(ControllerState::Running, json!({"status": {"reason": "Starting"}}));
        facts.warnings.push(Notice { time: at(1), reason: "FailedMount".into(), message: "no ConfigMap x".into() });
        for harmless in ["MissingClusterDNS", "FailedScheduling"] {
            facts.warnings.push(Notice { time: at(2), reason: harmless.into(), message: String::new() });
        }
        let holdup = diagnose(&facts, at(2)).unwrap();
        assert_eq!(holdup.message, "the pod is not starting: no ConfigMap x");
        assert_eq!(holdup.command, "kubectl -n prod describe pod shop-4f2a1-1");
        facts.allocation.status.as_mut().unwrap().reason = "PodNotStarted".into();
        assert_eq!(diagnose(&facts, at(2)), Some(holdup));
    }
}
