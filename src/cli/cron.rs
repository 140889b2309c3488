//! A CronAllocation as the plugin reads it, which may be from a newer controller. Pure.

use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::allocation::{Stored, readable_fields};
use super::target::Target;
use crate::api::cron::{CronAllocation, CronStatus, Schedule, TRIGGER_ANNOTATION, controlling_cron, trigger_id};
use crate::base::WallTime;

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = CronAllocation)]
#[serde(from = "Stored")]
pub struct Cron {
    pub metadata: ObjectMeta,
    pub spec: Value,
    /// The status, less any field that this build cannot read.
    pub status: CronStatus,
    /// The status as it is stored, for `-o`.
    pub stored_status: Value,
}

impl From<Stored> for Cron {
    fn from(Stored { metadata, spec, status: stored_status }: Stored) -> Self {
        Self { metadata, spec, status: readable_fields(&stored_status), stored_status }
    }
}

impl Cron {
    pub fn target(&self) -> Target {
        Target::Cron(self.name_any())
    }

    /// Whether the status describes the present spec.
    pub fn is_observed(&self) -> bool {
        self.status.observed_generation >= self.metadata.generation.unwrap_or(0)
    }

    /// The ID in the trigger's annotation.
    pub fn trigger_id(&self) -> Option<&str> {
        trigger_id(self.annotations().get(TRIGGER_ANNOTATION)?).ok()
    }

    /// The name of the run that started last.
    pub fn latest_run(&self) -> Option<&str> {
        let active = self.status.active.iter().map(|run| (&run.occasion, &run.name));
        let ended = self.status.recent.iter().map(|run| (&run.occasion, &run.name));
        active.max().or_else(|| ended.max()).map(|(_, name)| name.as_str())
    }
}

/// The name of the schedule that is the controlling owner of `object`.
pub fn owning_cron(object: &impl Resource) -> Option<String> {
    let owned = json!({"metadata": {"ownerReferences": object.meta().owner_references}});
    controlling_cron(&owned).map(|(name, _)| name.to_owned())
}

/// An instant as the schedule's zone has it, such as `Thu 2026-12-31 03:00:00 CET`.
pub fn local_time(schedule: &Schedule, time: WallTime) -> String {
    schedule.local(time).strftime("%a %Y-%m-%d %H:%M:%S %Z").to_string()
}
