//! A set's status. With its ControllerRevisions and its replicas, it is all that the controller remembers of a set.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::request::RequestKind;
use crate::api::{Condition, ConditionType, Reason};
use crate::base::WallTime;
use crate::protocol::is_default;

/// What Cadenza has done with the set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SetStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// How many replicas there are, a surge included, less those that are being removed.
    pub replicas: u32,
    /// How many of them are Ready.
    pub ready_replicas: u32,
    /// How many of them have been Ready for update.minHealthyTime.
    pub available_replicas: u32,
    /// How many of them have the template's revision.
    pub updated_replicas: u32,
    /// The selector of the replicas' pods, for an autoscaler.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: String,
    /// The last revision that every replica had and was available with. A revert goes back to it.
    #[serde(skip_serializing_if = "is_default")]
    pub stable_revision: String,
    /// The template's revision.
    #[serde(skip_serializing_if = "is_default")]
    pub update_revision: String,
    /// One word for the step that the set is at.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Reason,
    /// That step in words, with whatever holds it up.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    /// The Allocation that holds the set up, if one does.
    #[serde(skip_serializing_if = "is_default")]
    pub waiting_for: String,
    /// The claims that differ from their template and cannot be made to match, up to 10 of them.
    #[serde(skip_serializing_if = "is_default")]
    pub differing_claims: Vec<DifferingClaim>,
    /// Ready, Reconciling and Stalled.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The answer to the last request in the annotation cadenza.dev/promote.
    #[serde(skip_serializing_if = "is_default")]
    pub promote: Option<Answer>,
    /// The answer to the last request in the annotation cadenza.dev/abort.
    #[serde(skip_serializing_if = "is_default")]
    pub abort: Option<Answer>,
    /// The answer to the last request in the annotation cadenza.dev/restart.
    #[serde(skip_serializing_if = "is_default")]
    pub restart: Option<Answer>,
    /// The ID of the last restart that was accepted. A replica that has not had it is outdated.
    #[serde(skip_serializing_if = "is_default")]
    pub restart_id: String,
    /// How many indexes above spec.replicas are in use for a surge.
    #[serde(skip_serializing_if = "is_default")]
    pub surge: u32,
    /// The replicas that an update has taken down and that are not yet available again, and the canaries.
    #[serde(skip_serializing_if = "is_default")]
    pub updating: Vec<Updating>,
    /// The indexes that have been scaled away. A replica that is seen there from before then is not counted as serving.
    #[serde(skip_serializing_if = "is_default")]
    pub removals: Vec<Removal>,
    /// The serial number of the latest writes to replicas. It never goes back, even when they are deleted.
    #[serde(skip_serializing_if = "is_default")]
    pub last_serial: u32,
    /// How far the template's revision has come.
    #[serde(skip_serializing_if = "is_default")]
    pub rollout: Rollout,
    /// The last progress, while the set is working towards Ready.
    #[serde(skip_serializing_if = "is_default")]
    pub progress: Option<Progress>,
}

impl Default for SetStatus {
    fn default() -> Self {
        Self {
            // No generation is negative, so a new object never reads as ready.
            observed_generation: -1,
            replicas: 0,
            ready_replicas: 0,
            available_replicas: 0,
            updated_replicas: 0,
            selector: String::new(),
            stable_revision: String::new(),
            update_revision: String::new(),
            reason: Reason::Unset,
            message: String::new(),
            waiting_for: String::new(),
            differing_claims: Vec::new(),
            conditions: Vec::new(),
            promote: None,
            abort: None,
            restart: None,
            restart_id: String::new(),
            surge: 0,
            updating: Vec::new(),
            removals: Vec::new(),
            last_serial: 0,
            rollout: Rollout::default(),
            progress: None,
        }
    }
}

impl SetStatus {
    /// The condition of this type, if it is true.
    pub fn holds(&self, kind: ConditionType) -> Option<&Condition> {
        Condition::holding(&self.conditions, kind)
    }

    pub fn answer(&self, kind: RequestKind) -> Option<&Answer> {
        match kind {
            RequestKind::Promote => self.promote.as_ref(),
            RequestKind::Abort => self.abort.as_ref(),
            RequestKind::Restart => self.restart.as_ref(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollout {
    /// When it began, or when a restart or a revert last did.
    pub started_at: WallTime,
    /// Counts the set's proofs. An Allocation with an earlier number proves nothing.
    pub proof: u32,
    /// The proof has no stand-ins for the tasks, since a quota has no room for them.
    #[serde(skip_serializing_if = "is_default")]
    pub skips_images: bool,
    /// Its stand-ins have their tasks' own resources, since a LimitRange refused smaller ones.
    #[serde(skip_serializing_if = "is_default")]
    pub keeps_resources: bool,
    /// The proof's pod lacks the labels by which the replicas' anti-affinity kept it off every node.
    #[serde(skip_serializing_if = "is_default")]
    pub evades_anti_affinity: bool,
    /// The proof has succeeded, or none was needed.
    #[serde(skip_serializing_if = "is_default")]
    pub proven: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub promoted: bool,
    /// Why the replicas were taken back to the stable revision. It holds until the template changes.
    #[serde(skip_serializing_if = "is_default")]
    pub reverted: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Updating {
    /// The replica's index.
    pub index: u32,
    /// The revision that it is given.
    pub revision: String,
    /// The number of the write that gives it. No other replica is chosen until this one is seen to have had it.
    pub serial: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Removal {
    /// The lowest index whose replica was deleted. Those above it were too.
    pub index: u32,
    /// The deleted replicas all had a lower serial number.
    pub serial: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    /// When it was. update.progressDeadline counts from here.
    pub time: WallTime,
    /// The most replicas that have been up to date and available at once. Only one more is progress.
    pub available: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DifferingClaim {
    /// The claim's name.
    pub name: String,
    /// How it differs.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    /// The ID in the annotation.
    pub id: String,
    /// Accepted or Refused.
    pub state: AnswerState,
    /// Why it was refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// Recent IDs before this one, which are not acted on again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AnswerState {
    Accepted,
    Refused,
}
