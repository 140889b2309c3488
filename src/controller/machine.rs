//! One term as leader, as a machine with no I/O. Each kind is wired in here. Pure.
//!
//! Feed it watch events and responses, and after each call [`Controller::poll_output`] until it has nothing more. Call
//! that again by [`Controller::poll_timeout`]. Nothing carries over from one term to the next.

use serde_json::Value;

use super::allocation::view::AllocationView;
use super::allocation::{AllocationMetrics, Allocations, Lookups, RBAC_LABEL, Rbac};
use super::runtime::{
    self, EventRecorder, MemoryBudget, Reconciled, Reconciler, View, Watch, WatchEvent, WatchId, Watches,
};
use crate::api::{ALLOCATION_LABEL, Status};
use crate::base::rest::{Error, Key, Request, Resource};
use crate::base::{Moment, Now};
use crate::podspec::SupervisorConfig;

const ALLOCATION: Resource = AllocationView::RESOURCE;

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
    events: EventRecorder,
    is_synced: bool,
}

pub enum Output {
    /// List and watch this for ever, and hand in its events under that id.
    Watch(WatchId, Watch),
    /// Send this, and hand in its response or its failure under that id.
    Request(RequestId, Request),
    Reconciled(Reconciled),
}

/// Who waits for a response.
#[derive(Debug)]
pub enum RequestId {
    Allocation(Key),
    Rbac { account: Key },
    Event { namespace: String },
}

impl Controller {
    pub fn new(config: Config, lookups: Box<dyn Lookups>, metrics: AllocationMetrics) -> Self {
        let allocations = Allocations::new(&MemoryBudget::default(), lookups, config.supervisor, metrics);
        Self {
            watches: Watches::new(&CLUSTER_WATCHES, &NAMESPACE_WATCHES, &config.namespaces),
            allocations: Reconciler::new(allocations, config.most_workers),
            rbac: Rbac::default(),
            events: EventRecorder::new(config.instance),
            is_synced: false,
        }
    }

    pub fn handle_event(&mut self, id: WatchId, event: WatchEvent) {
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
        for namespace in self.watches.handle_event(id, event) {
            let namespace = namespace.as_deref();
            let accounts = [self.allocations.kind.cache.accounts.keys(namespace), self.rbac.keys(namespace)].concat();
            let allocations = self.allocations.keys(namespace);
            self.wake(allocations, accounts);
        }
        if !self.is_synced && self.watches.are_settled() {
            self.is_synced = true;
            tracing::info!(allocations = self.statuses().count(), "synced");
        }
    }

    /// Learns that the result of one of an Allocation's look-ups has changed.
    pub fn handle_lookup(&mut self, allocation: Key) {
        self.wake(vec![allocation], Vec::new());
    }

    pub fn handle_response(&mut self, id: RequestId, response: Result<&Value, Error>, now: Now) {
        match id {
            RequestId::Allocation(key) => self.allocations.handle_response(key, response, now),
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
            return Some(Output::Watch(id, self.watches.get(id).clone()));
        }
        loop {
            self.pass_on_changes_of_accounts();
            if let Some((account, request)) = self.rbac.poll_request(&mut self.allocations.kind.cache, now.moment) {
                return Some(Output::Request(RequestId::Rbac { account }, request));
            }
            self.pass_on_changes_of_accounts();
            match self.allocations.poll_output(now) {
                Some(runtime::Output::Request(key, request)) => {
                    return Some(Output::Request(RequestId::Allocation(key), request));
                }
                Some(runtime::Output::Event(key, uid, event)) => {
                    tracing::info!(allocation = %key, reason = event.reason, "{}", event.message);
                    self.events.record(ALLOCATION, key, uid, event, now.wall);
                }
                Some(runtime::Output::Reconciled(reconciled)) => {
                    if let Some(error) = reconciled.result.as_ref().err().filter(|error| !error.is_race()) {
                        tracing::warn!(allocation = %reconciled.key, %error, "cannot reconcile, and will try again");
                    }
                    return Some(Output::Reconciled(reconciled));
                }
                None => return self.poll_event(),
            }
        }
    }

    pub fn poll_timeout(&self) -> Option<Moment> {
        self.allocations.poll_timeout().into_iter().chain(self.rbac.poll_timeout()).min()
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

    /// Whether it has listed all that it can.
    pub fn is_synced(&self) -> bool {
        self.is_synced
    }

    pub fn statuses(&self) -> impl Iterator<Item = &Status> {
        self.allocations.kind.cache.allocations.iter().map(|(_, allocation)| &allocation.status)
    }

    pub fn queue_depth(&self) -> usize {
        self.allocations.queue_depth()
    }

    pub fn watches(&self) -> &Watches {
        &self.watches
    }
}
