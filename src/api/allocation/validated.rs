//! A spec that has passed validation, with every default filled in. Nothing downstream sees any other.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Container, PodSpec, ResourceRequirements};

use super::spec::Reserve;
use crate::api::schema::problems::Problem;
use crate::base::Millis;
use crate::kstatus::Until;
use crate::protocol::{AllocationType, TaskPlan, Timings};

#[derive(Clone, Debug, PartialEq)]
pub struct ValidatedSpec {
    pub kind: AllocationType,
    pub stop: bool,
    pub reschedule: Reschedule,
    pub disconnect: Option<Timings>,
    pub outage_tolerance: Option<Millis>,
    pub progress_deadline: Millis,
    pub ttl_after_finished: Option<Millis>,
    pub reserve: Reserve,
    /// What it overrides of the installation's resources for a supervisor.
    pub supervisor_resources: ResourceRequirements,
    pub gates: Vec<Gate>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// The user's fields of the pod, with no containers.
    pub pod: Box<PodSpec>,
    /// The tasks, in the order of the spec.
    pub tasks: Vec<ValidatedTask>,
    /// A digest of every field whose edit needs a new pod. It must stay the same from release to release.
    pub revision: String,
    /// The rest of the revision, which is empty unless the spec has a field that the first release lacks.
    pub revision_extension: String,
    /// What is allowed but probably not meant.
    pub warnings: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ValidatedTask {
    /// The task's part of the plan, with no `programs` yet.
    pub plan: TaskPlan,
    /// The user's fields of the container, less the probes and hooks, which are in the plan.
    pub container: Container,
    pub gates: Vec<Gate>,
}

/// How a pod that has failed or was disrupted is replaced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reschedule {
    /// How many new pods may follow failed ones. None means unlimited.
    pub attempts: Option<u32>,
    pub delay: Millis,
    pub max_delay: Millis,
    pub replace_on_disruption: bool,
}

/// One entry of a `waitFor`.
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
    /// The object's namespace. None means the Allocation's own, or none at all for a cluster-scoped kind.
    pub namespace: Option<String>,
    pub name: String,
    pub until: Until,
}

impl ValidatedSpec {
    /// Both parts of its revision.
    pub fn whole_revision(&self) -> (&str, &str) {
        (&self.revision, &self.revision_extension)
    }
}
