//! The annotations of a pod that follow its spec in place: its author's, and our defaults for other tools.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Volume;
use serde_json::json;

use super::digest::short_digest;
use super::layout::LOCAL_VOLUMES;
use crate::api::ValidatedSpec;
use crate::protocol::{AllocationType, TaskRole};

const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const DISPOSABLE_VOLUMES: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";

/// The keys of the spec's labels and of its [`annotations`], and a digest of them with their values.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct UserMetadata {
    pub labels: Vec<String>,
    pub annotations: Vec<String>,
    pub digest: String,
}

impl UserMetadata {
    pub fn of(spec: &ValidatedSpec) -> Self {
        let annotations = annotations(spec);
        Self {
            labels: spec.labels.keys().cloned().collect(),
            digest: short_digest(json!([spec.labels, annotations]).to_string().as_bytes(), 12),
            annotations: annotations.into_keys().collect(),
        }
    }
}

/// The annotations that a spec gives its pod. Where its author has set one of ours, theirs stands, but a list of
/// disposable volumes gains ours.
///
/// The cluster autoscaler keeps a node for a pod whose owner it does not know, and for one with an emptyDir.
pub fn annotations(spec: &ValidatedSpec) -> BTreeMap<String, String> {
    let mut annotations = spec.annotations.clone();
    let mains = spec.tasks.iter().map(|task| &task.plan).filter(|task| task.role == TaskRole::Main);
    if let Some(main) = mains.min_by_key(|task| !task.leader) {
        annotations.entry(DEFAULT_CONTAINER.into()).or_insert_with(|| main.name.clone());
    }
    let listed = spec.annotations.get(DISPOSABLE_VOLUMES).into_iter().flat_map(|list| list.split(','));
    let disposable: BTreeSet<_> = listed.filter(|name| !name.is_empty()).chain(LOCAL_VOLUMES).collect();
    let mut local = spec.pod.volumes.iter().flatten().filter(|volume| is_on_the_nodes_disk(volume));
    let is_replaced = spec.kind == AllocationType::Service && spec.reschedule.replace_on_disruption;
    if is_replaced && local.all(|volume| disposable.contains(&*volume.name)) {
        annotations.entry(SAFE_TO_EVICT.into()).or_insert_with(|| "true".into());
    }
    annotations.insert(DISPOSABLE_VOLUMES.into(), Vec::from_iter(disposable).join(","));
    annotations
}

fn is_on_the_nodes_disk(volume: &Volume) -> bool {
    volume.host_path.is_some() || volume.empty_dir.as_ref().is_some_and(|dir| dir.medium.as_deref() != Some("Memory"))
}
