//! What a set keeps of one of its Allocations: a replica, or the proof. Pure.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::set::{Membership, controlling_set};
use crate::api::{Condition, ConditionType, Phase, RESTART_ANNOTATION, Reason, RestartAnnotation, is_held};
use crate::base::rest::{Key, Resource};
use crate::base::{WallTime, excerpt};
use crate::controller::allocation::view::AllocationView;
use crate::controller::runtime::{Child, View, text};
use crate::protocol::{MESSAGE_LIMIT, is_default};

/// The annotation that holds [`Written`], as JSON.
pub const WRITTEN_ANNOTATION: &str = "cadenza.dev/written";
/// Longer than any that a set writes.
const LONGEST_WRITTEN: usize = 2048;

/// What the set last wrote to an Allocation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Written {
    pub revision: String,
    /// The generation that the write gave it, at most. A later one is an edit by hand.
    pub generation: i64,
    pub time: WallTime,
    /// Rises with each write to a replica, so that `status.updating` can tell whether one has landed.
    #[serde(skip_serializing_if = "is_default")]
    pub serial: u32,
    /// The last of the set's restarts that it has had.
    #[serde(skip_serializing_if = "is_default")]
    pub restart_id: String,
    /// The names of its claim templates.
    #[serde(skip_serializing_if = "is_default")]
    pub claims: Vec<String>,
    /// Which of the set's proofs it is.
    #[serde(skip_serializing_if = "is_default")]
    pub proof: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub runs_once: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub has_stand_ins: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Health {
    Ready,
    Unready,
    /// Its status has yet to take in an edit or a restart request, or it is being deleted.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct MemberView {
    pub meta: Child,
    /// None if a set owns it under a name that is neither a replica's nor the proof's.
    pub member: Option<Membership>,
    pub written: Written,
    /// Its spec, or one of the set's labels or annotations, is not as the set wrote it.
    pub is_edited: bool,
    /// It does not begin until the set releases it.
    pub is_held: bool,
    pub health: Health,
    /// When it last became Ready or ceased to be, or else when it was made.
    pub health_since: WallTime,
    pub phase: Phase,
    pub reason: Reason,
    pub message: String,
    /// The message of its Stalled condition, if that is true of the present spec.
    pub stall: Option<String>,
    /// Its pod's supervisor has reported.
    pub has_reported: bool,
    pub node: String,
}

impl View for MemberView {
    const RESOURCE: Resource = AllocationView::RESOURCE;
    const IS_CHILD: bool = true;

    fn read(key: &Key, object: &Value, _: Option<&Self>) -> serde_json::Result<Self> {
        let (meta, member) = (Child::new(object, Self::filed_under(object), &key.name), Membership::of(object));
        let (metadata, status) = (&object["metadata"], &object["status"]);
        let written = metadata["annotations"][WRITTEN_ANNOTATION].as_str().filter(|json| json.len() <= LONGEST_WRITTEN);
        let written = written.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_else(|| {
            let Membership { revision, claim_templates: claims, .. } = member.clone().unwrap_or_default();
            Written { revision, claims, ..Written::default() }
        });
        let is_as_written = |member: &Membership| {
            member.labels().iter().all(|(key, value)| metadata["labels"][key] == *value)
                && (&member.revision, &member.claim_templates) == (&written.revision, &written.claims)
                && metadata["generation"].as_i64() <= Some(written.generation)
        };
        let conditions = Vec::<Condition>::deserialize(&status["conditions"]).unwrap_or_default();
        let condition = |kind| conditions.iter().find(|condition| condition.kind == kind);
        let holding = |kind| condition(kind).filter(|condition| condition.status == "True");
        let is_current = status["observedGeneration"] == metadata["generation"] && is_restart_seen(object);
        let health = match holding(ConditionType::Ready) {
            _ if meta.deleting || !is_current => Health::Unknown,
            Some(_) => Health::Ready,
            None => Health::Unready,
        };
        let created_at = || WallTime::deserialize(&metadata["creationTimestamp"]).unwrap_or_default();
        let mut tasks = status["tasks"].as_array().into_iter().flatten();
        Ok(Self {
            is_edited: !member.as_ref().is_some_and(is_as_written),
            is_held: is_held(object),
            health,
            health_since: condition(ConditionType::Ready).map_or_else(created_at, |ready| ready.last_transition_time),
            phase: Phase::deserialize(&status["phase"]).ok().filter(|_| is_current).unwrap_or(Phase::Pending),
            reason: text(&status["reason"]).into(),
            message: excerpt(status["message"].as_str().unwrap_or_default(), 3 * MESSAGE_LIMIT),
            stall: holding(ConditionType::Stalled)
                .filter(|_| is_current)
                .map(|it| excerpt(&it.message, 3 * MESSAGE_LIMIT)),
            has_reported: tasks.any(|task| !task["reason"].is_null() || !task["events"].is_null()),
            node: text(&status["nodeName"]),
            meta,
            member,
            written,
        })
    }

    fn filed_under(object: &Value) -> Option<&str> {
        controlling_set(object).map(|(name, _)| name)
    }
}

/// Whether an Allocation's status has taken in its restart annotation, which changes no generation.
fn is_restart_seen(allocation: &Value) -> bool {
    let annotation = allocation["metadata"]["annotations"][RESTART_ANNOTATION].as_str();
    let Some(RestartAnnotation { id, .. }) = annotation.and_then(|text| text.parse().ok()) else { return true };
    let answer = &allocation["status"]["restart"];
    answer["id"] == id || answer["earlier"].as_array().is_some_and(|earlier| earlier.iter().any(|seen| *seen == id))
}
