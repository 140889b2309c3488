//! The work that gates share. Two gates that need equal jobs get one. Pure.

use std::collections::BTreeSet;

use crate::api::Target;
use crate::base::rest::Key;
use crate::controller::runtime::watch::Head;
use crate::kstatus::ObjectKind;

const SERVICE_NAME_LABEL: &str = "kubernetes.io/service-name";

/// A gate: the Allocation that waits, and what it waits for.
pub type GateId = (Key, Target);

/// Something that is kept for as long as a gate needs it.
pub struct RefCounted<T> {
    pub gates: BTreeSet<GateId>,
    /// The job's latest result. None until it first reports.
    pub value: Option<T>,
}

impl<T> Default for RefCounted<T> {
    fn default() -> Self {
        Self { gates: BTreeSet::new(), value: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Job {
    Discover(KindName),
    Review(AccessReview),
    Watch(WatchScope),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KindName {
    pub api_version: String,
    pub kind: String,
}

/// What discovery says of a kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DiscoveredResource {
    pub api_version: String,
    pub plural: String,
    pub namespaced: bool,
    pub kind: ObjectKind,
}

impl DiscoveredResource {
    /// Its name in the list of kinds that may be watched, such as `apps/deployments`.
    pub fn listed_name(&self) -> String {
        format!("{}/{}", self.kind.group, self.plural)
    }

    /// Its name as kubectl and RBAC's errors write it, such as `deployments.apps`.
    pub fn qualified_name(&self) -> String {
        if self.kind.group.is_empty() { self.plural.clone() } else { format!("{}.{}", self.plural, self.kind.group) }
    }

    /// The remedy for a kind that the controller may not watch.
    pub fn how_to_list(&self) -> String {
        let group = if self.kind.group.is_empty() { String::new() } else { format!("group: {}, ", self.kind.group) };
        let scope = if self.namespaced { "" } else { ", clusterScoped: true" };
        format!("add {{{group}resource: {}{scope}}} to the chart value gates.extraKinds", self.plural)
    }
}

/// A SubjectAccessReview of whether a ServiceAccount may get one object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AccessReview {
    pub account_namespace: String,
    pub account: String,
    pub scope: WatchScope,
    pub name: String,
}

/// What one watch covers. Its objects are filed by subject: an object's own name, or an EndpointSlice's Service.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WatchScope {
    pub resource: DiscoveredResource,
    /// The namespace that is watched. None for a cluster-scoped kind.
    pub namespace: Option<String>,
    /// Whether its objects are EndpointSlices that are filed under their Service.
    pub by_service: bool,
}

impl WatchScope {
    /// The EndpointSlices of the Services in this scope.
    pub fn slices(&self) -> Self {
        let kind = ObjectKind {
            group: "discovery.k8s.io".into(),
            kind: "EndpointSlice".into(),
            has_status_subresource: false,
        };
        let resource = DiscoveredResource {
            api_version: "discovery.k8s.io/v1".into(),
            plural: "endpointslices".into(),
            namespaced: true,
            kind,
        };
        Self { resource, namespace: self.namespace.clone(), by_service: true }
    }

    pub fn path(&self) -> String {
        let namespace = self.namespace.as_ref().map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        format!("{}{namespace}/{}", api_path(&self.resource.api_version), self.resource.plural)
    }

    pub fn subject_of<'a>(&self, head: &'a Head) -> &'a str {
        let service = head.labels.as_ref().and_then(|labels| labels.service.as_deref());
        if self.by_service { service.unwrap_or_default() } else { &head.name }
    }

    /// The selector for one subject's objects.
    pub fn select(&self, subject: &str) -> kube::api::ListParams {
        let all = kube::api::ListParams::default();
        if self.by_service {
            // The name of a Service that exists, so it is a valid label value.
            return all.labels(&format!("{SERVICE_NAME_LABEL}={subject}"));
        }
        let escaped = subject.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        all.fields(&format!("metadata.name={escaped}"))
    }
}

pub fn api_path(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}
