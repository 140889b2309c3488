//! What is kept of an Allocation, and what that weighs.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Volume;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{self, Count, PodRecord, Problem, RESTART_ANNOTATION, Status, ValidatedSpec, ValidatedTask};
use crate::base::{WallTime, excerpt};
use crate::protocol::MESSAGE_LIMIT;

/// Far longer than any request that can be read.
const LONGEST_REQUEST: usize = 1024;

#[derive(Clone, Debug)]
pub struct AllocationView {
    pub uid: String,
    pub version: String,
    pub generation: i64,
    pub deleting: bool,
    pub finalizers: Vec<String>,
    pub restart_request: Option<String>,
    pub spec: Arc<Result<ValidatedSpec, Vec<Problem>>>,
    pub status: Status,
}

impl AllocationView {
    /// Nothing in the object can make this fail. `earlier` saves checking a spec that has not changed.
    pub fn new(object: &DynamicObject, earlier: Option<&Self>) -> Self {
        let view = Self::unchecked(object);
        let spec = match earlier {
            Some(earlier) if earlier.uid == view.uid && earlier.generation == view.generation => earlier.spec.clone(),
            _ => Arc::new(api::check(&object.name_any(), &object.data["spec"])),
        };
        Self { spec, ..view }
    }

    /// With no spec.
    pub fn unchecked(object: &DynamicObject) -> Self {
        let request = object.annotations().get(RESTART_ANNOTATION);
        Self {
            uid: object.uid().unwrap_or_default(),
            version: object.resource_version().unwrap_or_default(),
            generation: object.metadata.generation.unwrap_or_default(),
            deleting: object.metadata.deletion_timestamp.is_some(),
            finalizers: object.finalizers().to_vec(),
            restart_request: request.map(|text| text[..text.floor_char_boundary(LONGEST_REQUEST)].to_owned()),
            spec: Arc::new(Err(Vec::new())),
            status: read_status(object).unwrap_or_else(|_| grant_of(&object.data["status"])),
        }
    }

    /// About how many bytes the object's view takes. Typed, a mapping has room for every field that it might have.
    pub fn weight(object: &DynamicObject) -> usize {
        let weigh = |value: &Value, each_object: usize| {
            let Count { values, objects } = Count::of(value);
            api::stored_bytes(value) + 32 * values + each_object * objects
        };
        let (spec, length) = (&object.data["spec"], |list: &Value| list.as_array().map_or(0, Vec::len));
        let lists =
            length(&spec["pod"]["volumes"]) * size_of::<Volume>() + length(&spec["tasks"]) * size_of::<ValidatedTask>();
        let spec = if api::check_size(spec).is_ok() { weigh(spec, 320) + lists } else { 0 };
        spec + weigh(&object.data["status"], 32) + object.finalizers().iter().map(|it| it.len() + 64).sum::<usize>()
    }

    /// With only what the queue, the grants and the metrics read.
    pub fn without_details(&self) -> Self {
        let Status { phase, pod_name, node_name, heartbeat, pod, mut history, mut gates, .. } = self.status.clone();
        history.drain(..history.len().saturating_sub(1));
        history.iter_mut().for_each(|ended| ended.message = String::new());
        gates.iter_mut().for_each(|gate| (gate.task, gate.object, gate.message) = Default::default());
        Self {
            uid: self.uid.clone(),
            version: self.version.clone(),
            generation: self.generation,
            deleting: self.deleting,
            finalizers: Vec::new(),
            restart_request: None,
            spec: Arc::new(Err(Vec::new())),
            status: Status { phase, pod_name, node_name, heartbeat, pod, history, gates, ..Status::default() },
        }
    }
}

/// Fails, and names the field, on a status such as a later version might write.
pub fn read_status(object: &DynamicObject) -> Result<Status, String> {
    let status = &object.data["status"];
    Option::<Status>::deserialize(status).map(Option::unwrap_or_default).map_err(|error| {
        let field = serde_path_to_error::deserialize::<_, Status>(status).err().map(|it| it.path().to_string());
        excerpt(&format!("status.{}: {error}", field.unwrap_or_default()), MESSAGE_LIMIT)
    })
}

/// Just enough of a status that cannot be read for its pod to keep its grant.
fn grant_of(status: &Value) -> Status {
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
