//! What is kept of an Allocation. Nothing in the object can make reading it fail. Pure.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Volume;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::cron::controlling_cron;
use crate::api::set::Membership;
use crate::api::{
    self, ConditionType, Count, PodRecord, Problem, RESTART_ANNOTATION, Status, ValidatedSpec, ValidatedTask, is_held,
};
use crate::base::rest::{Key, Resource};
use crate::base::{WallTime, excerpt};
use crate::controller::runtime::{Meta, RootView, View};
use crate::protocol::{AllocationType, MESSAGE_LIMIT};

pub const FINALIZER: &str = "cadenza.dev/ordered-stop";
/// Far longer than any restart request that can be read.
const LONGEST_REQUEST: usize = 1024;

#[derive(Clone, Debug)]
pub struct AllocationView {
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub deleting: bool,
    pub finalizers: Vec<String>,
    pub restart_request: Option<String>,
    /// Its place in a set, if a set owns it.
    pub member: Option<Box<Membership>>,
    /// The name of its schedule, if one owns it.
    pub cron: Option<Box<str>>,
    /// As the spec says, whether or not that is valid.
    pub kind: AllocationType,
    /// It has the annotation by which a schedule holds a new run back.
    pub is_held: bool,
    pub spec: Arc<Result<ValidatedSpec, Vec<Problem>>>,
    /// How many values the spec has. A change of the CRD hides or shows fields with no new generation.
    spec_values: usize,
    pub status: Status,
    /// Why the status cannot be read, as when a later version wrote it. `status` then tells only of the pod's RBAC.
    pub unreadable_status: Option<Arc<str>>,
}

impl AllocationView {
    /// Reads an Allocation. `earlier` saves validating a spec that has not changed.
    pub fn new(object: &Value, earlier: Option<&Self>) -> Self {
        let view = Self { spec_values: Count::of(&object["spec"]).values, ..Self::without_spec(object) };
        let has_same_spec = |earlier: &Self| {
            earlier.uid == view.uid && earlier.generation == view.generation && earlier.spec_values == view.spec_values
        };
        let spec = match earlier {
            Some(earlier) if has_same_spec(earlier) => earlier.spec.clone(),
            _ => Arc::new(api::check(&Key::of(object).name, &object["spec"])),
        };
        Self { spec, ..view }
    }

    /// The word for the kind of what owns it, and that owner's name.
    pub fn owner(&self) -> Option<(&'static str, &str)> {
        self.member.as_ref().map(|member| ("set", &*member.set)).or(self.cron.as_deref().map(|cron| ("schedule", cron)))
    }

    fn without_spec(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let request = metadata["annotations"][RESTART_ANNOTATION].as_str();
        let (status, unreadable_status) = match read_status(&object["status"]) {
            Ok(status) => (status, None),
            Err(why) => (enough_for_rbac(&object["status"]), Some(why.into())),
        };
        Self {
            uid: text(&metadata["uid"]),
            resource_version: text(&metadata["resourceVersion"]),
            generation: metadata["generation"].as_i64().unwrap_or_default(),
            deleting: !metadata["deletionTimestamp"].is_null(),
            finalizers: finalizers(object).map(String::from).collect(),
            restart_request: request.map(|text| text[..text.floor_char_boundary(LONGEST_REQUEST)].to_owned()),
            member: Membership::of(object).map(Box::new),
            cron: controlling_cron(object).map(|(name, _)| name.into()),
            kind: AllocationType::deserialize(&object["spec"]["type"]).unwrap_or_default(),
            is_held: is_held(object),
            spec: Arc::new(Err(Vec::new())),
            spec_values: 0,
            status,
            unreadable_status,
        }
    }
}

impl View for AllocationView {
    const RESOURCE: Resource = Resource::new("cadenza.dev/v1alpha1", "Allocation", "allocations");

    fn read(_: &Key, object: &Value, earlier: Option<&Self>) -> serde_json::Result<Self> {
        Ok(Self::new(object, earlier))
    }

    fn read_partial(_: &Key, object: &Value) -> serde_json::Result<Self> {
        Ok(Self::without_spec(object).partial())
    }

    fn size(object: &Value) -> usize {
        // Once it is typed, a map has room for every field that it might have.
        let weigh = |value: &Value, each_object: usize| {
            let Count { values, objects, text } = Count::of(value);
            text + 38 * values + each_object * objects
        };
        let (spec, length) = (&object["spec"], |list: &Value| list.as_array().map_or(0, Vec::len));
        let lists =
            length(&spec["pod"]["volumes"]) * size_of::<Volume>() + length(&spec["tasks"]) * size_of::<ValidatedTask>();
        let spec = if api::check_size(spec).is_ok() { weigh(spec, 320) + lists } else { 0 };
        spec + weigh(&object["status"], 32) + finalizers(object).map(|name| name.len() + 64).sum::<usize>()
    }

    /// A view with only what the queue, the RBAC and the metrics read.
    fn partial(&self) -> Self {
        let Status {
            phase, reason, pod_name, node_name, heartbeat, pod, mut history, mut gates, mut conditions, ..
        } = self.status.clone();
        conditions
            .retain(|it| it.status == "True" && matches!(it.kind, ConditionType::Ready | ConditionType::Complete));
        conditions.iter_mut().for_each(|condition| condition.message = String::new());
        let total_restarts = self.status.total_restarts;
        let in_set = |member: &Membership| Membership { set: member.set.clone(), ..Membership::default() };
        history.drain(..history.len().saturating_sub(1));
        history.iter_mut().for_each(|ended| ended.message = String::new());
        gates.iter_mut().for_each(|gate| (gate.task, gate.object, gate.message) = Default::default());
        Self {
            uid: self.uid.clone(),
            resource_version: self.resource_version.clone(),
            finalizers: Vec::new(),
            restart_request: None,
            member: self.member.as_deref().map(in_set).map(Box::new),
            cron: self.cron.clone(),
            spec: Arc::new(Err(Vec::new())),
            status: Status {
                phase,
                reason,
                pod_name,
                node_name,
                total_restarts,
                heartbeat,
                pod,
                history,
                gates,
                conditions,
                ..Status::default()
            },
            unreadable_status: None,
            ..*self
        }
    }
}

impl RootView for AllocationView {
    type Status = Status;

    fn meta(&self) -> Meta<'_> {
        Meta {
            uid: &self.uid,
            resource_version: &self.resource_version,
            generation: self.generation,
            deleting: self.deleting,
        }
    }

    fn status(&self) -> &Status {
        &self.status
    }

    fn set_status(&mut self, status: Status) {
        self.status = status;
    }

    /// Without the tasks' events and checks, and without the settings of a pod that is stopping.
    fn shortened(status: &Status) -> Status {
        let mut status = status.clone();
        for task in &mut status.tasks {
            (task.events, task.checks) = Default::default();
        }
        if let Some(directive) = status.directive.as_mut().filter(|directive| directive.stop) {
            directive.settings.clear();
        }
        status
    }
}

fn finalizers(object: &Value) -> impl Iterator<Item = &str> {
    object["metadata"]["finalizers"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// Types a status, or names the field that is in the way.
fn read_status(status: &Value) -> Result<Status, String> {
    Option::<Status>::deserialize(status).map(Option::unwrap_or_default).map_err(|error| {
        let field = serde_path_to_error::deserialize::<_, Status>(status).err().map(|error| error.path().to_string());
        excerpt(&format!("status.{}: {error}", field.unwrap_or_default()), MESSAGE_LIMIT)
    })
}

/// Just enough of a status that cannot be read for its pod to keep its access to the API.
fn enough_for_rbac(status: &Value) -> Status {
    let record = |account: &str| {
        let record = json!({
            "serviceAccount": account, "ended": status["pod"]["ended"] == true, "type": "Service", "gracePeriod": 0,
            "uid": "", "leaseUID": "", "revision": "", "settings": "", "createdAt": WallTime::default(),
        });
        PodRecord::deserialize(record).ok()
    };
    let pod_name = status["podName"].as_str().unwrap_or_default().to_owned();
    Status { pod_name, pod: status["pod"]["serviceAccount"].as_str().and_then(record), ..Status::default() }
}
