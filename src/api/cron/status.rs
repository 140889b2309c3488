//! A schedule's status. It is all that the controller remembers of which instants have had their turn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Condition, ConditionType, Reason};
use crate::base::{WallTime, open_enum};
use crate::protocol::is_default;

/// What Cadenza has done with the schedule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CronStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// One word for what the schedule is doing.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Reason,
    /// That in words, with whatever holds a run up.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    /// The next time that the schedule names. There is none while it is suspended.
    #[serde(skip_serializing_if = "is_default")]
    pub next_schedule_time: Option<WallTime>,
    /// The scheduled time of the last run that started, other than by a trigger.
    #[serde(skip_serializing_if = "is_default")]
    pub last_schedule_time: Option<WallTime>,
    /// When a run last became Complete.
    #[serde(skip_serializing_if = "is_default")]
    pub last_successful_time: Option<WallTime>,
    /// How many runs are active.
    pub active_runs: u32,
    /// The runs that have started and are not proven to have ended, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub active: Vec<ActiveRun>,
    /// The runs that are due and have not started: at most one scheduled, and one triggered.
    #[serde(skip_serializing_if = "is_default")]
    pub waiting: Vec<WaitingRun>,
    /// The last 10 runs that ended, newest first, whether or not their Allocations are kept.
    #[serde(skip_serializing_if = "is_default")]
    pub recent: Vec<EndedRun>,
    /// How many scheduled times have had no run.
    pub skipped_runs: i64,
    /// The last of those.
    #[serde(skip_serializing_if = "is_default")]
    pub last_skip: Option<Skip>,
    /// The answer to the last request in the annotation cadenza.dev/trigger.
    #[serde(skip_serializing_if = "is_default")]
    pub trigger: Option<TriggerAnswer>,
    /// Ready and Stalled.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// How far the schedule has been followed.
    #[serde(skip_serializing_if = "is_default")]
    pub cursor: Option<Cursor>,
}

impl Default for CronStatus {
    fn default() -> Self {
        Self {
            // No generation is negative, so a new object never reads as ready.
            observed_generation: -1,
            reason: Reason::Unset,
            message: String::new(),
            next_schedule_time: None,
            last_schedule_time: None,
            last_successful_time: None,
            active_runs: 0,
            active: Vec::new(),
            waiting: Vec::new(),
            recent: Vec::new(),
            skipped_runs: 0,
            last_skip: None,
            trigger: None,
            conditions: Vec::new(),
            cursor: None,
        }
    }
}

impl CronStatus {
    /// The condition of this type, if it is true.
    pub fn holds(&self, kind: ConditionType) -> Option<&Condition> {
        Condition::holding(&self.conditions, kind)
    }
}

/// What a run is for.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Occasion {
    /// Its scheduled time, or when its trigger was seen.
    pub scheduled_at: WallTime,
    /// The ID of its trigger, if it had one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trigger: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaitingRun {
    #[serde(flatten)]
    pub occasion: Occasion,
    /// What it waits for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ActiveRun {
    /// The name of its Allocation.
    pub name: String,
    /// The UID of the only Allocation that it will ever have.
    pub uid: String,
    #[serde(flatten)]
    pub occasion: Occasion,
    /// It is being stopped, to make way for a later run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replaced: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EndedRun {
    /// The name of its Allocation.
    pub name: String,
    #[serde(flatten)]
    pub occasion: Occasion,
    /// When it ended.
    pub ended_at: WallTime,
    /// Complete, Failed, Lost, Stopped, Replaced or Deleted.
    pub outcome: Outcome,
    /// Why, unless it is Complete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

open_enum! {
    /// How a run ended. The first four are its Allocation's phase.
    pub enum Outcome {
        Complete,
        Failed,
        Lost,
        Stopped,
        /// It was stopped for a later run.
        Replaced,
        /// Its Allocation was deleted before it had a result, or before that was seen.
        Deleted,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Skip {
    /// The time that had no run.
    pub scheduled_at: WallTime,
    /// Superseded, TooLate, RunActive, TooManyActive or Edited.
    pub reason: SkipReason,
    /// That in words.
    pub message: String,
}

open_enum! {
    /// Why a time had no run.
    pub enum SkipReason {
        /// A later time came first, as after an outage or behind a long run.
        Superseded,
        /// `startingDeadline` passed.
        TooLate,
        /// The policy is Skip, and a run was active.
        RunActive,
        /// The policy is Allow, and as many runs were active as may be.
        TooManyActive,
        /// It was overdue when the controller saw a schedule that no longer names it.
        Edited,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TriggerAnswer {
    /// The ID in the annotation.
    pub id: String,
    /// Waiting, Started or Refused.
    pub state: TriggerState,
    /// The name of its run, once that has started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: String,
    /// Why it was refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// Recent IDs before this one, which are not acted on again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TriggerState {
    Waiting,
    Started,
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cursor {
    /// Every instant up to this one has started, waits, or was skipped. It never goes back.
    pub time: WallTime,
    /// A digest of the schedule and the zone that were last followed.
    pub schedule: String,
}
