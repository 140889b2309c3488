//! What to do about one Allocation. Pure.
//!
//! The caller writes [`Decision::status`] with the resourceVersion that it read as a precondition, performs the actions
//! only if that succeeded, and decides again until nothing is left to do. Whatever cannot be undone follows from a
//! stored status and is aimed at a UID, so a stale snapshot, a crash, or a second controller can waste effort but never
//! start a second pod.
//!
//! ```text
//!            gates open                status names its UID              proof that nothing runs
//! (no pod) ─────────────► gated pod ───────────────────────► live pod ───────────────────────────► ended
//!    ▲         launch.rs                 epoch.rs         live.rs, stop.rs       ending.rs           │
//!    └───────────────────────── reschedule.rs; run.rs for an edit or a new start ◄───────────────────┘
//! ```
//!
//! This file puts the steps in order. Each is given the read-only [`Context`] and the parts of the status and of the
//! [`Memory`] that it may change, and returns the rest of its result. `ready.rs` says when an Allocation is Ready.

mod cause;
mod cleanup;
mod context;
mod crashes;
mod decision;
mod disks;
mod effects;
mod ending;
mod epoch;
mod events;
mod expiry;
mod gates;
mod images;
mod launch;
mod live;
mod member;
mod memory;
mod predecessors;
mod ready;
mod refusal;
mod release_tries;
mod reports;
mod reschedule;
mod restart;
mod run;
mod scheduled;
mod snapshot;
mod stall;
mod stop;
mod summary;
mod witnesses;

use self::context::{Context, Recorded};
pub use self::decision::{Action, Decision, Deletion, Wants};
use self::effects::{Effects, Explanation};
use self::ending::Evidence;
pub use self::events::{events_for, newly_released};
use self::launch::Launch;
pub use self::memory::Memory;
use self::memory::PodMemory;
pub use self::refusal::Refusal;
use self::refusal::Refusals;
pub use self::release_tries::ReleaseOutcome;
use self::reports::Reporting;
pub use self::snapshot::{AccessFault, Snapshot};
use crate::api::Status;
use crate::base::{Deadlines, Now};
use crate::podspec::SupervisorConfig;

pub fn decide(seen: &Snapshot, memory: &mut Memory, supervisor: &SupervisorConfig, now: Now) -> Decision {
    memory.follow(&seen.allocation, now.moment);
    let ctx = &Context::new(seen, memory.first_seen_at, now);
    let finalizer = cleanup::add_finalizer(ctx);
    if finalizer.is_some() || scheduled::is_held(ctx) {
        return Decision { status: None, actions: Vec::from_iter(finalizer), wants: Wants::default(), wake_at: None };
    }
    if let Some(status) = run::restore_extension(ctx) {
        return Decision { status: Some(status), actions: Vec::new(), wants: Wants::default(), wake_at: None };
    }
    let mut status = ctx.stored.clone();
    let deadlines = &mut Deadlines::new(now);

    // What the user asks for.
    run::follow_spec(ctx, &mut status.run, &mut status.gates);
    restart::take_request(ctx, &mut status.restart, &mut status.directive, &mut status.run, &mut status.gates);
    let pod_gates = gates::advance_for_pod(ctx, &mut status.gates, &mut status.run, deadlines);

    // The recorded pod, and what follows if it has failed or ended.
    let (live, reporting) = advance_live_pod(ctx, &mut status, &mut memory.pod, &mut memory.refusals, deadlines);
    let pod_state = ctx.recorded.state(&status);
    let Status { run, tasks, gates, directive, history, .. } = &mut status;
    let task_gates = gates::advance_for_tasks(ctx, pod_state, run, tasks, gates, directive, deadlines);
    crashes::count(ctx, tasks, history, run, deadlines);
    reschedule::settle(ctx, pod_state, history, run);

    // The pods before it, and the one after it.
    let unowned = predecessors::delete_unowned(ctx);
    let leftovers = cleanup::clean_up(ctx, &status, &memory.refusals, &mut memory.pod.ended, deadlines);
    let next = launch_next_pod(ctx, supervisor, &mut status, &mut memory.refusals, deadlines);
    let releases = disks::release(ctx, &mut status, &mut memory.releases, deadlines);
    let disk_wait = disks::explain_wait(ctx, &status, &mut memory.pod.unmounted, deadlines);

    let mut effects = live.then(next).then(Effects::actions([unowned, leftovers, releases].concat())).then(disk_wait);
    summarize(ctx, effects.blocker, reporting, &mut status, &mut memory.pod, deadlines);
    effects.actions.extend(expiry::delete_if_expired(ctx, &status, deadlines));

    let wants = Wants {
        gates: [pod_gates, task_gates].concat(),
        images: effects.wanted_images,
        testimony: effects.wants_testimony,
    };
    let wake_at = deadlines.next();
    if let Some(action) = effects.prerequisite {
        return Decision { status: None, actions: vec![*action], wants, wake_at };
    }
    let status = if status == *ctx.stored { None } else { Some(status) };
    Decision { status, actions: effects.actions, wants, wake_at }
}

/// The steps for a recorded pod that may be running. They need no valid spec, since its record has all that matters.
fn advance_live_pod(
    ctx: &Context,
    status: &mut Status,
    memory: &mut PodMemory,
    refusals: &mut Refusals,
    deadlines: &mut Deadlines,
) -> (Effects, Reporting) {
    let mut effects = Effects::default();
    let Some(record) = status.pod.as_mut().filter(|record| !record.ended) else { return (effects, Reporting::Current) };
    let directive = status.directive.get_or_insert_default();

    // What the pod and its kubelet say.
    if let Some(pod) = ctx.last_seen_pod() {
        status.node_name.clone_from(&pod.node);
    }
    ending::note_cpu_limit(ctx, record, &mut memory.ending);
    disks::note_claims(ctx, record);
    reports::copy_tasks(ctx, &mut status.tasks);
    restart::take_answer(ctx, &mut status.restart, directive);

    // Whether it must stop. A successor's images come first, so one that cannot be looked up costs no downtime.
    let mut reason = stop::requested(ctx, &status.run);
    if stop::is_successor_due(ctx, &status.run, &status.gates, deadlines) {
        effects = images::look_up(ctx, &mut status.run.images);
        if effects.blocker.is_none() {
            reason = Some(stop::reason_for_successor(ctx, record, &status.run));
        }
    }
    stop::note_supervisor_fault(ctx, record);
    stop::direct(ctx, reason, record, directive);

    // Whether it has ended.
    match ending::seek_proof(ctx, record, &mut status.heartbeat, &mut memory.ending, deadlines) {
        Evidence::Lacking(wait) => effects = effects.then(wait),
        Evidence::Proof(proof) => {
            let cause = cause::of_end(ctx, status, proof);
            if !cause.may_yet_change(ctx, &mut memory.unexplained, deadlines) {
                epoch::end(ctx, proof, cause, status);
            }
            return (effects, Reporting::Current);
        }
    }

    // What it must be told.
    witnesses::follow(ctx, record, &status.heartbeat, directive, &mut status.last_outage);
    let Some(pod) = ctx.recorded.pod else { return (effects, Reporting::Current) };
    if ctx.recorded.is_stopping(directive) {
        effects.actions.extend(stop::enforce(ctx, record, pod, &mut memory.stopping, deadlines));
    } else if pod.has_scheduling_gate {
        effects.actions.push(Action::Ungate { pod: pod.meta.clone(), lease_uid: record.lease_uid.clone() });
    } else {
        live::pass_on_settings(ctx, record, directive, &mut memory.up_to_date);
        effects.actions.extend(member::sync_labels(ctx, &status.run, pod));
        effects.actions.extend(live::sync_metadata(ctx, &status.run, pod, &mut memory.up_to_date));
        effects.actions.extend(live::announce_due(pod, &status.tasks));
        if ctx.pod_is_current(&status.run) {
            effects = effects.then(images::recover(ctx, pod, &mut status.run.images));
        }
    }
    live::pass_on_container_exits(record, pod, &status.tasks, &mut directive.dead_containers);

    // Whether it still reports.
    let new_lease = reports::replace_lost_lease(ctx, record, pod, &mut directive.new_lease, refusals, deadlines);
    effects = effects.then(new_lease);
    if !reports::has_reported(ctx, &status.tasks) {
        effects = effects.then(reports::await_first(ctx, pod, &mut memory.unreported, deadlines));
    } else if !reports::has_heartbeats(&status.heartbeat)
        && let Some(silence) = reports::await_news(ctx, pod, &status.restart, directive, &mut memory.news, deadlines)
    {
        return (effects.then(silence), Reporting::Stopped);
    }
    (effects, Reporting::Current)
}

/// The steps towards the next epoch's pod.
fn launch_next_pod(
    ctx: &Context,
    supervisor: &SupervisorConfig,
    status: &mut Status,
    refusals: &mut Refusals,
    deadlines: &mut Deadlines,
) -> Effects {
    let Some(spec) = ctx.spec else { return Effects::default() };
    if let Some(wait) = launch::await_turn(ctx, status, deadlines) {
        return wait;
    }
    let images = images::look_up(ctx, &mut status.run.images);
    if images.blocker.is_some() {
        return images;
    }
    match launch::next_step(ctx, spec, supervisor, status, refusals, deadlines) {
        Launch::Unfinished(effects) => images.then(effects),
        Launch::Made { pod, lease } => {
            refusals.clear();
            let ungate = epoch::begin(ctx, spec, pod, lease, status);
            images.then(Effects::actions(vec![ungate]))
        }
    }
}

/// The steps that put the rest of the status in words. No action follows from them.
fn summarize(
    ctx: &Context,
    blocker: Option<Explanation>,
    reporting: Reporting,
    status: &mut Status,
    memory: &mut PodMemory,
    deadlines: &mut Deadlines,
) {
    // This decision may have recorded a new pod.
    let recorded = Recorded::find(ctx.seen, status);
    gates::describe_waits(&status.gates, &mut status.tasks);
    if reports::is_stale(ctx, status, recorded, reporting) {
        reports::mark_stale(&mut status.tasks);
    }
    let readiness = ready::assess(status, recorded, reporting, &memory.uid, &mut memory.unready, deadlines);
    let (phase, explanation) = summary::explain(ctx, status, recorded, readiness, blocker);
    stall::time_progress(ctx, readiness, &mut status.run);
    let stall = stall::find(ctx, status, phase, readiness, &explanation, deadlines);
    summary::write(ctx, phase, explanation, readiness, stall, status);
}
