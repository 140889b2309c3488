//! Users can roll back, so the released version's own types must read whatever this build writes.

#[path = "../../../tests/frozen/v1/types.rs"]
mod v1;

use std::collections::BTreeSet;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{json, lines_of_samples};
use crate::api::{self, Status};
use crate::base::rest::Resource;
use crate::base::{Millis, Moment, Now};
use crate::lifecycle::{Lifecycle, State};
use crate::podspec;
use crate::protocol::REPORT_ANNOTATION;
use crate::protocol::{Directive, FromShim, Plan, Report, TerminationMessage, ToShim};
use crate::testing::samples::{sample, samples};
use crate::testing::simulation::World;

/// A format: how each build reads it, and the samples of every version.
struct Format {
    /// Reads with this build, and writes again.
    rewrite: fn(&Value) -> Result<Value, String>,
    read_as_released: fn(&Value) -> Result<(), String>,
    samples: Vec<Value>,
}

fn format<Ours: Serialize + DeserializeOwned, Released: DeserializeOwned>(texts: Vec<String>, at: &str) -> Format {
    Format {
        rewrite: |value| Ours::deserialize(value).map(|read| json!(read)).map_err(|error| error.to_string()),
        read_as_released: |value| Released::deserialize(value).map(drop).map_err(|error| error.to_string()),
        samples: texts.iter().map(|text| json(text).pointer(at).unwrap().clone()).collect(),
    }
}

fn formats() -> [Format; 8] {
    [
        format::<Status, v1::Status>(samples("allocation.json"), "/status"),
        format::<Directive, v1::Directive>(samples("directive.json"), ""),
        format::<Report, v1::Report>(samples("report.json"), ""),
        format::<Plan, v1::Plan>(samples("plan.json"), ""),
        format::<TerminationMessage, v1::Epitaph>(samples("termination-message.json"), ""),
        format::<State, v1::State>(samples("state.json"), "/state"),
        format::<ToShim, v1::ToShim>(lines_of_samples("to-shim.jsonl"), ""),
        format::<FromShim, v1::FromShim>(lines_of_samples("from-shim.jsonl"), ""),
    ]
}

#[track_caller]
fn assert_released_reads<Released: DeserializeOwned>(written: &impl Serialize) {
    let written = json!(written);
    if let Err(error) = serde_path_to_error::deserialize::<_, Released>(&written) {
        panic!("the released version cannot read {error}, in {written}");
    }
}

/// The JSON pointer of every value within `value`.
fn places(value: &Value, at: String) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(name, child)| (name.clone(), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    children.into_iter().flat_map(|(name, child)| places(child, format!("{at}/{name}"))).chain([at.clone()]).collect()
}

/// Each sample with `change` made in one place, for every place.
fn mutants(format: &Format, change: fn(&mut Value)) -> impl Iterator<Item = (String, Value)> {
    format.samples.iter().flat_map(move |sample| {
        places(sample, String::new()).into_iter().map(move |place| {
            let mut mutant = sample.clone();
            change(mutant.pointer_mut(&place).unwrap());
            (place, mutant)
        })
    })
}

/// To refuse an unknown value, serde lists those that it knows. So equal refusals mean equal enums, private ones too.
#[test]
fn no_enum_that_the_released_version_knows_has_gained_a_value() {
    let mut compared = BTreeSet::new();
    for format in formats() {
        for (place, mutant) in mutants(&format, |value| *value = json!("?")) {
            if let Some(refusal) =
                (format.read_as_released)(&mutant).err().filter(|error| error.starts_with("unknown variant"))
            {
                let ours = (format.rewrite)(&mutant).err();
                assert_eq!(ours.as_ref(), Some(&refusal), "the enum at {place} has changed; add a field instead");
                compared.insert(refusal);
            }
        }
    }
    let enums = sample("types.rs").matches("pub enum ").count();
    // The standard library's Result is one more.
    assert_eq!(compared.len(), enums + 1, "the samples do not reach every enum: {compared:#?}");
}

/// A field that this build leaves out when it is zero or empty must be one that the released version can do without.
#[test]
fn the_released_version_reads_each_sample_as_this_build_writes_it_with_any_field_blank() {
    let blank = |value: &mut Value| match value {
        Value::Null => {}
        Value::Bool(flag) => *flag = false,
        Value::Number(number) => *number = 0.into(),
        Value::String(text) => text.clear(),
        Value::Array(items) => items.clear(),
        Value::Object(fields) => fields.clear(),
    };
    for format in formats() {
        let whole = format.samples.iter().map(|sample| (String::new(), (format.rewrite)(sample).unwrap()));
        let blanked = mutants(&format, blank).chain(mutants(&format, |value| *value = Value::Null));
        let blanked = blanked.filter_map(|(place, mutant)| Some((place, (format.rewrite)(&mutant).ok()?)));
        for (place, written) in whole.chain(blanked) {
            assert_eq!((format.read_as_released)(&written), Ok(()), "with {place} blank: {written}");
        }
    }
}

#[test]
fn the_released_version_reads_a_new_plan_and_what_a_supervisor_makes_of_it() {
    samples("allocation.json").iter().for_each(|text| assert_released_reads_a_life_of(&json(text)["spec"]));
}

fn assert_released_reads_a_life_of(spec: &Value) {
    let plan = podspec::plan(&api::check("shop", spec).unwrap());
    assert_released_reads::<v1::Plan>(&plan);
    let mut lifecycle = Lifecycle::new(plan.clone(), Now::default());
    for seconds in [0, 1, 100, 100_000] {
        lifecycle.advance(Now { moment: Moment(0) + Millis::seconds(seconds), ..Now::default() });
        assert_released_reads::<v1::State>(lifecycle.state());
        assert_released_reads::<v1::Report>(&lifecycle.report());
        (0..plan.tasks.len()).for_each(|task| assert_released_reads::<v1::Order>(&lifecycle.order(task)));
    }
}

#[test]
fn the_released_version_reads_every_status_and_report_of_a_troubled_life() {
    let spec = |kind: &str, command: &str| {
        let task = json!({"name": "main", "image": "app:1", "command": [command], "restart": {"delay": "1s"}});
        json!({"type": kind, "disconnect": {"stopAfter": "10s", "grace": "2s"}, "tasks": [task]})
    };
    let chapters: [&dyn Fn(&mut World); 6] = [
        &|world| assert!(world.apply(&spec("Service", "work"))),
        &|world| world.request_restart("id=1"),
        &|world| world.evict(world.sandboxes.len() - 1),
        &|world| (0..2).for_each(|node| world.cut_off_node(node, Millis::seconds(40))),
        &|world| assert!(world.apply(&spec("Service", "fail"))),
        &|world| assert!(world.apply(&spec("Batch", "fail"))),
    ];
    let (mut world, mut endings) = (World::new(1), BTreeSet::new());
    world.start_controller();
    for chapter in chapters {
        chapter(&mut world);
        for _ in 0..90 {
            world.wait(1);
            assert_released_reads::<v1::Status>(&world.status);
            for (_, lease) in world.api.list(Resource::LEASE, None) {
                if let Some(report) = lease["metadata"]["annotations"][REPORT_ANNOTATION].as_str() {
                    assert_released_reads::<v1::Report>(&serde_json::from_str::<serde_json::Value>(report).unwrap());
                }
            }
            endings.extend(world.status.history.iter().map(|epoch| format!("{:?}", epoch.reason)));
        }
    }
    assert!(["HeartbeatLost", "Edited", "TaskFailed"].iter().all(|reason| endings.contains(*reason)), "{endings:?}");
}
