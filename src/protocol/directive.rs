//! The directive: what the controller tells one pod, through the Allocation's status.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::check::Check;
use super::omit::is_default;
use super::plan::Settings;
use super::witness::WitnessSet;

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
    /// A digest of those settings, for the pod of a set's replica to echo once it has applied them.
    #[serde(skip_serializing_if = "is_default")]
    pub edit: String,
    /// Whom to ask while renewals fail, with disconnect.outageTolerance.
    #[serde(skip_serializing_if = "is_default")]
    pub witnesses: Option<WitnessSet>,
}

impl Directive {
    /// Reads every part that this build understands, and names the others. A pod outlives upgrades of its controller.
    ///
    /// Where a restart policy or a check cannot be read, the task keeps the one that it has in `current`.
    pub fn read(directive: &Value, current: &BTreeMap<String, Settings>) -> (Self, Vec<String>) {
        let mut reader = LenientReader { directive, ignored: Vec::new() };
        let edited = current.iter().filter(|(task, _)| directive["settings"].get(task).is_some());
        let read = Self {
            pod_uid: reader.get("/podUID").unwrap_or_default(),
            stop: reader.get("/stop").unwrap_or_default(),
            restart: reader.get("/restart"),
            open_gates: reader.entries("/openGates").map(|(_, task)| task).collect(),
            failed_gates: reader.entries("/failedGates").collect(),
            dead_containers: reader.entries("/deadContainers").collect(),
            new_lease: reader.get("/newLease").unwrap_or_default(),
            settings: edited.map(|(task, current)| (task.clone(), reader.settings(task, current))).collect(),
            edit: reader.get("/edit").unwrap_or_default(),
            witnesses: reader.get("/witnesses"),
        };
        (read, reader.ignored)
    }
}

/// Reads a directive part by part, each named by its JSON pointer.
struct LenientReader<'a> {
    directive: &'a Value,
    ignored: Vec<String>,
}

impl LenientReader<'_> {
    fn get<T: DeserializeOwned>(&mut self, pointer: &str) -> Option<T> {
        let part = self.directive.pointer(pointer).filter(|part| !part.is_null())?;
        T::deserialize(part).inspect_err(|_| self.ignored.push(pointer.into())).ok()
    }

    /// The strings in a map or a list, each with its key or index.
    fn entries(&mut self, pointer: &str) -> impl Iterator<Item = (String, String)> {
        let keys: Vec<String> = match self.directive.pointer(pointer) {
            Some(Value::Object(map)) => map.keys().cloned().collect(),
            Some(Value::Array(list)) => (0..list.len()).map(|index| index.to_string()).collect(),
            _ => Vec::new(),
        };
        keys.into_iter().filter_map(move |key| self.get(&format!("{pointer}/{key}")).map(|text| (key, text)))
    }

    fn settings(&mut self, task: &str, current: &Settings) -> Settings {
        let restart = self.get(&format!("/settings/{task}/restart")).unwrap_or(current.restart);
        let checks = match &self.directive["settings"][task]["checks"] {
            Value::Null => Vec::new(),
            Value::Array(checks) => {
                let kept = |new: &Value| current.checks.iter().find(|old| new["name"] == old.name).cloned();
                let mut read = |index| self.get::<Check>(&format!("/settings/{task}/checks/{index}"));
                checks.iter().enumerate().filter_map(|(index, new)| read(index).or_else(|| kept(new))).collect()
            }
            _ => self.get(&format!("/settings/{task}/checks")).unwrap_or_else(|| current.checks.clone()),
        };
        Settings { restart, checks }
    }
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::samples::sample;

    fn check(name: &str, probe: Value, mode: &str) -> Value {
        json!({"name": name, "probe": probe, "interval": 1000, "timeout": 1000, "mode": mode})
    }

    fn policy(attempts: u32, mode: &str) -> Value {
        json!({"attempts": attempts, "interval": 1000, "delay": 0, "mode": mode})
    }

    #[test]
    fn a_directive_of_this_build_is_read_whole() {
        let whole: Directive = serde_json::from_str(&sample("directive.json")).unwrap();
        let blank = |(task, old): (&String, &Settings)| (task.clone(), Settings { checks: Vec::new(), ..old.clone() });
        assert_eq!(Directive::read(&json!(whole), &whole.settings.iter().map(blank).collect()), (whole, Vec::new()));
    }

    #[test]
    fn of_a_newer_directive_every_known_part_is_read_and_the_rest_stays_as_it_was() {
        let (tcp, exec) = (json!({"tcp": {"port": 80}}), json!({"exec": ["true"]}));
        let old = json!({"restart": policy(1, "Fail"), "checks": [check("up", tcp.clone(), "Healthiness")]});
        let current = serde_json::from_value(json!({"app": old, "side": old})).unwrap();
        let newer = json!({
            "podUID": "pod", "stop": true, "restart": {"id": "1", "task": ["a", "b"]}, "unheardOf": 1,
            "openGates": [{"task": "side"}, "app"], "failedGates": {"app": {"code": 1}, "side": "why"},
            "settings": {
                "app": {"restart": policy(2, "Backoff"), "checks": [
                    check("up", json!({"quic": {}}), "Healthiness"),
                    check("fresh", exec.clone(), "Startup"),
                    check("plain", exec.clone(), "Readiness"),
                ]},
                "side": {"restart": policy(3, "Delay")},
            },
        });
        let expected = json!({
            "podUID": "pod", "stop": true, "openGates": ["app"], "failedGates": {"side": "why"},
            "settings": {
                "app": {"restart": policy(1, "Fail"), "checks": [
                    check("up", tcp, "Healthiness"), check("plain", exec, "Readiness"),
                ]},
                "side": {"restart": policy(3, "Delay")},
            },
        });
        let (read, ignored) = Directive::read(&newer, &current);
        assert_eq!(json!(read), expected);
        let in_app = ["restart", "checks/0", "checks/1"].map(|part| format!("/settings/app/{part}"));
        assert_eq!(ignored, [["/restart", "/openGates/0", "/failedGates/app"].map(String::from), in_app].concat());
    }
}
