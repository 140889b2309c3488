//! What a schedule keeps of one of its Allocations. Pure.

use serde::Deserialize;
use serde_json::Value;

use crate::api::cron::{Occasion, SCHEDULED_AT_ANNOTATION, TRIGGER_ANNOTATION, controlling_cron, trigger_id};
use crate::api::{Phase, Status, is_held};
use crate::base::rest::{Key, Resource};
use crate::base::{WallTime, excerpt};
use crate::controller::allocation::view::AllocationView;
use crate::controller::runtime::{Child, View};
use crate::protocol::MESSAGE_LIMIT;

#[derive(Clone, Debug)]
pub struct RunView {
    pub meta: Child,
    /// The UID of its schedule, which may be an earlier one of the same name.
    pub cron_uid: String,
    pub occasion: Occasion,
    /// It has not been released, so it has run nothing.
    pub is_held: bool,
    /// `spec.stop` is true.
    pub is_told_to_stop: bool,
    /// How it has ended, once nothing of it can be running. That is never taken back.
    pub end: Option<RunEnd>,
}

#[derive(Clone, Debug)]
pub struct RunEnd {
    pub phase: Phase,
    pub message: String,
    /// When its last pod ended, if it had one.
    pub time: Option<WallTime>,
}

impl View for RunView {
    const RESOURCE: Resource = AllocationView::RESOURCE;
    const IS_CHILD: bool = true;

    fn read(key: &Key, object: &Value, _: Option<&Self>) -> serde_json::Result<Self> {
        let (metadata, owner) = (&object["metadata"], controlling_cron(object));
        let annotations = &metadata["annotations"];
        let times = [&annotations[SCHEDULED_AT_ANNOTATION], &metadata["creationTimestamp"]];
        let trigger = annotations[TRIGGER_ANNOTATION].as_str().and_then(|text| trigger_id(text).ok());
        Ok(Self {
            meta: Child::new(object, owner.map(|(name, _)| name), &key.name),
            cron_uid: owner.map(|(_, uid)| uid.to_owned()).unwrap_or_default(),
            occasion: Occasion {
                scheduled_at: times.into_iter().find_map(|time| WallTime::deserialize(time).ok()).unwrap_or_default(),
                trigger: trigger.unwrap_or_default().to_owned(),
            },
            is_held: is_held(object) && object["status"]["pod"].is_null(),
            is_told_to_stop: object["spec"]["stop"] == true,
            end: end_of(&object["status"]),
        })
    }

    fn filed_under(object: &Value) -> Option<&str> {
        controlling_cron(object).map(|(name, _)| name)
    }
}

fn end_of(status: &Value) -> Option<RunEnd> {
    // Most versions have no result, and need not be typed.
    status["run"].get("result")?;
    let status = Status::deserialize(status).ok()?;
    let result = status.final_result()?;
    let time = status.history.last().map(|last| last.ended_at);
    Some(RunEnd { phase: result.phase, message: excerpt(&result.message, MESSAGE_LIMIT), time })
}
