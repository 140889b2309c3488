use super::*;
use crate::protocol::{CheckState, ProbeFailure};

fn spec(checks: Value) -> Value {
    json!({"type": "Batch", "restart": {"attempts": 1, "delay": "0s"}, "tasks": [{"name": "app", "checks": checks}]})
}

fn check(name: &str) -> Value {
    json!({"name": name, "tcp": {"port": 80}, "interval": "10s", "checkRestart": {"limit": 2, "grace": "6s"}})
}

impl Pod {
    /// Answers every probe at once for that long, and returns how many there were.
    pub fn answer_for(&mut self, millis: u64, passes: bool) -> usize {
        let mut count = 0;
        for _ in 0..millis / 10 {
            for request in std::mem::take(&mut self.probes) {
                count += 1;
                let failure = ProbeFailure::new("refused", format!("try {}", request.id));
                self.with(|lifecycle, now| {
                    lifecycle.probe_ended(request.id, if passes { Ok(()) } else { Err(failure) }, now)
                });
            }
            self.wait(10);
        }
        count
    }

    pub fn check_states(&self) -> Vec<CheckState> {
        self.status("app").checks.iter().map(|check| check.state).collect()
    }
}

#[test]
fn extra_probes_find_a_task_soon_after_it_is_up_and_then_cease() {
    let mut pod = Pod::new(spec(json!([check("up")])));
    assert_eq!(pod.check_states(), [CheckState::Pending]);
    pod.answer_for(3000, false);
    assert_eq!(pod.answer_for(80, true), 1);
    assert!(pod.lifecycle.report().ready);
    assert_eq!(pod.answer_for(30_000, true), 3);
}

#[test]
fn only_regular_failures_after_grace_restart_a_task_even_one_that_then_exits_zero() {
    let mut pod = Pod::new(spec(json!([check("up")])));
    // Regular probes come at 5 s, within grace, and at 15 s and 25 s.
    pod.answer_for(24_900, false);
    pod.expect(&["start app"]).answer_for(200, false);
    pod.expect(&["signal app"]).exit("app", 0).expect(&["start app"]);
    assert_eq!(pod.check_states(), [CheckState::Pending]);
}

#[test]
fn a_failure_that_repeats_changes_nothing_whatever_its_output() {
    let mut pod = Pod::new(spec(json!([{"name": "up", "tcp": {"port": 80}}])));
    pod.answer_for(10, false);
    let before = pod.lifecycle.state().clone();
    assert!(pod.answer_for(30_000, false) > 3);
    assert_eq!(*pod.lifecycle.state(), before);
}

#[test]
fn a_check_never_overlaps_itself_and_a_purged_one_writes_nothing() {
    let mut pod = Pod::new(spec(json!([check("up")])));
    pod.wait(6000).direct(json!({"stop": true}));
    assert_eq!(pod.answer_for(10, true), 1);
    assert_eq!(pod.check_states(), []);
}

#[test]
fn an_edit_keeps_unchanged_checks_and_survives_a_crash() {
    let mut pod = Pod::new(spec(json!([check("old"), check("kept")])));
    pod.answer_for(10, true);
    let edited = plan_of(spec(json!([check("kept"), check("new")])));
    pod.direct(json!({"settings": {"app": edited.tasks[0].settings}})).crash_supervisor();
    let names: Vec<_> = pod.status("app").checks.into_iter().map(|check| check.name).collect();
    assert_eq!(names, ["kept", "new"]);
    assert_eq!(pod.check_states(), [CheckState::Passing, CheckState::Pending]);
}
