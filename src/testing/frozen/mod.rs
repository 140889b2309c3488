//! Stored objects and running pods outlive an upgrade, so every build must read the samples in `tests/frozen/`.
//! Never edit a sample. When a format gains a field, add a folder for the new version, with the formats that changed.

mod rollback;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::cron::{self, CronStatus};
use crate::api::set::{self, Release, SetStatus};
use crate::api::{self, Status};
use crate::base::Now;
use crate::base::rest::Key;
use crate::controller::allocation::view::read_report;
use crate::controller::cron::CronView;
use crate::controller::runtime::View;
use crate::controller::set::view::MemberView;
use crate::lifecycle::Lifecycle;
use crate::podspec;
use crate::protocol::{Directive, FromShim, Plan, TerminationMessage, Timings, ToShim};
use crate::supervisor::{SavedState, decode_state};
use crate::testing::samples::samples;

fn lines_of_samples(name: &str) -> Vec<String> {
    samples(name).iter().flat_map(|text| text.lines()).map(String::from).collect()
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Readers ignore what they do not know, so a renamed field shows only when the value is written again.
#[track_caller]
fn assert_kept(frozen: &Value, read: &impl Serialize) {
    fn compare(frozen: &Value, kept: &Value, path: &str) {
        match (frozen, kept) {
            (Value::Object(fields), Value::Object(_)) => {
                fields.iter().for_each(|(name, value)| compare(value, &kept[name], &format!("{path}.{name}")));
            }
            (Value::Array(items), Value::Array(kept)) if items.len() == kept.len() => {
                items.iter().zip(kept).for_each(|(item, kept)| compare(item, kept, &format!("{path}[]")));
            }
            _ => assert_eq!(frozen, kept, "at {path}"),
        }
    }
    compare(frozen, &serde_json::to_value(read).unwrap(), "");
}

#[track_caller]
fn read_whole<T: Serialize + DeserializeOwned>(text: &str) -> T {
    let read = serde_json::from_str(text).unwrap();
    assert_kept(&json(text), &read);
    read
}

#[test]
fn an_allocation_is_read_whole_and_its_pod_needs_no_replacing() {
    for allocation in samples("allocation.json").iter().map(|text| json(text)) {
        let record = read_whole::<Status>(&allocation["status"].to_string()).pod.unwrap();
        let spec = api::check("shop", &allocation["spec"]).unwrap();
        assert_eq!(spec.whole_revision(), record.whole_revision());
        let own_grace = record.witnesses.as_ref().map(|witnesses| witnesses.grace);
        let timings = record.disconnect.map(|it| Timings { grace: own_grace.unwrap_or(it.grace), ..it });
        let plan = podspec::plan(&spec);
        assert_eq!((timings, record.witnesses.map(|it| it.tolerance)), (plan.disconnect, plan.outage_tolerance));
    }
}

#[test]
fn a_schedule_is_read_whole_and_goes_on_from_its_cursor_and_knows_its_run() {
    for (stored, run) in samples("schedule.json").iter().zip(&samples("run.json")) {
        let (stored, run) = (json(stored), json(run));
        let status = read_whole::<CronStatus>(&stored["status"].to_string());
        let view = CronView::read(&Key::of(&stored), &stored, None).unwrap();
        assert_eq!(stored["status"]["cursor"]["schedule"], view.schedule_digest);
        assert_eq!(cron::controlling_cron(&run), Some(("shop", view.uid.as_str())));
        assert_eq!(run["metadata"]["name"], cron::run_name("shop", &view.uid, &status.recent[0].occasion));
    }
}

#[test]
fn a_set_and_its_revision_are_read_whole_and_no_replica_needs_an_edit() {
    let [sets, revisions, replicas] = ["set.json", "controller-revision.json", "replica.json"].map(samples);
    for ((stored, revision), replica) in sets.iter().zip(&revisions).zip(&replicas) {
        let (stored, revision, replica) = (json(stored), json(revision), json(replica));
        let status = read_whole::<SetStatus>(&stored["status"].to_string());
        let release = read_whole::<Release>(&revision["data"].to_string());
        let uid = stored["metadata"]["uid"].as_str().unwrap();
        assert_eq!(set::check("shop", &stored["spec"]).unwrap().release.revision(uid), status.stable_revision);
        assert_eq!(set::replica_spec(&release, "shop", 0), replica["spec"]);

        let view = MemberView::read(&Key::of(&stored), &replica, None).unwrap();
        assert_kept(&json(replica["metadata"]["annotations"]["cadenza.dev/written"].as_str().unwrap()), &view.written);
        assert!(!view.is_edited);
    }
}

#[test]
fn a_plan_and_a_directive_are_read_whole() {
    samples("plan.json").iter().for_each(|text| drop(read_whole::<Plan>(text)));
    samples("directive.json").iter().for_each(|text| drop(read_whole::<Directive>(text)));
}

#[test]
fn a_report_and_a_termination_message_are_read_whole() {
    samples("report.json").iter().for_each(|text| assert_kept(&json(text), &read_report(text).unwrap()));
    for text in samples("termination-message.json") {
        read_whole::<TerminationMessage>(&text);
    }
}

#[test]
fn saved_state_is_restored_whole() {
    for text in samples("state.json") {
        let SavedState::State(state) = decode_state(text.as_bytes(), "boot") else { panic!("it is refused") };
        let mut plans = samples("plan.json").into_iter().map(|text| read_whole::<Plan>(&text));
        let plan = plans.find(|plan| json(&text)["state"]["tasks"][0]["status"]["name"] == plan.tasks[0].name).unwrap();
        let lifecycle = Lifecycle::restore(plan, *state, Now::default());
        assert_kept(&json(&text)["state"], lifecycle.state());
    }
}

#[test]
fn shim_messages_are_read_whole() {
    lines_of_samples("to-shim.jsonl").iter().for_each(|line| drop(read_whole::<ToShim>(line)));
    lines_of_samples("from-shim.jsonl").iter().for_each(|line| drop(read_whole::<FromShim>(line)));
}
