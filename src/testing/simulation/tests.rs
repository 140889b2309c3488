//! `SIMULATION_SEEDS` sets how many seeds are played, `SIMULATION_FROM` the first of them, and `SIMULATION_FAILURES`
//! after how many failures to stop. `SIMULATION_SEED` plays that one alone, and prints its story. `SIMULATION_KIND`
//! plays only the seeds that draw an `allocation`, a `set`, a set with `two-leaders`, a `schedule` or an `outage`.

use std::panic::catch_unwind;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::scenario::play;
use super::world::{Bug, Invariant, Violation};
use super::{outages, schedules, sets};

const SEEDS: u64 = 2000;
const MOST_FAILURES: u64 = 20;

/// What a seed draws, and how it is played.
fn kind_of(seed: u64) -> (&'static str, fn(u64) -> Option<Violation>) {
    match seed % 16 {
        3 => ("schedule", schedules::play),
        11 => ("outage", outages::play),
        7 if seed % 32 == 7 => ("two-leaders", sets::play_with_two_leaders),
        7 | 15 => ("set", sets::play),
        _ => ("allocation", |seed| play(seed, None)),
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn every_invariant_holds_through_random_edits_and_faults() {
    let (first, count) = match setting("SIMULATION_SEED") {
        Some(seed) => (seed, 1),
        None => (setting("SIMULATION_FROM").unwrap_or(0), setting("SIMULATION_SEEDS").unwrap_or(SEEDS)),
    };
    let seeds = first..first + count;
    let (next, failures) = (AtomicU64::new(seeds.start), Mutex::new(Vec::new()));
    let most_failures = setting("SIMULATION_FAILURES").unwrap_or(MOST_FAILURES) as usize;
    let only = std::env::var("SIMULATION_KIND").ok();
    assert!(only.as_ref().is_none_or(|only| (0..16).any(|seed| kind_of(seed).0 == only)), "there is no kind {only:?}");
    let work = || {
        let ours = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let ours = ours.filter(|seed| only.as_ref().is_none_or(|only| only == kind_of(*seed).0));
        for seed in ours.take_while(|seed| seeds.contains(seed) && failures.lock().len() < most_failures) {
            let failure = match catch_unwind(|| kind_of(seed).1(seed)) {
                Ok(None) => continue,
                Ok(Some(violation)) => format!("{:?}: {}", violation.invariant, violation.what),
                Err(_) => "a panic".into(),
            };
            let failure = format!("SIMULATION_SEED={seed} {failure}");
            eprintln!("{failure}");
            failures.lock().push(failure);
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));
    let failures = failures.into_inner().join("\n");
    assert!(failures.is_empty(), "replay one with `SIMULATION_SEED=N cargo test --lib every_invariant`:\n{failures}");
}

#[track_caller]
fn assert_found(bug: Bug, invariant: Invariant) {
    let finds = |seed: &u64| play(*seed, Some(bug)).is_some_and(|violation| violation.invariant == invariant);
    let seed = (0..SEEDS).find(finds).unwrap_or_else(|| panic!("no seed finds {bug:?}"));
    assert_eq!(play(seed, None), None, "seed {seed} fails without the bug too");
    assert_eq!(play(seed, Some(bug)), play(seed, Some(bug)), "seed {seed} does not replay");
}

#[test]
fn a_plan_that_loses_after_is_found_to_break_order() {
    assert_found(Bug::PlansLoseAfter, Invariant::Order);
}

#[test]
fn a_restart_that_takes_in_all_tasks_is_found_to_run_a_hook_twice() {
    assert_found(Bug::EveryRestartIsOfAllTasks, Invariant::Once);
}

#[test]
fn shims_with_no_deadline_are_found_to_overlap_a_successor() {
    assert_found(Bug::ShimsGetNoDeadline, Invariant::AtMostOne);
}

#[test]
fn a_controller_with_no_timers_is_found_not_to_converge() {
    assert_found(Bug::ControllerSetsNoTimers, Invariant::Convergence);
}

#[test]
fn directives_that_reach_every_pod_are_found_to_harm_a_neighbour() {
    assert_found(Bug::DirectivesReachEveryPod, Invariant::Containment);
}
