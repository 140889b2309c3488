//! How much of the controller one namespace's gates may take. Pure.
//!
//! An Allocation whose gates do not fit is deferred: none of them is watched until others have opened or gone.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::api::{Target, Until};
use crate::base::rest::Key;

/// A gate counts once more for every [`TEXT_PER_GATE`] bytes of its names and its condition.
pub const MOST_GATES: usize = 10_000;
const TEXT_PER_GATE: usize = 256;
/// Pairs of a kind and a namespace. Each takes a discovery, and up to two watches.
pub const MOST_PLACES: usize = 128;

#[derive(Default)]
pub struct Quota {
    namespaces: BTreeMap<String, Usage>,
}

#[derive(Default)]
struct Usage {
    admitted: BTreeMap<String, Demand>,
    deferred: BTreeMap<String, Demand>,
    gates: usize,
    /// How many Allocations have gates at each.
    places: BTreeMap<u64, usize>,
}

#[derive(PartialEq)]
struct Demand {
    gates: usize,
    /// Hashes.
    places: BTreeSet<u64>,
}

impl Demand {
    fn of(targets: &[Target]) -> Self {
        let count = |target: &Target| {
            let goal = match &target.until {
                Until::Condition { kind, status } => kind.len() + status.len(),
                Until::JsonPath { path, value } => path.len() + value.as_ref().map_or(0, String::len),
                Until::Ready | Until::Exists | Until::Deleted => 0,
            };
            1 + (target.api_version.len() + target.name.len() + goal) / TEXT_PER_GATE
        };
        let place = |target: &Target| {
            let mut hasher = DefaultHasher::new();
            (&target.api_version, &target.kind, &target.namespace).hash(&mut hasher);
            hasher.finish()
        };
        Self { gates: targets.iter().map(count).sum(), places: targets.iter().map(place).collect() }
    }
}

impl Quota {
    /// Replaces what an Allocation asks for. Returns the others that this has made room for.
    pub fn ask(&mut self, key: &Key, targets: &[Target]) -> Vec<Key> {
        let (usage, demand) = (self.namespaces.entry(key.namespace.clone()).or_default(), Demand::of(targets));
        if usage.admitted.get(&key.name) == Some(&demand) {
            return Vec::new();
        }
        let has_freed = usage.release(&key.name);
        if !targets.is_empty() {
            usage.admit_or_defer(key.name.clone(), demand);
        }
        let waiting = if has_freed { std::mem::take(&mut usage.deferred) } else { BTreeMap::new() };
        let admit = |(name, demand): (String, _)| usage.admit_or_defer(name.clone(), demand).then_some(name);
        let admitted = waiting.into_iter().filter_map(admit);
        let admitted = admitted.map(|name| Key { namespace: key.namespace.clone(), name }).collect();
        if usage.admitted.is_empty() {
            self.namespaces.remove(&key.namespace);
        }
        admitted
    }

    pub fn is_deferred(&self, key: &Key) -> bool {
        self.namespaces.get(&key.namespace).is_some_and(|usage| usage.deferred.contains_key(&key.name))
    }
}

impl Usage {
    /// Returns whether it was admitted.
    fn admit_or_defer(&mut self, name: String, demand: Demand) -> bool {
        let new_places = || demand.places.iter().filter(|place| !self.places.contains_key(place)).count();
        let fits = self.gates + demand.gates <= MOST_GATES && self.places.len() + new_places() <= MOST_PLACES;
        if fits {
            self.gates += demand.gates;
            demand.places.iter().for_each(|place| *self.places.entry(*place).or_default() += 1);
        }
        if fits { &mut self.admitted } else { &mut self.deferred }.insert(name, demand);
        fits
    }

    /// Returns whether it had been admitted.
    fn release(&mut self, name: &str) -> bool {
        self.deferred.remove(name);
        let Some(demand) = self.admitted.remove(name) else { return false };
        self.gates -= demand.gates;
        self.places.retain(|place, users| {
            *users -= usize::from(demand.places.contains(place));
            *users > 0
        });
        true
    }
}
