//! What people do to the cluster, and what they can see of it.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::api::ALLOCATION;
use super::sandbox::Owner;
use super::world::{NODES, SUBJECT, World};
use crate::api::{self, RESTART_ANNOTATION, Status};
use crate::base::Millis;
use crate::base::rest::{Key, Preconditions, Resource, Verb};
use crate::kstatus::GateResult;

/// How long a node is silent before it is marked unreachable.
const NODE_MONITOR_GRACE: Millis = Millis::seconds(6);

impl World {
    pub fn allocation(&self, owner: Owner) -> Option<&Value> {
        self.api.get(ALLOCATION, &owner.key()).map(AsRef::as_ref)
    }

    /// Creates or edits an Allocation, and returns whether the spec is valid.
    pub fn apply_as(&mut self, owner: Owner, spec: &Value) -> bool {
        self.trace(|| format!("APPLY {}: {spec}", owner.key()));
        let validated = api::check(owner.name, spec).ok().map(Rc::new);
        self.specs.push((owner, validated.clone()));
        let verb = match self.allocation(owner) {
            Some(old) => {
                Verb::Update(Value::from_iter([("metadata", old["metadata"].clone()), ("spec", spec.clone())]))
            }
            None => Verb::Create(Value::from_iter([("spec", spec.clone())])),
        };
        self.call(ALLOCATION, owner.key(), verb).unwrap();
        validated.is_some()
    }

    pub fn apply(&mut self, spec: &Value) -> bool {
        self.apply_as(SUBJECT, spec)
    }

    /// Lets time pass, and reads the subject's status. It fails if an invariant breaks meanwhile.
    #[track_caller]
    pub fn wait(&mut self, seconds: u64) {
        self.pass(Millis::seconds(seconds));
        assert_eq!(self.violation, None);
        let status = self.allocation(SUBJECT).and_then(|allocation| allocation.get("status"));
        self.status = status.map(|status| Status::deserialize(status).unwrap()).unwrap_or_default();
    }

    /// Patches an object, if it exists.
    pub fn patch(&mut self, resource: Resource, key: Key, patch: Value) {
        _ = self.call(resource, key, Verb::MergePatch(patch));
    }

    pub fn request_restart_of(&mut self, owner: Owner, request: &str) {
        self.patch(ALLOCATION, owner.key(), json!({"metadata": {"annotations": {RESTART_ANNOTATION: request}}}));
    }

    pub fn request_restart(&mut self, request: &str) {
        self.request_restart_of(SUBJECT, request);
    }

    /// Deletes whatever has this name, if anything does.
    pub fn delete_by_name(&mut self, resource: Resource, key: Key) {
        _ = self.call(resource, key, Verb::Delete { preconditions: Preconditions::default(), grace_seconds: None });
    }

    pub fn delete_allocation(&mut self) {
        self.delete_by_name(ALLOCATION, SUBJECT.key());
    }

    pub fn set_awaited(&mut self, name: &str, result: GateResult) {
        self.trace(|| format!("object {name} is {result:?}"));
        self.ever_open.extend(matches!(result, GateResult::Open(_)).then(|| name.to_owned()));
        self.awaited.insert(name.into(), result);
        (0..self.replicas.len()).for_each(|term| self.soon(move |world| world.look_up(term, SUBJECT.key())));
    }

    pub fn evict(&mut self, id: usize) {
        self.delete(Resource::POD, self.sandboxes[id].key.clone(), &self.sandboxes[id].uid.clone(), None);
    }

    pub fn force_delete(&mut self, id: usize) {
        let (key, uid) = (self.sandboxes[id].key.clone(), self.sandboxes[id].uid.clone());
        self.sandboxes[id].was_forced |= self.delete(Resource::POD, key, &uid, Some(0));
    }

    pub fn cut_off_node(&mut self, node: usize, span: Millis) {
        self.cut_until[node] = self.cut_until[node].max(self.now + span);
        for delay in [NODE_MONITOR_GRACE.min(span), span] {
            self.after(delay, move |world| {
                let (key, status) =
                    (Key::new("", NODES[node]), if world.now < world.cut_until[node] { "Unknown" } else { "True" });
                _ = world.call(Resource::NODE, key.clone(), Verb::Create(json!({})));
                world.patch(
                    Resource::NODE,
                    key,
                    json!({"status": {"conditions": [{"type": "Ready", "status": status}]}}),
                );
            });
        }
    }
}
