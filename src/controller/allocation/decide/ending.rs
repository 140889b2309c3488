//! Proof that no task of the recorded pod runs, or ever will. An epoch ends on nothing less.
//!
//! | Proof | Needs |
//! |---|---|
//! | The pod's own word | its final report |
//! | The kubelet's word | the exit of all our containers, or a pod deleted before it had a node |
//! | The full wait | with `disconnect`, a revoked Lease, and any witnesses quiet; without, a vanished pod's grace period |
//!
//! A missing pod proves nothing by itself. Nor does a Failed phase with no exit seen: with heartbeats the full wait
//! goes on, and without them the kubelet gets [`REJECTED_WAIT`] to kill what still runs.

use super::context::Context;
use super::decision::Action;
use super::effects::Effects;
use super::memory::{EndingMemory, Timer};
use crate::api::{Heartbeat, HeartbeatState, PodRecord, Reason};
use crate::base::{Deadlines, Millis, Moment, Now, WallTime};
use crate::controller::allocation::view::PodView;
use crate::fence::{Liveness, LossClock, ObservedLease, cleared_at};
use crate::protocol::Timings;

/// The final report says more than the containers' exits do, and may be just behind them.
const FINAL_REPORT_WAIT: Millis = Millis::seconds(1);
/// While the supervisor still runs it is trying to deliver that report, perhaps as its first.
const SUPERVISOR_WAIT: Millis = Millis::seconds(10);
/// A kubelet that rejects a running pod says so first, and kills its containers within seconds, with no grace period.
const REJECTED_WAIT: Millis = Millis::seconds(30);
/// After an API outage a kubelet may see no new pod for this long, with nothing wrong with its node. It backs off for
/// up to a minute before it watches again, and for as long again before the list that a restarted API server demands.
const KUBELET_RETURN: Millis = Millis::seconds(125);
const TESTIMONY_POLL: Millis = Millis::seconds(1);

/// How it is known that nothing of a pod runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Proof {
    /// The pod or its kubelet has said so, or it has no heartbeats and vanished a grace period ago.
    Stopped,
    /// Its Lease is gone and its permit has run out. `ran` is false if it never renewed.
    Fenced { ran: bool },
}

pub enum Evidence {
    Proof(Proof),
    /// The pod may be running. The effects say what is awaited, or take the next step towards a proof.
    Lacking(Effects),
}

/// Records that a CPU limit applies to a pod with heartbeats, and begins the wait for a loss afresh with its margin.
///
/// A resize can add a limit, and an earlier release recorded none.
pub fn note_cpu_limit(ctx: &Context, record: &mut PodRecord, memory: &mut EndingMemory) {
    if record.disconnect.is_none() {
        return;
    }
    if memory.cpu_limited || ctx.recorded.pod.is_some_and(|pod| pod.cpu_limited) {
        record.cpu_limited = true;
    }
    if record.cpu_limited && !memory.cpu_limited {
        memory.cpu_limited = true;
        memory.loss_clock = None;
    }
}

pub fn seek_proof(
    ctx: &Context,
    record: &PodRecord,
    heartbeat: &mut Option<Heartbeat>,
    memory: &mut EndingMemory,
    deadlines: &mut Deadlines,
) -> Evidence {
    let exited_pod = ctx.last_seen_pod().filter(|pod| has_exited(record, pod));
    if let Some(report) = ctx.recorded.report
        && report.finished
        && (!report.unconfirmed || exited_pod.is_some())
    {
        return Evidence::Proof(Proof::Stopped);
    }
    if let Some(pod) = exited_pod {
        if memory.exited.has_lasted(wait_after_exit(ctx, pod), deadlines) {
            return Evidence::Proof(Proof::Stopped);
        }
        return Evidence::Lacking(Effects::default());
    }
    match record.disconnect {
        Some(timings) => watch_heartbeat(ctx, timings, record, heartbeat, memory, deadlines),
        None => wait_without_heartbeat(ctx, record, &mut memory.vanished, deadlines),
    }
}

/// Whether the pod's own status shows that its containers have ended, or will never start.
fn has_exited(record: &PodRecord, pod: &PodView) -> bool {
    if pod.meta.deleting && pod.node.is_empty() {
        return true;
    }
    // A pod with heartbeats can be fenced, which is better proof than a phase with no exit seen.
    if pod.exit_is_presumed && record.disconnect.is_some() {
        return false;
    }
    pod.exited
}

fn wait_after_exit(ctx: &Context, pod: &PodView) -> Millis {
    let has_report = ctx.recorded.report.is_some();
    if pod.exit_is_presumed && has_report {
        REJECTED_WAIT
    } else if pod.supervisor_started {
        SUPERVISOR_WAIT
    } else if has_report {
        FINAL_REPORT_WAIT
    } else {
        Millis(0)
    }
}

fn wait_without_heartbeat(
    ctx: &Context,
    record: &PodRecord,
    vanished: &mut Timer,
    deadlines: &mut Deadlines,
) -> Evidence {
    let Some(pod) = ctx.recorded.pod else {
        let grace = record.grace_period;
        if vanished.has_lasted(grace, deadlines) {
            return Evidence::Proof(Proof::Stopped);
        }
        let message = format!("the pod vanished and may still be running; waits out its grace period of {grace}");
        return Evidence::Lacking(Effects::blocked(Reason::PodVanished, message));
    };
    if ctx.is_unreachable(pod) {
        let message = format!(
            "node {} is unreachable and the pod may still be running there, so it is not replaced; \
             force-delete the pod once the node is known to be off, and set spec.disconnect to have that done safely",
            pod.node
        );
        return Evidence::Lacking(Effects::blocked(Reason::NodeUnreachable, message));
    }
    Evidence::Lacking(Effects::default())
}

/// Runs the loss clock. A revocation always names the version of the Lease that the clock has just been shown.
fn watch_heartbeat(
    ctx: &Context,
    timings: Timings,
    record: &PodRecord,
    heartbeat: &mut Option<Heartbeat>,
    memory: &mut EndingMemory,
    deadlines: &mut Deadlines,
) -> Evidence {
    let lease = ctx.recorded.lease;
    let observed = match lease {
        Some(lease) => ObservedLease::Present { renewal: lease.renewal },
        None => ObservedLease::Missing,
    };
    let new_clock = if record.cpu_limited { LossClock::for_limited_cpu } else { LossClock::new };
    let clock = memory.loss_clock.get_or_insert_with(|| new_clock(timings));
    let mut effects = Effects::default();
    // With witnesses, `timings` cover the tolerance, and the pod's own give the wait that a quiet witness allows.
    let witnessed =
        record.witnesses.as_ref().map(|it| (it, new_clock(Timings { grace: it.grace, ..timings }).full_wait()));
    let cleared = |since| {
        witnessed
            .and_then(|(it, wait)| cleared_at(since, wait, &it.sets, |id| ctx.seen.witnesses.quiet.get(id).copied()))
    };
    match clock.observe(observed, cleared, deadlines) {
        Liveness::Unstarted => {
            if let Some(lease) = lease
                && will_never_start(ctx, timings, &mut memory.ignored_by_kubelet, deadlines)
            {
                effects = Effects::prerequisite(Action::RevokeLease(lease.meta.clone()));
            }
        }
        Liveness::Alive => *heartbeat = Some(Heartbeat::new(HeartbeatState::Alive)),
        Liveness::Late { since, .. } if lease.is_some() && memory.confirmed_silence != Some(since) => {
            effects = Effects::prerequisite(Action::ConfirmSilence { lease: ctx.stored.pod_name.clone(), since });
        }
        Liveness::Late { since, safe_at } => {
            let (last_seen_at, safe_at) = note_silence(HeartbeatState::Late, since, safe_at, ctx.now, heartbeat);
            let what = if lease.is_some() { "no heartbeat since" } else { "its Lease has been missing since" };
            let message = format!("{what} {last_seen_at}; the pod stops itself, and is safe to replace at {safe_at}");
            effects = Effects::blocked(Reason::HeartbeatLate, message);
            if cleared(since).is_none() && witnessed.is_some_and(|(_, wait)| deadlines.reached(since + wait)) {
                effects = await_testimony(&format!("{what} {last_seen_at}"), safe_at, deadlines);
            }
        }
        Liveness::Overdue { .. } => {
            if let Some(lease) = lease {
                effects = Effects::prerequisite(Action::RevokeLease(lease.meta.clone()));
            }
        }
        Liveness::Fenced { since, ran } => {
            note_silence(HeartbeatState::Lost, since, ctx.now.moment, ctx.now, heartbeat);
            return Evidence::Proof(Proof::Fenced { ran });
        }
    }
    Evidence::Lacking(effects)
}

/// Asks for the word of the other witnesses, since this controller's own does not clear the pod.
fn await_testimony(silence: &str, safe_at: WallTime, deadlines: &mut Deadlines) -> Effects {
    deadlines.reached(deadlines.now.moment + TESTIMONY_POLL);
    let message = format!(
        "{silence}, and none of the pod's witnesses can be heard, so it may be running on their word; it is replaced \
         once one of them can reach the API server, or else at {safe_at}, when its outageTolerance has run out"
    );
    Effects { wants_testimony: true, ..Effects::blocked(Reason::WaitingForWitnesses, message) }
}

/// Whether to give up on a pod that has never renewed, and so has run nothing. One that is merely slow is left alone.
fn will_never_start(ctx: &Context, timings: Timings, ignored: &mut Timer, deadlines: &mut Deadlines) -> bool {
    let Some(pod) = ctx.recorded.pod else { return true };
    // One that is deleted and has reported is in its ordered stop, and its poststop may ask for a first permit.
    let is_deleted_unheard = pod.meta.deleting && ctx.recorded.report.is_none();
    if pod.exited || is_deleted_unheard {
        return true;
    }
    if ctx.seen.outage_ended_at.is_some_and(|at| !deadlines.reached(at + KUBELET_RETURN)) {
        return false;
    }
    if ctx.is_unreachable(pod) {
        return true;
    }
    !pod.node.is_empty() && !pod.kubelet_accepted && ignored.has_lasted(timings.stop_after, deadlines)
}

/// Puts a silence in the status, and returns its `lastSeenAt` and `safeAt`, which are only for people to read.
fn note_silence(
    state: HeartbeatState,
    since: Moment,
    safe_at: Moment,
    now: Now,
    heartbeat: &mut Option<Heartbeat>,
) -> (WallTime, WallTime) {
    // Wall times are worked out anew in each decision, so a small difference is no change.
    let steady = |old: Option<WallTime>, new: WallTime| match old {
        Some(old) if (old.since(new) + new.since(old)).as_millis() < 100 => old,
        _ => new,
    };
    let last_seen_at = steady(heartbeat.as_ref().and_then(|old| old.last_seen_at), now.wall_time_of(since));
    let safe_at = steady(heartbeat.as_ref().and_then(|old| old.safe_at), now.wall_time_of(safe_at));
    *heartbeat = Some(Heartbeat { state, last_seen_at: Some(last_seen_at), safe_at: Some(safe_at) });
    (last_seen_at, safe_at)
}

impl Heartbeat {
    pub(super) fn new(state: HeartbeatState) -> Self {
        Self { state, last_seen_at: None, safe_at: None }
    }
}
