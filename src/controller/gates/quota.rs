//! How much of the controller one namespace's gates may take. Pure.
//!
//! An Allocation whose gates do not fit is deferred: none of them is watched until others have opened or gone.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::api::{Target, Until};
use crate::base::rest::Key;

/// The most gates that may wait in a namespace.
///
/// A gate counts once more for every [`TEXT_PER_GATE`] bytes of its names and its condition.
pub const MOST_GATES: usize = 10_000;
const TEXT_PER_GATE: usize = 256;
/// The most scopes, or pairs of a kind and a namespace, that they may be in. Each takes a discovery, and up to two
/// watches.
pub const MOST_SCOPES: usize = 128;

#[derive(Default)]
pub struct Quota {
    namespaces: BTreeMap<String, Usage>,
}

/// What one namespace's Allocations take or wait for, by name.
#[derive(Default)]
struct Usage {
    admitted: BTreeMap<String, Demand>,
    deferred: BTreeMap<String, Demand>,
    gates: usize,
    /// How many Allocations have gates in each scope.
    scopes: BTreeMap<u64, usize>,
}

/// What one Allocation's gates take.
#[derive(PartialEq)]
struct Demand {
    gates: usize,
    /// The hash of each scope.
    scopes: BTreeSet<u64>,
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
        let scope = |target: &Target| {
            let mut hasher = DefaultHasher::new();
            (&target.api_version, &target.kind, &target.namespace).hash(&mut hasher);
            hasher.finish()
        };
        Self { gates: targets.iter().map(count).sum(), scopes: targets.iter().map(scope).collect() }
    }
}

impl Quota {
    /// Replaces what an Allocation asks for. Returns the others that this has made room for.
    pub fn want(&mut self, key: &Key, targets: &[Target]) -> Vec<Key> {
        let (usage, demand) = (self.namespaces.entry(key.namespace.clone()).or_default(), Demand::of(targets));
        if usage.admitted.get(&key.name) == Some(&demand) {
            return Vec::new();
        }
        let has_freed = usage.release(&key.name);
        if !targets.is_empty() {
            usage.admit_or_defer(key.name.clone(), demand);
        }
        let mut admitted = Vec::new();
        if has_freed {
            for (name, demand) in std::mem::take(&mut usage.deferred) {
                if usage.admit_or_defer(name.clone(), demand) {
                    admitted.push(Key { namespace: key.namespace.clone(), name });
                }
            }
        }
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
    /// Admits an Allocation if it fits, and returns whether it did.
    fn admit_or_defer(&mut self, name: String, demand: Demand) -> bool {
        let new_scopes = || demand.scopes.iter().filter(|scope| !self.scopes.contains_key(scope)).count();
        let fits = self.gates + demand.gates <= MOST_GATES && self.scopes.len() + new_scopes() <= MOST_SCOPES;
        if fits {
            self.gates += demand.gates;
            for scope in &demand.scopes {
                *self.scopes.entry(*scope).or_default() += 1;
            }
            self.admitted.insert(name, demand);
        } else {
            self.deferred.insert(name, demand);
        }
        fits
    }

    /// Forgets an Allocation, and returns whether it had been admitted.
    fn release(&mut self, name: &str) -> bool {
        self.deferred.remove(name);
        let Some(demand) = self.admitted.remove(name) else { return false };
        self.gates -= demand.gates;
        self.scopes.retain(|scope, users| {
            *users -= usize::from(demand.scopes.contains(scope));
            *users > 0
        });
        true
    }
}
