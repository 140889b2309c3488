//! A set's spec as users write it. The comments on its fields are the text of `kubectl explain` and of the reference.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PersistentVolumeClaimSpec;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::api::HISTORY_LIMIT;
use crate::api::allocation::TASK_LIMIT;
use crate::api::schema::duration::MinDuration;

pub const REPLICA_LIMIT: u32 = 1000;
pub const CLAIM_TEMPLATE_LIMIT: usize = 16;

/// How many replicas to run, what each runs, and how they are updated. An edit of template, serviceName or
/// update.runOnce, or of the names of the claim templates, is a new revision, and rolls.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SetSpec {
    /// How many replicas there should be. Replica i is the Allocation NAME-i. Leave it out if an autoscaler sets it.
    /// Default: 1.
    #[schemars(range(max = REPLICA_LIMIT))]
    pub replicas: Option<u32>,
    /// The pods' subdomain. With a headless Service of this name, DNS knows each replica as NAME-i.SERVICE.
    #[schemars(length(max = 63))]
    pub service_name: Option<String>,
    /// With Ordered, a new replica waits for the one before it to be ready, and the last is the first to stop.
    /// Default: Parallel.
    pub start_order: Option<StartOrder>,
    /// Claims for each replica, named TEMPLATE-NAME-i as a StatefulSet's are. A task mounts one by the template's name.
    /// Raising its storage request grows the claims.
    #[serde(default)]
    #[schemars(length(max = CLAIM_TEMPLATE_LIMIT))]
    pub volume_claim_templates: Vec<ClaimTemplateSpec>,
    /// What becomes of a replica's claims when the replica goes.
    #[serde(default)]
    pub claim_retention: ClaimRetention,
    /// How a new revision, or a restart, goes through the replicas.
    #[serde(default)]
    pub update: UpdateSpec,
    /// How many earlier revisions are kept, to go back to. Default: 10.
    #[schemars(range(max = HISTORY_LIMIT))]
    pub revision_history_limit: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum StartOrder {
    #[default]
    Parallel,
    Ordered,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ClaimTemplateSpec {
    /// The name of the volume, and the claims' labels and annotations.
    pub metadata: ClaimMetadata,
    /// The spec of a Kubernetes PersistentVolumeClaim.
    pub spec: PersistentVolumeClaimSpec,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ClaimMetadata {
    /// The name by which tasks mount the volume, as a DNS label.
    #[schemars(length(max = 63))]
    pub name: String,
    /// Labels for new claims.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// Annotations for new claims.
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimRetention {
    /// When the set is deleted. Default: Retain.
    pub when_deleted: Retention,
    /// When replicas is lowered. Default: Retain.
    pub when_scaled: Retention,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum Retention {
    #[default]
    Retain,
    Delete,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct UpdateSpec {
    /// How many replicas a rollout may have down at once. A percentage is rounded down, but to at least 1 if there is no
    /// surge. Default: 1.
    pub max_unavailable: Option<IntOrString>,
    /// How many extra replicas a rollout starts first, at the indexes above replicas. A percentage is rounded up. It is
    /// refused with disconnect or claim templates. Default: 0.
    pub max_surge: Option<IntOrString>,
    /// How long an updated replica must be ready, without a break, before it counts as available. Default: 10s.
    pub min_healthy_time: Option<MinDuration<0>>,
    /// The set reads Stalled once this long has passed since its last progress. Default: 10m.
    pub progress_deadline: Option<MinDuration<1000>>,
    /// How many replicas get a new revision first. The rest wait for its promotion. Default: 0.
    #[schemars(range(max = REPLICA_LIMIT))]
    pub canary: u32,
    /// Promotes a revision as soon as its canaries are available.
    pub auto_promote: bool,
    /// Takes the replicas back to the stable revision when a rollout stalls. The spec is left as it is.
    pub auto_revert: bool,
    /// Holds a rollout where it is. Scaling and failover go on.
    pub paused: bool,
    /// The Prestart tasks that run once for each revision, before any replica gets it, and not in the replicas.
    #[schemars(length(max = TASK_LIMIT), inner(length(max = 63)))]
    pub run_once: Vec<String>,
}
