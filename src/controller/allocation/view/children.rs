//! How the stores file pods and Leases under their Allocation. Pure.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Pod, PodSpec};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::Value;

use super::allocation::AllocationView;
use super::child::{ChildMeta, id};
use super::lease::LeaseView;
use super::pod::PodView;
use crate::api::set::SET_KIND;
use crate::api::{ALLOCATION_LABEL, SUPERVISOR_CONTAINER};
use crate::base::rest::{Key, Resource};
use crate::controller::runtime::View;
use crate::podspec::USER_METADATA_ANNOTATION;
use crate::protocol::{REPORT_ANNOTATION, REPORT_LIMIT};

impl View for PodView {
    const RESOURCE: Resource = Resource::POD;
    const IS_CHILD: bool = true;

    fn read(key: &Key, pod: &Value, _: Option<&Self>) -> serde_json::Result<Self> {
        // The supervisor's container has the plan, which may be large.
        let containers = pod["spec"]["containers"].as_array().into_iter().flatten();
        let containers = containers.filter(|container| container["name"] != SUPERVISOR_CONTAINER);
        let spec = PodSpec {
            containers: containers.map(Deserialize::deserialize).collect::<Result<_, _>>()?,
            ..read_without(&pod["spec"], &["containers", "initContainers", "affinity", "tolerations"])?
        };
        let view = Self::new(&Pod {
            metadata: read_without(&pod["metadata"], &["managedFields"])?,
            spec: Some(spec),
            status: Deserialize::deserialize(&pod["status"])?,
        });
        Ok(Self { meta: as_seen_from(key, pod, view.meta), built_from: id(&view.built_from), ..view })
    }

    fn filed_under(pod: &Value) -> Option<&str> {
        allocation_name(pod)
    }

    /// The size of the keys of the user's labels and annotations.
    fn size(pod: &Value) -> usize {
        let keys = annotation(pod, USER_METADATA_ANNOTATION);
        keys.len() + 32 * keys.matches('"').count()
    }

    fn partial(&self) -> Self {
        Self { user_metadata: Default::default(), ..self.clone() }
    }
}

impl View for LeaseView {
    const RESOURCE: Resource = Resource::LEASE;
    const IS_CHILD: bool = true;

    fn read(key: &Key, lease: &Value, _: Option<&Self>) -> serde_json::Result<Self> {
        let view = Self::new(&Lease {
            metadata: read_without(&lease["metadata"], &["managedFields"])?,
            spec: Deserialize::deserialize(&lease["spec"])?,
        });
        Ok(Self { meta: as_seen_from(key, lease, view.meta), ..view })
    }

    fn filed_under(lease: &Value) -> Option<&str> {
        allocation_name(lease)
    }

    /// The size of the report.
    fn size(lease: &Value) -> usize {
        let report = annotation(lease, REPORT_ANNOTATION);
        if report.len() > REPORT_LIMIT { 0 } else { report.len() + 128 * report.matches('{').count() }
    }

    fn partial(&self) -> Self {
        Self { report: None, ..self.clone() }
    }
}

/// Types a map, but for some fields that are costly and that no view reads.
fn read_without<T: DeserializeOwned>(map: &Value, unread: &[&str]) -> serde_json::Result<T> {
    let fields = map.as_object().into_iter().flatten().map(|(name, field)| (name.as_str(), field));
    T::deserialize(MapDeserializer::new(fields.filter(|(name, _)| !unread.contains(name))))
}

fn annotation<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"]["annotations"][key].as_str().unwrap_or_default()
}

/// The Allocation that a pod or a Lease is labelled with, unless another Allocation owns it.
fn allocation_name(child: &Value) -> Option<&str> {
    let name = child["metadata"]["labels"][ALLOCATION_LABEL].as_str().filter(|name| !name.is_empty())?;
    let owners = child["metadata"]["ownerReferences"].as_array().map_or(&[][..], Vec::as_slice);
    let is_in_a_set = owners.iter().any(|owner| owner["kind"] == SET_KIND);
    let is_another = |owner: &Value| {
        (owner["controller"] == true || is_in_a_set)
            && owner["kind"] == AllocationView::RESOURCE.kind
            && owner["name"] != name
    };
    if owners.iter().any(is_another) { None } else { Some(name) }
}

/// A child's metadata as one Allocation sees it: if the label names another, the child has lost its label.
fn as_seen_from(allocation: &Key, child: &Value, meta: ChildMeta) -> ChildMeta {
    if allocation_name(child) == Some(&allocation.name) {
        return meta;
    }
    ChildMeta { allocation_uid: String::new(), is_unwatched: true, ..meta }
}
