//! The loop around [`decide`]: observe, decide, write, and again until there is nothing to do.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::task::JoinSet;

use super::absences::{Absences, Doubt};
use super::apply::Writer;
use super::decide::{Action, Memory, Snapshot, Wants, decide, notices};
use super::request::{self, Error};
use super::{Context, Key};
use crate::api::{HeartbeatState, Status};
use crate::wire::{Moment, Pace};
use crate::{clock, plan};

/// Making a pod takes five. An Allocation that needs more goes to the back of the queue.
const MOST_ROUNDS: usize = 8;

/// What a worker keeps of an Allocation between turns.
#[derive(Default)]
struct Notes {
    memory: Memory,
    wants: Wants,
    absences: Absences,
    failures: u32,
    event_pace: Pace,
}

pub async fn work(context: Arc<Context>) {
    let mut notes: HashMap<Key, Box<Notes>> = HashMap::new();
    let mut workers = JoinSet::new();
    loop {
        tokio::select! {
            key = context.queue.pop() => {
                let (context, mut notes) = (context.clone(), notes.remove(&key).unwrap_or_default());
                workers.spawn(async move { (take_turn(&context, &key, &mut notes).await, key, notes) });
            }
            Some(Ok((again_at, key, kept))) = workers.join_next() => {
                context.cache.lock().prune(&key);
                let is_gone = context.cache.lock().allocation(&key).is_none();
                context.queue.done(&key, again_at, is_gone);
                if is_gone {
                    context.release(&key);
                } else {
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
    for _ in 0..MOST_ROUNDS {
        let Some(seen) = observe(context, key, &writer, &mut notes.absences).await? else { return Ok(None) };
        let allocation = &seen.allocation;
        let decision = decide(&seen, &mut notes.memory, &context.supervisor, clock::now());
        let spec = allocation.spec.as_ref().as_ref().ok();
        // Until a status is written, what was wanted may be needed again for the same decision.
        let is_settled = decision.status.is_none() && decision.actions.is_empty();
        let wants_more = !decision.wants.is_within(&notes.wants);
        if is_settled || wants_more {
            let account = spec.map_or("default", plan::service_account);
            let secrets = spec.iter().flat_map(|spec| spec.pod.image_pull_secrets.iter().flatten());
            let secrets: Vec<_> = secrets.map(|secret| secret.name.clone()).collect();
            context.gates.want(key, account, &decision.wants.gates);
            context.images.want(key, account, &secrets, &decision.wants.images);
            notes.wants = decision.wants;
        }
        if is_settled {
            return Ok(decision.wake_at);
        }
        if let Some(status) = &decision.status {
            writer.write_status(allocation, status).await?;
            if is_step_of_failover(&allocation.status, status) {
                context.queue.give_way(key);
            }
            context.metrics.status_changed(&allocation.status, status);
            for notice in notices(&allocation.status, status, spec) {
                if notes.event_pace.take(Duration::from_secs(2), 100, clock::moment()).is_ok() {
                    context.recorder.record(key, &allocation.uid, notice);
                }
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

fn is_step_of_failover(old: &Status, new: &Status) -> bool {
    let [old, new] = [old, new].map(|status| status.heartbeat.as_ref().map(|heartbeat| heartbeat.state));
    new != old && matches!(new, Some(HeartbeatState::Late | HeartbeatState::Lost))
}

async fn observe(
    context: &Context,
    key: &Key,
    writer: &Writer<'_>,
    absences: &mut Absences,
) -> request::Result<Option<Snapshot>> {
    loop {
        let Some(mut seen) = context.cache.lock().snapshot(key) else { return Ok(None) };
        let Some(doubt) = absences.doubt(&seen) else {
            (seen.judgements, seen.images) = (context.gates.judgements(key), context.images.answers(key));
            return Ok(Some(seen));
        };
        let name = &seen.allocation.status.pod_name;
        let found = match doubt {
            Doubt::Pod(_) => writer.refresh(&writer.pods, name).await?.and_then(|pod| pod.metadata.uid),
            Doubt::Lease(_) => writer.refresh(&writer.leases, name).await?.and_then(|lease| lease.metadata.uid),
        };
        absences.settle(doubt, found.as_deref());
    }
}
