//! What is kept of a schedule. Nothing in the object can make reading it fail. Pure.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::cron::{self, CRON_KIND, CronStatus, Policy, TRIGGER_ANNOTATION};
use crate::api::{ConditionType, Count, Problem, Reason};
use crate::base::rest::{Key, Resource};
use crate::base::{WallTime, excerpt};
use crate::controller::runtime::{Meta, RootView, View, text};
use crate::podspec::short_digest;
use crate::protocol::MESSAGE_LIMIT;

/// About what a parsed schedule takes.
const POLICY_BYTES: usize = 6 * 1024;

#[derive(Clone, Debug)]
pub struct CronView {
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub deleting: bool,
    pub created_at: WallTime,
    /// The text of the trigger's annotation.
    pub trigger: Option<String>,
    /// A digest of `schedule` and `timeZone` as they are written, valid or not.
    pub schedule_digest: String,
    pub wanted: Arc<Result<Wanted, Vec<Problem>>>,
    /// How many values the spec has. A change of the CRD hides or shows fields with no new generation.
    spec_values: usize,
    pub status: CronStatus,
    /// A later version wrote the status, so this one leaves the schedule alone.
    pub has_unreadable_status: bool,
}

/// What a valid spec asks for.
#[derive(Debug)]
pub struct Wanted {
    pub policy: Policy,
    pub template: Arc<Value>,
}

impl CronView {
    /// What the schedule is doing, as one of a few words.
    pub fn phase(&self) -> &'static str {
        match self.status.reason {
            _ if self.status.holds(ConditionType::Stalled).is_some() => "Stalled",
            Reason::Suspended => "Suspended",
            Reason::WaitingForRun => "Waiting",
            Reason::Running => "Running",
            _ => "Scheduled",
        }
    }
}

impl View for CronView {
    const RESOURCE: Resource = Resource::new("cadenza.dev/v1alpha1", CRON_KIND, "cronallocations");

    fn read(key: &Key, object: &Value, earlier: Option<&Self>) -> serde_json::Result<Self> {
        let view = Self { spec_values: Count::of(&object["spec"]).values, ..Self::read_partial(key, object)? };
        let identity = |view: &Self| (view.uid.clone(), view.generation, view.spec_values);
        let wanted = match earlier {
            Some(earlier) if identity(earlier) == identity(&view) => earlier.wanted.clone(),
            _ => Arc::new(
                cron::check(&key.name, &object["spec"])
                    .map(|valid| Wanted { policy: valid.policy, template: Arc::new(valid.written_template) }),
            ),
        };
        Ok(Self { wanted, ..view })
    }

    fn read_partial(_: &Key, object: &Value) -> serde_json::Result<Self> {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let status = Option::<CronStatus>::deserialize(&object["status"]).map(Option::unwrap_or_default);
        Ok(Self {
            uid: text(&metadata["uid"]),
            resource_version: text(&metadata["resourceVersion"]),
            generation: metadata["generation"].as_i64().unwrap_or_default(),
            deleting: !metadata["deletionTimestamp"].is_null(),
            created_at: WallTime::deserialize(&metadata["creationTimestamp"]).unwrap_or_default(),
            trigger: metadata["annotations"][TRIGGER_ANNOTATION].as_str().map(|text| excerpt(text, MESSAGE_LIMIT)),
            schedule_digest: short_digest(json!([spec["schedule"], spec["timeZone"]]).to_string().as_bytes(), 10),
            wanted: Arc::new(Err(Vec::new())),
            spec_values: 0,
            has_unreadable_status: status.is_err(),
            status: status.unwrap_or_default(),
        })
    }

    fn size(object: &Value) -> usize {
        POLICY_BYTES + Count::of(&object["spec"]).memory()
    }

    fn partial(&self) -> Self {
        Self { wanted: Arc::new(Err(Vec::new())), spec_values: 0, ..self.clone() }
    }
}

impl RootView for CronView {
    type Status = CronStatus;

    fn meta(&self) -> Meta<'_> {
        let Self { uid, resource_version, generation, deleting, .. } = self;
        Meta { uid, resource_version, generation: *generation, deleting: *deleting }
    }

    fn status(&self) -> &CronStatus {
        &self.status
    }

    fn set_status(&mut self, status: CronStatus) {
        self.status = status;
    }
}
