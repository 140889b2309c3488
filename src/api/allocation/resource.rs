//! An Allocation as the API server holds it. Its spec stays unparsed, so that no spec can make it unreadable.

use std::ops::Deref;

use kube::CustomResource;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::status::Status;

/// A spec that has yet to pass [`check`](super::check).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, CustomResource)]
#[kube(group = "cadenza.dev", version = "v1alpha1", kind = "Allocation", namespaced, shortname = "alloc")]
#[kube(status = "Status", schema = "disabled", derive = "PartialEq")]
pub struct UncheckedSpec(pub Value);

impl Deref for UncheckedSpec {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}
