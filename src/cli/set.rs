//! An AllocationSet as the plugin reads it, which may be from a newer controller. Pure.

use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use super::allocation::{Stored, readable_fields};
use super::target::Target;
use crate::api::Reason;
use crate::api::set::{AllocationSet, RequestKind, SetRequest, SetStatus, controlling_set};

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = AllocationSet)]
#[serde(from = "Stored")]
pub struct Set {
    pub metadata: ObjectMeta,
    pub spec: Value,
    /// The status, less any field that this build cannot read.
    pub status: SetStatus,
    /// The status as it is stored, for `-o`.
    pub stored_status: Value,
}

impl From<Stored> for Set {
    fn from(Stored { metadata, spec, status: stored_status }: Stored) -> Self {
        Self { metadata, spec, status: readable_fields(&stored_status), stored_status }
    }
}

/// What replaces the stored object. The API server keeps the status.
impl Serialize for Set {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (version, kind) = (Self::api_version(&()), Self::kind(&()));
        json!({"apiVersion": version, "kind": kind, "metadata": self.metadata, "spec": self.spec}).serialize(serializer)
    }
}

impl Set {
    pub fn target(&self) -> Target {
        Target::Set(self.name_any())
    }

    /// Whether the status describes the present spec.
    pub fn is_observed(&self) -> bool {
        self.status.observed_generation >= self.metadata.generation.unwrap_or(0)
    }

    /// Whether the status describes the present spec and every request, since those change no generation.
    pub fn is_up_to_date(&self) -> bool {
        let is_settled = |kind| self.request_id(kind).is_none_or(|id| self.has_answered(kind, &id));
        // No request can mend a spec, and one that cannot be read keeps the controller from answering.
        self.is_observed()
            && (self.status.reason == Reason::InvalidSpec || RequestKind::ALL.into_iter().all(is_settled))
    }

    /// The ID in the annotation for this kind of request.
    pub fn request_id(&self, kind: RequestKind) -> Option<String> {
        Some(SetRequest::parse(kind, self.annotations().get(kind.annotation())?).ok()?.id)
    }

    pub fn has_answered(&self, kind: RequestKind, id: &str) -> bool {
        self.status.answer(kind).is_some_and(|last| last.id == id || last.earlier.iter().any(|earlier| earlier == id))
    }

    /// Whether this very set is the controlling owner of `object`. Labels alone may be a predecessor's, or a copy.
    pub fn controls(&self, object: &impl Resource) -> bool {
        owning_set(object).is_some_and(|(_, uid)| Some(uid) == self.metadata.uid)
    }

    /// The command line of one of `rollout`'s verbs for this set.
    pub fn rollout_command(&self, verb: &str) -> String {
        format!("kubectl alloc rollout {verb} {} -n {}", self.name_any(), self.namespace().unwrap_or_default())
    }
}

/// The name and the UID of the set that is the controlling owner of `object`.
pub fn owning_set(object: &impl Resource) -> Option<(String, String)> {
    let owned = json!({"metadata": {"ownerReferences": object.meta().owner_references}});
    controlling_set(&owned).map(|(name, uid)| (name.to_owned(), uid.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::cli::{replica, shop, shop_set};

    #[test]
    fn a_field_from_a_newer_controller_hides_no_other_and_is_kept_for_data() {
        let set = shop_set(json!({"status": {"promote": {"id": "1", "state": "Deferred"}}}));
        assert_eq!((set.status.promote, set.status.replicas), (None, 3));
        assert_eq!(set.stored_status["promote"]["state"], "Deferred");
    }

    #[test]
    fn a_set_controls_neither_a_predecessors_replica_nor_a_namesake() {
        assert!(shop_set(json!({})).controls(&replica(0, json!({}))));
        assert!(!shop_set(json!({"metadata": {"uid": "s2"}})).controls(&replica(0, json!({}))));
        assert!(!shop_set(json!({})).controls(&shop(json!({"metadata": {"name": "shop-0"}}))));
    }
}
