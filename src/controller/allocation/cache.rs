//! All that the controller knows of Allocations and what surrounds them, and the snapshot of one. Pure.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::accounts::Accounts;
use super::decide::Snapshot;
use super::view::{AllocationView, ChildMeta, LeaseView, PodView};
use crate::base::Now;
use crate::base::rest::{Key, Request, Resource};
use crate::controller::runtime::{AnyStore, Expected, MemoryBudget, NameSet, Store, WatchEvent};
use crate::controller::witness::Roster;

pub struct Cache {
    pub allocations: Store<AllocationView>,
    pub pods: Store<PodView>,
    pub leases: Store<LeaseView>,
    pub accounts: Accounts,
    pub terminating_namespaces: NameSet,
    unreachable_nodes: NameSet,
    /// None if this process is no witness.
    pub roster: Option<Roster>,
}

impl Cache {
    pub fn new(budget: &MemoryBudget) -> Self {
        Self {
            allocations: Store::new(budget),
            pods: Store::new(budget),
            leases: Store::new(budget),
            accounts: Accounts::default(),
            terminating_namespaces: NameSet::new(|namespace| !namespace["metadata"]["deletionTimestamp"].is_null()),
            unreachable_nodes: NameSet::new(is_unreachable),
            roster: None,
        }
    }

    /// Takes in an event about nodes, namespaces or ServiceAccounts, and returns the Allocations that it affects.
    pub fn handle_event(&mut self, resource: Resource, namespace: Option<&str>, event: WatchEvent) -> Vec<Key> {
        if resource == Resource::NODE {
            let nodes = self.unreachable_nodes.handle_event(event);
            let on = |node: &String| {
                self.pods.iter().filter(|(_, pod)| pod.node == *node).map(|(key, _)| key.clone()).collect::<Vec<_>>()
            };
            nodes.iter().flat_map(on).collect()
        } else if resource == Resource::NAMESPACE {
            let namespaces = self.terminating_namespaces.handle_event(event);
            namespaces.iter().flat_map(|namespace| self.allocations.keys(Some(namespace))).collect()
        } else {
            self.accounts.handle_event(namespace, event);
            Vec::new()
        }
    }

    /// Advances the roster. Returns its requests, and the Allocations whose pods should have other witnesses.
    pub fn advance_roster(&mut self, now: Now) -> (Vec<Request>, Vec<Key>) {
        let Some(roster) = &mut self.roster else { return Default::default() };
        let tolerant = || self.allocations.iter().filter_map(|(key, it)| Some((key, it.status.live_witnesses()?)));
        let is_named =
            |id: &str| tolerant().flat_map(|(_, it)| &it.sets).flat_map(|set| &set.members).any(|it| it == id);
        let (requests, has_changed) = roster.advance(now, is_named);
        (requests, if has_changed { tolerant().map(|(key, _)| key.clone()).collect() } else { Vec::new() })
    }

    /// Tells the other stores and the accounts which pod an Allocation's status now names.
    pub fn follow_status(&mut self, key: &Key) {
        let status = self.allocations.get(key).map(|allocation| &allocation.status);
        let expected = || {
            let status = status.filter(|status| !status.pod_name.is_empty())?;
            Some(Expected { name: status.pod_name.clone(), is_live: status.pod.as_ref().is_some_and(|pod| !pod.ended) })
        };
        self.pods.expect(key, expected());
        self.leases.expect(key, expected());
        self.accounts.follow_status(key, status);
    }

    /// What is known of an Allocation, with no results of look-ups yet.
    pub fn snapshot(&self, key: &Key, allocation: &Arc<AllocationView>) -> Snapshot {
        let is_recorded =
            |pod: &&Arc<PodView>| allocation.status.pod.as_ref().is_some_and(|record| record.uid == pod.meta.uid);
        let pods: Vec<_> = self.pods.under(key).cloned().collect();
        let nodes = pods.iter().map(|pod| &pod.node);
        let is_tolerant = allocation.spec.as_ref().as_ref().is_ok_and(|spec| spec.outage_tolerance.is_some())
            || allocation.status.live_witnesses().is_some();
        Snapshot {
            witnesses: self.roster.as_ref().filter(|_| is_tolerant).map(Roster::witnesses).unwrap_or_default(),
            outage_ended_at: self.roster.as_ref().and_then(Roster::outage_ended_at),
            key: key.clone(),
            allocation: allocation.clone(),
            leases: self.leases.under(key).cloned().collect(),
            deleted_pod: self.pods.deleted_under(key).find(is_recorded).cloned(),
            unreachable_nodes: nodes.filter(|node| self.unreachable_nodes.contains(node)).cloned().collect(),
            namespace_terminating: self.terminating_namespaces.contains(&key.namespace),
            access_fault: self.accounts.fault(key, pods.iter().find(is_recorded).and_then(|pod| pod.meta.created_at)),
            gate_results: BTreeMap::new(),
            images: BTreeMap::new(),
            pods,
        }
    }

    /// Forgets the pods and Leases that were read by name and that no watch shows, since nothing would ever tell of
    /// their end. It spares the name in `except`, and returns whether it forgot any.
    pub fn forget_unwatched(&mut self, key: &Key, except: Option<&str>) -> bool {
        let name = |child: &ChildMeta| (child.is_unwatched && Some(&*child.name) != except).then(|| child.name.clone());
        let pods: Vec<_> = self.pods.under(key).filter_map(|pod| name(&pod.meta)).collect();
        let leases: Vec<_> = self.leases.under(key).filter_map(|lease| name(&lease.meta)).collect();
        pods.iter().for_each(|name| self.pods.lose_sight_of(key, name));
        leases.iter().for_each(|name| self.leases.lose_sight_of(key, name));
        pods.len() + leases.len() > 0
    }

    /// The Leases that are labelled with a name that no Allocation has, and that belong to no other.
    ///
    /// The Lease of a pod with heartbeats has no owner, so the garbage collector leaves it behind if the Allocation
    /// goes without the controller's help.
    pub fn orphaned_leases(&self, key: &Key) -> impl Iterator<Item = &ChildMeta> {
        // Its name label may have been changed. Its own name begins as its Allocation's does.
        let has_another_owner = move |lease: &ChildMeta| {
            let base = lease.name.rsplitn(3, '-').last().unwrap_or_default();
            let others = self.allocations.iter_from(key.sibling(base));
            let mut alike =
                others.take_while(|(other, _)| other.namespace == key.namespace && other.name.starts_with(base));
            alike.any(|(_, other)| other.uid == lease.allocation_uid)
        };
        let leases = self.leases.under(key).map(|lease| &lease.meta);
        leases.filter(move |lease| !lease.allocation_uid.is_empty() && !lease.deleting && !has_another_owner(lease))
    }
}

fn is_unreachable(node: &Value) -> bool {
    let mut conditions = node["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "Unknown")
}
