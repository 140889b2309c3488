//! Who waits for what, which jobs that takes, and what their results mean for each gate. Pure.

use std::collections::{BTreeMap, BTreeSet};

use super::config::Config;
use super::cycles::WaitGraph;
use super::jobs::{AccessReview, DiscoveredResource, GateId, Job, KindName, RefCounted, WatchScope};
use super::queries::{Query, QueryResult, WatchQueries};
use crate::api::{Target, Until};
use crate::base::rest::Key;
use crate::kstatus::{self, Evaluation, GateResult};

/// A change to the running jobs.
pub enum Effect {
    Start(Job),
    Stop(Job),
    /// This watch has a new query.
    NewQuery(Job),
}

/// How a running job reaches the index.
pub trait IndexAccess {
    /// Runs `act` on the index, and carries out the effects.
    fn with_index<T: Default>(&self, act: impl FnOnce(&mut GateIndex) -> T) -> T;
}

/// Every waiting gate, indexed by what its result depends on, so that news has only those gates judged again.
#[derive(Default)]
pub struct GateIndex {
    config: Config,
    waiters: BTreeMap<Key, Waiter>,
    kinds: BTreeMap<KindName, RefCounted<Result<DiscoveredResource, String>>>,
    reviews: BTreeMap<AccessReview, RefCounted<Result<(), String>>>,
    watches: BTreeMap<WatchScope, WatchQueries>,
    waits: WaitGraph,
    effects: Vec<Effect>,
    woken: BTreeSet<Key>,
}

/// An Allocation that has waiting gates.
#[derive(Default)]
struct Waiter {
    /// The name of its ServiceAccount.
    account: String,
    gates: BTreeMap<Target, GateState>,
    /// The results that it was last woken for.
    published: BTreeMap<Target, GateResult>,
}

#[derive(Default)]
struct GateState {
    dependencies: Vec<Dependency>,
    /// Its result, which is None until all that it depends on is known.
    result: Option<GateResult>,
    /// The Allocation whose status keeps it closed, if one does.
    awaited: Option<Key>,
}

/// Something that a gate's result depends on, and that a job must find out.
#[derive(Clone, PartialEq)]
enum Dependency {
    Kind(KindName),
    Review(AccessReview),
    Query(WatchScope, Query),
}

impl Dependency {
    fn job(&self) -> Job {
        match self {
            Self::Kind(kind) => Job::Discover(kind.clone()),
            Self::Review(review) => Job::Review(review.clone()),
            Self::Query(scope, _) => Job::Watch(scope.clone()),
        }
    }
}

/// Why a gate's object cannot be judged.
enum NoResult {
    /// A job has yet to report.
    Pending,
    Error(String),
}

impl GateIndex {
    pub fn new(config: Config) -> Self {
        Self { config, ..Self::default() }
    }

    /// Replaces the gates of the Allocation `key`.
    pub fn want(&mut self, key: &Key, account: &str, targets: &[Target]) {
        let account = if account.is_empty() { "default" } else { account };
        let waiter = self.waiters.entry(key.clone()).or_default();
        let account_changed = std::mem::replace(&mut waiter.account, account.to_owned()) != account;
        let dropped: Vec<_> = waiter.gates.extract_if(.., |target, _| !targets.contains(target)).collect();
        waiter.published.retain(|target, _| targets.contains(target));
        let fresh: Vec<_> =
            targets.iter().filter(|target| account_changed || !waiter.gates.contains_key(target)).collect();
        if fresh.is_empty() && dropped.is_empty() && !targets.is_empty() {
            return;
        }
        // New gates come first, so that a watch that both need goes on.
        for target in fresh {
            self.update_result(&(key.clone(), target.clone()));
        }
        for (target, gate) in dropped {
            let id = (key.clone(), target);
            for dependency in &gate.dependencies {
                self.release(dependency, &id);
            }
        }
        self.publish(key);
        if targets.is_empty() {
            self.waiters.remove(key);
        }
    }

    pub fn gate_results(&self, key: &Key) -> BTreeMap<Target, GateResult> {
        self.waiters.get(key).map(|waiter| waiter.published.clone()).unwrap_or_default()
    }

    /// What must be done since the last call, and whose results have changed.
    pub fn take_effects(&mut self) -> (Vec<Effect>, BTreeSet<Key>) {
        (std::mem::take(&mut self.effects), std::mem::take(&mut self.woken))
    }

    pub fn discovered(&mut self, kind: &KindName, result: Result<DiscoveredResource, String>) {
        let affected = set_value(self.kinds.get_mut(kind), result);
        self.rejudge(affected);
    }

    pub fn reviewed(&mut self, review: &AccessReview, result: Result<(), String>) {
        let affected = set_value(self.reviews.get_mut(review), result);
        self.rejudge(affected);
    }

    pub fn queries(&self, scope: &WatchScope) -> Option<&WatchQueries> {
        self.watches.get(scope)
    }

    /// Applies `change` to a watch's queries, and judges the gates that it returns again.
    pub fn update_watch(&mut self, scope: &WatchScope, change: impl FnOnce(&mut WatchQueries) -> Vec<GateId>) {
        let affected = self.watches.get_mut(scope).map(change).unwrap_or_default();
        self.rejudge(affected);
    }

    fn rejudge(&mut self, gates: Vec<GateId>) {
        for id in &gates {
            self.update_result(id);
        }
        let keys: BTreeSet<Key> = gates.into_iter().map(|(key, _)| key).collect();
        for key in &keys {
            self.publish(key);
        }
    }

    /// Works out a gate's result anew, and keeps just the jobs that this took.
    fn update_result(&mut self, id: &GateId) {
        let mut gate = GateState::default();
        gate.result = match self.evaluate(id, &mut gate) {
            Ok(gate_result) => Some(gate_result),
            Err(NoResult::Error(text)) => Some(GateResult::closed(text)),
            Err(NoResult::Pending) => None,
        };
        let dependencies = gate.dependencies.clone();
        let Some(waiter) = self.waiters.get_mut(&id.0) else { return };
        let before = waiter.gates.insert(id.1.clone(), gate).unwrap_or_default().dependencies;
        for dependency in dependencies.iter().filter(|dependency| !before.contains(dependency)) {
            self.acquire(dependency, id);
        }
        for dependency in before.iter().filter(|dependency| !dependencies.contains(dependency)) {
            self.release(dependency, id);
        }
    }

    /// A gate's result, from what is known so far. Each thing that it consults is noted in `gate` as a dependency.
    fn evaluate(&self, (key, target): &GateId, gate: &mut GateState) -> Result<GateResult, NoResult> {
        let kind = KindName { api_version: target.api_version.clone(), kind: target.kind.clone() };
        gate.dependencies.push(Dependency::Kind(kind.clone()));
        let scope = self.scope(known(self.kinds.get(&kind))?, key, target).map_err(NoResult::Error)?;
        if scope.namespace.as_ref() != Some(&key.namespace) {
            let review = AccessReview {
                account_namespace: key.namespace.clone(),
                account: self.waiters.get(key).ok_or(NoResult::Pending)?.account.clone(),
                scope: scope.clone(),
                name: target.name.clone(),
            };
            gate.dependencies.push(Dependency::Review(review.clone()));
            known(self.reviews.get(&review))?;
        }
        let gate_result = match self.query_result(&scope, target, gate)?.findings.get(&target.name) {
            None => kstatus::evaluate_absent(&target.until),
            Some(Evaluation::Decided(gate_result)) => gate_result.clone(),
            Some(Evaluation::NeedsEndpoint) => {
                let slices = self.query_result(&scope.slices(), target, gate)?.findings.values();
                kstatus::evaluate_endpoints(slices.filter_map(|evaluation| match evaluation {
                    Evaluation::Decided(gate_result) => Some(gate_result),
                    Evaluation::NeedsEndpoint => None,
                }))
            }
        };
        let awaits_allocation =
            scope.resource.kind.is_allocation() && !matches!(target.until, Until::Exists | Until::Deleted);
        if awaits_allocation && matches!(gate_result, GateResult::Closed(_)) {
            gate.awaited = scope.namespace.map(|namespace| Key { namespace, name: target.name.clone() });
        }
        Ok(gate_result)
    }

    /// The watch that covers `target`, or why gates may not have it.
    fn scope(&self, resource: &DiscoveredResource, key: &Key, target: &Target) -> Result<WatchScope, String> {
        if !self.config.kinds.contains(&resource.listed_name()) {
            return Err(format!("gates may not watch {}; {}", resource.qualified_name(), resource.how_to_list()));
        }
        let namespace = resource.namespaced.then(|| target.namespace.as_ref().unwrap_or(&key.namespace));
        match namespace {
            Some(name) if !self.config.namespaces.is_empty() && !self.config.namespaces.contains(name) => {
                Err(format!("gates may not watch namespace {name}; add it to the chart value namespaces"))
            }
            _ => Ok(WatchScope { resource: resource.clone(), namespace: namespace.cloned(), by_service: false }),
        }
    }

    fn query_result(
        &self,
        scope: &WatchScope,
        target: &Target,
        gate: &mut GateState,
    ) -> Result<&QueryResult, NoResult> {
        let query = Query { subject: target.name.clone(), until: target.until.clone() };
        gate.dependencies.push(Dependency::Query(scope.clone(), query.clone()));
        let queries = self.watches.get(scope).ok_or(NoResult::Pending)?;
        match &queries.error {
            Some(error) => Err(NoResult::Error(error.clone())),
            None => queries.result(&query).ok_or(NoResult::Pending),
        }
    }

    /// Starts the job behind `need`, unless another gate has done so.
    fn acquire(&mut self, dependency: &Dependency, id: &GateId) {
        let (is_new, effect) = match dependency {
            Dependency::Kind(kind) => (add_reference(&mut self.kinds, kind, id), Effect::Start(dependency.job())),
            Dependency::Review(review) => {
                (add_reference(&mut self.reviews, review, id), Effect::Start(dependency.job()))
            }
            Dependency::Query(scope, query) => {
                let queries = self.watches.entry(scope.clone()).or_default();
                let effect = if queries.is_empty() { Effect::Start } else { Effect::NewQuery };
                (queries.add(query, id), effect(dependency.job()))
            }
        };
        if is_new {
            self.effects.push(effect);
        }
    }

    /// Stops the job behind `need`, unless another gate still needs it.
    fn release(&mut self, dependency: &Dependency, id: &GateId) {
        let was_last = match dependency {
            Dependency::Kind(kind) => remove_reference(&mut self.kinds, kind, id),
            Dependency::Review(review) => remove_reference(&mut self.reviews, review, id),
            Dependency::Query(scope, query) => {
                let Some(queries) = self.watches.get_mut(scope) else { return };
                queries.remove(query, id);
                queries.is_empty() && self.watches.remove(scope).is_some()
            }
        };
        if was_last {
            self.effects.push(Effect::Stop(dependency.job()));
        }
    }

    /// Makes this waiter's results visible, and those of others whose cycles it changes.
    fn publish(&mut self, key: &Key) {
        let gates = self.waiters.get(key).into_iter().flat_map(|waiter| waiter.gates.values());
        let mut affected = self.waits.set(key, gates.filter_map(|gate| gate.awaited.clone()).collect());
        affected.insert(key.clone());
        for key in affected {
            let Some(waiter) = self.waiters.get_mut(&key) else { continue };
            let evaluate =
                |gate: &GateState| match gate.awaited.as_ref().and_then(|awaited| self.waits.cycle(&key, awaited)) {
                    Some(path) => {
                        Some(GateResult::closed(format!("the waits form a cycle, {path}; remove one of them")))
                    }
                    None => gate.result.clone(),
                };
            let latest =
                waiter.gates.iter().filter_map(|(target, gate)| Some((target.clone(), evaluate(gate)?))).collect();
            if waiter.published != latest {
                waiter.published = latest;
                self.woken.insert(key);
            }
        }
    }
}

fn known<T>(counted: Option<&RefCounted<Result<T, String>>>) -> Result<&T, NoResult> {
    let result = counted.and_then(|counted| counted.value.as_ref()).ok_or(NoResult::Pending)?;
    result.as_ref().map_err(|text| NoResult::Error(text.clone()))
}

/// Stores a job's result, and returns the gates to judge again.
fn set_value<T: PartialEq>(counted: Option<&mut RefCounted<T>>, value: T) -> Vec<GateId> {
    let Some(counted) = counted.filter(|counted| counted.value.as_ref() != Some(&value)) else { return Vec::new() };
    counted.value = Some(value);
    counted.gates.iter().cloned().collect()
}

/// Notes that a gate needs `key`. Returns whether it is the first.
fn add_reference<K: Clone + Ord, T>(map: &mut BTreeMap<K, RefCounted<T>>, key: &K, id: &GateId) -> bool {
    let gates = &mut map.entry(key.clone()).or_default().gates;
    gates.insert(id.clone()) && gates.len() == 1
}

/// Notes that a gate no longer needs `key`. Returns whether it was the last.
fn remove_reference<K: Ord, T>(map: &mut BTreeMap<K, RefCounted<T>>, key: &K, id: &GateId) -> bool {
    let Some(counted) = map.get_mut(key) else { return false };
    counted.gates.remove(id);
    counted.gates.is_empty() && map.remove(key).is_some()
}
