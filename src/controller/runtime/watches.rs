//! Which watches the controller runs, and so which namespaces it can serve. Pure.
//!
//! It serves every namespace, or some chosen ones that each have watches of their own. A namespace is served once its
//! watches and the cluster's have listed, whatever has become of the other namespaces.

use std::collections::{BTreeSet, VecDeque};

use super::watch_event::WatchEvent;
use crate::base::rest::Resource;

/// One resource to list and then watch.
#[derive(Clone, Debug)]
pub struct Watch {
    pub resource: Resource,
    /// The namespace to watch, or None for the whole cluster.
    pub namespace: Option<String>,
    /// A label that the objects must have.
    pub label: Option<&'static str>,
    /// It reads only metadata, and nothing waits for it once it has failed: an older chart grants no right to it.
    pub is_optional: bool,
    /// It begins only once this resource has been listed.
    pub after: Option<Resource>,
}

impl Watch {
    pub const fn of(resource: Resource) -> Self {
        Self { resource, namespace: None, label: None, is_optional: false, after: None }
    }

    pub const fn labelled(mut self, label: &'static str) -> Self {
        self.label = Some(label);
        self
    }

    pub const fn optional(mut self) -> Self {
        self.is_optional = true;
        self
    }

    pub const fn after(mut self, resource: Resource) -> Self {
        self.after = Some(resource);
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WatchId {
    scope: usize,
    index: usize,
}

pub struct Watches {
    /// The watches on cluster-scoped resources come first, as a scope with no namespace.
    scopes: Vec<Scope>,
    to_start: VecDeque<WatchId>,
}

/// The watches on one namespace, or on all.
struct Scope {
    namespace: Option<String>,
    watches: Vec<Watch>,
    /// Those whose first list is still awaited.
    unlisted: BTreeSet<Resource>,
    /// Those that the API server now forbids.
    forbidden: BTreeSet<Resource>,
}

const CLUSTER: usize = 0;

impl Scope {
    fn new(namespace: Option<&String>, watches: &[Watch]) -> Self {
        Self {
            namespace: namespace.cloned(),
            watches: watches.iter().map(|watch| Watch { namespace: namespace.cloned(), ..watch.clone() }).collect(),
            unlisted: watches.iter().map(|watch| watch.resource).collect(),
            forbidden: BTreeSet::new(),
        }
    }

    fn is_listed(&self) -> bool {
        self.unlisted.is_empty()
    }

    fn is_forbidden(&self) -> bool {
        !self.forbidden.is_empty()
    }
}

impl Watches {
    /// The `namespaced` watches are run for each of `namespaces`, or once for all if there are none.
    pub fn new(cluster_scoped: &[Watch], namespaced: &[Watch], namespaces: &[String]) -> Self {
        let mut scopes = vec![Scope::new(None, cluster_scoped)];
        scopes.extend(BTreeSet::from_iter(namespaces).into_iter().map(|name| Scope::new(Some(name), namespaced)));
        if namespaces.is_empty() {
            scopes.push(Scope::new(None, namespaced));
        }
        let mut watches = Self { scopes, to_start: VecDeque::new() };
        (0..watches.scopes.len()).for_each(|scope| watches.start_after(scope, None));
        watches
    }

    fn start_after(&mut self, scope: usize, listed: Option<Resource>) {
        let due = self.scopes[scope].watches.iter().enumerate().filter(|(_, watch)| watch.after == listed);
        self.to_start.extend(due.map(|(index, _)| WatchId { scope, index }));
    }

    /// The next watch that should begin.
    pub fn poll_start(&mut self) -> Option<WatchId> {
        self.to_start.pop_front()
    }

    pub fn get(&self, id: WatchId) -> &Watch {
        &self.scopes[id.scope].watches[id.index]
    }

    /// Notes how a watch is doing. Returns the namespaces that are served from now on, where None stands for all.
    pub fn handle_event(&mut self, id: WatchId, event: WatchEvent) -> Vec<Option<String>> {
        let &Watch { resource, is_optional, .. } = self.get(id);
        let scope = &mut self.scopes[id.scope];
        let (was_forbidden, mut is_first_list) = (scope.is_forbidden(), false);
        match event {
            WatchEvent::ListEnded => is_first_list = scope.unlisted.remove(&resource),
            WatchEvent::Forbidden | WatchEvent::Failed if is_optional => {
                is_first_list = scope.unlisted.remove(&resource)
            }
            WatchEvent::Forbidden => _ = scope.forbidden.insert(resource),
            WatchEvent::Connected => _ = scope.forbidden.remove(&resource),
            _ => {}
        }
        match (&scope.namespace, was_forbidden, scope.is_forbidden()) {
            (Some(namespace), false, true) => tracing::error!(
                namespace,
                "cannot serve namespace {namespace}, which is missing or lacks the controller's Role; \
                 create it and run helm upgrade, or take it out of the chart value namespaces"
            ),
            (Some(namespace), true, false) => tracing::info!(namespace, "can serve namespace {namespace} again"),
            _ => {}
        }
        if !is_first_list {
            return Vec::new();
        }
        self.start_after(id.scope, Some(resource));
        let affected = if id.scope == CLUSTER { self.namespaced() } else { &self.scopes[id.scope..=id.scope] };
        affected.iter().filter(|scope| self.serves(scope)).map(|scope| scope.namespace.clone()).collect()
    }

    fn namespaced(&self) -> &[Scope] {
        &self.scopes[CLUSTER + 1..]
    }

    fn serves(&self, scope: &Scope) -> bool {
        self.scopes[CLUSTER].is_listed() && scope.is_listed()
    }

    /// Whether the stores have all that a decision about this namespace needs.
    pub fn is_served(&self, namespace: &str) -> bool {
        let covers = |scope: &&Scope| scope.namespace.as_ref().is_none_or(|chosen| chosen == namespace);
        self.namespaced().iter().find(covers).is_some_and(|scope| self.serves(scope))
    }

    /// Whether every namespace is served, but for chosen ones that cannot be.
    pub fn are_settled(&self) -> bool {
        self.scopes.iter().all(|scope| scope.is_listed() || (scope.namespace.is_some() && scope.is_forbidden()))
    }

    /// Each chosen namespace, and whether the API server forbids one of its watches.
    pub fn chosen_namespaces(&self) -> impl Iterator<Item = (&str, bool)> {
        self.namespaced().iter().filter_map(|scope| Some((scope.namespace.as_deref()?, scope.is_forbidden())))
    }
}
