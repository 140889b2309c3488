//! What must hold of everything that we parse, whatever the bytes. The fuzzer and the property tests both call this.
//!
//! Each check panics on a breach, and returns whether its input was accepted.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api;
use crate::base::{Deadlines, Millis, Moment, Now, is_unsafe_to_show};
use crate::controller::allocation::view::read_report;
use crate::kstatus::JsonPath;
use crate::lifecycle::Lifecycle;
use crate::protocol::{FromShim, MESSAGE_LIMIT, Plan, ToShim, encode_line};
use crate::shim::ShimMachine;
use crate::supervisor::{SavedState, decode_state};
use crate::testing::samples::samples;
use crate::{manifest, podspec};

/// The first byte chooses the format.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    let checks = [shim_message, saved_state, report, duration, json_path, manifest, super::converting::conversion];
    if let Some((first, rest)) = bytes.split_first() {
        checks[usize::from(*first) % checks.len()](rest);
    }
}

/// The plan of every version.
static PLANS: LazyLock<Vec<Plan>> =
    LazyLock::new(|| samples("plan.json").iter().map(|text| serde_json::from_str(text).expect("a plan")).collect());

fn assert_reads_back<T: Serialize + DeserializeOwned + PartialEq + std::fmt::Debug>(message: &T) {
    let line = encode_line(message);
    assert_eq!(line.iter().filter(|byte| **byte == b'\n').count(), 1);
    assert_eq!(serde_json::from_slice::<T>(&line).ok().as_ref(), Some(message));
}

/// Whatever a supervisor has been told, it goes on to give orders and a report that the controller can read.
fn assert_carries_on(mut lifecycle: Lifecycle) {
    for seconds in [0, 1, 100, 100_000] {
        lifecycle.advance(Now { moment: Moment(0) + Millis::seconds(seconds), ..Now::default() });
        (0..lifecycle.report().tasks.len()).for_each(|task| assert_reads_back(&lifecycle.order(task)));
        assert_reads_back(&lifecycle.report());
    }
}

pub fn shim_message(bytes: &[u8]) -> bool {
    let (to_shim, from_shim) = (serde_json::from_slice(bytes).ok(), serde_json::from_slice(bytes).ok());
    to_shim.iter().for_each(assert_reads_back);
    from_shim.iter().for_each(assert_reads_back);
    if let Some(ToShim::Order(order)) = &to_shim {
        let mut shim = ShimMachine::new("task", 1);
        shim.apply_order(*order.clone(), Moment(0));
        let effects = std::iter::from_fn(|| shim.next(&mut Deadlines::new(Now::default()))).take(4).count();
        assert!(effects <= 1 || order.exit.is_some() || order.leave, "one order had {effects} effects");
    }
    if let Some(FromShim::State(state)) = &from_shim {
        for plan in PLANS.iter() {
            let mut lifecycle = Lifecycle::new(plan.clone(), Now::default());
            lifecycle.handle_shim_state(0, state, Now::default());
            assert_carries_on(lifecycle);
        }
    }
    to_shim.is_some() || from_shim.is_some()
}

pub fn saved_state(bytes: &[u8]) -> bool {
    match decode_state(bytes, "boot") {
        SavedState::State(state) => {
            for plan in PLANS.iter() {
                assert_carries_on(Lifecycle::restore(plan.clone(), (*state).clone(), Now::default()));
            }
        }
        SavedState::Unusable(_) => return false,
        SavedState::Nothing => panic!("a damaged file was taken for none, so every task would run again"),
    }
    true
}

pub fn report(bytes: &[u8]) -> bool {
    let Some(report) = read_report(&String::from_utf8_lossy(bytes)) else { return false };
    assert!(report.tasks.len() <= 32);
    for task in &report.tasks {
        assert!(task.events.len() <= 10 && task.checks.len() <= 16 && i32::try_from(task.restarts).is_ok());
        let of_events = task.events.iter().flat_map(|event| [event.reason.as_str(), &event.message]);
        let of_checks = task.checks.iter().flat_map(|check| [check.name.as_str(), &check.reason, &check.output]);
        for text in of_events.chain(of_checks).chain([task.reason.as_str(), &task.message]) {
            assert!(text.len() <= MESSAGE_LIMIT && !text.contains(is_unsafe_to_show), "{text:?}");
        }
    }
    assert_reads_back(&report);
    true
}

pub fn duration(bytes: &[u8]) -> bool {
    let read = |text: &str| {
        let task = json!({"name": "main", "image": "app", "command": ["app"], "killTimeout": text});
        api::check("app", &json!({"tasks": [task]})).map(|spec| spec.tasks[0].plan.kill_timeout)
    };
    let result = read(&String::from_utf8_lossy(bytes));
    match &result {
        Ok(span) => assert_eq!(read(&span.to_string()), Ok(*span)),
        Err(problems) => assert!(problems.iter().all(|problem| problem.field == "spec.tasks[0].killTimeout")),
    }
    result.is_ok()
}

/// A refusal quotes the path. A path means the same in braces, finds no value twice, and takes a null for no field.
pub fn json_path(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let path = match JsonPath::parse(&text) {
        Ok(path) => path,
        Err(error) => {
            assert!(error.starts_with(&format!("{text:?}")), "{error}");
            return false;
        }
    };
    if !text.trim_start().starts_with('{') {
        assert_eq!(JsonPath::parse(&format!("{{{text}}}")).as_ref(), Ok(&path));
    }
    let object = json!({"status": {"count": 1, "conditions": [{"type": "Ready", "status": "True"}, {}]}});
    let found = path.find(&object);
    let places = BTreeSet::from_iter(found.iter().map(|value| std::ptr::from_ref(*value)));
    assert_eq!(places.len(), found.len(), "{found:?}");

    let mut with_nulls = object.clone();
    with_nulls["status"]["gone"] = Value::Null;
    with_nulls["status"]["conditions"][1]["type"] = Value::Null;
    assert_eq!(path.find(&with_nulls).len(), found.len());
    true
}

/// What is accepted has a plan that a supervisor can read, and what is not has a line to look at.
pub fn manifest(bytes: &[u8]) -> bool {
    let check = |manifest: manifest::Manifest| manifest.check();
    let results: Vec<_> = match manifest::contents("file", bytes) {
        Ok(found) => found.manifests.into_iter().map(check).collect(),
        Err(diagnostic) => vec![Err(vec![diagnostic])],
    };
    for result in &results {
        match result {
            Ok(spec) => assert_reads_back(&podspec::plan(spec)),
            Err(diagnostics) => {
                let is_clear = |diagnostic: &manifest::Diagnostic| {
                    diagnostic.line.is_some() && !diagnostic.to_string().contains(is_unsafe_to_show)
                };
                assert!(!diagnostics.is_empty() && diagnostics.iter().all(is_clear), "{diagnostics:?}");
            }
        }
    }
    results.iter().any(Result::is_ok)
}
