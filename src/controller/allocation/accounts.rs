//! The ServiceAccounts that live pods use, and what is known of each. Pure.
//!
//! An account that no live pod uses leaves nothing here.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use super::decide::AccessFault;
use crate::api::Status;
use crate::base::WallTime;
use crate::base::rest::Key;
use crate::controller::runtime::WatchEvent;

#[derive(Default)]
pub struct Accounts {
    accounts: BTreeMap<Key, Account>,
    by_allocation: BTreeMap<Key, Key>,
    /// The accounts whose users have changed, so that their RBAC must. The caller takes them.
    pub changed_accounts: Vec<Key>,
    /// The Allocations whose [`Accounts::fault`] may have changed. The caller takes them.
    pub changed_allocations: Vec<Key>,
}

#[derive(Default)]
struct Account {
    /// Its live pods, by their Allocation's name.
    users: BTreeMap<String, User>,
    /// When it was made, by the API server's clock. None if it is gone, or has not changed since its first user came.
    created_at: Option<WallTime>,
}

/// A live pod that runs as an account.
#[derive(Default)]
struct User {
    lease: String,
    is_account_gone: bool,
    /// It was there before the list that is under way, which has yet to name its account.
    awaits_list: bool,
    grant_fault: Option<Arc<str>>,
}

impl Accounts {
    /// Notes the live pod that an Allocation's status records. No pod can write that, so it is safe to grant by.
    pub fn follow_status(&mut self, allocation: &Key, status: Option<&Status>) {
        let live = status.and_then(|status| Some((status.pod.as_ref().filter(|pod| !pod.ended)?, &status.pod_name)));
        let used = self.user(allocation).map(|(account, _, user)| (&account.name, &user.lease));
        if used == live.map(|(record, lease)| (&record.service_account, lease)) {
            return;
        }
        if let Some(key) = self.by_allocation.remove(allocation) {
            let account = self.accounts.entry(key.clone()).or_default();
            account.users.remove(&allocation.name);
            if account.users.is_empty() {
                self.accounts.remove(&key);
            }
            self.changed_accounts.push(key);
        }
        if let Some((record, lease)) = live {
            let (key, user) =
                (allocation.sibling(&record.service_account), User { lease: lease.clone(), ..User::default() });
            self.accounts.entry(key.clone()).or_default().users.insert(allocation.name.clone(), user);
            self.by_allocation.insert(allocation.clone(), key.clone());
            self.changed_accounts.push(key);
        }
    }

    fn user(&self, allocation: &Key) -> Option<(&Key, &Account, &User)> {
        let (key, account) = self.accounts.get_key_value(self.by_allocation.get(allocation)?)?;
        Some((key, account, account.users.get(&allocation.name)?))
    }

    /// The accounts in use, in one namespace or in all.
    pub fn keys(&self, namespace: Option<&str>) -> Vec<Key> {
        self.accounts.keys().filter(|key| key.is_in(namespace)).cloned().collect()
    }

    /// The name of each Allocation whose live pod uses this account, and of that pod's Lease.
    pub fn users(&self, account: &Key) -> impl Iterator<Item = (&String, &String)> {
        self.accounts
            .get(account)
            .into_iter()
            .flat_map(|account| &account.users)
            .map(|(name, user)| (name, &user.lease))
    }

    /// What keeps an Allocation's live pod from using the API, if anything is known to.
    pub fn fault(&self, allocation: &Key, pod_created_at: Option<WallTime>) -> Option<AccessFault> {
        let (_, account, user) = self.user(allocation)?;
        // A token names its account's UID, so an account that is younger than the pod is not the one in its token.
        if user.is_account_gone || account.created_at.zip(pod_created_at).is_some_and(|(account, pod)| account > pod) {
            return Some(AccessFault::AccountDeleted);
        }
        user.grant_fault.as_deref().map(|why| AccessFault::GrantFailed(why.to_owned()))
    }

    /// Takes in an event of the watch on the ServiceAccounts of one namespace, or of all.
    pub fn handle_event(&mut self, namespace: Option<&str>, event: WatchEvent) {
        match event {
            WatchEvent::ListBegan => {
                let accounts = self.accounts.iter_mut().filter(|(key, _)| key.is_in(namespace));
                accounts.flat_map(|(_, account)| account.users.values_mut()).for_each(|user| user.awaits_list = true);
            }
            WatchEvent::ListEnded => {
                for key in self.keys(namespace) {
                    self.change_users(&key, |user| {
                        std::mem::take(&mut user.awaits_list) && !std::mem::replace(&mut user.is_account_gone, true)
                    });
                }
            }
            WatchEvent::Applied(account) => {
                let created_at = WallTime::deserialize(&account["metadata"]["creationTimestamp"]).unwrap_or_default();
                self.set_created_at(&Key::of(account), Some(created_at));
            }
            WatchEvent::Deleted(account) => self.set_created_at(&Key::of(account), None),
            WatchEvent::Connected | WatchEvent::Forbidden | WatchEvent::Failed => {}
        }
    }

    /// Notes when an account was made, or with None that it is gone.
    fn set_created_at(&mut self, key: &Key, created_at: Option<WallTime>) {
        let Some(account) = self.accounts.get_mut(key) else { return };
        let (is_new, is_gone) =
            (std::mem::replace(&mut account.created_at, created_at) != created_at, created_at.is_none());
        self.change_users(key, |user| {
            user.awaits_list = false;
            std::mem::replace(&mut user.is_account_gone, is_gone) != is_gone || is_new
        });
    }

    /// Notes how writing an account's RBAC went. `fault` says, for the name of each Lease, why its pod has no access.
    pub fn set_grant_faults(&mut self, account: &Key, fault: impl Fn(&str) -> Option<Arc<str>>) {
        self.change_users(account, |user| {
            let fault = fault(&user.lease);
            std::mem::replace(&mut user.grant_fault, fault.clone()) != fault
        });
    }

    /// Applies `change` to each user of an account. It returns whether it changed anything that a decision sees.
    fn change_users(&mut self, account: &Key, change: impl Fn(&mut User) -> bool) {
        for (name, user) in self.accounts.get_mut(account).into_iter().flat_map(|account| &mut account.users) {
            if change(user) {
                self.changed_allocations.push(account.sibling(name));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;

    fn key(name: &str) -> Key {
        Key { namespace: "test".into(), name: name.into() }
    }

    fn running(pod: &str, account: &str) -> Status {
        let record = json!({
            "uid": pod, "leaseUID": "", "revision": "", "settings": "", "type": "Service", "serviceAccount": account,
            "gracePeriod": 0, "createdAt": "2026-01-01T00:00:00Z",
        });
        serde_json::from_value(json!({"podName": pod, "pod": record})).unwrap()
    }

    /// Follows a status, and returns the accounts whose RBAC must change for it.
    fn set(accounts: &mut Accounts, allocation: &Key, status: Option<&Status>) -> Vec<Key> {
        accounts.changed_accounts.clear();
        accounts.follow_status(allocation, status);
        accounts.changed_accounts.clone()
    }

    fn second(number: u64) -> Option<WallTime> {
        Some(WallTime::default().plus(Duration::from_secs(number)))
    }

    #[test]
    fn an_account_knows_its_own_users_and_goes_with_the_last() {
        let mut accounts = Accounts::default();
        assert_eq!(set(&mut accounts, &key("a"), Some(&running("a-1", "one"))), [key("one")]);
        assert_eq!(set(&mut accounts, &key("a"), Some(&running("a-1", "one"))), []);
        accounts.follow_status(&key("b"), Some(&running("b-1", "one")));
        assert_eq!(set(&mut accounts, &key("a"), Some(&running("a-2", "two"))), [key("one"), key("two")]);
        assert_eq!(Vec::from_iter(accounts.users(&key("one"))), [(&"b".into(), &"b-1".into())]);
        accounts.follow_status(&key("b"), None);
        accounts.set_created_at(&key("unused"), second(1));
        assert_eq!(accounts.keys(None), [key("two")]);
    }

    #[test]
    fn an_account_that_is_gone_or_younger_than_the_pod_is_a_fault_of_that_pod_alone() {
        let mut accounts = Accounts::default();
        accounts.follow_status(&key("a"), Some(&running("a-1", "one")));
        accounts.set_created_at(&key("one"), second(5));
        assert_eq!(accounts.fault(&key("a"), second(5)), None);

        accounts.handle_event(None, WatchEvent::ListBegan);
        accounts.follow_status(&key("b"), Some(&running("b-1", "one")));
        accounts.changed_allocations.clear();
        accounts.handle_event(None, WatchEvent::ListEnded);
        assert_eq!(accounts.changed_allocations, [key("a")]);
        let faults = |accounts: &Accounts| [accounts.fault(&key("a"), second(5)), accounts.fault(&key("b"), second(9))];
        assert_eq!(faults(&accounts), [Some(AccessFault::AccountDeleted), None]);
        accounts.set_created_at(&key("one"), second(8));
        assert_eq!(faults(&accounts), [Some(AccessFault::AccountDeleted), None]);
    }
}
