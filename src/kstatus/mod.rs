//! Whether an object opens a gate: kstatus's rules, made stricter where its "Current" would surprise, and the
//! alternatives that `kubectl wait` offers. Pure: it sees one object at a time, as JSON of any shape.
//!
//! A missing or null field reads as its default. One of the wrong type keeps the gate closed, and is named,
//! unless `kubectl wait` would pass over it.

mod custom;
mod fields;
mod kinds;
mod ready;
mod routing;
mod until;
mod workloads;

#[cfg(test)]
mod tests;

use kube::Resource;
use serde_json::Value;

use self::fields::{Fields, Unreadable};
use crate::api::{Allocation, Until};
use crate::base::excerpt;

const MESSAGE_LIMIT: usize = 400;

/// The text is in a user's words, leaves out the object's name, and stays the same while there is no progress.
#[derive(Clone, Debug, PartialEq)]
pub enum GateResult {
    Open(String),
    Closed(String),
    /// The object can never open the gate.
    Failed(String),
}

impl GateResult {
    pub fn open(text: impl AsRef<str>) -> Self {
        Self::Open(excerpt(text.as_ref(), MESSAGE_LIMIT))
    }

    pub fn closed(text: impl AsRef<str>) -> Self {
        Self::Closed(excerpt(text.as_ref(), MESSAGE_LIMIT))
    }

    pub fn failed(text: impl AsRef<str>) -> Self {
        Self::Failed(excerpt(text.as_ref(), MESSAGE_LIMIT))
    }
}

/// What the rules need to know of an object's kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectKind {
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
    pub has_status_subresource: bool,
}

impl ObjectKind {
    pub fn is_allocation(&self) -> bool {
        self.group == Allocation::group(&()) && self.kind == Allocation::kind(&())
    }
}

/// All that has to be kept of an object.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Judged(GateResult),
    /// A Service that is sound in itself: [`judge_endpoints`] decides.
    NeedsEndpoint,
}

type Reading = Result<GateResult, Unreadable>;

pub fn judge(kind: &ObjectKind, until: &Until, object: &Value) -> Finding {
    let fields = Fields::of(object);
    let finding = match until {
        Until::Ready => ready::judge(kind, fields),
        Until::Exists => Ok(Finding::Judged(GateResult::open("exists"))),
        Until::Deleted => until::deleted(fields).map(Finding::Judged),
        Until::Condition { kind, status } => until::condition(fields, kind, status).map(Finding::Judged),
        Until::JsonPath { path, value } => Ok(Finding::Judged(until::json_path(kind, object, path, value.as_deref()))),
    };
    finding.unwrap_or_else(|field| Finding::Judged(field.into()))
}

pub fn judge_absent(until: &Until) -> GateResult {
    if *until == Until::Deleted { GateResult::open("does not exist") } else { GateResult::closed("not found") }
}

/// Open if this EndpointSlice has a ready endpoint.
pub fn judge_slice(slice: &Value) -> GateResult {
    kinds::endpoint_slice(Fields::of(slice)).unwrap_or_else(GateResult::from)
}

/// Judges a Service by what [`judge_slice`] said of each of its slices.
pub fn judge_endpoints<'a>(slices: impl Iterator<Item = &'a GateResult>) -> GateResult {
    let none = GateResult::closed(kinds::NO_ENDPOINT);
    let most_telling = slices.min_by_key(|slice| (!matches!(slice, GateResult::Open(_)), **slice == none));
    most_telling.cloned().unwrap_or(none)
}
