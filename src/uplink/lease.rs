//! The only thing that a pod writes: heartbeats and reports, on its Lease.
//!
//! Every write is a compare-and-swap on one Lease UID. So a late request cannot bury a newer report, every renewal
//! changes the counter, and a Lease that was deleted, even one that has been made again, gives no permit.

use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::ResourceExt;
use kube::api::{Api, Patch, PatchParams};
use serde_json::json;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{Args, Bulletin};
use crate::clock;
use crate::supervisor::Event;
use crate::wire::{Moment, Pace, RENEWAL_ANNOTATION, REPORT_ANNOTATION, REPORT_LIMIT, Report, Timings};

/// Changes that follow a write more closely than this share the next one.
const REPORT_GAP: Duration = Duration::from_millis(200);
/// A pod that never stops changing, as with a flapping check, gets this many quick writes and then a slower pace.
const QUICK_REPORTS: u32 = 4;
const SUSTAINED_REPORT_GAP: Duration = Duration::from_secs(1);
const LONGEST_PATIENCE: Duration = Duration::from_secs(15);

enum Failure {
    Conflict,
    Gone,
    Other(anyhow::Error),
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match &error {
            kube::Error::Api(status) if status.code == 409 => Failure::Conflict,
            // A bare 404 could come from a proxy.
            kube::Error::Api(status) if status.reason == "NotFound" => Failure::Gone,
            _ => Failure::Other(error.into()),
        }
    }
}

/// What one good write leaves for the next: an open connection, and the version to swap.
#[derive(Default)]
struct Footing {
    api: Option<Api<Lease>>,
    lease: Option<Lease>,
}

struct Written {
    footing: Footing,
    /// When the request was sent, if it was a renewal.
    renewed_at: Option<Moment>,
}

struct Writer<C> {
    connect: C,
    args: Args,
    stop_after: Option<Duration>,
    bulletins: watch::Receiver<Bulletin>,
}

/// Returns when the Lease is gone, or when the supervisor is and its last report has been written.
pub async fn keep<F: Future<Output = anyhow::Result<kube::Client>>>(
    args: Args,
    connect: impl Fn() -> F,
    timings: Option<Timings>,
    mut bulletins: watch::Receiver<Bulletin>,
    tell: UnboundedSender<Event>,
) {
    let stop_after = timings.map(|timings| timings.stop_after.duration());
    let writer = Writer { connect, args, stop_after, bulletins: bulletins.clone() };
    let (mut footing, mut renew_at, mut pace) = (Footing::default(), None, Pace::default());
    loop {
        tokio::select! {
            news = next_news(&mut bulletins, &mut pace) => if news.is_none() {
                return;
            },
            () = clock::sleep_until(renew_at) => {}
        }
        bulletins.mark_unchanged();
        let Some(written) = writer.insist(footing).await else {
            tracing::warn!("the pod's Lease is gone");
            let _ = tell.send(Event::LeaseLost);
            return;
        };
        if let Some(sent_at) = written.renewed_at {
            let _ = tell.send(Event::Renewed { sent_at });
        }
        renew_at = written.renewed_at.zip(stop_after).map(|(sent_at, span)| sent_at + span / 4);
        footing = written.footing;
        sleep(REPORT_GAP).await;
    }
}

/// Waits for a change and for its turn. The last report needs no turn. None means that no more will come.
async fn next_news(bulletins: &mut watch::Receiver<Bulletin>, pace: &mut Pace) -> Option<()> {
    bulletins.changed().await.ok()?;
    while let Err(turn) = pace.take(SUSTAINED_REPORT_GAP, QUICK_REPORTS, clock::moment()) {
        tokio::select! {
            () = bulletins.wait_for(|bulletin| bulletin.report.finished).map(drop) => break,
            () = clock::sleep_until(Some(turn)) => {}
        }
    }
    Some(())
}

impl<C: Fn() -> F, F: Future<Output = anyhow::Result<kube::Client>>> Writer<C> {
    /// Tries until one write succeeds. None means that the Lease is gone for good.
    ///
    /// Silence may mean a dead connection or a slow server. So a try that gets no answer is joined by another on a
    /// fresh connection, and is not given up while its answer could still give a permit.
    async fn insist(&self, mut footing: Footing) -> Option<Written> {
        let patience = self.stop_after.map_or(LONGEST_PATIENCE, |span| (span / 6).min(LONGEST_PATIENCE));
        let longest_pause = self.stop_after.map_or(patience, |span| span / 25).min(Duration::from_secs(2));
        let mut tries = FuturesUnordered::new();
        let mut known = footing.lease.clone();
        for number in 0u32.. {
            let began_at = clock::moment();
            let attempt = timeout(patience * 6, self.write(std::mem::take(&mut footing)));
            tries.push(attempt.map(move |result| (number, result)));
            let mut next_at = began_at + patience;
            loop {
                let (ended, result) = tokio::select! {
                    Some(ended) = tries.next() => ended,
                    () = clock::sleep_until(Some(next_at)) => break,
                };
                let mut pause = Duration::from_millis(20 << number.min(7)).min(longest_pause);
                match result.unwrap_or_else(|elapsed| Err(Failure::Other(elapsed.into()))) {
                    Ok(written) => return Some(written),
                    Err(Failure::Gone) if self.stop_after.is_some() => return None,
                    // With no heartbeats the Lease is only a mailbox, and the controller puts up a new one.
                    Err(Failure::Gone) => known = None,
                    Err(Failure::Conflict) if known.take().is_some() => pause = Duration::ZERO,
                    Err(Failure::Other(error)) if ended >= 4 && ended.is_power_of_two() => {
                        tracing::warn!("cannot write the Lease, and will keep trying: {error:#}");
                    }
                    Err(Failure::Conflict | Failure::Other(_)) => {}
                }
                if ended == number {
                    next_at = began_at + pause;
                }
            }
            footing.lease.clone_from(&known);
        }
        None
    }

    async fn write(&self, footing: Footing) -> Result<Written, Failure> {
        let api = match footing.api {
            Some(api) => api,
            None => Api::namespaced((self.connect)().await.map_err(Failure::Other)?, &self.args.namespace),
        };
        let lease = match footing.lease {
            Some(lease) => lease,
            None => api.get(&self.args.pod_name).await?,
        };
        // Only now, so that a slow try cannot lay an older report over the version that it has just read.
        let (report, renews) = {
            let bulletin = self.bulletins.borrow();
            (encode(&bulletin.report), bulletin.wants_renewals)
        };
        let is_ours = lease.metadata.uid.as_ref() == Some(&self.args.lease_uid);
        if lease.metadata.deletion_timestamp.is_some() || (renews && !is_ours) {
            return Err(Failure::Gone);
        }
        let mut patch = json!({"metadata": {"resourceVersion": lease.metadata.resource_version}});
        if lease.annotations().get(REPORT_ANNOTATION) != Some(&report) {
            patch["metadata"]["annotations"][REPORT_ANNOTATION] = report.into();
        }
        if renews {
            let count = lease.annotations().get(RENEWAL_ANNOTATION).and_then(|count| count.parse::<u64>().ok());
            patch["metadata"]["annotations"][RENEWAL_ANNOTATION] =
                count.unwrap_or(0).wrapping_add(1).to_string().into();
            patch["spec"]["renewTime"] = json!(MicroTime(clock::now().wall.0));
        }
        let renewed_at = renews.then(clock::moment);
        let lease = api.patch(&self.args.pod_name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        Ok(Written { footing: Footing { api: Some(api), lease: Some(lease) }, renewed_at })
    }
}

/// A report that is too big loses detail until it fits: outputs and events first, then reasons.
fn encode(report: &Report) -> String {
    let json = |report: &Report| serde_json::to_string(report).expect("a report has only string keys");
    let whole = json(report);
    if whole.len() <= REPORT_LIMIT {
        return whole;
    }
    let mut report = report.clone();
    for task in &mut report.tasks {
        task.events.drain(..task.events.len().saturating_sub(1));
        task.checks.iter_mut().for_each(|check| check.output.clear());
    }
    if json(&report).len() > REPORT_LIMIT {
        report.tasks.iter_mut().flat_map(|task| &mut task.checks).for_each(|check| check.reason.clear());
    }
    json(&report)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{CHECK_OUTPUT_LIMIT, CheckState, CheckStatus, TaskEvent, TaskStatus, WallTime};

    #[tokio::test]
    async fn news_that_keeps_coming_is_slowed_down_but_for_the_last() {
        clock::go_virtual();
        let (uplink, mut bulletins) = watch::channel(Bulletin::default());
        let (mut pace, mut waits) = (Pace::default(), Vec::new());
        for finished in [false, false, false, false, false, false, true] {
            uplink.send_modify(|bulletin| bulletin.report.finished = finished);
            let changed_at = clock::moment();
            next_news(&mut bulletins, &mut pace).await.unwrap();
            waits.push(clock::moment().since(changed_at).as_secs_f64().round());
        }
        assert_eq!(waits, [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 0.0]);
        drop(uplink);
        assert_eq!(next_news(&mut bulletins, &mut pace).await, None);
    }

    #[test]
    fn the_biggest_possible_report_still_fits_on_a_lease() {
        let (name, text, time) = ("n".repeat(63), "\"".repeat(CHECK_OUTPUT_LIMIT), WallTime::default());
        let (state, reason, output) = (CheckState::Failing, text.clone(), text.clone());
        let check = CheckStatus { name: name.clone(), state, since: time, reason, output };
        let event = TaskEvent { number: 1, time, reason: "Restarting".into(), message: text.clone() };
        let task =
            TaskStatus { name, message: text, checks: vec![check; 16], events: vec![event; 10], ..Default::default() };
        let encoded = encode(&Report { tasks: vec![task; 32], ..Report::default() });
        assert!(encoded.len() <= REPORT_LIMIT, "{} bytes", encoded.len());
        assert_eq!(serde_json::from_str::<Report>(&encoded).unwrap().tasks[31].checks.len(), 16);
    }
}
