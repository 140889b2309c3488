//! A pod or a Lease that could not be created: what the status says of it, and when to try again.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::context::Context;
use super::effects::Effects;
use crate::api::{ALLOCATION_LABEL, ALLOCATION_UID_LABEL, EPOCH_LABEL, Reason, SUPERVISOR_CONTAINER};
use crate::base::{Backoff, Deadlines, Moment};
use crate::controller::allocation::view::PodView;
use crate::podspec::{BUILT_FROM_ANNOTATION, SCHEDULING_GATE, dropped_field, is_task};

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(60));

/// Why a creation came to nothing. The text is the API server's, unless a variant says otherwise.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// The API server finds the pod invalid. Only an edit of the spec can help.
    InvalidPod(String),
    /// A quota, Pod Security or a webhook denies the pod.
    PodDenied(String),
    /// A quota or a policy denies the Lease.
    LeaseDenied(String),
    /// Someone else's object has the name.
    NameTaken(String),
    /// Admission took this part out of the pod. That pod is deleted at once, and later ones must pass a dry run.
    PodAltered(String),
    /// The API server dropped this field, which it does not know. The rest is as for `PodAltered`.
    FieldDropped(String),
    /// A timeout or a server's error, which says nothing against the object.
    Failed(String),
}

/// The refusals since a pod was last recorded or the spec was edited.
#[derive(Clone, Debug, Default)]
pub struct Refusals(Option<Latest>);

#[derive(Clone, Debug)]
struct Latest {
    generation: i64,
    refusal: Refusal,
    /// How many came before it.
    earlier: u32,
    at: Moment,
}

impl Refusal {
    /// Compares the pod that admission let in with the one that was sent. Without any of these parts it could run
    /// unrecorded, or would not be known for what it is.
    pub fn of_altered_pod(sent: &Pod, admitted: &Pod) -> Option<Self> {
        let labels = [ALLOCATION_LABEL, ALLOCATION_UID_LABEL, EPOCH_LABEL];
        let built_from = |pod: &Pod| pod.annotations().get(BUILT_FROM_ANNOTATION).cloned();
        let tasks = |pod: &Pod| {
            pod.spec.iter().flat_map(|spec| &spec.containers).filter(|container| is_task(container)).count()
        };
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
            return dropped_field(sent, admitted).map(Self::FieldDropped);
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
            Self::FieldDropped(field) => (
                Reason::InvalidPod,
                format!(
                    "{field}: this cluster lacks the field, or has its feature gate off; remove it, or upgrade the cluster"
                ),
            ),
            Self::Failed(message) => (
                Reason::CreateFailed,
                format!("the request to create the pod or its Lease failed, and is tried again: {message}"),
            ),
        }
    }
}

/// Whether a denial may be about the supervisor's container, which the user has never heard of.
///
/// A LimitRange names no container, and a quota or a policy may name one that is not in the spec.
fn may_concern_the_supervisor(message: &str) -> bool {
    let words = || message.split(|letter: char| !letter.is_alphanumeric() && !"-./".contains(letter));
    message.contains(" per Container")
        || message.contains(" per Pod")
        || (message.contains("exceeded quota") && (message.contains("cpu") || message.contains("memory")))
        || words().any(|word| word == SUPERVISOR_CONTAINER)
}

impl Refusals {
    pub fn add(&mut self, generation: i64, refusal: Refusal, now: Moment) {
        let earlier = self.0.as_ref().map_or(0, |latest| latest.earlier.saturating_add(1));
        self.0 = Some(Latest { generation, refusal, earlier, at: now });
    }

    pub fn clear(&mut self) {
        self.0 = None;
    }

    pub fn latest(&self) -> Option<&Refusal> {
        self.0.as_ref().map(|latest| &latest.refusal)
    }

    /// Whether to create a pod or a Lease now, and the blocker that the latest refusal is until one succeeds.
    ///
    /// Nothing is created in a namespace that is being deleted, or during the back-off after a refusal.
    pub fn may_create(&mut self, ctx: &Context, deadlines: &mut Deadlines) -> (bool, Effects) {
        if ctx.seen.namespace_terminating {
            return (false, Effects::default());
        }
        self.0.take_if(|latest| latest.generation != ctx.seen.allocation.generation);
        let Some(latest) = &self.0 else { return (true, Effects::default()) };
        let (reason, message) = latest.refusal.explain();
        (deadlines.reached(latest.at + BACKOFF.pause(latest.earlier)), Effects::blocked(reason, message))
    }

    /// Whether an ended pod takes up the quota that its successor was refused for. One in a final phase counts
    /// only as an object.
    pub fn is_quota_held_by(&self, ended: &PodView) -> bool {
        let Some(Refusal::PodDenied(message)) = self.latest() else { return false };
        message.contains("exceeded quota") && (message.contains("count/pods") || !ended.is_final)
    }
}
