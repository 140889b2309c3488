//! `onChange`, on files that the test writes.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::*;

/// Runs a task that marks what `config/value` holds at its start and at each SIGHUP, and `marker` at each SIGUSR1.
fn watching(mut action: Value) -> (Run, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let (config, marker) = (folder.path().join("config"), folder.path().join("marker"));
    fs::create_dir(&config).unwrap();
    fs::write(config.join("value"), "first").unwrap();
    action["path"] = json!(config);
    let value = format!("$(cat {}/value)", config.display());
    let script = format!("trap 'mark reload {value}' HUP; trap 'mark marker' USR1; mark start {value}; {IDLE}");
    let entries = json!([action, {"path": marker, "signal": "SIGUSR1"}]);
    let run = Run::start(&spec("Service", &[task("app", &script, json!({"onChange": entries}))]));
    run.wait_for("start first");
    (run, folder)
}

/// Changes another watched file and waits for its signal, by when any earlier change has had its effect.
fn trace_once_settled(run: &Run, folder: &TempDir) -> Vec<String> {
    fs::write(folder.path().join("marker"), "").unwrap();
    run.wait_for("marker");
    run.trace()
}

#[test]
fn the_same_content_does_nothing_however_it_is_written() {
    let (run, folder) = watching(json!({"signal": "SIGHUP"}));
    let (value, other) = (folder.path().join("config/value"), folder.path().join("other"));
    fs::write(&value, "first").unwrap();
    fs::write(&other, "first").unwrap();
    fs::rename(&other, &value).unwrap();
    assert_eq!(trace_once_settled(&run, &folder), ["start first", "marker"]);
}

#[test]
fn a_burst_of_changes_acts_once_on_the_last() {
    let (run, folder) = watching(json!({"signal": "SIGHUP"}));
    (1..=50).for_each(|number| fs::write(folder.path().join("config/value"), number.to_string()).unwrap());
    run.wait_for("reload 50");
    assert_eq!(trace_once_settled(&run, &folder), ["start first", "reload 50", "marker"]);
}

#[test]
fn a_file_is_followed_through_links_and_after_its_folder_is_replaced() {
    let (run, folder) = watching(json!({"signal": "SIGHUP"}));
    let (config, target) = (folder.path().join("config"), folder.path().join("target"));
    fs::write(&target, "second").unwrap();
    fs::remove_dir_all(&config).unwrap();
    fs::create_dir(&config).unwrap();
    symlink(&target, config.join("value")).unwrap();
    run.wait_for("reload second");
    fs::write(&target, "third").unwrap();
    run.wait_for("reload third");
}

#[test]
fn a_restart_spends_no_attempt() {
    let (run, folder) = watching(json!({"restart": true}));
    for value in ["second", "third"] {
        fs::write(folder.path().join("config/value"), value).unwrap();
        run.wait_for(&format!("start {value}"));
    }
    assert_eq!(trace_once_settled(&run, &folder), ["start first", "start second", "start third", "marker"]);
}
