//! An AllocationSet as the API server holds it. Its spec stays unparsed, so that no spec can make it unreadable.

use kube::CustomResource;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::status::SetStatus;

/// A spec that has yet to pass [`check`](super::check).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, CustomResource)]
#[kube(group = "cadenza.dev", version = "v1alpha1", kind = "AllocationSet", namespaced, shortname = "allocset")]
#[kube(status = "SetStatus", schema = "disabled", derive = "PartialEq")]
#[kube(scale(
    spec_replicas_path = ".spec.replicas",
    status_replicas_path = ".status.replicas",
    label_selector_path = ".status.selector"
))]
pub struct UncheckedSetSpec(pub Value);
