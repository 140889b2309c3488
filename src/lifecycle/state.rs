//! Everything that must survive a crash of the supervisor.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::stage::Stage;
use super::task::{Task, TaskPhase};
use crate::base::Moment;
use crate::fence::Permit;
use crate::protocol::{Outage, Plan, PodEnding, PodOutcome, RestartAnswer, Settings, WitnessSet};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub(super) stage: Stage,
    /// The tasks, in the order of the plan.
    pub(super) tasks: Vec<Task>,
    /// The right to run, in a pod with heartbeats.
    pub(super) permit: Option<Permit>,
    /// What began the ordered stop.
    pub(super) cause: Option<PodEnding>,
    /// The kubelet is ending the pod, and will start no more containers.
    pub(super) terminating: bool,
    /// What has run is no longer known, or cannot be kept, so nothing more may start.
    pub(super) abandoned: bool,
    /// The final report will not prove that nothing runs.
    pub(super) unconfirmed: bool,
    /// The answer to the last request for a restart.
    pub(super) restart: Option<RestartAnswer>,
    /// The settings that differ from the plan in the pod's spec, by task.
    pub(super) edits: BTreeMap<String, Settings>,
    /// The last outage that it has ridden out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) last_outage: Option<Outage>,
    // The rest is what directives have said, under the names that it has there.
    pub(super) open_gates: BTreeSet<String>,
    pub(super) failed_gates: BTreeMap<String, String>,
    pub(super) dead_containers: BTreeMap<String, String>,
    pub(super) new_lease: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) edit: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) witnesses: Option<WitnessSet>,
}

impl State {
    pub(super) fn new(plan: &Plan, now: Moment) -> Self {
        Self {
            stage: Stage::Init,
            tasks: plan.tasks.iter().map(|task| Task::new(task, now)).collect(),
            permit: plan.disconnect.map(|timings| Permit::deferred(timings).tolerating(plan.outage_tolerance)),
            cause: None,
            terminating: false,
            abandoned: false,
            unconfirmed: false,
            restart: None,
            edits: BTreeMap::new(),
            open_gates: BTreeSet::new(),
            failed_gates: BTreeMap::new(),
            dead_containers: BTreeMap::new(),
            new_lease: String::new(),
            edit: String::new(),
            witnesses: None,
            last_outage: None,
        }
    }

    /// Begins the ordered stop. The first cause stands.
    pub(super) fn stop(&mut self, outcome: PodOutcome, message: &str) {
        self.cause.get_or_insert_with(|| PodEnding { outcome, message: message.to_owned() });
    }

    /// Whether every task has ended, poststop included.
    pub(super) fn is_finished(&self) -> bool {
        self.tasks.iter().all(|task| task.phase == TaskPhase::Over)
    }

    pub(super) fn wants_renewals(&self) -> bool {
        self.permit.as_ref().is_some_and(Permit::wants_renewals) && !self.is_finished()
    }

    pub(super) fn has_permit_lapsed(&self) -> bool {
        self.permit.as_ref().is_some_and(Permit::has_lapsed)
    }
}
