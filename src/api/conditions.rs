//! The conditions of a status, as every kind has them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reason::Reason;
use crate::base::{WallTime, open_enum};

/// The most bytes in the message of a status or of a condition.
pub const STATUS_MESSAGE_LIMIT: usize = 4096;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: ConditionType,
    /// True or False.
    pub status: String,
    pub reason: Reason,
    #[serde(default)]
    pub message: String,
    pub observed_generation: i64,
    /// When its status last changed.
    pub last_transition_time: WallTime,
}

impl Condition {
    /// The condition of this type among some, if it is true.
    pub fn holding(conditions: &[Self], kind: ConditionType) -> Option<&Self> {
        conditions.iter().find(|condition| condition.kind == kind && condition.status == "True")
    }

    /// A condition with this truth, reason and message. It keeps the time of the one in `stored` if that was as true.
    pub fn following(
        stored: &[Self],
        kind: ConditionType,
        (is_true, reason, message): (bool, Reason, String),
        observed_generation: i64,
        now: WallTime,
    ) -> Self {
        let status = if is_true { "True" } else { "False" }.to_owned();
        let unchanged = stored.iter().find(|old| old.kind == kind && old.status == status);
        let last_transition_time = unchanged.map_or(now, |old| old.last_transition_time);
        Self { kind, status, reason, message, observed_generation, last_transition_time }
    }
}

open_enum! {
    /// The type of a condition. A set has only Ready, Reconciling and Stalled, and a schedule only Ready and Stalled.
    pub enum ConditionType {
        /// The tasks are ready, and Services route to the pod. Of a set: its rollout is done, and every replica is Ready.
        Ready,
        /// The phase is Complete.
        Complete,
        /// The phase is Failed or Lost.
        Failed,
        /// It is on its way to what the spec asks for.
        Reconciling,
        /// It will not get there without someone's help.
        Stalled,
    }
}
