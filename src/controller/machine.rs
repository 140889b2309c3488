//! One term as leader, as a machine with no I/O. Each kind is wired in here. Pure.
//!
//! Feed it watch events and responses, and after each call [`Controller::poll_output`] until it has nothing more. Call
//! that again by [`Controller::poll_timeout`]. Nothing carries over from one term to the next.

use serde_json::Value;

use super::allocation::view::AllocationView;
use super::allocation::{AllocationMetrics, Allocations, Lookups, RBAC_LABEL, Rbac};
use super::runtime::{
    self, EventRecorder, Kind, MemoryBudget, Reconciled, Reconciler, View, Watch, WatchEvent, Watches,
};
use super::set::{self, ImageLookups, SetMetrics, SetView, Sets};
use crate::api::set::SET_LABEL;
use crate::api::{ALLOCATION_LABEL, Status};
use crate::base::rest::{Error, Key, Request, Resource};
use crate::base::{Moment, Now};
use crate::podspec::SupervisorConfig;

const ALLOCATION: Resource = AllocationView::RESOURCE;
const SET: Resource = SetView::RESOURCE;

const CLUSTER_WATCHES: [Watch; 2] = [Watch::of(Resource::NODE), Watch::of(Resource::NAMESPACE).optional()];
/// What is kept of pods, Leases and ServiceAccounts depends on what the Allocations say, so those are listed first.
const NAMESPACE_WATCHES: [Watch; 6] = [
    Watch::of(ALLOCATION),
    Watch::of(Resource::POD).labelled(ALLOCATION_LABEL).after(ALLOCATION),
    Watch::of(Resource::LEASE).labelled(ALLOCATION_LABEL).after(ALLOCATION),
    Watch::of(Resource::SERVICE_ACCOUNT).optional().after(ALLOCATION),
    Watch::of(Resource::ROLE).labelled(RBAC_LABEL),
    Watch::of(Resource::ROLE_BINDING).labelled(RBAC_LABEL),
];

/// What sets need besides the Allocations. No Allocation waits for these, so a cluster may lack the set's CRD.
const SET_WATCHES: [Watch; 3] = [
    Watch::of(SET),
    Watch::of(Resource::CONTROLLER_REVISION).labelled(SET_LABEL).after(SET),
    Watch::of(Resource::CLAIM).labelled(SET_LABEL).after(SET),
];

/// One of the kinds that the controller reconciles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OwnKind {
    Allocation,
    Set,
}

/// A watch, by the kind that it was started for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WatchId(OwnKind, runtime::WatchId);

pub struct Config {
    /// The namespaces to serve. With none, it serves all.
    pub namespaces: Vec<String>,
    /// This replica's name, for Events.
    pub instance: String,
    pub supervisor: SupervisorConfig,
    /// A limit on the workers of each lane, besides the lane's own.
    pub most_workers: usize,
}

pub struct Controller {
    watches: Watches,
    allocations: Reconciler<Allocations>,
    rbac: Rbac,
    set_watches: Watches,
    sets: Reconciler<Sets>,
    events: EventRecorder,
    is_synced: bool,
}

pub enum Output {
    /// List and watch this for ever, and hand in its events under that id.
    Watch(WatchId, Watch),
    /// Send this, and hand in its response or its failure under that id.
    Request(RequestId, Request),
    Reconciled(OwnKind, Reconciled),
}

/// Who waits for a response.
#[derive(Debug)]
pub enum RequestId {
    Allocation(Key),
    Set(Key),
    Rbac { account: Key },
    Event { namespace: String },
}

impl Controller {
    pub fn new(
        config: Config,
        (lookups, metrics): (Box<dyn Lookups>, AllocationMetrics),
        (set_lookups, set_metrics): (Box<dyn ImageLookups>, SetMetrics),
    ) -> Self {
        let budget = MemoryBudget::default();
        let allocations = Allocations::new(&budget, lookups, config.supervisor, metrics);
        Self {
            watches: Watches::new(&CLUSTER_WATCHES, &NAMESPACE_WATCHES, &config.namespaces),
            allocations: Reconciler::new(allocations, config.most_workers),
            rbac: Rbac::default(),
            set_watches: Watches::new(&[], &SET_WATCHES, &config.namespaces),
            sets: Reconciler::new(Sets::new(&budget, set_lookups, set_metrics), config.most_workers),
            events: EventRecorder::new(config.instance),
            is_synced: false,
        }
    }

    pub fn handle_event(&mut self, WatchId(kind, id): WatchId, event: WatchEvent) {
        let watches = if kind == OwnKind::Set { &self.set_watches } else { &self.watches };
        let Watch { resource, namespace, .. } = watches.get(id);
        let mut sets = self.sets.handle_event(*resource, namespace.as_deref(), event);
        let newly_served = match kind {
            OwnKind::Allocation => self.handle_event_for_allocations(id, event),
            OwnKind::Set => self.set_watches.handle_event(id, event),
        };
        sets.extend(newly_served.iter().flat_map(|namespace| self.sets.keys(namespace.as_deref())));
        self.wake_sets(sets);
    }

    /// Returns the namespaces that are served from now on.
    fn handle_event_for_allocations(&mut self, id: runtime::WatchId, event: WatchEvent) -> Vec<Option<String>> {
        let Watch { resource, namespace, .. } = self.watches.get(id);
        let (resource, namespace) = (*resource, namespace.as_deref());
        let (allocations, accounts) = match resource {
            Resource::ROLE | Resource::ROLE_BINDING => {
                (Vec::new(), self.rbac.handle_event(resource, namespace, event, &self.allocations.kind.cache))
            }
            Resource::NODE | Resource::NAMESPACE | Resource::SERVICE_ACCOUNT => {
                (self.allocations.kind.cache.handle_event(resource, namespace, event), Vec::new())
            }
            _ => (self.allocations.handle_event(resource, namespace, event), Vec::new()),
        };
        self.wake(allocations, accounts);
        let newly_served = self.watches.handle_event(id, event);
        for namespace in &newly_served {
            let namespace = namespace.as_deref();
            let accounts = [self.allocations.kind.cache.accounts.keys(namespace), self.rbac.keys(namespace)].concat();
            let allocations = self.allocations.keys(namespace);
            self.wake(allocations, accounts);
        }
        if !self.is_synced && self.watches.are_settled() {
            self.is_synced = true;
            tracing::info!(allocations = self.statuses().count(), "synced");
        }
        newly_served
    }

    /// Learns that the result of one of an Allocation's or a set's look-ups has changed.
    pub fn handle_lookup(&mut self, waiter: Key) {
        match set::set_of_lookup(&waiter) {
            Some(set) => self.wake_sets(vec![set]),
            None => self.wake(vec![waiter], Vec::new()),
        }
    }

    pub fn handle_response(&mut self, id: RequestId, response: Result<&Value, Error>, now: Now) {
        match id {
            RequestId::Allocation(key) => self.allocations.handle_response(key, response, now),
            RequestId::Set(key) => self.sets.handle_response(key, response, now),
            RequestId::Rbac { account } => self.rbac.handle_response(account, response, &self.allocations.kind.cache),
            RequestId::Event { namespace } => {
                if let Err(error) = response {
                    tracing::debug!(%error, "dropped an Event");
                }
                self.events.finish(&namespace);
            }
        }
    }

    pub fn poll_output(&mut self, now: Now) -> Option<Output> {
        if let Some(id) = self.watches.poll_start() {
            return Some(Output::Watch(WatchId(OwnKind::Allocation, id), self.watches.get(id).clone()));
        }
        if let Some(id) = self.set_watches.poll_start() {
            return Some(Output::Watch(WatchId(OwnKind::Set, id), self.set_watches.get(id).clone()));
        }
        loop {
            self.pass_on_changes_of_accounts();
            if let Some((account, request)) = self.rbac.poll_request(&mut self.allocations.kind.cache, now.moment) {
                return Some(Output::Request(RequestId::Rbac { account }, request));
            }
            self.pass_on_changes_of_accounts();
            let of_allocations = self.allocations.poll_output(now).map(|output| (OwnKind::Allocation, output));
            let Some((kind, output)) = of_allocations.or_else(|| Some((OwnKind::Set, self.sets.poll_output(now)?)))
            else {
                return self.poll_event();
            };
            if let Some(output) = self.pass_on(kind, output, now) {
                return Some(output);
            }
        }
    }

    /// Records a reconciler's Event, or returns its other output as the controller's.
    fn pass_on(&mut self, kind: OwnKind, output: runtime::Output, now: Now) -> Option<Output> {
        let (resource, request_id): (_, fn(Key) -> RequestId) = match kind {
            OwnKind::Allocation => (ALLOCATION, RequestId::Allocation),
            OwnKind::Set => (SET, RequestId::Set),
        };
        // The log has a field for each kind.
        let named = |key: &Key, field| (kind == field).then(|| tracing::field::display(key.clone()));
        match output {
            runtime::Output::Request(key, request) => Some(Output::Request(request_id(key), request)),
            runtime::Output::Event(key, uid, event) => {
                let (allocation, set) = (named(&key, OwnKind::Allocation), named(&key, OwnKind::Set));
                tracing::info!(allocation, set, reason = event.reason, "{}", event.message);
                self.events.record(resource, key, uid, event, now.wall);
                None
            }
            runtime::Output::Reconciled(reconciled) => {
                if let Some(error) = reconciled.result.as_ref().err().filter(|error| !error.is_race()) {
                    let (allocation, set) =
                        (named(&reconciled.key, OwnKind::Allocation), named(&reconciled.key, OwnKind::Set));
                    tracing::warn!(allocation, set, %error, "cannot reconcile, and will try again");
                }
                Some(Output::Reconciled(kind, reconciled))
            }
        }
    }

    pub fn poll_timeout(&self) -> Option<Moment> {
        [self.allocations.poll_timeout(), self.sets.poll_timeout(), self.rbac.poll_timeout()]
            .into_iter()
            .flatten()
            .min()
    }

    fn poll_event(&mut self) -> Option<Output> {
        loop {
            let request = self.events.poll_request()?;
            let namespace = request.key.namespace.clone();
            if !self.allocations.kind.cache.terminating_namespaces.contains(&namespace) {
                return Some(Output::Request(RequestId::Event { namespace }, request));
            }
            self.events.finish(&namespace);
        }
    }

    fn pass_on_changes_of_accounts(&mut self) {
        let accounts = &mut self.allocations.kind.cache.accounts;
        let changed = [&mut accounts.changed_allocations, &mut accounts.changed_accounts];
        let [allocations, accounts] = changed.map(std::mem::take);
        self.wake(allocations, accounts);
    }

    /// Queues work in the namespaces that are served. The rest is queued when its namespace comes to be.
    fn wake(&mut self, allocations: Vec<Key>, accounts: Vec<Key>) {
        let is_served = |key: &&Key| self.watches.is_served(&key.namespace);
        allocations.iter().filter(is_served).for_each(|key| self.allocations.wake(key));
        accounts.iter().filter(is_served).for_each(|account| self.rbac.wake(account));
    }

    fn wake_sets(&mut self, sets: Vec<Key>) {
        let is_served = |key: &&Key| [&self.watches, &self.set_watches].iter().all(|it| it.is_served(&key.namespace));
        sets.iter().filter(is_served).for_each(|key| self.sets.wake(key));
    }

    /// Whether it has listed all that it can.
    pub fn is_synced(&self) -> bool {
        self.is_synced
    }

    pub fn statuses(&self) -> impl Iterator<Item = &Status> {
        self.allocations.kind.cache.allocations.iter().map(|(_, allocation)| &allocation.status)
    }

    pub fn sets(&self) -> impl Iterator<Item = &SetView> {
        self.sets.kind.objects().iter().map(|(_, set)| set.as_ref())
    }

    pub fn queue_depth(&self, kind: OwnKind) -> usize {
        match kind {
            OwnKind::Allocation => self.allocations.queue_depth(),
            OwnKind::Set => self.sets.queue_depth(),
        }
    }

    pub fn watches(&self) -> &Watches {
        &self.watches
    }
}
