//! What pods may do: read their own Allocation and write their own Lease.
//!
//! One Role and one RoleBinding for each namespace and ServiceAccount list those by name. A binding for each
//! Allocation would slow down every request in the namespace. A [`Key`] here names a ServiceAccount.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use kube::api::{Api, DeleteParams, ObjectMeta, PostParams, Preconditions};
use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::task::JoinSet;

use super::feed::Event;
use super::queue::{Lane, Queue};
use super::{Context, Key, request};
use crate::api::Allocation;
use crate::base::clock;
use crate::base::excerpt;
use crate::protocol::MESSAGE_LIMIT;

pub const LABEL: &str = "cadenza.dev/grant";
const NAME_PREFIX: &str = "cadenza-pods-";
/// No watch tells when a quota or someone else's Role has gone.
const LONGEST_PAUSE: Duration = Duration::from_secs(16);

#[derive(Default)]
pub struct Grants {
    queue: Queue,
    /// The digest of each Role and each RoleBinding, as last watched. One that is right needs no request.
    seen: [Mutex<HashMap<Key, u64>>; 2],
}

/// A Role or a RoleBinding.
pub trait Part:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned
{
    const INDEX: usize;

    /// Of what it grants.
    fn digest(&self) -> u64;

    /// Those of `leases` whose pods it serves already.
    fn serves(&self, _leases: &BTreeSet<String>) -> BTreeSet<String> {
        BTreeSet::new()
    }
}

impl Part for Role {
    const INDEX: usize = 0;

    fn digest(&self) -> u64 {
        digest(&self.rules)
    }

    fn serves(&self, leases: &BTreeSet<String>) -> BTreeSet<String> {
        let rules = self.rules.iter().flatten().filter(|rule| rule.verbs == LEASE_VERBS);
        rules.flat_map(|rule| rule.resource_names.iter().flatten()).filter(|it| leases.contains(*it)).cloned().collect()
    }
}

impl Part for RoleBinding {
    const INDEX: usize = 1;

    fn digest(&self) -> u64 {
        digest(&json!([self.subjects, self.role_ref]))
    }
}

const LEASE_VERBS: [&str; 2] = ["get", "patch"];

fn digest(value: &impl Serialize) -> u64 {
    let mut hasher = DefaultHasher::new();
    serde_json::to_vec(value).expect("it has only string keys").hash(&mut hasher);
    hasher.finish()
}

impl Context {
    /// Not before the cache is complete: a Role written from part of it would cut running pods off.
    pub(super) fn wake_grant(&self, account: &Key) {
        if self.is_served(&account.namespace) {
            self.grants.queue.push(account, Lane::Ordinary);
        }
    }

    /// Those that are needed, and those that exist. No namespace means all.
    pub(super) fn wake_grants(&self, namespace: Option<&str>) {
        let mut accounts = self.cache.lock().accounts.keys(namespace);
        for seen in &self.grants.seen {
            accounts.extend(seen.lock().keys().filter(|key| key.is_in(namespace)).cloned());
        }
        accounts.iter().for_each(|account| self.wake_grant(account));
    }
}

/// Looks again at any grant that changes, so that an edit by someone else is undone.
pub fn events<K: Part>(context: Arc<Context>, namespace: Option<String>) -> impl FnMut(Event<K>) {
    let mut listed = None;
    move |event| {
        let seen = &context.grants.seen[K::INDEX];
        let (object, exists) = match event {
            Event::Listing => return listed = Some(BTreeSet::new()),
            Event::Listed => {
                let listed = listed.take().unwrap_or_default();
                seen.lock().retain(|key, _| !key.is_in(namespace.as_deref()) || listed.contains(key));
                return context.wake_grants(namespace.as_deref());
            }
            Event::Apply(object) => (object, true),
            Event::Delete(object) => (object, false),
        };
        let Some(name) = object.name_any().strip_prefix(NAME_PREFIX).map(String::from) else { return };
        let account = Key { namespace: object.namespace().unwrap_or_default(), name };
        listed.iter_mut().for_each(|listed| _ = listed.insert(account.clone()));
        _ = if exists { seen.lock().insert(account.clone(), object.digest()) } else { seen.lock().remove(&account) };
        context.wake_grant(&account);
    }
}

pub async fn maintain(context: Arc<Context>) {
    let (mut workers, mut failures) = (JoinSet::new(), HashMap::<Key, u32>::new());
    loop {
        tokio::select! {
            account = context.grants.queue.pop() => {
                let (context, earlier) = (context.clone(), failures.remove(&account).unwrap_or_default());
                workers.spawn(async move { (take_turn(&context, &account, earlier).await, account) });
            }
            Some(Ok((count, account))) = workers.join_next() => {
                let pause = Duration::from_millis(125 << count.min(10)).min(LONGEST_PAUSE);
                let again = (count > 0).then(|| (clock::moment() + pause, Lane::Ordinary));
                let is_unused = context.cache.lock().accounts.users(&account).next().is_none();
                context.grants.queue.done(&account, again, is_unused);
                failures.extend((count > 0).then_some((account, count)));
            }
        }
    }
}

/// Why a part of a grant is not as it should be.
struct Failure {
    why: String,
    /// It is no news: someone else wrote first, or the namespace is being deleted.
    is_quiet: bool,
    /// The Leases whose pods it does not harm. None if the part could not even be read.
    spared: Option<BTreeSet<String>>,
}

/// Takes and returns the number of failures in a row.
async fn take_turn(context: &Context, account: &Key, failures: u32) -> u32 {
    let woken = match sync(context, account).await {
        Ok(()) => context.cache.lock().accounts.granted(account, |_| None),
        Err(failure) if failure.is_quiet => return failures.saturating_add(1),
        Err(Failure { why, spared, .. }) => {
            if (failures + 1).is_power_of_two() {
                tracing::warn!(%account, error = why, "cannot grant pods access to their Leases");
            }
            // One failure may be a hiccup.
            if let Some(spared) = spared.filter(|_| failures > 0) {
                let why = Arc::<str>::from(why);
                let fault = |lease: &str| (!spared.contains(lease)).then(|| why.clone());
                let woken = context.cache.lock().accounts.granted(account, fault);
                woken.iter().for_each(|key| context.wake(key));
            }
            return failures.saturating_add(1);
        }
    };
    woken.iter().for_each(|key| context.wake(key));
    0
}

async fn sync(context: &Context, account: &Key) -> Result<(), Failure> {
    let (allocations, leases): (BTreeSet<_>, BTreeSet<_>) =
        context.cache.lock().accounts.users(account).map(|(name, lease)| (name.clone(), lease.clone())).unzip();
    let name = format!("{NAME_PREFIX}{}", account.name);
    let labels = BTreeMap::from([(LABEL.to_owned(), "pods".to_owned())]);
    let metadata = ObjectMeta { name: Some(name.clone()), labels: Some(labels), ..ObjectMeta::default() };
    let rules = Some(vec![
        rule::<Allocation>(&["get", "list", "watch"], allocations),
        rule::<Lease>(&LEASE_VERBS, leases.clone()),
    ]);
    let role = Role { metadata: metadata.clone(), rules };
    let subject = Subject {
        kind: "ServiceAccount".into(),
        name: account.name.clone(),
        namespace: Some(account.namespace.clone()),
        api_group: None,
    };
    let role_ref = RoleRef { api_group: "rbac.authorization.k8s.io".into(), kind: "Role".into(), name: name.clone() };
    let binding = RoleBinding { metadata, role_ref, subjects: Some(vec![subject]) };
    // A rule with no names would grant every name, so an empty grant is deleted.
    let (role, binding) = (!leases.is_empty()).then_some((role, binding)).unzip();
    let grant = Grant { context, account, name: &name, leases: &leases };
    if grant.converge(role).await? | grant.converge(binding).await? {
        // The bigger the Role, the more each write costs, and the more changes should share one.
        tokio::time::sleep(Duration::from_millis(20 + leases.len() as u64 / 2)).await;
    }
    Ok(())
}

fn rule<K: Resource<DynamicType = ()>>(verbs: &[&str], names: BTreeSet<String>) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![K::group(&()).into()]),
        resources: Some(vec![K::plural(&()).into()]),
        verbs: verbs.iter().map(|&verb| verb.into()).collect(),
        resource_names: Some(names.into_iter().collect()),
        non_resource_urls: None,
    }
}

struct Grant<'a> {
    context: &'a Context,
    account: &'a Key,
    name: &'a str,
    leases: &'a BTreeSet<String>,
}

impl Grant<'_> {
    /// Returns whether it wrote. If the watch is behind, its next event brings the grant here again.
    async fn converge<K: Part>(&self, wanted: Option<K>) -> Result<bool, Failure> {
        let (Self { context, account, name, leases }, kind) = (self, K::kind(&()));
        let (seen, digest) =
            (context.grants.seen[K::INDEX].lock().get(account).copied(), wanted.as_ref().map(K::digest));
        let is_terminating = || context.cache.lock().terminating_namespaces.contains(&account.namespace);
        if seen == digest || (seen.is_none() && is_terminating()) {
            return Ok(false);
        }
        let failure = |error: request::Error, spared| {
            let words = excerpt(&error.to_string(), 2 * MESSAGE_LIMIT);
            Failure {
                is_quiet: error.is_race() || is_terminating() || words.contains("because it is being terminated"),
                why: format!("{kind} {name} cannot be written: {words}; let the controller write it"),
                spared,
            }
        };
        let api: Api<K> = Api::namespaced(context.client.clone(), &account.namespace);
        let old = request::send(api.get_opt(name)).await.map_err(|error| failure(error, None))?;
        let is_ours = old.as_ref().is_some_and(|old| old.labels().contains_key(LABEL));
        let is_right = old.as_ref().map(K::digest) == digest;
        let spared = old.as_ref().filter(|_| is_ours).map(|old| old.serves(leases)).unwrap_or_default();
        let written = match (old.map(|mut old| std::mem::take(old.meta_mut())), wanted) {
            (Some(_), Some(_)) if !is_ours => {
                let why = format!("{kind} {name} exists and is not Cadenza's; delete it, or give it another name");
                return Err(Failure { why, is_quiet: false, spared: Some(spared) });
            }
            (Some(metadata), Some(mut new)) if !is_right => {
                *new.meta_mut() = metadata;
                request::send(api.replace(name, &PostParams::default(), &new)).await.map(drop)
            }
            (Some(ObjectMeta { uid, resource_version, .. }), None) if is_ours => {
                let unchanged = DeleteParams::default().preconditions(Preconditions { uid, resource_version });
                request::send(api.delete(name, &unchanged)).await.map(drop)
            }
            (None, Some(new)) if !is_terminating() => {
                request::send(api.create(&PostParams::default(), &new)).await.map(drop)
            }
            _ => return Ok(false),
        };
        written.map(|()| true).map_err(|error| failure(error, Some(spared)))
    }
}
