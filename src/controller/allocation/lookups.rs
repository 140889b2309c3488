//! What a decision needs from outside the cache: the state of gates' objects, and what images run. Pure.

use std::collections::BTreeMap;

use super::decide::Wants;
use crate::api::{Target, ValidatedSpec};
use crate::base::rest::Key;
use crate::kstatus::GateResult;
use crate::podspec::ResolvedImage;

/// Look-ups that run in the background. No method waits, and the Allocation is woken when a result changes.
pub trait Lookups: Send {
    /// Declares all that an Allocation now needs. An empty set releases everything.
    fn want(&mut self, key: &Key, spec: Option<&ValidatedSpec>, wants: &Wants);

    /// What its gates read while its namespace has no room to watch them. It must then want them again once woken.
    fn deferred_gate_results(&self, key: &Key, spec: &ValidatedSpec) -> Option<BTreeMap<Target, GateResult>>;

    fn gate_results(&self, key: &Key) -> BTreeMap<Target, GateResult>;

    fn images(&self, key: &Key) -> BTreeMap<String, Result<ResolvedImage, String>>;
}
