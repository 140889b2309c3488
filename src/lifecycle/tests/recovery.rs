use super::TaskOutcome::{Failed, Killed, Skipped, Succeeded};
use super::*;

fn three_stages(kind: &str) -> Value {
    json!({"type": kind, "restart": {"attempts": 1, "delay": "0s"}, "tasks": [
        {"name": "init", "hook": "Prestart"}, {"name": "app"}, {"name": "last", "hook": "Poststop"},
    ]})
}

#[test]
fn a_crash_in_every_stage_repeats_nothing() {
    let mut pod = Pod::new(three_stages("Batch"));
    for task in ["init", "app", "last"] {
        pod.crash_supervisor().exit(task, 0).crash_supervisor();
    }
    pod.expect(&["start init", "start app", "start last"]).assert_ended(PodOutcome::Complete, &[Succeeded; 3]);
}

#[test]
fn a_dead_shim_is_one_failed_run_where_containers_come_back() {
    let mut pod = Pod::new(three_stages("Service"));
    pod.kill_shim("init").wait(20_000).expect(&["start init"]).start_shim("init").expect(&["start init"]);
    assert_eq!(pod.status("init").restarts, 1);
}

#[test]
fn a_dead_shim_fails_its_task_where_containers_do_not_come_back() {
    let mut pod = Pod::new(three_stages("Batch"));
    pod.kill_shim("init").exit("last", 0).assert_ended(PodOutcome::Failed, &[Failed, Skipped, Succeeded]);
}

#[test]
fn a_shim_that_never_reconnects_is_presumed_dead_and_the_report_says_so() {
    let mut pod = Pod::new(three_stages("Batch"));
    pod.shims[0] = None;
    pod.crash_supervisor().wait(9999).expect(&["start init"]).wait(1).expect(&["start last"]);
    assert!(pod.lifecycle.report().unconfirmed);
}

#[test]
fn a_supervisor_that_was_frozen_does_not_take_the_shims_that_it_has_yet_to_hear_for_dead() {
    let mut pod = Pod::new(three_stages("Batch"));
    let unheard = pod.shims[0].take();
    pod.crash_supervisor();
    pod.now = pod.now + Millis::seconds(600);
    pod.with(|_, _| ()).expect(&["start init"]);
    pod.shims[0] = unheard;
    pod.exit("init", 0).expect(&["start app"]);
}

#[test]
fn without_its_state_a_supervisor_stops_what_runs_and_starts_nothing() {
    type Restart = fn(Plan, Now) -> Lifecycle;
    let restarts: [Restart; 2] = [|plan, now| Lifecycle::without_state(plan, "unreadable", now), Lifecycle::new];
    for restart in restarts {
        let mut pod = Pod::new(three_stages("Service"));
        let plan = pod.plan.clone();
        pod.exit("init", 0).expect(&["start init", "start app"]);
        pod.with(|lifecycle, now| *lifecycle = restart(plan, now)).expect(&["signal app"]);
        pod.exit("app", 0).expect(&[]).assert_ended(PodOutcome::Disrupted, &[Killed, Killed, Skipped]);
    }
}

#[test]
fn a_start_that_could_not_be_saved_is_withheld() {
    let mut pod = Pod::new(three_stages("Service"));
    let (now, init) = (pod.now(), pod.shims[0].as_mut().unwrap());
    init.ended(ExecutionOutcome::Exited { code: 0, oom: false });
    pod.lifecycle.handle_shim_state(0, init.state(), now);
    pod.lifecycle.advance(now);
    pod.with(|lifecycle, now| lifecycle.abandon("the disk is full", now)).expect(&["start init"]);
    pod.assert_ended(PodOutcome::Disrupted, &[Succeeded, Skipped, Skipped]);
    assert!(pod.lifecycle.report().unconfirmed, "a later supervisor might find the older state");
}

#[test]
fn a_hook_that_answers_a_stop_that_could_not_be_saved_has_not_succeeded() {
    let mut pod = Pod::new(three_stages("Batch"));
    let (plan, saved) = (pod.plan.clone(), pod.lifecycle.state().clone());
    pod.with(|lifecycle, now| lifecycle.abandon("the disk is read-only", now)).expect(&["start init", "signal init"]);
    pod.with(|lifecycle, now| *lifecycle = Lifecycle::restore(plan, saved, now));
    pod.exit("init", 0).expect(&[]).assert_ended(PodOutcome::Disrupted, &[Killed, Skipped, Skipped]);
}

#[test]
fn a_hook_that_finishes_just_before_a_restart_lands_runs_again_only_with_all_tasks() {
    for (all_tasks, next) in [(false, "start app"), (true, "start init")] {
        let mut pod = Pod::new(three_stages("Batch"));
        pod.shims[0].as_mut().unwrap().ended(ExecutionOutcome::Exited { code: 0, oom: false });
        pod.direct(json!({"restart": {"id": "1", "allTasks": all_tasks}})).expect(&["start init", next]);
    }
}
