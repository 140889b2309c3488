//! Whether an object opens a gate: kstatus's rules, made stricter where its "Current" would surprise, and the
//! alternatives that `kubectl wait` offers. It sees one object at a time, as JSON of any shape. Pure.
//!
//! A missing or null field reads as its default. One of the wrong type keeps the gate closed, and is named,
//! unless `kubectl wait` would pass over it.

mod common;
mod custom;
mod fields;
mod json_path;
mod kinds;
mod object_kind;
mod ready;
mod result;
mod routing;
mod until;
mod workloads;

#[cfg(test)]
mod tests;

use serde_json::Value;

use self::fields::Fields;
pub use self::json_path::JsonPath;
pub use self::object_kind::ObjectKind;
pub use self::result::{Evaluation, GateResult};
pub use self::until::Until;

/// Evaluates a gate whose object exists.
pub fn evaluate(kind: &ObjectKind, until: &Until, object: &Value) -> Evaluation {
    let fields = Fields::of(object);
    let evaluation = match until {
        Until::Ready => ready::evaluate(kind, fields),
        Until::Exists => Ok(Evaluation::Decided(GateResult::open("exists"))),
        Until::Deleted => until::deleted(fields).map(Evaluation::Decided),
        Until::Condition { kind, status } => until::condition(fields, kind, status).map(Evaluation::Decided),
        Until::JsonPath { path, value } => {
            Ok(Evaluation::Decided(until::json_path(kind, object, path, value.as_deref())))
        }
    };
    evaluation.unwrap_or_else(|field| Evaluation::Decided(field.into()))
}

/// Evaluates a gate whose object does not exist.
pub fn evaluate_absent(until: &Until) -> GateResult {
    if *until == Until::Deleted { GateResult::open("does not exist") } else { GateResult::closed("not found") }
}

/// Evaluates an EndpointSlice, which is open if it has a ready endpoint.
pub fn evaluate_slice(slice: &Value) -> GateResult {
    kinds::endpoint_slice(Fields::of(slice)).unwrap_or_else(GateResult::from)
}

/// Evaluates a Service by what [`judge_slice`] said of each of its slices.
pub fn evaluate_endpoints<'a>(slices: impl Iterator<Item = &'a GateResult>) -> GateResult {
    let none = GateResult::closed(kinds::NO_ENDPOINT);
    let most_telling = slices.min_by_key(|slice| (!matches!(slice, GateResult::Open(_)), **slice == none));
    most_telling.cloned().unwrap_or(none)
}
