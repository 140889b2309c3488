//! The directive: what the controller tells one pod, through the Allocation's status.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Settings, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Directive {
    /// The only pod that may obey this directive.
    #[serde(rename = "podUID")]
    pub pod_uid: String,
    /// Stop in order. It is never taken back.
    #[serde(skip_serializing_if = "is_default")]
    pub stop: bool,
    /// A restart that the pod has yet to acknowledge.
    #[serde(skip_serializing_if = "is_default")]
    pub restart: Option<RestartRequest>,
    /// Tasks whose gates have all opened.
    #[serde(skip_serializing_if = "is_default")]
    pub open_gates: Vec<String>,
    /// Tasks with a gate that has failed, and why.
    #[serde(skip_serializing_if = "is_default")]
    pub failed_gates: BTreeMap<String, String>,
    /// Tasks whose container ended before its shim could speak and will not come back, and why.
    #[serde(skip_serializing_if = "is_default")]
    pub dead_containers: BTreeMap<String, String>,
    /// The UID of a Lease that replaces a deleted one, and needs the report again.
    #[serde(skip_serializing_if = "is_default")]
    pub new_lease: String,
    /// Restart policies and checks by task, once an edit has changed any.
    #[serde(skip_serializing_if = "is_default")]
    pub settings: BTreeMap<String, Settings>,
}

/// A restart in place: of one task, of all tasks, or else of the running ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RestartRequest {
    pub id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub task: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub all_tasks: bool,
}
