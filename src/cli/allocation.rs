//! An Allocation as the plugin reads it, which may be from a newer controller. Pure.
//!
//! A word that this build does not know is kept to be shown. In the typed status, a word that settles nothing takes
//! its place, so no wait ends on it.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::{self, EndReason, GateState, HeartbeatState, Phase, RestartState, Status};
use crate::protocol::{AllocationType, CheckState, TaskOutcome, TaskState};

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = api::Allocation)]
#[serde(from = "Stored")]
pub struct Allocation {
    pub metadata: ObjectMeta,
    pub spec: Value,
    pub status: Option<Status>,
    /// What could not be read, by its place in the status, such as `.phase`, `.tasks[web].state` or `.gates[0].state`.
    unknown: BTreeMap<String, String>,
    /// The status as it is stored, if any of it could not be read.
    stored_status: Option<Value>,
}

/// An object of either kind, before its status is read.
#[derive(Deserialize)]
pub(super) struct Stored {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: Value,
    #[serde(default)]
    pub status: Value,
}

type IsKnown = fn(&Value) -> bool;

/// Each enum of the status: its path, which passes through lists, and the word that stands in for an unknown one.
const ENUMS: [(&str, IsKnown, Option<&str>); 11] = [
    ("phase", reads_as::<Phase>, Some("Pending")),
    ("tasks.state", reads_as::<TaskState>, Some("Waiting")),
    ("tasks.outcome", reads_as::<TaskOutcome>, None),
    ("tasks.checks.state", reads_as::<CheckState>, Some("Pending")),
    ("gates.state", reads_as::<GateState>, Some("Pending")),
    ("history.reason", reads_as::<EndReason>, Some("Disrupted")),
    ("restart.state", reads_as::<RestartState>, Some("Pending")),
    ("heartbeat.state", reads_as::<HeartbeatState>, Some("Pending")),
    ("pod.type", reads_as::<AllocationType>, Some("Service")),
    ("pod.stopping", reads_as::<EndReason>, None),
    ("run.result.phase", reads_as::<Phase>, Some("Pending")),
];

fn reads_as<T: DeserializeOwned>(value: &Value) -> bool {
    T::deserialize(value).is_ok()
}

/// A status without the fields that this build cannot read.
pub fn readable_fields<T: serde::de::DeserializeOwned + Default>(status: &Value) -> T {
    let mut fields = status.as_object().cloned().unwrap_or_default();
    fields.retain(|name, value| T::deserialize(serde_json::json!({name: value})).is_ok());
    T::deserialize(Value::Object(fields)).unwrap_or_default()
}

impl From<Stored> for Allocation {
    fn from(Stored { metadata, spec, status: stored }: Stored) -> Self {
        let mut unknown = BTreeMap::new();
        if let Ok(status) = Option::<Status>::deserialize(&stored) {
            return Self { metadata, spec, status, unknown, stored_status: None };
        }
        let mut status = stored.clone();
        for (path, is_known, placeholder) in ENUMS {
            visit(&mut status, path, "", &mut |place, word| {
                if let Some(text) = word.as_str().filter(|_| !is_known(word)) {
                    unknown.insert(place.to_owned(), text.to_owned());
                    *word = json!(placeholder);
                }
            });
        }
        // Any other field that cannot be read is left out whole.
        if let Value::Object(fields) = &mut status {
            fields.retain(|name, value| {
                let is_readable = reads_as::<Status>(&json!({name: value}));
                if !is_readable {
                    unknown.insert(format!(".{name}"), "Unknown".into());
                }
                is_readable
            });
        }
        Self { metadata, spec, status: Status::deserialize(&status).ok(), unknown, stored_status: Some(stored) }
    }
}

/// Calls `found` with each value at `path`. A place names an item of a list by its name, or else by its index.
fn visit(value: &mut Value, path: &str, place: &str, found: &mut impl FnMut(&str, &mut Value)) {
    if path.is_empty() {
        return found(place, value);
    }
    if let Value::Array(items) = value {
        for (index, item) in items.iter_mut().enumerate() {
            let key = item["name"].as_str().map_or_else(|| index.to_string(), str::to_owned);
            visit(item, path, &format!("{place}[{key}]"), found);
        }
        return;
    }
    let (field, rest) = path.split_once('.').unwrap_or((path, ""));
    if let Some(child) = value.get_mut(field) {
        visit(child, rest, &format!("{place}.{field}"), found);
    }
}

impl Allocation {
    /// The word at `place`, if this build does not know it.
    pub fn unknown_word(&self, place: &str) -> Option<&str> {
        self.unknown.get(place).map(String::as_str)
    }

    /// The word at `place` as it is stored. `known` is what the typed status has there.
    pub fn word(&self, place: &str, known: impl std::fmt::Debug) -> String {
        self.unknown_word(place).map_or_else(|| format!("{known:?}"), str::to_owned)
    }

    pub fn phase_word(&self) -> String {
        self.word(".phase", self.status.as_ref().map_or(Phase::Pending, |status| status.phase))
    }

    /// The places of all that could not be read.
    pub fn unknown_places(&self) -> impl Iterator<Item = &str> {
        self.unknown.keys().map(String::as_str)
    }

    /// The status for `-o`, with no placeholders.
    pub fn status_data(&self) -> Value {
        self.stored_status.clone().unwrap_or_else(|| json!(self.status))
    }
}
