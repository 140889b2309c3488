//! Brings one ServiceAccount's Role and then its RoleBinding up to date. Pure.
//!
//! One that the watch shows to be right costs no request. If the watch is behind, its next event brings another sync.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use crate::base::excerpt;
use crate::base::rest::{Error, ErrorKind, Key, Preconditions, Request, Resource, Verb};
use crate::controller::allocation::cache::Cache;
use crate::controller::allocation::view::AllocationView;
use crate::controller::runtime::View;
use crate::protocol::MESSAGE_LIMIT;

/// The label of the Roles and RoleBindings that the controller keeps.
pub const RBAC_LABEL: &str = "cadenza.dev/grant";
pub const NAME_PREFIX: &str = "cadenza-pods-";
const LEASE_VERBS: [&str; 2] = ["get", "patch"];

/// The work of bringing one account's Role and RoleBinding up to date.
pub struct AccountSync {
    pub leases: BTreeSet<String>,
    /// The objects that are left to do, each as it should be. None means that it should not exist.
    wanted: VecDeque<(Resource, Option<Value>)>,
    stage: Stage,
    pub has_written: bool,
}

/// Where a sync stands with the first of its objects.
enum Stage {
    Unread,
    Reading,
    /// It has been read, and needs this. Until then it serves the pods of these Leases.
    Unwritten(Verb, BTreeSet<String>),
    Writing(BTreeSet<String>),
    Right,
    Failed(Failure),
}

pub struct Failure {
    pub why: String,
    /// It is no news: someone else wrote first, or the namespace is being deleted.
    pub is_quiet: bool,
    /// The Leases whose pods it does not harm. None if the object could not even be read.
    pub spared: Option<BTreeSet<String>>,
}

impl AccountSync {
    pub fn new(account: &Key, cache: &Cache) -> Self {
        let (allocations, leases): (BTreeSet<_>, BTreeSet<_>) = cache.accounts.users(account).unzip();
        let name = object_name(account);
        let object = |resource: Resource, mut object: Value| {
            (object["apiVersion"], object["kind"]) = (resource.api_version.into(), resource.kind.into());
            object["metadata"] = json!({"name": name, "labels": {RBAC_LABEL: "pods"}});
            // A rule with no names would grant every name, so an empty grant is deleted.
            (resource, (!leases.is_empty()).then_some(object))
        };
        let rule = |on: Resource, verbs: &[&str], names: &BTreeSet<&String>| json!({"apiGroups": [on.group()], "resources": [on.plural], "verbs": verbs, "resourceNames": names});
        let rules = [
            rule(AllocationView::RESOURCE, &["get", "list", "watch"], &allocations),
            rule(Resource::LEASE, &LEASE_VERBS, &leases),
        ];
        let binding = json!({
            "subjects": [{"kind": "ServiceAccount", "name": account.name, "namespace": account.namespace}],
            "roleRef": {"apiGroup": Resource::ROLE.group(), "kind": "Role", "name": name},
        });
        let wanted = [object(Resource::ROLE, json!({"rules": rules})), object(Resource::ROLE_BINDING, binding)].into();
        Self { leases: leases.into_iter().cloned().collect(), wanted, stage: Stage::Unread, has_written: false }
    }

    /// The next request, or None once both objects are right.
    pub fn advance(
        &mut self,
        account: &Key,
        watched: &BTreeMap<(Resource, Key), u64>,
        cache: &Cache,
    ) -> Result<Option<Request>, Failure> {
        while let Some((resource, wanted)) = self.wanted.front() {
            let request =
                |verb| Ok(Some(Request { resource: *resource, key: account.sibling(&object_name(account)), verb }));
            match std::mem::replace(&mut self.stage, Stage::Unread) {
                Stage::Failed(failure) => return Err(failure),
                Stage::Unwritten(verb, spared) => {
                    self.stage = Stage::Writing(spared);
                    return request(verb);
                }
                Stage::Unread => {
                    let seen = watched.get(&(*resource, account.clone())).copied();
                    let cannot_be_made = seen.is_none() && cache.terminating_namespaces.contains(&account.namespace);
                    if seen != wanted.as_ref().map(digest) && !cannot_be_made {
                        self.stage = Stage::Reading;
                        return request(Verb::Get);
                    }
                }
                Stage::Right => {}
                Stage::Reading | Stage::Writing(_) => unreachable!("a sync advances only once its response has come"),
            }
            self.wanted.pop_front();
        }
        Ok(None)
    }

    pub fn handle_response(&mut self, account: &Key, response: Result<&Value, Error>, cache: &Cache) {
        let Some((resource, wanted)) = self.wanted.front_mut() else { return };
        let what = format!("{} {}", resource.kind, object_name(account));
        let is_terminating = cache.terminating_namespaces.contains(&account.namespace);
        let failed = |error: Error, spared| {
            let words = excerpt(&error.message, 2 * MESSAGE_LIMIT);
            let is_quiet = error.is_race() || is_terminating || words.contains("because it is being terminated");
            Stage::Failed(Failure {
                why: format!("{what} cannot be written: {words}; let the controller write it"),
                is_quiet,
                spared,
            })
        };
        let old = match (&mut self.stage, response) {
            (Stage::Writing(spared), response) => {
                self.has_written = true;
                self.stage =
                    response.map_or_else(|error| failed(error, Some(std::mem::take(spared))), |_| Stage::Right);
                return;
            }
            (_, Ok(old)) => Some(old),
            (_, Err(error)) if error.kind == ErrorKind::NotFound => None,
            (_, Err(error)) => {
                self.stage = failed(error, None);
                return;
            }
        };
        let is_ours = old.is_some_and(|old| !old["metadata"]["labels"][RBAC_LABEL].is_null());
        let spared = old.filter(|_| is_ours).map(|old| leases_served(old, &self.leases)).unwrap_or_default();
        self.stage = match (old, wanted.take()) {
            (Some(_), Some(_)) if !is_ours => {
                let why = format!("{what} exists and is not Cadenza's; delete it, or give it another name");
                Stage::Failed(Failure { why, is_quiet: false, spared: Some(spared) })
            }
            (Some(old), Some(mut new)) if digest(old) != digest(&new) => {
                new["metadata"] = old["metadata"].clone();
                Stage::Unwritten(Verb::Update(new), spared)
            }
            (Some(old), None) if is_ours => {
                let field = |name| old["metadata"][name].as_str().unwrap_or_default();
                let preconditions = Preconditions::unchanged(field("uid"), field("resourceVersion"));
                Stage::Unwritten(Verb::Delete { preconditions, grace_seconds: None }, spared)
            }
            (None, Some(new)) if !is_terminating => Stage::Unwritten(Verb::Create(new), spared),
            _ => Stage::Right,
        };
    }
}

fn object_name(account: &Key) -> String {
    format!("{NAME_PREFIX}{}", account.name)
}

/// A hash of what a Role or a RoleBinding grants.
pub fn digest(object: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    ["rules", "subjects", "roleRef"].map(|field| &object[field]).hash(&mut hasher);
    hasher.finish()
}

/// Those of `leases` that a Role names already.
fn leases_served(role: &Value, leases: &BTreeSet<String>) -> BTreeSet<String> {
    let rules = role["rules"].as_array().into_iter().flatten().filter(|rule| rule["verbs"] == json!(LEASE_VERBS));
    let names = rules.flat_map(|rule| rule["resourceNames"].as_array().into_iter().flatten()).filter_map(Value::as_str);
    names.filter(|name| leases.contains(*name)).map(String::from).collect()
}
