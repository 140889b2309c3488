//! A pod or a Lease that could not be created: what the status says of it, and when to try again.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::{Memory, Pass, back_off};
use crate::api::{ALLOCATION_LABEL, ALLOCATION_UID_LABEL, EPOCH_LABEL, Reason, SUPERVISOR_CONTAINER};
use crate::base::{Millis, Moment};
use crate::controller::allocation::view::PodView;
use crate::podspec::{BUILT_FROM_ANNOTATION, SCHEDULING_GATE, is_task};

const FIRST_PAUSE: Millis = Millis(500);
const LONGEST_PAUSE: Millis = Millis::seconds(60);

/// Why a creation came to nothing. The text is the API server's, unless a variant says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// Only an edit of the spec can help.
    InvalidPod(String),
    /// By a quota, Pod Security or a webhook.
    PodDenied(String),
    LeaseDenied(String),
    /// Someone else's object has the name.
    NameTaken(String),
    /// Admission took this part out of the pod.
    PodAltered(String),
    /// A timeout or a server's error, which says nothing against the object.
    Failed(String),
}

/// The latest of a series of refusals of one generation of the spec.
#[derive(Clone, Debug)]
pub(super) struct Refused {
    generation: i64,
    refusal: Refusal,
    earlier: u32,
    at: Moment,
}

impl Refusal {
    /// Compares the pod that admission let in with the one that was sent. Without any of these parts it could run
    /// unrecorded, or would not be known for what it is.
    pub fn of_altered_pod(sent: &Pod, admitted: &Pod) -> Option<Self> {
        let labels = [ALLOCATION_LABEL, ALLOCATION_UID_LABEL, EPOCH_LABEL];
        let built_from = |pod: &Pod| pod.annotations().get(BUILT_FROM_ANNOTATION).cloned();
        let tasks = |pod: &Pod| pod.spec.iter().flat_map(|spec| &spec.containers).filter(|it| is_task(it)).count();
        let spec = admitted.spec.as_ref()?;
        let mut containers = spec.init_containers.iter().flatten().chain(&spec.containers);
        let part = if !spec.scheduling_gates.iter().flatten().any(|gate| gate.name == SCHEDULING_GATE) {
            format!("the scheduling gate {SCHEDULING_GATE}")
        } else if let Some(label) = labels.iter().find(|key| admitted.labels().get(**key) != sent.labels().get(**key)) {
            format!("the label {label}")
        } else if built_from(admitted) != built_from(sent) {
            format!("the annotation {BUILT_FROM_ANNOTATION}")
        } else if !sent.owner_references().iter().all(|owner| admitted.owner_references().contains(owner)) {
            "the owner reference".to_owned()
        } else if !containers.any(|container| container.name == SUPERVISOR_CONTAINER) {
            format!("the container {SUPERVISOR_CONTAINER}")
        } else if tasks(admitted) < tasks(sent) {
            "a task's container, or its variable CADENZA_TASK".to_owned()
        } else {
            return None;
        };
        Some(Self::PodAltered(part))
    }

    /// The status's reason and message.
    fn explain(&self) -> (Reason, String) {
        match self {
            Self::InvalidPod(message) => (Reason::InvalidPod, message.clone()),
            Self::PodDenied(message) if may_concern_the_supervisor(message) => {
                let note =
                    format!("besides its tasks the pod has Cadenza's supervisor, container {SUPERVISOR_CONTAINER}");
                (Reason::PodRefused, format!("{message} ({note})"))
            }
            Self::PodDenied(message) => (Reason::PodRefused, message.clone()),
            Self::LeaseDenied(message) => (Reason::LeaseRefused, format!("the pod's Lease was refused: {message}")),
            Self::NameTaken(message) => {
                (Reason::NameTaken, format!("{message}, and is not this Allocation's; delete it"))
            }
            Self::PodAltered(part) => (
                Reason::PodAltered,
                format!("a mutating webhook or policy takes {part} out of the pod; have it leave that alone"),
            ),
            Self::Failed(message) => (
                Reason::CreateFailed,
                format!("the request to create the pod or its Lease failed, and is tried again: {message}"),
            ),
        }
    }
}

/// A LimitRange names no container, and a quota or a policy may name one that is not in the spec.
fn may_concern_the_supervisor(message: &str) -> bool {
    let words = || message.split(|it: char| !it.is_alphanumeric() && !"-./".contains(it));
    message.contains(" per Container")
        || message.contains(" per Pod")
        || (message.contains("exceeded quota") && (message.contains("cpu") || message.contains("memory")))
        || words().any(|word| word == SUPERVISOR_CONTAINER)
}

impl Memory {
    pub fn creation_refused(&mut self, generation: i64, refusal: Refusal, now: Moment) {
        let earlier = self.refused.as_ref().map_or(0, |refused| refused.earlier.saturating_add(1));
        self.refused = Some(Refused { generation, refusal, earlier, at: now });
    }

    /// Whether the next pod must pass a dry run first, since one that lost its scheduling gate could start.
    pub fn distrusts_admission(&self) -> bool {
        self.refused.as_ref().is_some_and(|refused| matches!(refused.refusal, Refusal::PodAltered(_)))
    }
}

impl Pass<'_> {
    /// False in a namespace that is being deleted, and for a while after a refusal.
    pub(super) fn may_create(&mut self) -> bool {
        if self.seen.namespace_terminating {
            return false;
        }
        self.memory.refused.take_if(|refused| refused.generation != self.seen.allocation.generation);
        let Some(refused) = &self.memory.refused else { return true };
        let is_due = self.deadlines.reached(refused.at + back_off(FIRST_PAUSE, refused.earlier, LONGEST_PAUSE));
        let (reason, message) = refused.refusal.explain();
        self.hold_up(reason, message);
        is_due
    }

    /// Whether an ended pod takes up the quota that its successor was refused for. One in a final phase counts
    /// only as an object.
    pub(super) fn takes_needed_quota(&self, ended: &PodView) -> bool {
        let Some(Refused { refusal: Refusal::PodDenied(message), .. }) = &self.memory.refused else { return false };
        message.contains("exceeded quota") && (message.contains("count/pods") || !ended.is_final)
    }
}
