//! Why the cluster ended a pod or one of its containers, and whether the pod brought that on itself. Pure.

use std::fmt;

use k8s_openapi::api::core::v1::{ContainerStatus, PodCondition, PodStatus};

use crate::base::{excerpt, open_enum};
use crate::protocol::{MESSAGE_LIMIT, TaskStatus, TerminationMessage};

const LONGEST_REASON: usize = 64;
/// How the kubelet's message begins when it will not admit a pod.
const REJECTED: &str = "Pod was rejected";
/// The kubelet's reasons that are about the node's state, and so might not apply a moment later. `OutOf` is followed
/// by the name of a resource.
const REASONS_OF_THE_NODE: [&str; 13] = [
    "OutOf",
    "NodeAffinity",
    "NodeLost",
    "NodeName",
    "NodePorts",
    "NodeShutdown",
    "Preempting",
    "Shutdown",
    "TaintToleration",
    "Terminated",
    "TopologyAffinityError",
    "UnexpectedAdmissionError",
    "VolumeAttachmentLimitExceeded",
];

/// Why the cluster ends a pod, in its own words.
#[derive(Clone, Debug, PartialEq)]
pub enum Termination {
    /// It was done to the pod: a drain, preemption, node pressure or a shutdown.
    Imposed(String),
    /// The same pod would meet it again: it outgrew its own limit, or asks for what the kubelet forbids.
    SelfInflicted(String),
}

impl Termination {
    /// Reads it from a pod's status.
    ///
    /// Kubernetes marks what it does to a pod with the condition DisruptionTarget, but not a refusal to admit one.
    pub(super) fn of(status: &PodStatus, disruption: Option<&PodCondition>, is_final: bool) -> Option<Self> {
        if let Some(condition) = disruption {
            return Some(Self::Imposed(excerpt(condition.message.as_deref().unwrap_or_default(), MESSAGE_LIMIT)));
        }
        let message = status.message.as_deref().filter(|_| is_final)?;
        let reason = status.reason.as_deref().unwrap_or_default();
        let is_of_the_node = reason.is_empty()
            || REASONS_OF_THE_NODE.iter().any(|known| reason.starts_with(known))
            || (reason == "Evicted" && message.starts_with(REJECTED));
        Some(if is_of_the_node {
            Self::Imposed(excerpt(message, MESSAGE_LIMIT))
        } else {
            Self::SelfInflicted(excerpt(&format!("{reason}: {message}"), 2 * MESSAGE_LIMIT))
        })
    }
}

open_enum! {
    /// The kubelet's reason for a container's end.
    pub enum ExitReason {
        /// It exited with a code other than 0.
        Error,
        /// It ran out of memory.
        OOMKilled,
        /// The runtime could not start it.
        StartError,
        /// The same, from another runtime.
        ContainerCannotRun,
    }
}

/// How a container last ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ContainerExit {
    pub reason: ExitReason,
    pub exit_code: i32,
    /// The kubelet's message, unless that is a shim's termination message.
    pub message: String,
    /// The task's result, if its shim ended in order.
    pub termination_message: Option<TerminationMessage>,
}

impl ContainerExit {
    pub(super) fn of(container: &ContainerStatus) -> Option<Self> {
        let states = [&container.state, &container.last_state];
        let ended = states.into_iter().flatten().find_map(|state| state.terminated.as_ref())?;
        let message = ended.message.as_deref().unwrap_or_default();
        let termination_message: Option<TerminationMessage> = serde_json::from_str(message).ok();
        Some(Self {
            reason: excerpt(ended.reason.as_deref().unwrap_or_default(), LONGEST_REASON).into(),
            exit_code: ended.exit_code,
            message: if termination_message.is_some() { String::new() } else { excerpt(message, MESSAGE_LIMIT) },
            termination_message,
        })
    }

    /// Whether the container's own settings ended it. A signal or a node's restart comes from outside.
    pub fn is_self_inflicted(&self, task: &TaskStatus) -> bool {
        const BY_SIGKILL_OR_SIGTERM: [i32; 2] = [137, 143];
        match self.reason {
            _ if self.termination_message.is_some() => false,
            ExitReason::OOMKilled | ExitReason::StartError | ExitReason::ContainerCannotRun => true,
            ExitReason::Error => task.started_at.is_none() && !BY_SIGKILL_OR_SIGTERM.contains(&self.exit_code),
            _ => false,
        }
    }

    /// What became of the container, as the reason for its task's failure.
    pub fn describe(&self, task: &TaskStatus) -> String {
        if self.reason == ExitReason::OOMKilled || !self.is_self_inflicted(task) {
            format!("its container ended: {self}")
        } else if self.reason == ExitReason::Error {
            format!(
                "its container could not start: {self}. Its log says why; \
                 the usual cause is a variable or an argument of over 128 KiB"
            )
        } else {
            format!("its container could not start: {self}")
        }
    }
}

impl fmt::Display for ContainerExit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} (exit code {})", self.reason, self.exit_code)?;
        if !self.message.is_empty() {
            write!(formatter, ": {}", self.message)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_self_inflicted(reason: &str, message: &str, disruption: Option<&PodCondition>) -> bool {
        let status = PodStatus { reason: Some(reason.into()), message: Some(message.into()), ..PodStatus::default() };
        matches!(Termination::of(&status, disruption, true).unwrap(), Termination::SelfInflicted(_))
    }

    #[test]
    fn a_pod_brings_its_own_limits_and_forbidden_settings_on_itself() {
        for (reason, message) in [
            ("Evicted", "Usage of EmptyDir volume \"scratch\" exceeds the limit \"1Mi\"."),
            ("Evicted", "Container main exceeded its local ephemeral storage limit \"1Mi\"."),
            ("SysctlForbidden", "Pod was rejected: forbidden sysctl"),
            ("AppArmor", "Pod was rejected: Cannot enforce AppArmor"),
            ("PodOSNotSupported", "Pod was rejected: Failed to admit pod as the OS field doesn't match node OS"),
            ("DeadlineExceeded", "Pod was active on the node longer than the specified deadline"),
        ] {
            assert!(is_self_inflicted(reason, message, None), "{reason}");
        }
    }

    #[test]
    fn what_comes_of_the_state_of_a_node_is_done_to_the_pod() {
        for (reason, message) in [
            ("Evicted", "Pod was rejected: The node had condition: [DiskPressure]."),
            ("OutOfcpu", "Pod was rejected: Node didn't have enough resource"),
            ("NodeAffinity", "Pod was rejected: Predicate NodeAffinity failed"),
            ("Terminated", "Pod was terminated in response to imminent node shutdown."),
        ] {
            assert!(!is_self_inflicted(reason, message, None), "{reason}");
        }
        assert!(!is_self_inflicted("Evicted", "The node was low on memory.", Some(&PodCondition::default())));
    }
}
