//! Who waits for what, which jobs that takes, and what their results mean for each gate. Pure.

use std::collections::{BTreeMap, BTreeSet};

use super::Config;
use super::cycles::Waits;
use super::jobs::{GateId, Job, KindName, Needed, Resource, Review, Source};
use super::questions::{Answer, Question, Questions};
use crate::api::{Target, Until};
use crate::base::rest::Key;
use crate::kstatus::{self, Finding, GateResult};

pub enum Effect {
    Start(Job),
    Stop(Job),
    /// This watch has a new question.
    Ask(Job),
}

#[derive(Default)]
pub struct Board {
    config: Config,
    waiters: BTreeMap<Key, Waiter>,
    kinds: BTreeMap<KindName, Needed<Result<Resource, String>>>,
    reviews: BTreeMap<Review, Needed<Result<(), String>>>,
    watches: BTreeMap<Source, Questions>,
    waits: Waits,
    effects: Vec<Effect>,
    woken: BTreeSet<Key>,
}

#[derive(Default)]
struct Waiter {
    account: String,
    gates: BTreeMap<Target, Gate>,
    published: BTreeMap<Target, GateResult>,
}

#[derive(Default)]
struct Gate {
    needs: Vec<Need>,
    gate_result: Option<GateResult>,
    /// The Allocation whose status keeps it closed, if one does.
    awaited: Option<Key>,
}

#[derive(Clone, PartialEq)]
enum Need {
    Kind(KindName),
    Review(Review),
    Answer(Source, Question),
}

/// Why a gate's object cannot be judged.
enum Obstacle {
    Unknown,
    Error(String),
}

impl Board {
    pub fn new(config: Config) -> Self {
        Self { config, ..Self::default() }
    }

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
            self.judge(&(key.clone(), target.clone()));
        }
        for (target, gate) in dropped {
            let id = (key.clone(), target);
            gate.needs.iter().for_each(|need| self.release(need, &id));
        }
        self.publish(key);
        if targets.is_empty() {
            self.waiters.remove(key);
        }
    }

    pub fn gate_results(&self, key: &Key) -> BTreeMap<Target, GateResult> {
        self.waiters.get(key).map(|waiter| waiter.published.clone()).unwrap_or_default()
    }

    /// What must be done since the last call, and whose judgements have changed.
    pub fn take_effects(&mut self) -> (Vec<Effect>, BTreeSet<Key>) {
        (std::mem::take(&mut self.effects), std::mem::take(&mut self.woken))
    }

    pub fn discovered(&mut self, kind: &KindName, result: Result<Resource, String>) {
        let affected = settle(self.kinds.get_mut(kind), result);
        self.rejudge(affected);
    }

    pub fn reviewed(&mut self, review: &Review, result: Result<(), String>) {
        let affected = settle(self.reviews.get_mut(review), result);
        self.rejudge(affected);
    }

    pub fn questions(&self, source: &Source) -> Option<&Questions> {
        self.watches.get(source)
    }

    pub fn watched(&mut self, source: &Source, change: impl FnOnce(&mut Questions) -> Vec<GateId>) {
        let affected = self.watches.get_mut(source).map(change).unwrap_or_default();
        self.rejudge(affected);
    }

    fn rejudge(&mut self, gates: Vec<GateId>) {
        gates.iter().for_each(|id| self.judge(id));
        let keys: BTreeSet<Key> = gates.into_iter().map(|(key, _)| key).collect();
        keys.iter().for_each(|key| self.publish(key));
    }

    fn judge(&mut self, id: &GateId) {
        let mut gate = Gate::default();
        gate.gate_result = match self.evaluate(id, &mut gate) {
            Ok(gate_result) => Some(gate_result),
            Err(Obstacle::Error(text)) => Some(GateResult::closed(text)),
            Err(Obstacle::Unknown) => None,
        };
        let needs = gate.needs.clone();
        let Some(waiter) = self.waiters.get_mut(&id.0) else { return };
        let before = waiter.gates.insert(id.1.clone(), gate).unwrap_or_default().needs;
        needs.iter().filter(|need| !before.contains(need)).for_each(|need| self.acquire(need, id));
        before.iter().filter(|need| !needs.contains(need)).for_each(|need| self.release(need, id));
    }

    /// Goes as far as what is known allows, noting in `gate` each thing that it consults.
    fn evaluate(&self, (key, target): &GateId, gate: &mut Gate) -> Result<GateResult, Obstacle> {
        let kind = KindName { api_version: target.api_version.clone(), kind: target.kind.clone() };
        gate.needs.push(Need::Kind(kind.clone()));
        let source = self.source(known(self.kinds.get(&kind))?, key, target).map_err(Obstacle::Error)?;
        if source.namespace.as_ref() != Some(&key.namespace) {
            let review = Review {
                account_namespace: key.namespace.clone(),
                account: self.waiters.get(key).ok_or(Obstacle::Unknown)?.account.clone(),
                source: source.clone(),
                name: target.name.clone(),
            };
            gate.needs.push(Need::Review(review.clone()));
            known(self.reviews.get(&review))?;
        }
        let gate_result = match self.answer(&source, target, gate)?.findings.get(&target.name) {
            None => kstatus::judge_absent(&target.until),
            Some(Finding::Judged(gate_result)) => gate_result.clone(),
            Some(Finding::NeedsEndpoint) => {
                let slices = self.answer(&source.slices(), target, gate)?.findings.values();
                kstatus::judge_endpoints(slices.filter_map(|finding| match finding {
                    Finding::Judged(gate_result) => Some(gate_result),
                    Finding::NeedsEndpoint => None,
                }))
            }
        };
        let awaits_allocation =
            source.resource.kind.is_allocation() && !matches!(target.until, Until::Exists | Until::Deleted);
        if awaits_allocation && matches!(gate_result, GateResult::Closed(_)) {
            gate.awaited = source.namespace.map(|namespace| Key { namespace, name: target.name.clone() });
        }
        Ok(gate_result)
    }

    fn source(&self, resource: &Resource, key: &Key, target: &Target) -> Result<Source, String> {
        if !self.config.kinds.contains(&resource.listed_name()) {
            return Err(format!("gates may not watch {}; {}", resource.qualified_name(), resource.how_to_list()));
        }
        let namespace = resource.namespaced.then(|| target.namespace.as_ref().unwrap_or(&key.namespace));
        match namespace {
            Some(name) if !self.config.namespaces.is_empty() && !self.config.namespaces.contains(name) => {
                Err(format!("gates may not watch namespace {name}; add it to the chart value namespaces"))
            }
            _ => Ok(Source { resource: resource.clone(), namespace: namespace.cloned(), by_service: false }),
        }
    }

    fn answer(&self, source: &Source, target: &Target, gate: &mut Gate) -> Result<&Answer, Obstacle> {
        let question = Question { subject: target.name.clone(), until: target.until.clone() };
        gate.needs.push(Need::Answer(source.clone(), question.clone()));
        let questions = self.watches.get(source).ok_or(Obstacle::Unknown)?;
        match &questions.error {
            Some(error) => Err(Obstacle::Error(error.clone())),
            None => questions.answer(&question).ok_or(Obstacle::Unknown),
        }
    }

    fn acquire(&mut self, need: &Need, id: &GateId) {
        match need {
            Need::Kind(kind) => {
                self.effects.extend(join(&mut self.kinds, kind, id).map(Job::Discover).map(Effect::Start))
            }
            Need::Review(review) => {
                self.effects.extend(join(&mut self.reviews, review, id).map(Job::Review).map(Effect::Start));
            }
            Need::Answer(source, question) => {
                let questions = self.watches.entry(source.clone()).or_default();
                let effect = if questions.is_empty() { Effect::Start } else { Effect::Ask };
                self.effects.extend(questions.ask(question, id).then(|| effect(Job::Watch(source.clone()))));
            }
        }
    }

    fn release(&mut self, need: &Need, id: &GateId) {
        let unneeded = match need {
            Need::Kind(kind) => leave(&mut self.kinds, kind, id).map(Job::Discover),
            Need::Review(review) => leave(&mut self.reviews, review, id).map(Job::Review),
            Need::Answer(source, question) => {
                let Some(questions) = self.watches.get_mut(source) else { return };
                questions.withdraw(question, id);
                if !questions.is_empty() {
                    return;
                }
                self.watches.remove(source);
                Some(Job::Watch(source.clone()))
            }
        };
        self.effects.extend(unneeded.map(Effect::Stop));
    }

    /// Makes this waiter's judgements visible, and those of others whose cycles it changes.
    fn publish(&mut self, key: &Key) {
        let gates = self.waiters.get(key).into_iter().flat_map(|waiter| waiter.gates.values());
        let mut affected = self.waits.set(key, gates.filter_map(|gate| gate.awaited.clone()).collect());
        affected.insert(key.clone());
        for key in affected {
            let Some(waiter) = self.waiters.get_mut(&key) else { continue };
            let judge = |gate: &Gate| match gate.awaited.as_ref().and_then(|awaited| self.waits.cycle(&key, awaited)) {
                Some(path) => Some(GateResult::closed(format!("the waits form a cycle, {path}; remove one of them"))),
                None => gate.gate_result.clone(),
            };
            let latest =
                waiter.gates.iter().filter_map(|(target, gate)| Some((target.clone(), judge(gate)?))).collect();
            if waiter.published != latest {
                waiter.published = latest;
                self.woken.insert(key);
            }
        }
    }
}

fn known<T>(needed: Option<&Needed<Result<T, String>>>) -> Result<&T, Obstacle> {
    let result = needed.and_then(|needed| needed.value.as_ref()).ok_or(Obstacle::Unknown)?;
    result.as_ref().map_err(|text| Obstacle::Error(text.clone()))
}

/// Returns the gates to judge again.
fn settle<T: PartialEq>(needed: Option<&mut Needed<T>>, value: T) -> Vec<GateId> {
    let Some(needed) = needed.filter(|needed| needed.value.as_ref() != Some(&value)) else { return Vec::new() };
    needed.value = Some(value);
    needed.gates.iter().cloned().collect()
}

/// Returns the key if this gate is the first to need it.
fn join<K: Clone + Ord, T>(map: &mut BTreeMap<K, Needed<T>>, key: &K, id: &GateId) -> Option<K> {
    let gates = &mut map.entry(key.clone()).or_default().gates;
    (gates.insert(id.clone()) && gates.len() == 1).then(|| key.clone())
}

/// Returns the key if this gate was the last to need it.
fn leave<K: Ord, T>(map: &mut BTreeMap<K, Needed<T>>, key: &K, id: &GateId) -> Option<K> {
    let gates = &mut map.get_mut(key)?.gates;
    gates.remove(id);
    if gates.is_empty() { map.remove_entry(key).map(|(key, _)| key) } else { None }
}
