//! A spec that has passed validation, with every default filled in. Nothing downstream sees any other.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, PodSpec};

use crate::base::Millis;
use crate::protocol::{AllocationType, TaskPlan, Timings};

#[derive(Clone, Debug, PartialEq)]
pub struct ValidatedSpec {
    pub kind: AllocationType,
    pub stop: bool,
    pub reschedule: Reschedule,
    pub disconnect: Option<Timings>,
    pub progress_deadline: Millis,
    pub gates: Vec<Gate>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// The user's fields only: it has no containers.
    pub pod: Box<PodSpec>,
    /// In the order of the spec.
    pub tasks: Vec<ValidatedTask>,
    /// A digest of every field whose edit needs a new pod. It must stay the same from release to release.
    pub revision: String,
    /// What is allowed but probably not meant.
    pub warnings: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ValidatedTask {
    /// With no `programs` yet.
    pub plan: TaskPlan,
    /// The user's fields only.
    pub container: Container,
    pub gates: Vec<Gate>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reschedule {
    /// None means unlimited.
    pub attempts: Option<u32>,
    pub delay: Millis,
    pub max_delay: Millis,
    pub replace_on_disruption: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gate {
    pub target: Target,
    pub timeout: Option<Millis>,
}

/// An object, and what is awaited of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pub api_version: String,
    pub kind: String,
    /// None means the Allocation's own, or none at all for a cluster-scoped kind.
    pub namespace: Option<String>,
    pub name: String,
    pub until: Until,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Until {
    Ready,
    Exists,
    Deleted,
    Condition {
        kind: String,
        status: String,
    },
    /// With no value, the path only has to exist.
    JsonPath {
        path: String,
        value: Option<String>,
    },
}

/// Something that the user must, or should, change.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct Problem {
    /// A path such as `spec.tasks[1].killTimeout`.
    pub field: String,
    /// What is wrong, then the remedy.
    pub message: String,
}
