//! The way to the fake API server, and those who watch it: the garbage collector, the kubelets, the controllers.

use std::sync::Arc;

use serde_json::{Value, json};

use super::world::World;
use crate::base::rest::{Error, Key, Preconditions, Request, Resource, Verb};
use crate::controller::allocation::view::AllocationView;
use crate::controller::cron::CronView;
use crate::controller::runtime::View;
use crate::controller::set::SetView;

pub const ALLOCATION: Resource = AllocationView::RESOURCE;
const SET: Resource = SetView::RESOURCE;
const CRON: Resource = CronView::RESOURCE;

/// The UID of an object.
pub fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}

/// The reference to an object's first owner, which is null if it has none.
pub fn owner_reference(object: &Value) -> &Value {
    &object["metadata"]["ownerReferences"][0]
}

fn owner_uids(object: &Value) -> impl Iterator<Item = &str> {
    object["metadata"]["ownerReferences"].as_array().into_iter().flatten().filter_map(|owner| owner["uid"].as_str())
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
            if change.resource == ALLOCATION {
                self.note_member(&change);
            }
            match change.resource {
                ALLOCATION | SET | CRON if change.is_deleted => self.collect_garbage(uid(&change.object)),
                ALLOCATION => {
                    self.judge_status(&change.key, &change.object);
                    self.tell_supervisors(&change.key, &change.object);
                }
                CRON => self.judge_cron_status(&change.object),
                Resource::POD => self.pod_changed(&change),
                _ => {}
            }
            if is_creation || change.resource == Resource::CLAIM {
                for gone in Vec::from_iter(owner_uids(&change.object).filter(|owner| !self.has_owner(owner))) {
                    self.collect_garbage(gone);
                }
            }
        }
        response
    }

    /// Deletes the object with this UID. No grace period means its own.
    pub fn delete(&mut self, resource: Resource, key: Key, uid: &str, grace_seconds: Option<u32>) -> bool {
        self.call(resource, key, Verb::Delete { preconditions: Preconditions::same_object(uid), grace_seconds }).is_ok()
    }

    fn has_owner(&self, owner_uid: &str) -> bool {
        [ALLOCATION, SET, CRON]
            .into_iter()
            .any(|kind| self.api.list(kind, None).any(|(_, owner)| uid(owner) == owner_uid))
    }

    /// Soon deletes what the object with this UID owns. Whatever has another owner only loses this one.
    pub fn collect_garbage(&mut self, owner_uid: &str) {
        let owner_uid = owner_uid.to_owned();
        self.soon(move |world| {
            for resource in [Resource::POD, Resource::LEASE, ALLOCATION, Resource::CONTROLLER_REVISION, Resource::CLAIM]
            {
                let owned = world.api.list(resource, None).filter(|(_, it)| owner_uids(it).any(|it| it == owner_uid));
                for (key, child) in Vec::from_iter(owned.map(|(key, child)| (key.clone(), child.clone()))) {
                    let mut others = child["metadata"]["ownerReferences"].as_array().cloned().unwrap_or_default();
                    others
                        .retain(|it| it["uid"] != owner_uid && world.has_owner(it["uid"].as_str().unwrap_or_default()));
                    if others.is_empty() {
                        world.delete(resource, key, uid(&child), None);
                    } else {
                        let patch = json!({"metadata": {"ownerReferences": others}});
                        _ = world.call(resource, key, Verb::MergePatch(patch));
                    }
                }
            }
        });
    }
}
