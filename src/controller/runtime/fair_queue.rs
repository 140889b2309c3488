//! A queue in which namespaces take turns, and none can hold all the workers. Pure.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// How many workers a queue has.
#[derive(Clone, Copy)]
pub struct Workers {
    /// A namespace may hold two for each of these that it leaves free: two thirds of them, if it is alone.
    pub shared: usize,
    /// Up to this many in all, a namespace that holds none gets one, however many the others hold.
    pub most: usize,
}

pub struct FairQueue<T> {
    namespaces: BTreeMap<String, Namespace<T>>,
    /// Those with something waiting: first the one with the fewest workers, then the one that has waited longest.
    order: BTreeSet<(usize, u64, String)>,
    tickets: u64,
    working: usize,
    waiting: usize,
}

struct Namespace<T> {
    waiting: VecDeque<T>,
    working: usize,
    ticket: u64,
}

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        Self { namespaces: BTreeMap::new(), order: BTreeSet::new(), tickets: 0, working: 0, waiting: 0 }
    }
}

impl<T> FairQueue<T> {
    pub fn push(&mut self, namespace: &str, item: T) {
        self.waiting += 1;
        self.change(namespace, |namespace| namespace.waiting.push_back(item));
    }

    /// Gives the next item a worker, if its namespace may have one. Call [`FairQueue::finish`] afterwards.
    pub fn start(&mut self, workers: Workers) -> Option<T> {
        let &(held, _, ref name) = self.order.first()?;
        let has_share = held < 2 * workers.shared.saturating_sub(self.working);
        if self.working >= workers.most || (held > 0 && !has_share) {
            return None;
        }
        (self.working, self.waiting, self.tickets) = (self.working + 1, self.waiting - 1, self.tickets + 1);
        let (name, ticket) = (name.clone(), self.tickets);
        self.change(&name, |namespace| {
            (namespace.working, namespace.ticket) = (namespace.working + 1, ticket);
            namespace.waiting.pop_front()
        })
    }

    /// Frees a worker of this namespace.
    pub fn finish(&mut self, namespace: &str) {
        self.working -= 1;
        self.change(namespace, |namespace| namespace.working -= 1);
    }

    pub fn waiting(&self) -> usize {
        self.waiting
    }

    /// Drops the newest item of the namespace that has the most.
    pub fn shed(&mut self) {
        let longest =
            self.namespaces.iter().max_by_key(|(_, namespace)| namespace.waiting.len()).map(|(name, _)| name.clone());
        if longest.is_some_and(|name| self.change(&name, |namespace| namespace.waiting.pop_back()).is_some()) {
            self.waiting -= 1;
        }
    }

    fn change<R>(&mut self, name: &str, change: impl FnOnce(&mut Namespace<T>) -> R) -> R {
        self.tickets += 1;
        let newcomer = Namespace { waiting: VecDeque::new(), working: 0, ticket: self.tickets };
        let namespace = self.namespaces.entry(name.to_owned()).or_insert(newcomer);
        self.order.remove(&(namespace.working, namespace.ticket, name.to_owned()));
        let result = change(namespace);
        if !namespace.waiting.is_empty() {
            self.order.insert((namespace.working, namespace.ticket, name.to_owned()));
        } else if namespace.working == 0 {
            self.namespaces.remove(name);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORKERS: Workers = Workers { shared: 24, most: 96 };

    fn flood(queue: &mut FairQueue<String>, namespace: &str) -> usize {
        (0..2000).for_each(|_| queue.push(namespace, namespace.to_owned()));
        std::iter::from_fn(|| queue.start(WORKERS)).count()
    }

    #[test]
    fn namespaces_whose_work_never_ends_leave_a_worker_for_the_next() {
        let mut queue = FairQueue::default();
        let held = Vec::from_iter((0..100).map(|number| flood(&mut queue, &number.to_string())));
        assert_eq!(held[..4], [16, 6, 2, 1]);
        assert_eq!(held.iter().sum::<usize>(), WORKERS.most);
    }

    #[test]
    fn a_freed_worker_goes_to_the_namespace_with_the_fewest_and_equals_take_turns() {
        let (mut queue, one) = (FairQueue::default(), Workers { shared: 0, most: 1 });
        for namespace in ["a", "a", "a", "b", "b", "c"] {
            queue.push(namespace, namespace);
        }
        let order: String =
            std::iter::from_fn(|| queue.start(one).inspect(|namespace| queue.finish(namespace))).collect();
        assert_eq!((order.as_str(), queue.namespaces.len()), ("abcaba", 0));

        let mut queue = FairQueue::default();
        let _ = (flood(&mut queue, "first"), flood(&mut queue, "second"));
        queue.finish("first");
        queue.finish("first");
        assert_eq!(queue.start(WORKERS).as_deref(), Some("second"));
    }

    #[test]
    fn the_namespace_with_the_most_waiting_is_the_one_that_loses_some() {
        let mut queue = FairQueue::default();
        for namespace in ["loud", "loud", "loud", "quiet"] {
            queue.push(namespace, namespace);
        }
        queue.shed();
        queue.shed();
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| queue.start(WORKERS))), ["loud", "quiet"]);
    }
}
