//! A schedule's spec as users write it. The comments on its fields are the text of `kubectl explain` and of the
//! reference.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::api::HISTORY_LIMIT;
use crate::api::schema::duration::MinDuration;

/// When to run, and what. An edit reaches only later runs.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CronSpec {
    /// When to run, as a CronJob has it: minute, hour, day of month, month and day of week, such as "0 3 * * *". It may
    /// also be @hourly, @daily, @midnight, @weekly, @monthly, @yearly, or @every with a duration of at least 5s.
    #[schemars(length(max = 1024))]
    pub schedule: String,
    /// The zone of the schedule's times, such as Europe/Berlin. Default: UTC.
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
    /// What to do when a run is due and the last may still be running. Forbid waits for it, Skip drops the new one,
    /// Replace stops the old one and waits for that, and Allow runs both. Default: Forbid.
    pub concurrency_policy: Option<ConcurrencyPolicy>,
    /// A run that cannot be made within this long of its time is skipped. Default: no limit.
    pub starting_deadline: Option<MinDuration<1000>>,
    /// True starts no more scheduled runs. Active ones go on, and a trigger still works.
    #[serde(default)]
    pub suspend: bool,
    /// How many runs that have ended are kept, with their logs.
    #[serde(default)]
    pub history: HistorySpec,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum ConcurrencyPolicy {
    #[default]
    Forbid,
    Skip,
    Replace,
    Allow,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct HistorySpec {
    /// How many that are Complete. Default: 3.
    #[schemars(range(max = HISTORY_LIMIT))]
    pub complete: Option<u32>,
    /// How many that are Failed, Lost or Stopped. Default: 1.
    #[schemars(range(max = HISTORY_LIMIT))]
    pub failed: Option<u32>,
}
