//! One seed's scenario for a schedule: a spell of edits, triggers and faults, then calm, in which runs must go on.

use serde_json::{Value, json};

use super::user;
use crate::api::cron::{Outcome, TriggerState};
use crate::api::{RESTART_ANNOTATION, Reason};
use crate::base::Millis;
use crate::base::rest::Resource;
use crate::controller::cron::CronView;
use crate::controller::runtime::View;
use crate::testing::simulation::api::ALLOCATION;
use crate::testing::simulation::cron_record::CRON;
use crate::testing::simulation::invariants::{CONVERGENCE_LIMIT, QUIET_SPELL, require};
use crate::testing::simulation::rng::Rng;
use crate::testing::simulation::world::{Invariant, Violation, World};

const SCHEDULES: [&str; 4] = ["@every 5s", "@every 8s", "@every 20s", "* * * * *"];
const POLICIES: [&str; 6] = ["Forbid", "Forbid", "Skip", "Replace", "Replace", "Allow"];
const COMMANDS: [&str; 4] = ["work", "slow", "slow", "fail"];

#[derive(Clone, Copy, Debug)]
enum UserAction {
    Trigger,
    EditTemplate,
    EditSchedule,
    EditPolicy,
    ToggleSuspend,
    DeleteRun,
    RestartRun,
    Recreate,
}

fn draw_spec(rng: &mut Rng) -> Value {
    let mut spec = user::spec(rng.pick(&SCHEDULES), rng.pick(&POLICIES), rng.pick(&COMMANDS));
    spec["history"] = json!({"complete": rng.below(3), "failed": rng.below(2)});
    if rng.one_in(4) {
        spec["startingDeadline"] = "4s".into();
    }
    if rng.one_in(2) {
        spec["template"]["spec"]["disconnect"] = json!({"stopAfter": "12s", "grace": "1s"});
    }
    if rng.one_in(8) {
        spec["template"]["spec"]["ttlAfterFinished"] = "0s".into();
    }
    spec
}

pub fn play(seed: u64) -> Option<Violation> {
    let mut world = World::at_time(seed, "2027-01-01T00:00:50Z");
    let mut spec = draw_spec(&mut world.rng);
    world.apply_cron(&spec);
    world.is_stormy = true;
    for _ in 0..2 + world.rng.below(7) {
        let longest = world.rng.pick(&[100, 2000, 6000, 12_000]);
        let pause = world.rng.millis(0..longest);
        world.pass(pause);
        match world.rng.below(10) {
            0..4 => act(&mut world, &mut spec),
            4..7 => world.harm_control_plane(&[ALLOCATION, CronView::RESOURCE]),
            7 => {
                let seconds = world.rng.pick(&[-90, -7, 3, 40, 3600]);
                world.step_clock(seconds);
            }
            _ => world.harm_a_running_pod(),
        }
    }
    world.trace(|| "CALM".into());
    world.is_stormy = false;
    see_it_through(&mut world, &mut spec);
    world.violation
}

fn act(world: &mut World, spec: &mut Value) {
    use UserAction::*;
    let actions = [Trigger, Trigger, DeleteRun, DeleteRun, RestartRun, EditTemplate, EditSchedule, EditPolicy];
    let action =
        if world.rng.one_in(5) { world.rng.pick(&[ToggleSuspend, Recreate]) } else { world.rng.pick(&actions) };
    let (id, runs) = (format!("r{}", world.api.resource_version()), world.runs());
    let run = (!runs.is_empty()).then(|| runs[world.rng.index(runs.len())].clone());
    world.trace(|| format!("USER: {action:?} ({run:?})"));
    match action {
        Trigger => return world.trigger(&id),
        DeleteRun => return run.into_iter().for_each(|run| world.delete_by_name(ALLOCATION, run)),
        RestartRun => {
            let patch = json!({"metadata": {"annotations": {RESTART_ANNOTATION: format!("id={id},scope=new-pod")}}});
            return run.into_iter().for_each(|run| world.patch(ALLOCATION, run, patch.clone()));
        }
        EditTemplate => spec["template"]["spec"]["tasks"][0]["command"][0] = world.rng.pick(&COMMANDS).into(),
        EditSchedule => spec["schedule"] = world.rng.pick(&SCHEDULES).into(),
        EditPolicy => spec["concurrencyPolicy"] = world.rng.pick(&POLICIES[..5]).into(),
        ToggleSuspend => spec["suspend"] = (spec["suspend"] != true).into(),
        // A new schedule counts from its creation, so it could repeat a time that the clock shows for a second time.
        Recreate if world.cron_status().cursor.as_ref().is_some_and(|it| it.time > world.clock().wall) => return,
        Recreate => world.delete_by_name(CronView::RESOURCE, CRON.key()),
    }
    world.apply_cron(spec);
}

/// A run that is scheduled from now on must complete. Then, suspended or deleted, the schedule must come to rest.
fn see_it_through(world: &mut World, spec: &mut Value) {
    (spec["suspend"], spec["template"]["spec"]["tasks"][0]["command"]) = (false.into(), json!(["work"]));
    world.apply_cron(spec);
    let since = world.clock().wall;
    await_state(world, Millis(0), |world| {
        let has_ttl = spec["template"]["spec"]["ttlAfterFinished"].is_string();
        let is_good = |outcome: &Outcome| *outcome == Outcome::Complete || (has_ttl && *outcome == Outcome::Deleted);
        let mut later = world.cron_status().recent.iter().filter(|run| run.occasion.scheduled_at > since);
        require(later.any(|run| is_good(&run.outcome)), "no later run completes")
    });
    if world.rng.one_in(4) {
        world.delete_by_name(CronView::RESOURCE, CRON.key());
        await_state(world, QUIET_SPELL, |world| require(world.runs().is_empty(), "a run outlives its schedule"));
    } else {
        spec["suspend"] = true.into();
        world.apply_cron(spec);
        await_state(world, QUIET_SPELL, |world| check_at_rest(world, spec));
    }
}

/// Runs until `check` holds, with no request for as long as `quiet`.
fn await_state(world: &mut World, quiet: Millis, check: impl Fn(&World) -> Result<(), String>) {
    let deadline = world.now + CONVERGENCE_LIMIT;
    let (mut requests, mut quiet_since) = (world.requests, world.now);
    while world.violation.is_none() {
        world.pass(Millis::seconds(2));
        let is_quiet = quiet == Millis(0) || world.requests == requests;
        match check(world).and(require(is_quiet, "the requests do not cease")) {
            Ok(()) if world.now >= (quiet_since + quiet).max(world.stragglers_until) => return,
            Ok(()) => {}
            Err(what) if world.now > deadline => world.violate(Invariant::Convergence, what),
            Err(_) => (requests, quiet_since) = (world.requests, world.now),
        }
    }
}

fn check_at_rest(world: &World, spec: &Value) -> Result<(), String> {
    let status = world.cron_status();
    require(status.reason == Reason::Suspended, &format!("it stays {}: {}", status.reason, status.message))?;
    require(status.active.is_empty(), "a run stays active")?;
    require(status.trigger.as_ref().is_none_or(|it| it.state != TriggerState::Waiting), "a trigger is not answered")?;
    require(world.sandboxes.iter().all(|sandbox| !sandbox.runs_anything()), "a task runs on")?;
    let phases = Vec::from_iter(world.api.list(ALLOCATION, None).map(|(_, run)| run["status"]["phase"].as_str()));
    let count = |wanted: &[&str]| phases.iter().flatten().filter(|phase| wanted.contains(phase)).count() as u64;
    let (complete, failed) = (count(&["Complete"]), count(&["Failed", "Lost", "Stopped"]));
    require(complete + failed == phases.len() as u64, "a run that has not ended is left over")?;
    let kept = |which: &str| spec["history"][which].as_u64().unwrap_or_default();
    require(complete <= kept("complete") && failed <= kept("failed"), "more runs are kept than history allows")?;
    require(world.api.list(Resource::POD, None).count() <= 2 * phases.len(), "a pod outlives its run")
}
