//! A CronAllocation as the API server holds it. Its spec stays unparsed, so that no spec can make it unreadable.

use kube::CustomResource;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::status::CronStatus;

pub const CRON_KIND: &str = "CronAllocation";

/// A spec that has yet to pass [`check`](super::check).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, CustomResource)]
#[kube(group = "cadenza.dev", version = "v1alpha1", kind = "CronAllocation", namespaced, shortname = "cronalloc")]
#[kube(status = "CronStatus", schema = "disabled", derive = "PartialEq")]
pub struct UncheckedCronSpec(pub Value);
