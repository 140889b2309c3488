//! What pods may do: read their own Allocation and write their own Lease. Pure.
//!
//! One Role and one RoleBinding for each namespace and ServiceAccount list those by name. A binding for each
//! Allocation would slow down every request in the namespace. A [`Key`] here names a ServiceAccount.

mod sync;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

pub use self::sync::RBAC_LABEL;
use self::sync::{AccountSync, Failure, NAME_PREFIX, digest};
use super::cache::Cache;
use crate::base::rest::{Error, Key, Request, Resource};
use crate::base::{Backoff, Moment};
use crate::controller::runtime::{Lane, Queue, WatchEvent, Workers};

/// No watch tells when a quota or someone else's Role has gone, so the pauses stay short.
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(16));

/// A namespace with this many of our RoleBindings is crowded.
const CROWD: usize = 200;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum GrantLane {
    /// An account's first grant in a crowded namespace. The API server reads all the namespace's RoleBindings for each
    /// write, so many at once would slow it for everyone, and a replacement's grant would wait behind thousands.
    Crowded,
    #[default]
    Ordinary,
}

impl Lane for GrantLane {
    const ALL: &[Self] = &[Self::Ordinary, Self::Crowded];

    fn workers(self) -> Workers {
        match self {
            Self::Ordinary => Workers { shared: 24, most: 96 },
            Self::Crowded => Workers { shared: 3, most: 12 },
        }
    }
}

pub struct Rbac {
    queue: Queue<GrantLane>,
    /// The digest of each Role and RoleBinding, as last watched.
    watched: BTreeMap<(Resource, Key), u64>,
    /// Those that a list under way has yet to name.
    unlisted: BTreeSet<(Resource, Key)>,
    syncs: BTreeMap<Key, AccountSync>,
    /// The syncs whose response has come.
    runnable: VecDeque<Key>,
    /// The syncs that have written, and end only at this time.
    resting: BTreeSet<(Moment, Key)>,
    /// How many syncs in a row have failed.
    failures: BTreeMap<Key, u32>,
}

impl Default for Rbac {
    fn default() -> Self {
        let (watched, unlisted, syncs, runnable, resting, failures) = Default::default();
        Self { queue: Queue::new(usize::MAX), watched, unlisted, syncs, runnable, resting, failures }
    }
}

impl Rbac {
    /// Takes in an event about Roles or RoleBindings, and returns the accounts to [`Rbac::wake`], so that an edit by
    /// someone else is undone.
    pub fn handle_event(
        &mut self,
        resource: Resource,
        namespace: Option<&str>,
        event: WatchEvent,
        cache: &Cache,
    ) -> Vec<Key> {
        let is_covered = |(its_resource, key): &(Resource, Key)| *its_resource == resource && key.is_in(namespace);
        match event {
            WatchEvent::ListBegan => self.unlisted.extend(self.watched.keys().filter(|id| is_covered(id)).cloned()),
            WatchEvent::ListEnded => {
                let gone: Vec<_> = self.unlisted.extract_if(.., is_covered).collect();
                gone.iter().for_each(|id| _ = self.watched.remove(id));
                // One that was made and deleted between two lists is in neither, so every account is looked at.
                return gone.into_iter().map(|(_, account)| account).chain(cache.accounts.keys(namespace)).collect();
            }
            WatchEvent::Applied(object) | WatchEvent::Deleted(object) => {
                let key = Key::of(object);
                let Some(account) = key.name.strip_prefix(NAME_PREFIX).map(|name| key.sibling(name)) else {
                    return Vec::new();
                };
                let id = (resource, account.clone());
                self.unlisted.remove(&id);
                match event {
                    WatchEvent::Applied(_) => self.watched.insert(id, digest(object)),
                    _ => self.watched.remove(&id),
                };
                return vec![account];
            }
            WatchEvent::Connected | WatchEvent::Forbidden | WatchEvent::Failed => {}
        }
        Vec::new()
    }

    /// The accounts that have a Role or a RoleBinding, in one namespace or in all.
    pub fn keys(&self, namespace: Option<&str>) -> Vec<Key> {
        self.watched.keys().map(|(_, account)| account).filter(|account| account.is_in(namespace)).cloned().collect()
    }

    /// Asks for a sync. The cache must be complete: a Role written from part of it would cut running pods off.
    pub fn wake(&mut self, account: &Key) {
        self.queue.push(account, self.lane_of(account));
    }

    fn lane_of(&self, account: &Key) -> GrantLane {
        let is_first = !self.watched.contains_key(&(Resource::ROLE_BINDING, account.clone()));
        let is_beside = |(resource, key): &(Resource, Key)| {
            *resource == Resource::ROLE_BINDING && key.namespace == account.namespace
        };
        let mut bindings = self.watched.range((Resource::ROLE_BINDING, account.sibling(""))..).map(|(id, _)| id);
        if is_first && bindings.nth(CROWD - 1).is_some_and(is_beside) {
            GrantLane::Crowded
        } else {
            GrantLane::Ordinary
        }
    }

    /// The next request, whose response is to be handed in under that account.
    pub fn poll_request(&mut self, cache: &mut Cache, now: Moment) -> Option<(Key, Request)> {
        while let Some((_, account)) = self.resting.extract_if(.., |(until, _)| *until <= now).next() {
            self.succeed(&account, cache);
        }
        loop {
            let account = self.runnable.pop_front().or_else(|| self.queue.pop(now))?;
            let mut sync = self.syncs.remove(&account).unwrap_or_else(|| AccountSync::new(&account, cache));
            match sync.advance(&account, &self.watched, cache) {
                Ok(Some(request)) => {
                    self.syncs.insert(account.clone(), sync);
                    return Some((account, request));
                }
                Ok(None) if sync.has_written => {
                    // The bigger the Role, the more each write costs, and the more changes should share one.
                    self.resting.insert((now + Duration::from_millis(20 + sync.leases.len() as u64 / 2), account));
                }
                Ok(None) => self.succeed(&account, cache),
                Err(failure) => self.fail(account, failure, cache, now),
            }
        }
    }

    pub fn handle_response(&mut self, account: Key, response: Result<&Value, Error>, cache: &Cache) {
        if let Some(sync) = self.syncs.get_mut(&account) {
            sync.handle_response(&account, response, cache);
            self.runnable.push_back(account);
        }
    }

    pub fn poll_timeout(&self) -> Option<Moment> {
        self.resting.first().map(|(until, _)| *until).into_iter().chain(self.queue.poll_timeout()).min()
    }

    fn succeed(&mut self, account: &Key, cache: &mut Cache) {
        cache.accounts.set_grant_faults(account, |_| None);
        self.failures.remove(account);
        self.queue.done(account, None);
        if cache.accounts.users(account).next().is_none() {
            self.queue.forget(account);
        }
    }

    fn fail(&mut self, account: Key, Failure { why, is_quiet, spared }: Failure, cache: &mut Cache, now: Moment) {
        let earlier = self.failures.get(&account).copied().unwrap_or(0);
        if !is_quiet && (earlier + 1).is_power_of_two() {
            tracing::warn!(%account, error = why, "cannot grant pods access to their Leases");
        }
        // One failure may be a hiccup.
        if let Some(spared) = spared.filter(|_| !is_quiet && earlier > 0) {
            let why = Arc::<str>::from(why);
            cache.accounts.set_grant_faults(&account, |lease| (!spared.contains(lease)).then(|| why.clone()));
        }
        self.queue.done(&account, Some((now + BACKOFF.pause(earlier), self.lane_of(&account))));
        self.failures.insert(account, earlier + 1);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::controller::runtime::MemoryBudget;

    /// The accounts whose syncs begin, once these have each got a pod.
    fn begun(rbac: &mut Rbac, cache: &mut Cache, accounts: impl IntoIterator<Item = Key>) -> Vec<Key> {
        for account in accounts {
            let record = json!({
                "uid": "", "leaseUID": "", "revision": "", "settings": "", "type": "Service",
                "serviceAccount": account.name, "gracePeriod": 0, "createdAt": "2026-01-01T00:00:00Z",
            });
            let status = serde_json::from_value(json!({"podName": "pod", "pod": record})).unwrap();
            cache.accounts.follow_status(&account, Some(&status));
            rbac.wake(&account);
        }
        Vec::from_iter(std::iter::from_fn(|| Some(rbac.poll_request(cache, Moment(0))?.0)))
    }

    #[test]
    fn first_grants_in_a_crowded_namespace_go_two_at_a_time_and_hold_up_no_other() {
        let (rbac, cache) = (&mut Rbac::default(), &mut Cache::new(&MemoryBudget::default()));
        for number in 0..CROWD {
            let binding = json!({"metadata": {"namespace": "crowded", "name": format!("{NAME_PREFIX}old-{number}")}});
            rbac.handle_event(Resource::ROLE_BINDING, None, WatchEvent::Applied(&binding), cache);
        }
        let new = |namespace| (0..100).map(move |number| Key::new(namespace, format!("new-{number}")));
        assert_eq!(begun(rbac, cache, new("crowded")).len(), 2);
        let replaced = Key::new("crowded", "old-7");
        assert_eq!(begun(rbac, cache, [replaced.clone()]), [replaced]);
        assert!(begun(rbac, cache, new("airy")).len() > 10);
    }
}
