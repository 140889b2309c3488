//! What a decision is made from.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::Target;
use crate::base::Moment;
use crate::base::rest::Key;
use crate::controller::allocation::view::{AllocationView, LeaseView, PodView};
use crate::controller::witness::Witnesses;
use crate::kstatus::GateResult;
use crate::podspec::ResolvedImage;

/// Everything that is known of one Allocation, possibly out of date.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub key: Key,
    pub allocation: Arc<AllocationView>,
    /// The pods that are labelled with its name, a predecessor's too. The recorded pod may be left out only once the
    /// API server has said that it does not exist.
    pub pods: Vec<Arc<PodView>>,
    /// The Leases, by the same rules as the pods.
    pub leases: Vec<Arc<LeaseView>>,
    /// The recorded pod as it was when it was deleted, if that was seen.
    pub deleted_pod: Option<Arc<PodView>>,
    /// The names of those pods' nodes that are unreachable.
    pub unreachable_nodes: Vec<String>,
    /// Its namespace is being deleted, so nothing can be created there.
    pub namespace_terminating: bool,
    /// What is known to keep the live pod from using the API.
    pub access_fault: Option<AccessFault>,
    /// What is known of the witnesses, if the spec or the live pod has `outageTolerance`.
    pub witnesses: Witnesses,
    /// When the last long API outage ended.
    pub outage_ended_at: Option<Moment>,
    /// The state of the gates that the last decision wanted watched.
    pub gate_results: BTreeMap<Target, GateResult>,
    /// The registries' answers for the images that the last decision wanted looked up.
    pub images: BTreeMap<String, Result<ResolvedImage, String>>,
}

/// Why a pod's supervisor can neither read its directive nor write its Lease.
#[derive(Clone, Debug, PartialEq)]
pub enum AccessFault {
    /// Its ServiceAccount has been deleted, and perhaps made again, so its token is void.
    AccountDeleted,
    /// Its Role or RoleBinding cannot be written. The text says why, and the remedy.
    GrantFailed(String),
}
