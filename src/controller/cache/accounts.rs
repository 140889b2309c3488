//! The ServiceAccounts that live pods use, and what is known of each. Pure.
//!
//! An account that no live pod uses leaves nothing here.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::Status;
use crate::base::WallTime;
use crate::base::rest::Key;
use crate::controller::allocation::decide::AccessFault;

#[derive(Default)]
pub struct Accounts {
    accounts: BTreeMap<Key, Account>,
    by_allocation: BTreeMap<Key, Key>,
}

#[derive(Default)]
struct Account {
    /// By the Allocation's name.
    users: BTreeMap<String, User>,
    /// By the API server's clock. None if it is gone, or has not changed since its first user came.
    created_at: Option<WallTime>,
}

#[derive(Default)]
struct User {
    lease: String,
    is_account_gone: bool,
    /// It was there before the list that is under way, which has yet to name its account.
    is_doubted: bool,
    grant_fault: Option<Arc<str>>,
}

impl Accounts {
    /// Notes the live pod that a status records, which no pod can write. Returns the accounts whose grant must change.
    pub fn set(&mut self, allocation: &Key, status: Option<&Status>) -> Vec<Key> {
        let live = status.and_then(|status| Some((status.pod.as_ref().filter(|it| !it.ended)?, &status.pod_name)));
        let used = self.user(allocation).map(|(account, _, user)| (&account.name, &user.lease));
        if used == live.map(|(record, lease)| (&record.service_account, lease)) {
            return Vec::new();
        }
        let mut changed = Vec::from_iter(self.by_allocation.remove(allocation));
        if let Some(key) = changed.first()
            && let Some(account) = self.accounts.get_mut(key)
            && account.users.remove(&allocation.name).is_some()
            && account.users.is_empty()
        {
            self.accounts.remove(key);
        }
        if let Some((record, lease)) = live {
            let key = Key { namespace: allocation.namespace.clone(), name: record.service_account.clone() };
            let user = User { lease: lease.clone(), ..User::default() };
            self.accounts.entry(key.clone()).or_default().users.insert(allocation.name.clone(), user);
            self.by_allocation.insert(allocation.clone(), key.clone());
            changed.push(key);
        }
        changed
    }

    fn user(&self, allocation: &Key) -> Option<(&Key, &Account, &User)> {
        let (key, account) = self.accounts.get_key_value(self.by_allocation.get(allocation)?)?;
        Some((key, account, account.users.get(&allocation.name)?))
    }

    /// No namespace means all.
    pub fn keys(&self, namespace: Option<&str>) -> Vec<Key> {
        self.accounts.keys().filter(|key| key.is_in(namespace)).cloned().collect()
    }

    /// The name of each Allocation whose live pod uses it, and of that pod's Lease.
    pub fn users(&self, account: &Key) -> impl Iterator<Item = (&String, &String)> {
        self.accounts.get(account).into_iter().flat_map(|it| &it.users).map(|(name, user)| (name, &user.lease))
    }

    /// A token names its account's UID, so an account that is younger than the pod is not the one in its token.
    pub fn fault(&self, allocation: &Key, pod_created_at: Option<WallTime>) -> Option<AccessFault> {
        let (_, account, user) = self.user(allocation)?;
        if user.is_account_gone || account.created_at.zip(pod_created_at).is_some_and(|(account, pod)| account > pod) {
            return Some(AccessFault::AccountDeleted);
        }
        user.grant_fault.as_deref().map(|why| AccessFault::GrantFailed(why.to_owned()))
    }

    /// Notes when an account was made, or that it is gone. Like the rest, it returns the Allocations to wake.
    pub fn saw(&mut self, key: &Key, created_at: Option<WallTime>) -> Vec<Key> {
        let Some(account) = self.accounts.get_mut(key) else { return Vec::new() };
        let is_new = std::mem::replace(&mut account.created_at, created_at) != created_at;
        self.change_users(key, |user| {
            user.is_doubted = false;
            std::mem::replace(&mut user.is_account_gone, created_at.is_none()) != created_at.is_none() || is_new
        })
    }

    /// Before a list of ServiceAccounts.
    pub fn doubt(&mut self, namespace: Option<&str>) {
        let accounts = self.accounts.iter_mut().filter(|(key, _)| key.is_in(namespace));
        accounts.flat_map(|(_, account)| account.users.values_mut()).for_each(|user| user.is_doubted = true);
    }

    /// After it.
    pub fn drop_doubted(&mut self, namespace: Option<&str>) -> Vec<Key> {
        let lose = |user: &mut User| {
            std::mem::take(&mut user.is_doubted) && !std::mem::replace(&mut user.is_account_gone, true)
        };
        self.keys(namespace).iter().flat_map(|key| self.change_users(key, lose)).collect()
    }

    /// `fault` says, for the name of each Lease, why its pod has no grant.
    pub fn granted(&mut self, account: &Key, fault: impl Fn(&str) -> Option<Arc<str>>) -> Vec<Key> {
        self.change_users(account, |user| {
            let fault = fault(&user.lease);
            std::mem::replace(&mut user.grant_fault, fault.clone()) != fault
        })
    }

    fn change_users(&mut self, account: &Key, change: impl Fn(&mut User) -> bool) -> Vec<Key> {
        let users = self.accounts.get_mut(account).into_iter().flat_map(|it| &mut it.users);
        let changed = users.filter_map(|(name, user)| change(user).then(|| name.clone()));
        changed.map(|name| Key { namespace: account.namespace.clone(), name }).collect()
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

    fn second(number: u64) -> Option<WallTime> {
        Some(WallTime::default().plus(Duration::from_secs(number)))
    }

    #[test]
    fn an_account_knows_its_own_users_and_goes_with_the_last() {
        let mut accounts = Accounts::default();
        assert_eq!(accounts.set(&key("a"), Some(&running("a-1", "one"))), [key("one")]);
        assert_eq!(accounts.set(&key("a"), Some(&running("a-1", "one"))), []);
        accounts.set(&key("b"), Some(&running("b-1", "one")));
        assert_eq!(accounts.set(&key("a"), Some(&running("a-2", "two"))), [key("one"), key("two")]);
        assert_eq!(Vec::from_iter(accounts.users(&key("one"))), [(&"b".into(), &"b-1".into())]);
        accounts.set(&key("b"), None);
        accounts.saw(&key("unused"), second(1));
        assert_eq!(accounts.keys(None), [key("two")]);
    }

    #[test]
    fn an_account_that_is_gone_or_younger_than_the_pod_is_a_fault_of_that_pod_alone() {
        let mut accounts = Accounts::default();
        accounts.set(&key("a"), Some(&running("a-1", "one")));
        accounts.saw(&key("one"), second(5));
        assert_eq!(accounts.fault(&key("a"), second(5)), None);

        accounts.doubt(None);
        accounts.set(&key("b"), Some(&running("b-1", "one")));
        assert_eq!(accounts.drop_doubted(None), [key("a")]);
        let faults = |it: &Accounts| [it.fault(&key("a"), second(5)), it.fault(&key("b"), second(9))];
        assert_eq!(faults(&accounts), [Some(AccessFault::AccountDeleted), None]);
        accounts.saw(&key("one"), second(8));
        assert_eq!(faults(&accounts), [Some(AccessFault::AccountDeleted), None]);
    }
}
