//! One term as leader, as a machine with no I/O. Each kind is wired in here. Pure.
//!
//! Feed it watch events and responses, and after each call [`Controller::poll_output`] until it has nothing more. Call
//! that again by [`Controller::poll_timeout`], and every few seconds besides, so that it notices a step of the clock.
//! Nothing carries over from one term to the next.

use serde_json::Value;

use super::allocation::view::AllocationView;
use super::allocation::{AllocationMetrics, Allocations, Lookups, RBAC_LABEL, Rbac};
use super::cron::{CronMetrics, CronView, Crons};
use super::owner::Owner;
use super::runtime::{
    self, ClockSteps, EventRecorder, Kind, MemoryBudget, Reconciled, Reconciler, View, Watch, WatchEvent, Watches,
};
use super::set::{self, ImageLookups, SetMetrics, SetView, Sets};
use super::witness::{Roster, SharedWitness};
use crate::api::ALLOCATION_LABEL;
use crate::api::set::SET_LABEL;
use crate::base::rest::{Error, Key, Request, Resource};
use crate::base::{Moment, Now};
use crate::podspec::SupervisorConfig;

const ALLOCATION: Resource = AllocationView::RESOURCE;
const SET: Resource = SetView::RESOURCE;
const CRON: Resource = CronView::RESOURCE;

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

/// What sets need besides the Allocations.
const SET_WATCHES: [Watch; 3] = [
    Watch::of(SET),
    Watch::of(Resource::CONTROLLER_REVISION).labelled(SET_LABEL).after(SET),
    Watch::of(Resource::CLAIM).labelled(SET_LABEL).after(SET),
];
const CRON_WATCHES: [Watch; 1] = [Watch::of(CRON)];

/// One of the kinds that the controller reconciles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OwnKind {
    Allocation,
    Set,
    Cron,
}

impl OwnKind {
    pub const ALL: [Self; 3] = [Self::Allocation, Self::Set, Self::Cron];
}

/// A watch, by what it was started for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WatchId {
    Kind(OwnKind, runtime::WatchId),
    Witnesses,
}

pub struct Config {
    /// The namespaces to serve. With none, it serves all.
    pub namespaces: Vec<String>,
    /// This replica's name, for Events.
    pub instance: String,
    pub supervisor: SupervisorConfig,
    /// The CSI drivers whose volumes may be released from a fenced pod's node.
    pub release_drivers: Vec<String>,
    /// This process as a witness, if it is one.
    pub witness: Option<SharedWitness>,
    /// A limit on the workers of each lane, besides the lane's own.
    pub most_workers: usize,
}

pub struct Controller {
    watches: Watches,
    allocations: Reconciler<Allocations>,
    rbac: Rbac,
    sets: Owner<Sets>,
    crons: Owner<Crons>,
    clock_steps: ClockSteps,
    events: EventRecorder,
    /// The roster's watch and requests, until they are polled.
    roster_outputs: Vec<Output>,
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
    Cron(Key),
    Rbac { account: Key },
    Event { namespace: String },
    Roster,
}

impl Controller {
    pub fn new(
        config: Config,
        (lookups, metrics): (Box<dyn Lookups>, AllocationMetrics),
        (set_lookups, set_metrics): (Box<dyn ImageLookups>, SetMetrics),
        cron_metrics: CronMetrics,
    ) -> Self {
        let budget = MemoryBudget::default();
        let mut allocations = Allocations::new(&budget, lookups, config.supervisor, config.release_drivers, metrics);
        allocations.cache.roster = config.witness.map(Roster::new);
        let roster_watch =
            allocations.cache.roster.as_ref().map(|roster| Output::Watch(WatchId::Witnesses, roster.watch()));
        let sets = Sets::new(&budget, set_lookups, set_metrics);
        let crons = Crons::new(&budget, cron_metrics);
        Self {
            watches: Watches::new(&CLUSTER_WATCHES, &NAMESPACE_WATCHES, &config.namespaces),
            allocations: Reconciler::new(allocations, config.most_workers),
            rbac: Rbac::default(),
            sets: Owner::new(sets, &SET_WATCHES, &config.namespaces, config.most_workers),
            crons: Owner::new(crons, &CRON_WATCHES, &config.namespaces, config.most_workers),
            clock_steps: ClockSteps::default(),
            events: EventRecorder::new(config.instance),
            roster_outputs: Vec::from_iter(roster_watch),
            is_synced: false,
        }
    }

    pub fn handle_event(&mut self, id: WatchId, event: WatchEvent) {
        let WatchId::Kind(kind, id) = id else {
            return self.allocations.kind.cache.roster.iter_mut().for_each(|roster| roster.handle_event(event));
        };
        match kind {
            OwnKind::Allocation => {
                let newly_served = self.handle_event_for_allocations(id, event);
                self.sets.take_in(self.watches.get(id), event, &newly_served, &self.watches);
                self.crons.take_in(self.watches.get(id), event, &newly_served, &self.watches);
            }
            OwnKind::Set => self.sets.handle_event(id, event, &self.watches),
            OwnKind::Cron => self.crons.handle_event(id, event, &self.watches),
        }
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
            tracing::info!(allocations = self.allocations().count(), "synced");
        }
        newly_served
    }

    /// Learns that the result of one of an Allocation's or a set's look-ups has changed.
    pub fn handle_lookup(&mut self, waiter: Key) {
        match set::set_of_lookup(&waiter) {
            Some(set) => self.sets.wake(vec![set], &self.watches),
            None => self.wake(vec![waiter], Vec::new()),
        }
    }

    pub fn handle_response(&mut self, id: RequestId, response: Result<&Value, Error>, now: Now) {
        match id {
            RequestId::Allocation(key) => self.allocations.handle_response(key, response, now),
            RequestId::Set(key) => self.sets.reconciler.handle_response(key, response, now),
            RequestId::Cron(key) => self.crons.reconciler.handle_response(key, response, now),
            RequestId::Rbac { account } => self.rbac.handle_response(account, response, &self.allocations.kind.cache),
            RequestId::Roster => {}
            RequestId::Event { namespace } => {
                if let Err(error) = response {
                    tracing::debug!(%error, "dropped an Event");
                }
                self.events.finish(&namespace);
            }
        }
    }

    pub fn poll_output(&mut self, now: Now) -> Option<Output> {
        for (kind, watches) in
            OwnKind::ALL.into_iter().zip([&mut self.watches, &mut self.sets.watches, &mut self.crons.watches])
        {
            if let Some(id) = watches.poll_start() {
                return Some(Output::Watch(WatchId::Kind(kind, id), watches.get(id).clone()));
            }
        }
        let (requests, to_update) = self.allocations.kind.cache.advance_roster(now);
        self.roster_outputs.extend(requests.into_iter().map(|request| Output::Request(RequestId::Roster, request)));
        self.wake(to_update, Vec::new());
        if let Some(output) = self.roster_outputs.pop() {
            return Some(output);
        }
        if self.clock_steps.has_stepped(now) {
            let all = self.crons.reconciler.keys(None);
            self.crons.wake(all, &self.watches);
        }
        loop {
            self.pass_on_changes_of_accounts();
            if let Some((account, request)) = self.rbac.poll_request(&mut self.allocations.kind.cache, now.moment) {
                return Some(Output::Request(RequestId::Rbac { account }, request));
            }
            self.pass_on_changes_of_accounts();
            let Some((kind, output)) = self.poll_reconcilers(now) else { return self.poll_event() };
            if let Some(output) = self.pass_on(kind, output, now) {
                return Some(output);
            }
        }
    }

    /// Allocations come first, and when their ordinary work gives way to a failover, so does that of their owners.
    fn poll_reconcilers(&mut self, now: Now) -> Option<(OwnKind, runtime::Output)> {
        if let Some(output) = self.allocations.poll_output(now) {
            return Some((OwnKind::Allocation, output));
        }
        self.sets.reconciler.give_way_like(&self.allocations);
        if let Some(output) = self.sets.reconciler.poll_output(now) {
            return Some((OwnKind::Set, output));
        }
        self.crons.reconciler.give_way_like(&self.allocations);
        Some((OwnKind::Cron, self.crons.reconciler.poll_output(now)?))
    }

    /// Records a reconciler's Event, or returns its other output as the controller's.
    fn pass_on(&mut self, kind: OwnKind, output: runtime::Output, now: Now) -> Option<Output> {
        let (resource, request_id): (_, fn(Key) -> RequestId) = match kind {
            OwnKind::Allocation => (ALLOCATION, RequestId::Allocation),
            OwnKind::Set => (SET, RequestId::Set),
            OwnKind::Cron => (CRON, RequestId::Cron),
        };
        // The log has a field for each kind.
        let named = |key: &Key| OwnKind::ALL.map(|field| (kind == field).then(|| tracing::field::display(key.clone())));
        match output {
            runtime::Output::Request(key, request) => Some(Output::Request(request_id(key), request)),
            runtime::Output::Event(key, uid, event) => {
                let [allocation, set, schedule] = named(&key);
                tracing::info!(allocation, set, schedule, reason = event.reason, "{}", event.message);
                self.events.record(resource, key, uid, event, now.wall);
                None
            }
            runtime::Output::Reconciled(reconciled) => {
                if let Some(error) = reconciled.result.as_ref().err().filter(|error| !error.is_race()) {
                    let [allocation, set, schedule] = named(&reconciled.key);
                    tracing::warn!(allocation, set, schedule, %error, "cannot reconcile, and will try again");
                }
                Some(Output::Reconciled(kind, reconciled))
            }
        }
    }

    pub fn poll_timeout(&self) -> Option<Moment> {
        let owners = [self.sets.reconciler.poll_timeout(), self.crons.reconciler.poll_timeout()];
        let roster = self.allocations.kind.cache.roster.as_ref().and_then(Roster::poll_timeout);
        [self.allocations.poll_timeout(), self.rbac.poll_timeout(), roster].into_iter().chain(owners).flatten().min()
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

    pub fn allocations(&self) -> impl Iterator<Item = (&Key, &AllocationView)> {
        self.allocations.kind.cache.allocations.iter().map(|(key, allocation)| (key, allocation.as_ref()))
    }

    /// How many witnesses new pods get.
    pub fn witness_count(&self) -> usize {
        self.allocations.kind.cache.roster.as_ref().map_or(0, Roster::member_count)
    }

    pub fn sets(&self) -> impl Iterator<Item = (&Key, &SetView)> {
        self.sets.reconciler.kind.objects().iter().map(|(key, set)| (key, set.as_ref()))
    }

    pub fn crons(&self) -> impl Iterator<Item = (&Key, &CronView)> {
        self.crons.reconciler.kind.objects().iter().map(|(key, cron)| (key, cron.as_ref()))
    }

    pub fn queue_depth(&self, kind: OwnKind) -> usize {
        match kind {
            OwnKind::Allocation => self.allocations.queue_depth(),
            OwnKind::Set => self.sets.reconciler.queue_depth(),
            OwnKind::Cron => self.crons.reconciler.queue_depth(),
        }
    }

    pub fn watches(&self) -> &Watches {
        &self.watches
    }
}
