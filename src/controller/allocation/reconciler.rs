//! Allocations as a [`Kind`]: what feeds [`decide`], and what the responses to its actions mean. Pure.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::cache::Cache;
use super::claim_epochs::{self, Inherited};
use super::create::{CreationProgress, PodCreation};
use super::decide::{self, Action, Deletion, Refusal, Snapshot, Wants, decide};
use super::lanes::{AllocationLane, FailoverThrottle};
use super::live_read::ConfirmedDeleted;
use super::lookups::Lookups;
use super::metrics::AllocationMetrics;
use super::operation::Operation;
use super::requests::request;
use super::view::{AllocationView, Owner};
use super::volume_release::{ReleaseProgress, VolumeRelease};
use crate::api::{ALLOCATION_UID_LABEL, Status};
use crate::base::rest::{Error, ErrorKind, Key, Request, Resource, Verb};
use crate::base::{Backoff, Now, RateLimiter};
use crate::controller::runtime::{AnyStore, Event, Kind, MemoryBudget, Reaction, Store, View, Writes};
use crate::podspec::SupervisorConfig;

/// How often a recorded pod or Lease that no watch shows, since it lacks our label, is read again.
const UNWATCHED_PERIOD: Duration = Duration::from_secs(2);
/// How many Leases of an Allocation that is gone are deleted in one reconcile.
const MOST_ORPHANS: usize = 8;
/// An Allocation may send this many Events at once, and then one in each [`EVENT_GAP`].
const EVENT_BURST: u32 = 100;
const EVENT_GAP: Duration = Duration::from_secs(2);

pub struct Allocations {
    pub cache: Cache,
    lookups: Box<dyn Lookups>,
    supervisor: SupervisorConfig,
    /// The CSI drivers whose volumes may be released from a fenced pod's node.
    release_drivers: Vec<String>,
    throttle: FailoverThrottle,
    metrics: AllocationMetrics,
}

/// What is remembered of an Allocation between decisions.
#[derive(Default)]
pub struct Remembered {
    memory: decide::Memory,
    wants: Wants,
    deleted: ConfirmedDeleted,
    inherited: Inherited,
    /// The last Warning about a status that cannot be read.
    unreadable_status: Option<Arc<str>>,
    event_limiter: RateLimiter,
    throttle_limiter: RateLimiter,
}

impl Allocations {
    pub fn new(
        budget: &MemoryBudget,
        lookups: Box<dyn Lookups>,
        supervisor: SupervisorConfig,
        release_drivers: Vec<String>,
        metrics: AllocationMetrics,
    ) -> Self {
        Self {
            cache: Cache::new(budget),
            lookups,
            supervisor,
            release_drivers,
            throttle: FailoverThrottle::default(),
            metrics,
        }
    }

    /// Decides with the results of the look-ups so far, and asks for those that the decision wants.
    fn decide_with_lookups(&mut self, seen: &mut Snapshot, remembered: &mut Remembered, now: Now) -> decide::Decision {
        let (key, spec) = (seen.key.clone(), seen.allocation.spec.clone());
        let spec = spec.as_ref().as_ref().ok();
        let deferred = |lookups: &dyn Lookups| lookups.deferred_gate_results(&key, spec?);
        seen.gate_results = deferred(&*self.lookups).unwrap_or_else(|| self.lookups.gate_results(&key));
        seen.images = self.lookups.images(&key);
        let decision = decide(seen, &mut remembered.memory, &self.supervisor, now);
        // Until a status is written, what was wanted may be needed again for the same decision.
        let is_settled = decision.status.is_none() && decision.actions.is_empty();
        if !is_settled && decision.wants.is_within(&remembered.wants) {
            return decision;
        }
        self.lookups.want(&key, spec, &decision.wants);
        remembered.wants.clone_from(&decision.wants);
        let Some(deferred) = deferred(&*self.lookups) else { return decision };
        remembered.wants.gates.clear();
        if deferred == seen.gate_results {
            return decision;
        }
        // Again, so that the status says why the gates are not watched.
        seen.gate_results = deferred;
        decide(seen, &mut remembered.memory, &self.supervisor, now)
    }
}

impl Kind for Allocations {
    type View = AllocationView;
    type Operation = Operation;
    type Memory = Remembered;
    type Lane = AllocationLane;

    fn objects(&self) -> &Store<AllocationView> {
        &self.cache.allocations
    }

    fn stores(&mut self) -> impl Iterator<Item = &mut dyn AnyStore> {
        let Cache { allocations, pods, leases, .. } = &mut self.cache;
        [allocations as &mut dyn AnyStore, pods, leases].into_iter()
    }

    fn decide(
        &mut self,
        key: &Key,
        allocation: &Arc<AllocationView>,
        remembered: &mut Remembered,
        now: Now,
    ) -> Writes<Self> {
        let warned_of = std::mem::replace(&mut remembered.unreadable_status, allocation.unreadable_status.clone());
        if let Some(why) = &allocation.unreadable_status {
            let is_news = warned_of.as_ref() != Some(why);
            return Writes { events: Vec::from_iter(is_news.then(|| unreadable_status(why))), ..Writes::default() };
        }
        match remembered.inherited.epoch(allocation) {
            Ok(0) => {}
            Ok(epoch) => return Writes { status: Some(Status { epoch, ..Status::default() }), ..Writes::default() },
            Err(reads) => {
                return Writes { operations: reads.into_iter().map(Operation::Claim).collect(), ..Writes::default() };
            }
        }
        self.cache.forget_unwatched(key, Some(&allocation.status.pod_name));
        let mut seen = self.cache.snapshot(key, allocation);
        if let Some(read) = remembered.deleted.needed_read(&seen) {
            return Writes { operations: vec![Operation::LiveRead(read)], ..Writes::default() };
        }
        let decide::Decision { status, actions, wake_at, wants } = self.decide_with_lookups(&mut seen, remembered, now);
        if let Some(roster) = self.cache.roster.as_mut().filter(|_| wants.testimony) {
            roster.want_testimony();
        }
        let mut decision = Writes { wake_at, ..Writes::default() };
        if status.is_none() && actions.is_empty() && self.cache.forget_unwatched(key, None) {
            decision.wake_at = wake_at.into_iter().chain([now.moment + UNWATCHED_PERIOD]).min();
        }
        for action in actions {
            let seen = allocation.clone();
            match action {
                Action::CreatePod(pod) => {
                    decision.operations.push(Operation::CreatePod(Box::new(PodCreation::new(
                        *pod,
                        seen,
                        &remembered.memory,
                    ))));
                }
                Action::ReleaseDisk(disk) => decision.operations.push(Operation::Release(VolumeRelease::new(disk))),
                Action::SetFinalizers(_) => {
                    if seen.deleting {
                        decision.operations.extend(claim_epochs::record(&seen).into_iter().map(Operation::Claim));
                    }
                    decision.final_operations.push(Operation::Act(action, seen));
                }
                _ => decision.operations.push(Operation::Act(action, seen)),
            }
        }
        Writes { status, ..decision }
    }

    fn request(&self, key: &Key, operation: &Operation) -> Request {
        let get = |resource, name: &str| Request { resource, key: key.sibling(name), verb: Verb::Get };
        match operation {
            Operation::Act(action, seen) => {
                // A status written since is our own. The resourceVersion need only guard the others' finalizers.
                let latest = self.cache.allocations.get(key);
                let latest = latest.filter(|latest| latest.uid == seen.uid && latest.finalizers == seen.finalizers);
                request(key, &latest.unwrap_or(seen).resource_version, action)
            }
            Operation::CreatePod(creation) => creation.request(key),
            Operation::CheckNameHolder { resource, name, .. } => get(*resource, name),
            Operation::LiveRead(read) => get(read.resource, &read.name),
            Operation::ReadAllocation { .. } => get(AllocationView::RESOURCE, &key.name),
            Operation::DeleteOrphan(lease) => request(key, "", &Action::DeleteLease(lease.clone())),
            Operation::DeleteStray(pod) => request(key, "", &Action::DeletePod(pod.clone(), Deletion::Graceful)),
            Operation::Claim(claim) => claim.request(key),
            Operation::Release(release) => release.request(key),
        }
    }

    fn handle_response(
        &mut self,
        key: &Key,
        operation: Operation,
        response: Result<Option<&Value>, Error>,
        Remembered { memory, deleted, inherited, .. }: &mut Remembered,
        now: Now,
    ) -> Result<Vec<Operation>, Error> {
        // A refusal is the user's to see, so it goes to the next decision and is no error.
        let mut refuse = |seen: &AllocationView, refusal| memory.creation_refused(seen.generation, refusal, now.moment);
        let mut next = Vec::new();
        match operation {
            Operation::CreatePod(mut creation) => {
                let seen = creation.seen.clone();
                match creation.handle_response(response.map(|object| object.unwrap_or(&Value::Null))) {
                    CreationProgress::Continues => next.push(Operation::CreatePod(creation)),
                    CreationProgress::Created => {}
                    CreationProgress::Refused(refusal) => refuse(&seen, refusal),
                    CreationProgress::Altered(refusal, pod) => {
                        refuse(&seen, refusal);
                        next.push(Operation::Act(Action::DeletePod(pod, Deletion::Graceful), seen));
                    }
                    CreationProgress::NameInUse { name, message } => {
                        next.push(Operation::CheckNameHolder { resource: Resource::POD, name, message, seen });
                    }
                }
            }
            Operation::Act(Action::CreateLease(lease), seen) => match response
                .map_err(|error| (error.kind, error.message))
            {
                Ok(_) => {}
                Err((ErrorKind::Conflict, message)) => {
                    let name = lease.metadata.name.unwrap_or_default();
                    next.push(Operation::CheckNameHolder { resource: Resource::LEASE, name, message, seen });
                }
                Err((ErrorKind::Invalid | ErrorKind::Denied, message)) => refuse(&seen, Refusal::LeaseDenied(message)),
                Err((ErrorKind::NotFound | ErrorKind::Other, message)) => refuse(&seen, Refusal::Failed(message)),
            },
            Operation::CheckNameHolder { resource, name, message, seen } => {
                if response?.is_some_and(|holder| holder["metadata"]["labels"][ALLOCATION_UID_LABEL] != seen.uid) {
                    refuse(&seen, Refusal::NameTaken(message));
                    for store in self.stores().filter(|store| store.resource() == resource) {
                        store.forget(key, &name, store.seq());
                    }
                }
            }
            Operation::Act(Action::DeleteUnheldLease { lease, holder }, seen) => {
                if response?.is_none_or(|pod| pod["metadata"]["uid"] != holder) {
                    next.push(Operation::Act(Action::DeleteLease(lease), seen));
                }
            }
            Operation::Act(action, seen) => {
                response?;
                match action {
                    Action::RevokeLease(_) => memory.lease_revoked(),
                    Action::ConfirmSilence { since, .. } => memory.silence_confirmed(since),
                    // The response does not say that the Allocation has gone.
                    Action::SetFinalizers(left) if seen.deleting && left.is_empty() => {
                        next.push(Operation::ReadAllocation { orphans: Vec::new() });
                    }
                    _ => {}
                }
            }
            Operation::LiveRead(read) => {
                deleted.note(read, response?.and_then(|found| found["metadata"]["uid"].as_str()))
            }
            Operation::ReadAllocation { orphans } => {
                if response?.is_none() {
                    next.extend(orphans.into_iter().map(Operation::DeleteOrphan));
                }
            }
            Operation::DeleteOrphan(_) | Operation::DeleteStray(_) => _ = response?,
            Operation::Claim(claim) => next.extend(claim.handle_response(response?, inherited).map(Operation::Claim)),
            // A failure is no error either: it must not hold up the successor's pod.
            Operation::Release(release) => match release.handle_response(response, &self.release_drivers) {
                ReleaseProgress::Continues(release) => next.push(Operation::Release(release)),
                ReleaseProgress::Ended(disk, outcome) => memory.release_tried(disk, outcome, now.moment),
            },
        }
        Ok(next)
    }

    fn status_written(
        &mut self,
        allocation: &AllocationView,
        new: &Status,
        remembered: &mut Remembered,
        now: Now,
    ) -> Reaction {
        let old = &allocation.status;
        self.metrics.status_changed(old, new, now.wall);
        let mut events = decide::events_for(old, new, allocation.spec.as_ref().as_ref().ok());
        events.retain(|_| remembered.event_limiter.take(EVENT_GAP, EVENT_BURST, now.moment).is_ok());
        let is_failing_over = FailoverThrottle::is_called_for(old, new);
        let throttle_until =
            if is_failing_over { self.throttle.ask(&mut remembered.throttle_limiter, now.moment) } else { None };
        Reaction { events, throttle_until }
    }

    fn cache_changed(&mut self, key: &Key) {
        self.cache.follow_status(key);
    }

    fn clean_up(&mut self, key: &Key) -> Vec<Operation> {
        self.lookups.want(key, None, &Wants::default());
        self.cache.forget_unwatched(key, None);
        let orphans: Vec<_> = self.cache.orphaned_leases(key).take(MOST_ORPHANS).cloned().collect();
        // The cache may only be behind. A Lease is made after its Allocation, so a read that follows the Lease settles it.
        let read = (!orphans.is_empty()).then_some(Operation::ReadAllocation { orphans });
        let strays = self.cache.pods.under(key).filter(|pod| pod.owner == Owner::OnlyASet && !pod.meta.deleting);
        read.into_iter().chain(strays.map(|pod| Operation::DeleteStray(pod.meta.clone()))).collect()
    }

    fn lane(&self, key: &Key) -> AllocationLane {
        let allocations = &self.cache.allocations;
        allocations
            .get(key)
            .map(|allocation| AllocationLane::of(&allocation.status, allocations.size(key)))
            .unwrap_or_default()
    }

    fn backoff(&self, key: &Key) -> Backoff {
        // A failover must not wait long for an API server that has come back.
        let has_heartbeat =
            self.cache.allocations.get(key).is_some_and(|allocation| allocation.status.heartbeat.is_some());
        Backoff::new(Duration::from_millis(5), Duration::from_secs(if has_heartbeat { 1 } else { 10 }))
    }
}

fn unreadable_status(why: &str) -> Event {
    let message = format!(
        "this version of the controller cannot read the status, so it leaves the Allocation and its pod as they are; \
         upgrade to the version that wrote it ({why})"
    );
    Event::warning("UnreadableStatus", message)
}
