//! Which Allocations wait for the status of which others, and the cycles among them. Pure.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::base::rest::Key;

#[derive(Default)]
pub struct WaitGraph {
    edges: BTreeMap<Key, BTreeSet<Key>>,
    /// The Allocations that are on a cycle.
    on_cycles: BTreeSet<Key>,
}

impl WaitGraph {
    /// Replaces what `waiter` waits for, and returns the Allocations whose cycles may have changed.
    pub fn set(&mut self, waiter: &Key, awaited: BTreeSet<Key>) -> BTreeSet<Key> {
        let before = if awaited.is_empty() {
            self.edges.remove(waiter)
        } else {
            self.edges.insert(waiter.clone(), awaited.clone())
        };
        if before.unwrap_or_default() == awaited {
            return BTreeSet::new();
        }
        let reached = self.reach(waiter);
        if reached.contains_key(waiter) {
            let reached: Vec<Key> = reached.into_keys().cloned().collect();
            self.on_cycles.extend(reached);
        } else if !self.on_cycles.contains(waiter) {
            return BTreeSet::new();
        }
        let affected = std::mem::take(&mut self.on_cycles);
        self.on_cycles = affected.iter().filter(|key| self.reach(key).contains_key(key)).cloned().collect();
        affected
    }

    /// The shortest cycle that the waiter closes by waiting for `awaited`, such as `a -> b -> a`.
    pub fn cycle(&self, waiter: &Key, awaited: &Key) -> Option<String> {
        if !self.on_cycles.contains(waiter) {
            return None;
        }
        let reached = self.reach(awaited);
        let mut backwards = vec![waiter];
        while let Some(last) = backwards.last().filter(|last| **last != awaited) {
            backwards.push(reached.get(last)?);
        }
        backwards.push(waiter);
        let name = |key: &&Key| match key {
            _ if key.namespace == waiter.namespace => key.name.clone(),
            _ if *key == awaited => key.to_string(),
            // No review has shown that the waiter may know of it.
            _ => "(another namespace)".to_owned(),
        };
        Some(backwards.iter().rev().map(name).collect::<Vec<_>>().join(" -> "))
    }

    /// Everything that `start` waits for, however indirectly, each with the step before it on a shortest path.
    fn reach<'a>(&'a self, start: &'a Key) -> BTreeMap<&'a Key, &'a Key> {
        let mut reached = BTreeMap::new();
        let mut queue = VecDeque::from([start]);
        while let Some(from) = queue.pop_front() {
            for to in self.edges.get(from).into_iter().flatten() {
                reached.entry(to).or_insert_with(|| {
                    queue.push_back(to);
                    from
                });
            }
        }
        reached
    }
}
