//! Plain stories of a schedule, with no faults but those that they name.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::user::spec;
use crate::api::cron::{Outcome, SkipReason, TriggerState};
use crate::api::{ConditionType, RESTART_ANNOTATION, Reason};
use crate::base::Millis;
use crate::base::rest::Resource;
use crate::controller::cron::CronView;
use crate::controller::runtime::View;
use crate::testing::simulation::api::ALLOCATION;
use crate::testing::simulation::cron_record::CRON;
use crate::testing::simulation::world::World;

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

/// A schedule that is made at the start of 2027.
fn begin(spec: &Value) -> World {
    let mut world = World::at_time(1, "2027-01-01T00:00:00Z");
    world.apply_cron(spec);
    world
}

fn with(mut spec: Value, field: &str, value: Value) -> Value {
    spec[field] = value;
    spec
}

/// The scheduled times that have started, by day and time in UTC.
fn started(world: &World) -> Vec<String> {
    world.cron_record.started.iter().map(|time| time.0.strftime("%d %T").to_string()).collect()
}

fn skips(world: &World) -> (i64, SkipReason) {
    let status = world.cron_status();
    (status.skipped_runs, status.last_skip.as_ref().map(|skip| skip.reason.clone()).unwrap_or_default())
}

/// The outcomes of the runs that have ended, oldest first.
fn outcomes(world: &World) -> Vec<Outcome> {
    world.cron_status().recent.iter().rev().map(|run| run.outcome.clone()).collect()
}

/// No controller runs for this long.
fn outage(world: &mut World, seconds: u64) {
    world.replicas.iter_mut().for_each(|replica| *replica = None);
    world.wait(seconds);
    world.start_controller();
}

#[test]
fn for_a_year_a_nightly_time_runs_once_on_every_day_of_its_zone() {
    for (zone, changes) in [
        ("Europe/Berlin", ["03-28 03:00 CEST", "10-31 02:30 CEST"]),
        ("America/New_York", ["03-14 03:00 EDT", "11-07 02:30 EST"]),
        ("Australia/Sydney", ["10-03 03:00 AEDT", "04-04 02:30 AEDT"]),
    ] {
        let mut nightly = with(spec("30 2 * * *", "Replace", "work"), "timeZone", zone.into());
        // A gate that stays shut spares the test a year of pods.
        nightly["template"]["spec"]["waitFor"] = json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "never"}]);
        let mut world = begin(&nightly);
        world.wait(365 * DAY);
        let schedule = crate::api::cron::check(CRON.name, &nightly).unwrap().policy.schedule;
        let local = Vec::from_iter(world.cron_record.started.iter().map(|time| schedule.local(*time)));
        let days = BTreeSet::from_iter(local.iter().map(jiff::Zoned::date));
        assert_eq!((local.len(), days.len(), skips(&world).0), (365, 365, 0), "{zone}");
        let shown = Vec::from_iter(local.iter().map(|time| time.strftime("%m-%d %H:%M %Z").to_string()));
        assert!(changes.iter().all(|change| shown.iter().any(|time| time == change)), "{zone}: {shown:?}");
        assert_eq!(shown.iter().filter(|time| time.contains("02:30")).count(), 364, "{zone}");
    }
}

#[test]
fn after_an_outage_of_a_week_only_the_latest_instant_runs_and_the_rest_are_counted() {
    let mut world = begin(&spec("* * * * *", "Forbid", "work"));
    world.wait(70);
    outage(&mut world, 7 * DAY);
    world.wait(10);
    assert_eq!(started(&world), ["01 00:01:00", "08 00:01:00"]);
    assert_eq!(
        (skips(&world), outcomes(&world)),
        ((7 * 24 * 60 - 1, SkipReason::Superseded), vec![Outcome::Complete; 2])
    );
}

#[test]
fn an_instant_that_is_past_its_deadline_after_an_outage_is_skipped_too() {
    let mut world = begin(&with(spec("0 3 * * *", "Forbid", "work"), "startingDeadline", "1h".into()));
    world.wait(10);
    outage(&mut world, 7 * DAY);
    world.wait(4 * HOUR);
    assert_eq!((started(&world), skips(&world)), (vec!["08 03:00:00".into()], (7, SkipReason::TooLate)));
}

#[test]
fn a_run_that_ended_during_an_outage_makes_no_instant_be_skipped() {
    let mut world = begin(&spec("@hourly", "Skip", "slow"));
    world.wait(HOUR + 3);
    outage(&mut world, HOUR);
    world.wait(30);
    assert_eq!((started(&world).len(), skips(&world).0), (2, 0));
}

#[test]
fn a_clock_that_steps_forward_is_noticed_and_one_that_steps_back_repeats_nothing() {
    let mut world = begin(&spec("0 3 * * *", "Forbid", "work"));
    world.wait(10);
    world.step_clock((2 * DAY + 3 * HOUR) as i64);
    world.wait(10);
    assert_eq!((started(&world), skips(&world)), (vec!["03 03:00:00".into()], (2, SkipReason::Superseded)));

    world.step_clock(-2 * HOUR as i64);
    world.wait(10);
    assert_eq!(world.cron_status().holds(ConditionType::Stalled).unwrap().reason, Reason::ClockBehind);
    world.wait(3 * HOUR);
    assert_eq!((started(&world).len(), &world.cron_status().reason), (1, &Reason::Scheduled));
    world.wait(DAY);
    assert_eq!(started(&world), ["03 03:00:00", "04 03:00:00"]);
}

#[test]
fn each_instant_runs_once_whichever_request_is_followed_by_a_crash_or_a_rival() {
    let crash: fn(&mut World) = |world| world.crash_controller(0);
    let rival: fn(&mut World) = |world| world.start_controller();
    // The worst for a name that is free again: whatever was made is deleted before the next controller sees it.
    let crash_and_delete: fn(&mut World) = |world| {
        world.crash_controller(0);
        world.after(Millis(25), |world| world.runs().into_iter().for_each(|run| world.delete_by_name(ALLOCATION, run)));
    };
    for (fault, least_ran) in [(crash, 2), (rival, 2), (crash_and_delete, 1)] {
        for requests in 1.. {
            let mut world = begin(&with(spec("@every 40s", "Forbid", "work"), "history", json!({"complete": 0})));
            world.wait(39);
            let (before, until) = (world.requests, world.now + Millis::seconds(10));
            while world.requests < before + requests && world.now < until {
                world.pass(Millis(1));
            }
            if world.requests < before + requests {
                assert!(requests > 15, "a run takes more requests than {requests}");
                break;
            }
            fault(&mut world);
            world.wait(65);
            assert_eq!(started(&world), ["01 00:00:40", "01 00:01:20"], "at request {requests}");
            assert_eq!((outcomes(&world).len(), world.runs()), (2, vec![]), "at request {requests}");
            let starts: usize = world.sandboxes.iter().map(|sandbox| sandbox.containers[0].history.starts).sum();
            assert!((least_ran..=2).contains(&starts), "{starts} starts at request {requests}");
        }
    }
}

#[test]
fn behind_a_long_run_each_policy_does_what_it_says() {
    use Outcome::{Complete, Replaced};
    // A run takes 14 s.
    for (policy, times, skipped, first_outcome) in [
        ("Forbid", vec!["06", "18"], (1, SkipReason::Superseded), Complete),
        ("Skip", vec!["06"], (2, SkipReason::RunActive), Complete),
        ("Replace", vec!["06", "12", "18"], (0, SkipReason::Unset), Replaced),
        ("Allow", vec!["06", "12", "18"], (0, SkipReason::Unset), Complete),
    ] {
        let mut world = begin(&spec("@every 6s", policy, "slow"));
        world.wait(23);
        let times = Vec::from_iter(times.iter().map(|second| format!("01 00:00:{second}")));
        assert_eq!(
            (started(&world), skips(&world), &outcomes(&world)[0]),
            (times, skipped, &first_outcome),
            "{policy}"
        );
    }
}

#[test]
fn allow_has_a_limit() {
    let mut flood = spec("@every 5s", "Allow", "work");
    flood["template"]["spec"]["waitFor"] = json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "never"}]);
    let mut world = begin(&flood);
    world.wait(5 * 103 + 1);
    assert_eq!((world.runs().len(), skips(&world)), (100, (3, SkipReason::TooManyActive)));
}

#[test]
fn a_trigger_obeys_the_policy_works_while_suspended_and_is_acted_on_once() {
    for (policy, second) in [("Forbid", TriggerState::Waiting), ("Skip", TriggerState::Refused)] {
        let mut world = begin(&with(spec("@every 5s", policy, "slow"), "suspend", true.into()));
        let mut answer_to = |id: &str| {
            world.trigger(id);
            world.wait(3);
            world.cron_status().trigger.clone().map(|answer| (answer.id, answer.state)).unwrap()
        };
        assert_eq!(answer_to("a"), ("a".into(), TriggerState::Started));
        assert_eq!([answer_to("b"), answer_to("a")], [("b".into(), second), ("b".into(), second)]);
        world.wait(60);
        assert_eq!(outcomes(&world).len(), if policy == "Forbid" { 2 } else { 1 });
        assert_eq!((started(&world).len(), skips(&world).0), (0, 0));
    }
}

#[test]
fn an_edit_of_the_schedule_starts_nothing_and_one_of_the_template_reaches_only_later_runs() {
    let mut world = begin(&spec("0 5 * * *", "Forbid", "slow"));
    world.wait(4 * HOUR);
    world.apply_cron(&spec("0 3,5 * * *", "Forbid", "slow"));
    world.wait(HOUR + 5);
    world.apply_cron(&spec("0 3,5 * * *", "Forbid", "fail"));
    world.wait(23 * HOUR);
    assert_eq!(started(&world), ["01 05:00:00", "02 03:00:00"]);
    assert_eq!((outcomes(&world), skips(&world).0), (vec![Outcome::Complete, Outcome::Failed], 0));
}

#[test]
fn an_instant_that_is_overdue_at_an_edit_runs_if_the_new_schedule_has_it_and_is_counted_if_not() {
    for (edited, runs, skipped) in
        [("0 3,9 * * *", 1, (0, SkipReason::Unset)), ("0 9 * * *", 0, (1, SkipReason::Edited))]
    {
        let mut world = begin(&spec("0 3 * * *", "Forbid", "work"));
        world.wait(10);
        world.after(Millis::seconds(HOUR), move |world| world.apply_cron(&spec(edited, "Forbid", "work")));
        outage(&mut world, 4 * HOUR);
        world.wait(10);
        assert_eq!((started(&world).len(), skips(&world)), (runs, skipped));
    }
}

#[test]
fn a_schedule_that_is_not_due_or_is_suspended_causes_no_request_and_resumes_with_its_latest_instant() {
    let nightly = spec("0 3 * * *", "Forbid", "work");
    let mut world = begin(&nightly);
    for (suspend, seconds) in [(false, 2 * HOUR), (true, 3 * DAY)] {
        world.apply_cron(&with(nightly.clone(), "suspend", suspend.into()));
        world.wait(10);
        let requests = world.requests;
        world.crash_controller(world.replicas.len() - 1);
        world.wait(seconds);
        assert_eq!(world.requests, requests);
    }
    world.apply_cron(&nightly);
    world.wait(10);
    assert_eq!((started(&world), skips(&world).0), (vec!["03 03:00:00".into()], 2));
}

#[test]
fn a_run_that_has_ended_is_not_started_again_by_a_request_or_an_edit() {
    let mut world = begin(&spec("@hourly", "Forbid", "work"));
    world.wait(HOUR + 10);
    let run = world.runs().remove(0);
    world.patch(
        ALLOCATION,
        run.clone(),
        json!({"metadata": {"annotations": {RESTART_ANNOTATION: "id=1,scope=new-pod"}}}),
    );
    world.patch(ALLOCATION, run.clone(), json!({"spec": {"pod": {"hostname": "other"}}}));
    world.wait(30);
    let status = &world.api.get(ALLOCATION, &run).unwrap()["status"];
    assert_eq!((&status["phase"], &status["epoch"]), (&json!("Complete"), &json!(1)));
    assert!(status["restart"]["message"].as_str().unwrap().contains("kubectl alloc trigger nightly"), "{status}");
}

#[test]
fn a_new_schedule_waits_for_the_runs_of_the_one_that_had_its_name() {
    let mut frequent = spec("@every 5s", "Forbid", "slow");
    frequent["template"]["spec"]["tasks"][0]["shutdownDelay"] = "10s".into();
    let mut world = begin(&frequent);
    world.wait(7);
    world.delete_by_name(CronView::RESOURCE, CRON.key());
    world.apply_cron(&frequent);
    world.wait(7);
    assert_eq!((&world.cron_status().reason, world.api.list(Resource::POD, None).count()), (&Reason::WaitingForRun, 1));
    world.wait(10);
    assert_eq!(world.cron_record.ran.len(), 2);
}
