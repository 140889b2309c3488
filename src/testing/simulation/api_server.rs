//! The API server and the garbage collector: versions, preconditions, finalizers and graceful deletion.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::World;
use crate::api::{Problem, Status, ValidatedSpec};
use crate::base::Moment;
use crate::controller::pure::{Action, AllocationView, ChildMeta, Deletion, LeaseView, PodView};
use crate::podspec::LEASE_UID_ANNOTATION;

/// The name of an Allocation.
pub type Owner = &'static str;
pub type Spec = Arc<Result<ValidatedSpec, Vec<Problem>>>;

#[derive(Default)]
pub struct ApiServer {
    pub allocations: BTreeMap<Owner, Rc<AllocationView>>,
    pub pods: BTreeMap<String, StoredPod>,
    pub leases: BTreeMap<String, (Owner, Rc<LeaseView>)>,
    pub unreachable_nodes: BTreeSet<String>,
    pub down_until: Moment,
    /// Attempts by a controller, successful or not.
    pub writes: u64,
    version: u64,
}

pub struct StoredPod {
    pub owner: Owner,
    pub pod: Pod,
    pub view: Rc<PodView>,
    /// What it was built from, for the judge.
    pub spec: Spec,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Allocation,
    Pod,
    Lease,
}

#[derive(Clone)]
pub enum Object {
    Allocation(Rc<AllocationView>),
    Pod(Rc<PodView>),
    Lease(Rc<LeaseView>),
}

/// One version of an object, in an answer or in a watch.
#[derive(Clone)]
pub struct Sight {
    pub owner: Owner,
    pub object: Object,
    pub deleted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    /// A conflict, or no such object.
    Race,
    /// The request may or may not have taken effect.
    NoAnswer,
}

/// None means that the object is not there.
pub type Answer = Result<Option<Sight>, Failure>;

impl Object {
    pub fn kind(&self) -> Kind {
        match self {
            Object::Allocation(_) => Kind::Allocation,
            Object::Pod(_) => Kind::Pod,
            Object::Lease(_) => Kind::Lease,
        }
    }
}

impl ApiServer {
    /// It serves as a UID too.
    pub fn next_version(&mut self) -> String {
        self.version += 1;
        self.version.to_string()
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<Sight> {
        let (owner, object) = match kind {
            Kind::Allocation => {
                self.allocations.get_key_value(name).map(|(at, it)| (*at, Object::Allocation(it.clone())))
            }
            Kind::Pod => self.pods.get(name).map(|it| (it.owner, Object::Pod(it.view.clone()))),
            Kind::Lease => self.leases.get(name).map(|(owner, it)| (*owner, Object::Lease(it.clone()))),
        }?;
        Some(Sight { owner, object, deleted: false })
    }

    pub fn list(&self, kind: Kind) -> Vec<Sight> {
        let names: Vec<&str> = match kind {
            Kind::Allocation => self.allocations.keys().copied().collect(),
            Kind::Pod => self.pods.keys().map(String::as_str).collect(),
            Kind::Lease => self.leases.keys().map(String::as_str).collect(),
        };
        names.into_iter().filter_map(|name| self.get(kind, name)).collect()
    }

    pub fn pod(&self, child: &ChildMeta) -> Option<&StoredPod> {
        self.pods.get(&child.name).filter(|stored| stored.view.meta.uid == child.uid)
    }
}

impl World {
    fn announce(&mut self, owner: Owner, object: Object, deleted: bool) -> Answer {
        let sight = Sight { owner, object, deleted };
        self.tell_controllers(&sight);
        Ok(Some(sight))
    }

    pub fn store_allocation(&mut self, owner: Owner, mut allocation: AllocationView) -> Answer {
        allocation.version = self.api.next_version();
        let is_gone = allocation.deleting && allocation.finalizers.is_empty();
        let allocation = Rc::new(allocation);
        if is_gone {
            self.api.allocations.remove(owner);
            let uid = allocation.uid.clone();
            self.soon(move |world| world.collect_garbage(&uid));
        } else {
            self.api.allocations.insert(owner, allocation.clone());
            self.tell_supervisors(owner, &allocation);
        }
        self.announce(owner, Object::Allocation(allocation), is_gone)
    }

    /// With a version, by compare-and-swap.
    pub fn change_allocation(
        &mut self,
        owner: Owner,
        version: Option<&str>,
        change: impl FnOnce(&mut AllocationView),
    ) -> Answer {
        let stored = self.api.allocations.get(owner).filter(|it| version.is_none_or(|version| it.version == version));
        let mut allocation = AllocationView::clone(stored.ok_or(Failure::Race)?);
        change(&mut allocation);
        self.store_allocation(owner, allocation)
    }

    pub fn collect_garbage(&mut self, allocation_uid: &str) {
        let pods = self.api.pods.values().map(|stored| stored.view.meta.clone());
        for pod in pods.filter(|pod| pod.allocation_uid == allocation_uid).collect::<Vec<_>>() {
            let _ = self.delete_pod(&pod, Deletion::Graceful);
        }
        let leases = self.api.leases.values().map(|(_, lease)| lease.meta.clone());
        for lease in leases.filter(|lease| lease.allocation_uid == allocation_uid).collect::<Vec<_>>() {
            let _ = self.delete_lease(&lease, false);
        }
    }

    pub fn change_pod(&mut self, child: &ChildMeta, change: impl FnOnce(&mut Pod)) -> Answer {
        self.api.pod(child).ok_or(Failure::Race)?;
        let version = self.api.next_version();
        let stored = self.api.pods.get_mut(&child.name).ok_or(Failure::Race)?;
        change(&mut stored.pod);
        stored.pod.metadata.resource_version = Some(version);
        stored.view = Rc::new(PodView::new(&stored.pod));
        let (owner, view) = (stored.owner, stored.view.clone());
        if view.meta.forced {
            self.api.pods.remove(&child.name);
        }
        self.announce(owner, Object::Pod(view.clone()), view.meta.forced)
    }

    pub fn delete_pod(&mut self, child: &ChildMeta, how: Deletion) -> Answer {
        let StoredPod { pod, view, .. } = self.api.pod(child).ok_or(Failure::Race)?;
        let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
        let grace = match how {
            Deletion::IfUnchanged if view.meta.version != child.version => return Err(Failure::Race),
            _ if view.node.is_empty() || matches!(phase, Some("Succeeded" | "Failed")) => Some(0),
            Deletion::Forced => Some(0),
            Deletion::OneSecond => Some(1),
            _ => pod.spec.as_ref().and_then(|spec| spec.termination_grace_period_seconds),
        };
        let now = Time(self.clock().wall.0);
        self.tell_kubelet(child);
        self.change_pod(child, |pod| {
            pod.metadata.deletion_timestamp.get_or_insert(now);
            pod.metadata.deletion_grace_period_seconds =
                pod.metadata.deletion_grace_period_seconds.into_iter().chain(grace).min();
        })
    }

    pub fn store_lease(&mut self, owner: Owner, mut lease: LeaseView) -> Answer {
        lease.meta.version = self.api.next_version();
        let lease = Rc::new(lease);
        self.api.leases.insert(lease.meta.name.clone(), (owner, lease.clone()));
        self.announce(owner, Object::Lease(lease), false)
    }

    pub fn delete_lease(&mut self, child: &ChildMeta, if_unchanged: bool) -> Answer {
        let (owner, lease) = self.api.leases.get(&child.name).ok_or(Failure::Race)?;
        if lease.meta.uid != child.uid || (if_unchanged && lease.meta.version != child.version) {
            return Err(Failure::Race);
        }
        let (owner, mut lease) = (*owner, LeaseView::clone(lease));
        self.api.leases.remove(&child.name);
        lease.meta.version = self.api.next_version();
        self.announce(owner, Object::Lease(Rc::new(lease)), true).map(|_| None)
    }

    pub fn write_status(&mut self, owner: Owner, version: &str, status: Status) -> Answer {
        self.api.writes += 1;
        let answer = self.change_allocation(owner, Some(version), |allocation| allocation.status = status);
        if answer.is_ok() {
            self.judge_status(owner);
        }
        answer
    }

    /// Carries out a controller's request.
    pub fn perform(&mut self, owner: Owner, seen: &AllocationView, action: Action) -> Answer {
        self.api.writes += 1;
        match action {
            Action::SetFinalizers(new) => self.change_allocation(owner, Some(&seen.version), |it| it.finalizers = new),
            Action::CreatePod(pod) => self.create_pod(owner, *pod, seen.spec.clone()),
            Action::CreateLease(lease) => self.create_lease(owner, *lease),
            Action::Ungate { pod, lease_uid } => {
                self.schedule(pod.clone());
                self.change_pod(&pod, |pod| {
                    pod.metadata.annotations.get_or_insert_default().insert(LEASE_UID_ANNOTATION.into(), lease_uid);
                    pod.spec.get_or_insert_default().scheduling_gates = None;
                })
            }
            Action::PatchMetadata { pod, labels, annotations } => self.change_pod(&pod, |pod| {
                merge(pod.metadata.labels.get_or_insert_default(), labels);
                merge(pod.metadata.annotations.get_or_insert_default(), annotations);
            }),
            Action::SetActiveDeadline(pod) => {
                self.tell_kubelet(&pod);
                self.change_pod(&pod, |pod| pod.spec.get_or_insert_default().active_deadline_seconds = Some(1))
            }
            Action::DeletePod(pod, how) => self.delete_pod(&pod, how),
            Action::DeleteLease(lease) => self.delete_lease(&lease, false),
            Action::RevokeLease(lease) => self.delete_lease(&lease, true),
            Action::ConfirmSilence { lease, .. } => Ok(self.api.get(Kind::Lease, &lease)),
        }
    }

    fn create_pod(&mut self, owner: Owner, mut pod: Pod, spec: Spec) -> Answer {
        let name = pod.metadata.name.clone().unwrap_or_default();
        if self.api.pods.contains_key(&name) {
            return Err(Failure::Race);
        }
        pod.metadata.uid = Some(self.api.next_version());
        pod.metadata.resource_version.clone_from(&pod.metadata.uid);
        let view = Rc::new(PodView::new(&pod));
        self.api.pods.insert(name, StoredPod { owner, pod, view: view.clone(), spec });
        self.collect_if_orphaned(owner, &view.meta);
        self.announce(owner, Object::Pod(view), false)
    }

    fn create_lease(&mut self, owner: Owner, lease: Lease) -> Answer {
        let mut lease = LeaseView::new(&lease);
        if self.api.leases.contains_key(&lease.meta.name) {
            return Err(Failure::Race);
        }
        lease.meta.uid = self.api.next_version();
        self.collect_if_orphaned(owner, &lease.meta);
        self.store_lease(owner, lease)
    }

    fn collect_if_orphaned(&mut self, owner: Owner, child: &ChildMeta) {
        let uid = child.allocation_uid.clone();
        if self.api.allocations.get(owner).is_none_or(|allocation| allocation.uid != uid) {
            self.soon(move |world| world.collect_garbage(&uid));
        }
    }
}

fn merge(map: &mut BTreeMap<String, String>, patch: BTreeMap<String, Option<String>>) {
    for (key, value) in patch {
        match value {
            Some(value) => map.insert(key, value),
            None => map.remove(&key),
        };
    }
}
