//! What people do to the cluster, and what they can see of it.

use std::sync::Arc;

use serde_json::Value;

use super::World;
use super::api_server::Owner;
use super::world::{NODES, SUBJECT};
use crate::api::{self, Status};
use crate::base::Millis;
use crate::controller::pure::{AllocationView, Deletion};
use crate::kstatus::GateResult;

/// How long a node is silent before it is marked unreachable.
const NODE_MONITOR_GRACE: Millis = Millis::seconds(6);

impl World {
    /// Creates or edits an Allocation, and returns whether the spec is valid.
    pub fn apply_as(&mut self, owner: Owner, spec: &Value) -> bool {
        self.trace(|| format!("APPLY {owner}: {spec}"));
        let spec = Arc::new(api::check(owner, spec));
        let edited =
            self.change_allocation(owner, None, |it| (it.generation, it.spec) = (it.generation + 1, spec.clone()));
        if edited.is_err() {
            let allocation = AllocationView {
                uid: self.api.next_version(),
                version: String::new(),
                generation: 1,
                deleting: false,
                finalizers: Vec::new(),
                restart_request: None,
                spec: spec.clone(),
                status: Status::default(),
            };
            let _ = self.store_allocation(owner, allocation);
        }
        spec.is_ok()
    }

    pub fn apply(&mut self, spec: &Value) -> bool {
        self.apply_as(SUBJECT, spec)
    }

    /// Fails if an invariant breaks meanwhile.
    #[track_caller]
    pub fn wait(&mut self, seconds: u64) {
        self.pass(Millis::seconds(seconds));
        assert_eq!(self.violation, None);
    }

    pub fn status(&self) -> &Status {
        &self.api.allocations[SUBJECT].status
    }

    pub fn request_restart(&mut self, request: &str) {
        let _ = self.change_allocation(SUBJECT, None, |it| it.restart_request = Some(request.into()));
    }

    pub fn delete_allocation(&mut self) {
        let _ = self.change_allocation(SUBJECT, None, |allocation| allocation.deleting = true);
    }

    pub fn set_awaited(&mut self, name: &str, gate_result: GateResult) {
        self.trace(|| format!("object {name} is {gate_result:?}"));
        self.ever_open.extend(matches!(gate_result, GateResult::Open(_)).then(|| name.to_owned()));
        self.awaited.insert(name.into(), gate_result);
        (0..self.controllers.len()).for_each(|term| self.soon(move |world| world.answer_wants(term, SUBJECT)));
    }

    /// The subject's latest pod that has reached a node.
    pub fn latest_pod(&self) -> Option<usize> {
        self.sandboxes.iter().rposition(|sandbox| sandbox.owner == SUBJECT)
    }

    pub fn evict(&mut self, id: usize, how: Deletion) {
        let pod = self.sandboxes[id].pod.clone();
        self.sandboxes[id].was_forced |= self.delete_pod(&pod, how).is_ok() && how == Deletion::Forced;
    }

    pub fn cut_off_node(&mut self, node: usize, span: Millis) {
        self.cut_until[node] = self.cut_until[node].max(self.now + span);
        for delay in [NODE_MONITOR_GRACE.min(span), span] {
            self.after(delay, move |world| {
                let nodes = &mut world.api.unreachable_nodes;
                let is_cut = world.now < world.cut_until[node];
                if if is_cut { nodes.insert(NODES[node].into()) } else { nodes.remove(NODES[node]) } {
                    world.tell_controllers_of_nodes();
                }
            });
        }
    }
}
