//! One request to the API server. Pure.

use serde_json::Value;

use super::error::Error;
use super::key::Key;

/// A kind of object, and where the API server keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resource {
    pub kind: &'static str,
    pub plural: &'static str,
    pub api_version: &'static str,
}

impl Resource {
    pub const CLAIM: Self = Self::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
    pub const CONTROLLER_REVISION: Self = Self::new("apps/v1", "ControllerRevision", "controllerrevisions");
    pub const EVENT: Self = Self::new("events.k8s.io/v1", "Event", "events");
    pub const LEASE: Self = Self::new("coordination.k8s.io/v1", "Lease", "leases");
    pub const LIMIT_RANGE: Self = Self::new("v1", "LimitRange", "limitranges");
    pub const NAMESPACE: Self = Self::new("v1", "Namespace", "namespaces");
    pub const NODE: Self = Self::new("v1", "Node", "nodes");
    pub const POD: Self = Self::new("v1", "Pod", "pods");
    pub const RESOURCE_QUOTA: Self = Self::new("v1", "ResourceQuota", "resourcequotas");
    pub const ROLE: Self = Self::new("rbac.authorization.k8s.io/v1", "Role", "roles");
    pub const ROLE_BINDING: Self = Self::new("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings");
    pub const SERVICE_ACCOUNT: Self = Self::new("v1", "ServiceAccount", "serviceaccounts");
    pub const VOLUME: Self = Self::new("v1", "PersistentVolume", "persistentvolumes");

    pub const fn new(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { kind, plural, api_version }
    }

    /// The API group, which is empty for the core group.
    pub fn group(self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The URL path of the objects in one namespace, or in the whole cluster.
    pub fn path(self, namespace: Option<&str>) -> String {
        let root = if self.group().is_empty() { "api" } else { "apis" };
        let scope = namespace.map(|namespace| format!("namespaces/{namespace}/")).unwrap_or_default();
        format!("/{root}/{}/{scope}{}", self.api_version, self.plural)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub resource: Resource,
    /// The object. A list uses only the namespace, which is empty for a kind that has none.
    pub key: Key,
    pub verb: Verb,
}

/// The object's JSON. After a deletion it may be a `Status` instead.
pub type Response = Result<Value, Error>;

/// What a request does, with its body. A `uid` or `resourceVersion` in a body's metadata is a precondition.
#[derive(Clone, Debug, PartialEq)]
pub enum Verb {
    Get,
    List {
        limit: u32,
    },
    /// List one of the pods on a node. `after` is the `continue` token of the page before.
    NextOnNode {
        node: String,
        after: Option<String>,
    },
    Create(Value),
    DryRunCreate(Value),
    Update(Value),
    UpdateStatus(Value),
    PatchStatus(Value),
    MergePatch(Value),
    StrategicPatch(Value),
    Delete {
        preconditions: Preconditions,
        grace_seconds: Option<u32>,
    },
}

/// What must still be true of an object for its deletion to go ahead.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preconditions {
    pub uid: Option<String>,
    pub resource_version: Option<String>,
}

impl Preconditions {
    /// It is still this object, and not another of the same name.
    pub fn same_object(uid: &str) -> Self {
        Self { uid: Some(uid.to_owned()), resource_version: None }
    }

    /// It is still this object, and nobody has written to it since.
    pub fn unchanged(uid: &str, resource_version: &str) -> Self {
        Self { uid: Some(uid.to_owned()), resource_version: Some(resource_version.to_owned()) }
    }
}
