//! An Allocation's status. Only the controller writes it, and it is the controller's only durable memory.
//!
//! Users can roll back, so it only ever gains fields, and its enums gain no values. An earlier release drops the
//! fields that it does not know, so nothing may become unsafe when one is lost.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Condition, ConditionType, Reason};
use crate::base::{Millis, WallTime};
use crate::protocol::{AllocationType, CountedSet, Directive, Outage, Program, TaskStatus, Timings, is_default};

/// What Cadenza has done with the Allocation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// Pending, Running or Stopping; or, once everything has ended and no successor is coming, Complete, Failed,
    /// Stopped or Lost.
    pub phase: Phase,
    /// One word for why it is in that phase.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Reason,
    /// What holds it up, or how it ended.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    /// Counts this Allocation's pods. Tasks see it as CADENZA_EPOCH.
    pub epoch: u32,
    /// The pod of this epoch.
    #[serde(skip_serializing_if = "is_default")]
    pub pod_name: String,
    /// The node of that pod.
    #[serde(skip_serializing_if = "is_default")]
    pub node_name: String,
    /// Running tasks out of all tasks, such as 2/5.
    #[serde(skip_serializing_if = "is_default")]
    pub running: String,
    /// The restarts of all tasks in this pod.
    pub restarts: u32,
    /// The restarts of all tasks in every pod of this run, and one for each pod that followed a failed one.
    #[serde(skip_serializing_if = "is_default")]
    pub total_restarts: u32,
    /// The tasks of this epoch's pod.
    #[serde(skip_serializing_if = "is_default")]
    pub tasks: Vec<TaskStatus>,
    /// The gates of the Allocation and its tasks.
    #[serde(skip_serializing_if = "is_default")]
    pub gates: Vec<GateStatus>,
    /// The last 5 epochs that ended, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub history: Vec<EndedEpoch>,
    /// Ready, Complete, Failed, Reconciling and Stalled.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The answer to the last restart request.
    #[serde(skip_serializing_if = "is_default")]
    pub restart: Option<RestartStatus>,
    /// The pod's heartbeat, with spec.disconnect.
    #[serde(skip_serializing_if = "is_default")]
    pub heartbeat: Option<Heartbeat>,
    /// The last API outage that a pod has ridden out, with disconnect.outageTolerance.
    #[serde(skip_serializing_if = "is_default")]
    pub last_outage: Option<Outage>,
    /// The disks that a fenced pod has left attached to its node, until the next pod has them.
    #[serde(skip_serializing_if = "is_default")]
    pub disks: Vec<HeldDisk>,
    /// What was fixed for this epoch when its pod was made.
    #[serde(skip_serializing_if = "is_default")]
    pub pod: Option<PodRecord>,
    /// The current run: every pod since the Allocation was created, edited, started again or given a new pod.
    #[serde(skip_serializing_if = "is_default")]
    pub run: RunStatus,
    /// The controller's instructions to the pod.
    #[serde(skip_serializing_if = "is_default")]
    pub directive: Option<Directive>,
}

impl Status {
    /// How the run has ended, once no pod of it can be running and no other is coming.
    pub fn final_result(&self) -> Option<&RunOutcome> {
        self.run.result.as_ref().filter(|_| self.pod.as_ref().is_none_or(|pod| pod.ended))
    }

    /// The witnesses of a pod that may be running.
    pub fn live_witnesses(&self) -> Option<&WitnessRecord> {
        self.pod.as_ref().filter(|record| !record.ended)?.witnesses.as_ref()
    }

    /// The condition of this type, if it is true.
    pub fn holds(&self, kind: ConditionType) -> Option<&Condition> {
        Condition::holding(&self.conditions, kind)
    }
}

impl Default for Status {
    fn default() -> Self {
        Self {
            // No generation is negative, so a new object never reads as ready.
            observed_generation: -1,
            phase: Phase::Pending,
            reason: Reason::Unset,
            message: String::new(),
            epoch: 0,
            pod_name: String::new(),
            node_name: String::new(),
            running: String::new(),
            restarts: 0,
            total_restarts: 0,
            tasks: Vec::new(),
            gates: Vec::new(),
            history: Vec::new(),
            conditions: Vec::new(),
            restart: None,
            heartbeat: None,
            last_outage: None,
            disks: Vec::new(),
            pod: None,
            run: RunStatus::default(),
            directive: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    Pending,
    Running,
    Stopping,
    Complete,
    Failed,
    Stopped,
    Lost,
}

impl From<Phase> for Reason {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Pending => Self::Pending,
            Phase::Running => Self::Running,
            Phase::Stopping => Self::Stopping,
            Phase::Complete => Self::Complete,
            Phase::Failed => Self::Failed,
            Phase::Stopped => Self::Stopped,
            Phase::Lost => Self::Lost,
        }
    }
}

impl Phase {
    pub fn is_final(self) -> bool {
        !matches!(self, Phase::Pending | Phase::Running | Phase::Stopping)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodRecord {
    /// The only pod that this epoch will ever have.
    pub uid: String,
    /// The Lease that it began with. With heartbeats it will never have another.
    #[serde(rename = "leaseUID")]
    pub lease_uid: String,
    /// The revision of the spec that it runs.
    pub revision: String,
    /// The rest of that revision, if the spec has a field that a rollback would drop.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision_extension: String,
    /// A digest of the restart policies and checks that it began with.
    pub settings: String,
    #[serde(rename = "type")]
    pub kind: AllocationType,
    pub service_account: String,
    /// The longest that its ordered stop can take, in milliseconds.
    pub grace_period: Millis,
    #[serde(default, skip_serializing_if = "is_default")]
    pub disconnect: Option<Timings>,
    /// Its witnesses, with outageTolerance. The grace in disconnect then covers that tolerance too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub witnesses: Option<WitnessRecord>,
    /// A CPU limit applies to one of its tasks, so the wait after a lost heartbeat is longer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cpu_limited: bool,
    /// The claims that it mounts, if it has heartbeats.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claims: Vec<String>,
    /// When the pod was made.
    pub created_at: WallTime,
    /// Why the controller is stopping it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopping: Option<EndReason>,
    /// How the supervisor's container has failed for good, so that the pod must be ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub supervisor_fault: Option<SupervisorFault>,
    /// None of its tasks runs, or ever will. The last entry of history says why.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WitnessRecord {
    /// Its outageTolerance, in milliseconds.
    pub tolerance: Millis,
    /// Its own grace, in milliseconds.
    pub grace: Millis,
    /// The set that it last named, and any later one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sets: Vec<CountedSet>,
    /// How many witnesses it cannot reach. With any, it rides out no outage.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreachable: u32,
}

impl PodRecord {
    /// Both parts of its revision.
    pub fn whole_revision(&self) -> (&str, &str) {
        (&self.revision, &self.revision_extension)
    }
}

impl RunStatus {
    /// Both parts of its revision.
    pub fn whole_revision(&self) -> (&str, &str) {
        (&self.revision, &self.revision_extension)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SupervisorFault {
    pub message: String,
    /// It had not started when the kubelet went on to the tasks' containers, which found no shim.
    #[serde(skip_serializing_if = "is_default")]
    pub before_tasks: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RunStatus {
    /// The revision of the spec that it is for.
    pub revision: String,
    /// The rest of that revision, if the spec has a field that a rollback would drop.
    #[serde(skip_serializing_if = "is_default")]
    pub revision_extension: String,
    /// The epoch of its first pod.
    pub first_epoch: u32,
    /// How many reschedule attempts it has spent.
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: u32,
    /// How many disruptions have followed closely on each other.
    #[serde(skip_serializing_if = "is_default")]
    pub disruptions: u32,
    /// When it began to work towards Ready. Unset while it is Ready.
    #[serde(skip_serializing_if = "is_default")]
    pub unready_since: Option<WallTime>,
    /// When its next pod is due.
    #[serde(skip_serializing_if = "is_default")]
    pub next_pod_at: Option<WallTime>,
    /// How it ended, once no successor is coming.
    #[serde(skip_serializing_if = "is_default")]
    pub result: Option<RunOutcome>,
    /// It has seen spec.stop, so clearing that begins a new run.
    #[serde(skip_serializing_if = "is_default")]
    pub stopped: bool,
    /// The part of totalRestarts that came before the current pod.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier_restarts: u32,
    /// How often a task or a pod has failed since the Allocation was last Ready for five minutes on end.
    #[serde(skip_serializing_if = "is_default")]
    pub crashes: u32,
    /// The first of those failures.
    #[serde(skip_serializing_if = "is_default")]
    pub first_failure: Option<FirstFailure>,
    /// The images of the tasks that have no command, as they were looked up for all pods of this run.
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<RunImage>,
    /// The reason for which a Warning was last sent, because the pod was slow to become Ready.
    #[serde(skip_serializing_if = "is_default")]
    pub warned_of: Reason,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FirstFailure {
    /// When the controller learnt of it.
    pub time: WallTime,
    /// The pod in which it happened. A Service keeps that pod for its logs.
    pub pod_name: String,
    /// Its cause.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunImage {
    /// The image as the spec names it.
    pub image: String,
    /// The same with its digest.
    pub pinned: String,
    /// Its ENTRYPOINT, CMD and STOPSIGNAL, by architecture.
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub programs: BTreeMap<String, Program>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunOutcome {
    pub phase: Phase,
    pub reason: Reason,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EndedEpoch {
    pub epoch: u32,
    pub pod_name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_name: String,
    /// When its pod was made.
    pub started_at: WallTime,
    /// When it became certain that none of its tasks runs.
    pub ended_at: WallTime,
    pub reason: EndReason,
    /// That certainty came from revoking its Lease, so its pod was force-deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fenced: bool,
    /// Its supervisor could not start, so no task ran. It is replaced whatever reschedule says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ran_nothing: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

/// Why an epoch ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum EndReason {
    Complete,
    // Also for whatever else a pod brings on itself, such as outgrowing its own storage limit.
    TaskFailed,
    Stopped,
    Edited,
    RestartRequested,
    Deleted,
    Evicted,
    PodDeleted,
    Disrupted,
    NeverStarted,
    HeartbeatLost,
}

impl From<EndReason> for Reason {
    fn from(reason: EndReason) -> Self {
        match reason {
            EndReason::Complete => Self::Complete,
            EndReason::TaskFailed => Self::TaskFailed,
            EndReason::Stopped => Self::Stopped,
            EndReason::Edited => Self::Edited,
            EndReason::RestartRequested => Self::RestartRequested,
            EndReason::Deleted => Self::Deleted,
            EndReason::Evicted => Self::Evicted,
            EndReason::PodDeleted => Self::PodDeleted,
            EndReason::Disrupted => Self::Disrupted,
            EndReason::NeverStarted => Self::NeverStarted,
            EndReason::HeartbeatLost => Self::HeartbeatLost,
        }
    }
}

impl EndReason {
    /// Neither the tasks nor the Allocation's owner brought it about.
    pub fn is_disruption(self) -> bool {
        matches!(self, Self::Evicted | Self::PodDeleted | Self::Disrupted | Self::NeverStarted | Self::HeartbeatLost)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Heartbeat {
    /// Pending before the first renewal, Alive, Late once stopAfter has passed without one, Lost, or Ended.
    pub state: HeartbeatState,
    /// While Late or Lost: when the controller saw the last renewal, or began to watch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_seen_at: Option<WallTime>,
    /// While Late or Lost: when it is safe to replace the pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub safe_at: Option<WallTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum HeartbeatState {
    Pending,
    Alive,
    Late,
    Lost,
    Ended,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HeldDisk {
    /// The PersistentVolumeClaim.
    pub claim: String,
    /// The node of the fenced pod.
    pub node_name: String,
    /// When that pod was fenced.
    pub since: WallTime,
    /// Pending, then Released from that node, or Kept until Kubernetes detaches it.
    pub state: DiskState,
    /// Why it has not been released.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DiskState {
    Pending,
    Released,
    Kept,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GateStatus {
    /// The task that it holds back; unset if it holds back the pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub task: String,
    /// The object, such as "Deployment db".
    pub object: String,
    /// Pending until its wait begins, then Waiting, then Open or Failed.
    pub state: GateState,
    /// What it waits for, or why it opened or failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// When its wait began.
    #[serde(default, skip_serializing_if = "is_default")]
    pub started_at: Option<WallTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum GateState {
    Pending,
    Waiting,
    Open,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RestartStatus {
    /// The ID in the cadenza.dev/restart annotation.
    pub id: String,
    /// Pending until the pod answers, then Accepted or Refused.
    pub state: RestartState,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// Recent IDs before this one, which are not acted on again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RestartState {
    Pending,
    Accepted,
    Refused,
}
