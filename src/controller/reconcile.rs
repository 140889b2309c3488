//! The loop around [`decide`]: observe, decide, write, and again until there is nothing to do.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::task::JoinSet;

use super::absences::{Absences, Doubt};
use super::apply::Writer;
use super::cache::Outlined;
use super::decide::{Action, Memory, Notice, Snapshot, Wants, decide, notices};
use super::request::{self, Error};
use super::status_writer::{StatusWriter, Written};
use super::view::{LeaseView, PodView};
use super::{Context, Key, gates, orphans};
use crate::api::{HeartbeatState, Status};
use crate::base::clock;
use crate::base::{Moment, RateLimiter};
use crate::podspec;

/// Making a pod takes five. An Allocation that needs more goes to the back of the queue.
const MOST_ROUNDS: usize = 8;
/// How often a recorded pod or Lease that no watch shows, since it lacks our label, is read again.
const UNWATCHED_PERIOD: Duration = Duration::from_secs(2);

/// What a worker keeps of an Allocation between turns.
#[derive(Default)]
struct Notes {
    memory: Memory,
    wants: Wants,
    absences: Absences,
    status_writer: StatusWriter,
    /// The last Warning about a status that cannot be read.
    unreadable: Option<Arc<str>>,
    failures: u32,
    event_pace: RateLimiter,
}

pub async fn work(context: Arc<Context>) {
    let mut notes: HashMap<Key, Box<Notes>> = HashMap::new();
    let mut workers = JoinSet::new();
    loop {
        tokio::select! {
            key = context.queue.pop() => {
                let (context, mut notes) = (context.clone(), notes.remove(&key).unwrap_or_default());
                context.cache.lock().begin_turn(&key);
                workers.spawn(async move { (take_turn(&context, &key, &mut notes).await, key, notes) });
            }
            Some(Ok((again_at, key, kept))) = workers.join_next() => {
                context.cache.lock().prune(&key);
                context.follow_grant(&key);
                let lane = context.cache.lock().lane(&key).on_timer();
                let is_gone = context.cache.lock().allocation(&key).is_none();
                context.queue.done(&key, again_at.map(|at| (at, lane)), is_gone);
                if is_gone {
                    context.release(&key);
                }
                if !is_gone || again_at.is_some() {
                    notes.insert(key, kept);
                }
            }
        }
    }
}

/// Returns when to come back.
async fn take_turn(context: &Context, key: &Key, notes: &mut Notes) -> Option<Moment> {
    let began_at = Instant::now();
    let result = AssertUnwindSafe(reconcile(context, key, notes)).catch_unwind().await;
    let result = result.unwrap_or_else(|_| Err(Error::Other("the controller panicked; please report this".into())));
    context.metrics.reconciled(&result, began_at.elapsed());
    let error = match result {
        Ok(wake_at) => {
            notes.failures = 0;
            return wake_at;
        }
        Err(error) => error,
    };
    if !error.is_race() {
        tracing::warn!(allocation = %key, %error, "cannot reconcile, and will try again");
    }
    // A failover must not wait long for an API server that has come back.
    let has_heartbeat = context.cache.lock().allocation(key).is_some_and(|it| it.status.heartbeat.is_some());
    let pause =
        Duration::from_millis(5 << notes.failures.min(12)).min(Duration::from_secs(if has_heartbeat { 1 } else { 10 }));
    notes.failures += 1;
    Some(clock::moment() + pause)
}

async fn reconcile(context: &Context, key: &Key, notes: &mut Notes) -> request::Result<Option<Moment>> {
    let writer = Writer::new(context, key);
    let wake_at = converge(context, key, &writer, notes).await?;
    let has_more_orphans = orphans::delete_leases(context, key, &writer).await?;
    Ok(if has_more_orphans { Some(clock::moment()) } else { wake_at })
}

async fn converge(
    context: &Context,
    key: &Key,
    writer: &Writer<'_>,
    notes: &mut Notes,
) -> request::Result<Option<Moment>> {
    for _ in 0..MOST_ROUNDS {
        let Some(seen) = observe(context, key, writer, notes).await? else { return Ok(None) };
        let allocation = &seen.allocation;
        let decision = decide(&seen, &mut notes.memory, &context.supervisor, clock::now());
        let spec = allocation.spec.as_ref().as_ref().ok();
        // Until a status is written, what was wanted may be needed again for the same decision.
        let is_settled = decision.status.is_none() && decision.actions.is_empty();
        let wants_more = !decision.wants.is_within(&notes.wants);
        if is_settled || wants_more {
            let account = spec.map_or("default", podspec::service_account);
            let secrets = spec.iter().flat_map(|spec| spec.pod.image_pull_secrets.iter().flatten());
            let secrets: Vec<_> = secrets.map(|secret| secret.name.clone()).collect();
            context.gates.want(key, account, &decision.wants.gates);
            context.images.want(key, account, &secrets, &decision.wants.images);
            notes.wants = decision.wants;
            if context.gates.is_deferred(key) {
                notes.wants.gates = Vec::new();
                // So that the next decision says why.
                if spec.is_some_and(|spec| seen.gate_results != gates::deferred_results(spec)) {
                    continue;
                }
            }
        }
        if is_settled {
            return Ok(decision.wake_at.into_iter().chain(doubt_unwatched(context, &seen)).min());
        }
        if let Some(status) = &decision.status {
            match notes.status_writer.write((context, key, writer), allocation, status).await? {
                Written::Stored => announce(context, &seen, status, &mut notes.event_pace),
                Written::Remembered => {}
                Written::NoRoom(until) => return Ok(Some(until)),
            }
        }
        // They do not depend on each other, but for the last: the finalizer goes only after all that it guards.
        let mut outcome = Ok(());
        for action in decision.actions {
            if outcome.is_ok() || !matches!(action, Action::SetFinalizers(_)) {
                outcome = outcome.and(writer.perform(action, allocation, &mut notes.memory).await);
            }
        }
        outcome?;
    }
    Ok(Some(clock::moment()))
}

/// Tells the queue, the metrics and the user of a new status.
fn announce(context: &Context, seen: &Snapshot, status: &Status, event_pace: &mut RateLimiter) {
    let Snapshot { key, allocation, .. } = seen;
    if is_step_of_failover(&allocation.status, status) {
        context.queue.give_way(key);
    }
    context.metrics.status_changed(&allocation.status, status);
    for notice in notices(&allocation.status, status, allocation.spec.as_ref().as_ref().ok()) {
        if event_pace.take(Duration::from_secs(2), 100, clock::moment()).is_ok() {
            context.record(key, &allocation.uid, notice);
        }
    }
}

/// Forgets a recorded pod or Lease that no watch would tell the end of, and returns when to read it again.
fn doubt_unwatched(context: &Context, seen: &Snapshot) -> Option<Moment> {
    let (mut cache, name) = (context.cache.lock(), &seen.allocation.status.pod_name);
    let now = cache.mark();
    let pod = seen.pods.iter().find(|it| it.meta.name == *name && it.meta.is_unwatched);
    pod.inspect(|_| cache.forget::<PodView>(&seen.key, name, now));
    let lease = seen.leases.iter().find(|it| it.meta.name == *name && it.meta.is_unwatched);
    lease.inspect(|_| cache.forget::<LeaseView>(&seen.key, name, now));
    (pod.is_some() || lease.is_some()).then(|| clock::moment() + UNWATCHED_PERIOD)
}

fn is_step_of_failover(old: &Status, new: &Status) -> bool {
    let [old, new] = [old, new].map(|status| status.heartbeat.as_ref().map(|heartbeat| heartbeat.state));
    new != old && matches!(new, Some(HeartbeatState::Late | HeartbeatState::Lost))
}

/// None if there is nothing to decide: the Allocation is gone, or its status cannot be read.
async fn observe(
    context: &Context,
    key: &Key,
    writer: &Writer<'_>,
    notes: &mut Notes,
) -> request::Result<Option<Snapshot>> {
    // Each read settles one thing, unless the cache refuses its answer as older than what it has.
    for _ in 0..MOST_ROUNDS {
        let Some(mut seen) = context.cache.lock().snapshot(key) else { return Ok(None) };
        let unreadable = context.cache.lock().form(key).unreadable;
        let is_news = std::mem::replace(&mut notes.unreadable, unreadable.clone()) != unreadable;
        if let Some(why) = unreadable {
            if is_news {
                context.record(key, &seen.allocation.uid, unreadable_status(&why));
            }
            return Ok(None);
        }
        let outlined = context.cache.lock().outlined(key);
        if let Some(outlined) = outlined {
            match outlined {
                Outlined::Allocation => drop(writer.refresh(&writer.allocations, &key.name).await?),
                Outlined::Pod(name) => drop(writer.refresh(&writer.pods, &name).await?),
                Outlined::Lease(name) => drop(writer.refresh(&writer.leases, &name).await?),
            }
            continue;
        }
        notes.status_writer.recall(&mut seen);
        let Some(doubt) = notes.absences.doubt(&seen) else {
            (seen.gate_results, seen.images) = (context.gates.gate_results(key), context.images.answers(key));
            if let Ok(spec) = &*seen.allocation.spec
                && context.gates.is_deferred(key)
            {
                seen.gate_results = gates::deferred_results(spec);
            }
            return Ok(Some(seen));
        };
        let name = &seen.allocation.status.pod_name;
        let found = match doubt {
            Doubt::Pod(_) => writer.refresh(&writer.pods, name).await?.and_then(|pod| pod.metadata.uid),
            Doubt::Lease(_) => writer.refresh(&writer.leases, name).await?.and_then(|lease| lease.metadata.uid),
        };
        notes.absences.settle(doubt, found.as_deref());
    }
    Err(Error::Conflict("the Allocation keeps changing as it is read".into()))
}

fn unreadable_status(why: &str) -> Notice {
    let message = format!(
        "this version of the controller cannot read the status, so it leaves the Allocation and its pod as they are; \
         upgrade to the version that wrote it ({why})"
    );
    Notice { warning: true, reason: "UnreadableStatus".into(), message }
}
