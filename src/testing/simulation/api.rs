//! The way to the fake API server, and those who watch it: the garbage collector, the kubelets, the controllers.

use std::sync::Arc;

use serde_json::Value;

use super::world::World;
use crate::base::rest::{Error, Key, Preconditions, Request, Resource, Verb};
use crate::controller::allocation::view::AllocationView;
use crate::controller::runtime::View;

pub const ALLOCATION: Resource = AllocationView::RESOURCE;

/// The UID of an object.
pub fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}

/// The reference to an object's owner, which is null if it has none.
pub fn owner_reference(object: &Value) -> &Value {
    &object["metadata"]["ownerReferences"][0]
}

impl World {
    /// Hands a request to the API server, and tells its watchers what has changed.
    pub fn call(&mut self, resource: Resource, key: Key, verb: Verb) -> Result<Arc<Value>, Error> {
        if !matches!(verb, Verb::Get) {
            self.api.now = self.clock().wall;
        }
        let is_creation = matches!(verb, Verb::Create(_));
        let response = self.api.serve(Request { resource, key, verb });
        for change in std::mem::take(&mut self.api.changes) {
            self.tell_controllers(&change);
            match change.resource {
                ALLOCATION if change.is_deleted => self.collect_garbage(uid(&change.object)),
                ALLOCATION => {
                    self.judge_status(&change.key, &change.object);
                    self.tell_supervisors(&change.key, &change.object);
                }
                Resource::POD => self.pod_changed(&change),
                _ => {}
            }
            if is_creation && let Some(owner_uid) = owner_reference(&change.object)["uid"].as_str() {
                let mut allocations = self.api.list(ALLOCATION, None);
                let has_owner = allocations.any(|(_, allocation)| uid(allocation) == owner_uid);
                drop(allocations);
                if !has_owner {
                    self.collect_garbage(owner_uid);
                }
            }
        }
        response
    }

    /// Deletes the object with this UID. No grace period means its own.
    pub fn delete(&mut self, resource: Resource, key: Key, uid: &str, grace_seconds: Option<u32>) -> bool {
        self.call(resource, key, Verb::Delete { preconditions: Preconditions::same_object(uid), grace_seconds }).is_ok()
    }

    /// Soon deletes what the Allocation with this UID owns.
    pub fn collect_garbage(&mut self, owner_uid: &str) {
        let owner_uid = owner_uid.to_owned();
        self.soon(move |world| {
            for resource in [Resource::POD, Resource::LEASE] {
                let owned =
                    world.api.list(resource, None).filter(|(_, child)| owner_reference(child)["uid"] == owner_uid);
                for (key, uid) in owned.map(|(key, child)| (key.clone(), uid(child).to_owned())).collect::<Vec<_>>() {
                    world.delete(resource, key, &uid, None);
                }
            }
        });
    }
}
