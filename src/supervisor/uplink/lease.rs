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
use tokio::time::timeout;

use super::retry::{self, Advice};
use super::{Args, Bulletin};
use crate::base::clock;
use crate::base::{Moment, RateLimiter};
use crate::protocol::{RENEWAL_ANNOTATION, REPORT_ANNOTATION, REPORT_LIMIT, Report, Timings};
use crate::supervisor::Event;

/// Changes that follow a write more closely than this share the next one.
const REPORT_GAP: Duration = Duration::from_millis(200);
/// A pod that never stops changing, as with a flapping check, gets this many quick writes and then a slower pace.
const QUICK_REPORTS: u32 = 4;
const SUSTAINED_REPORT_GAP: Duration = Duration::from_secs(1);
const LONGEST_PATIENCE: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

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

/// What one try leaves for the next: an open connection, and the version to swap.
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
    let (mut footing, mut renewed_at, mut pace) = (Footing::default(), None, RateLimiter::default());
    let mut rested_at = clock::moment();
    loop {
        let renew_at = renewed_at.zip(stop_after).map(|(sent_at, span): (Moment, _)| sent_at + span / 4);
        let turn = async {
            clock::sleep_until(Some(rested_at)).await;
            tokio::select! {
                news = next_news(&mut bulletins, &mut pace) => news,
                () = clock::sleep_until(renew_at) => Some(()),
            }
        };
        // A task is waiting for the first renewal, so that waits for no turn.
        let mut latest = writer.bulletins.clone();
        let is_first_wanted = latest.wait_for(|bulletin| bulletin.wants_renewals).map(|found| found.is_ok());
        tokio::select! {
            true = is_first_wanted, if renewed_at.is_none() => {}
            turn = turn => if turn.is_none() {
                return;
            },
        }
        bulletins.mark_unchanged();
        let Some(written) = writer.insist(footing, renewed_at).await else {
            tracing::warn!("the pod's Lease is gone");
            let _ = tell.send(Event::LeaseLost);
            return;
        };
        let _ = tell.send(written.renewed_at.map_or(Event::Reported, |sent_at| Event::Renewed { sent_at }));
        (footing, renewed_at, rested_at) = (written.footing, written.renewed_at, clock::moment() + REPORT_GAP);
    }
}

/// Waits for a change and for its turn. The last report needs no turn. None means that no more will come.
async fn next_news(bulletins: &mut watch::Receiver<Bulletin>, pace: &mut RateLimiter) -> Option<()> {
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
    async fn insist(&self, mut footing: Footing, renewed_at: Option<Moment>) -> Option<Written> {
        let mut tries = FuturesUnordered::new();
        let mut known = footing.lease.clone();
        for number in 0u32.. {
            let began_at = clock::moment();
            let mut own = std::mem::take(&mut footing);
            tries.push(async move {
                let result = timeout(self.patience() * 6, self.write(&mut own)).await;
                (number, own, result.unwrap_or_else(|elapsed| Err(Failure::Other(elapsed.into()))))
            });
            let mut next_at = began_at + self.patience();
            loop {
                let (ended, own, result) = tokio::select! {
                    Some(ended) = tries.next() => ended,
                    () = clock::sleep_until(Some(next_at)) => break,
                };
                let (mut pause, mut advice) = (self.pause(number), Advice { keep_connection: true, retry_after: None });
                match result {
                    Ok(renewed_at) => return Some(Written { footing: own, renewed_at }),
                    Err(Failure::Gone) if self.stop_after.is_some() => return None,
                    // With no heartbeats the Lease is only a mailbox, and the controller puts up a new one.
                    Err(Failure::Gone) => known = None,
                    Err(Failure::Conflict) if known.take().is_some() => pause = Duration::ZERO,
                    Err(Failure::Conflict) => {}
                    Err(Failure::Other(error)) => {
                        if ended >= 4 && ended.is_power_of_two() {
                            tracing::warn!("cannot write the Lease, and will keep trying: {error:#}");
                        }
                        advice = Advice::of(&error);
                    }
                }
                if advice.keep_connection {
                    footing.api = own.api;
                }
                if ended == number {
                    next_at = (began_at + pause).max(clock::moment() + advice.wait().min(self.slack(renewed_at)));
                }
            }
            footing.lease.clone_from(&known);
        }
        None
    }

    /// How long a try may go unanswered before another joins it.
    fn patience(&self) -> Duration {
        self.stop_after.map_or(LONGEST_PATIENCE, |span| (span / 6).min(LONGEST_PATIENCE))
    }

    /// `stopAfter`, while there is a permit to get or to keep.
    fn urgency(&self) -> Option<Duration> {
        self.stop_after.filter(|_| self.bulletins.borrow().wants_renewals)
    }

    /// The time from the start of a try that has failed to the start of the next.
    fn pause(&self, number: u32) -> Duration {
        let longest = self.urgency().map_or(LONGEST_PAUSE, |span| (span / 12).min(LONGEST_PAUSE));
        retry::jittered(Duration::from_millis(30 << number.min(7)).min(longest))
    }

    /// The longest that `Retry-After` may hold the next try back: it leaves time for a few before the permit lapses.
    fn slack(&self, renewed_at: Option<Moment>) -> Duration {
        match (self.urgency(), renewed_at) {
            (Some(span), Some(sent_at)) => {
                let left = (sent_at + span).since(clock::moment());
                // The reserve is jittered, or pods that renewed together would come back together.
                left.checked_sub(self.patience())
                    .map_or(Duration::ZERO, |slack| slack.saturating_sub(retry::jittered(self.patience()) / 2))
            }
            // After a crash there may be a permit, of an age that we do not know.
            (Some(span), None) => retry::jittered(span / 2).min(LONGEST_PATIENCE),
            // A task may come to need its first permit meanwhile.
            (None, _) if self.stop_after.is_some() => retry::jittered(LONGEST_PATIENCE),
            (None, _) => Duration::MAX,
        }
    }

    /// Gives the time at which it was sent, if it was a renewal.
    async fn write(&self, footing: &mut Footing) -> Result<Option<Moment>, Failure> {
        let api = match &footing.api {
            Some(api) => api,
            None => {
                let client = retry::with_retry_after((self.connect)().await.map_err(Failure::Other)?);
                footing.api.insert(Api::namespaced(client, &self.args.namespace))
            }
        };
        let lease = match footing.lease.take() {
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
        footing.lease = Some(api.patch(&self.args.pod_name, &PatchParams::default(), &Patch::Merge(patch)).await?);
        Ok(renewed_at)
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
    use crate::base::WallTime;
    use crate::protocol::{CHECK_OUTPUT_LIMIT, CheckState, CheckStatus, TaskEvent, TaskStatus};

    #[tokio::test]
    async fn news_that_keeps_coming_is_slowed_down_but_for_the_last() {
        clock::go_virtual();
        let (uplink, mut bulletins) = watch::channel(Bulletin::default());
        let (mut pace, mut waits) = (RateLimiter::default(), Vec::new());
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
