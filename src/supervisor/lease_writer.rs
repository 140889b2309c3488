//! The only thing that a pod writes: heartbeats and reports, on its Lease. Pure.
//!
//! Every request that changes the Lease is a compare-and-swap on its resourceVersion. So a late request cannot bury a
//! newer report, every renewal changes the counter, and a Lease that was deleted, even one that has been made again,
//! gives no permit.
//!
//! One *write* is under way at a time, and it makes *attempts* until one succeeds. An attempt is a patch, after a get
//! if the Lease is not cached. Silence may mean a dead connection or a slow server, so writes are hedged: an attempt
//! that gets no answer is joined by another on a fresh connection, and is not given up while its answer could still
//! give a permit.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::machine::Input;
use super::retry::{Jitter, keeps_connection};
use crate::base::rest::{self, ErrorKind, Key, Request, Resource, Verb};
use crate::base::{Backoff, Deadlines, Moment, Now, RateLimiter};
use crate::protocol::{RENEWAL_ANNOTATION, REPORT_ANNOTATION, REPORT_LIMIT, Report, Timings};

/// The least time from one write to the next. Changes that come closer together share a write.
const REPORT_GAP: Duration = Duration::from_millis(200);
/// How many quick writes a pod that never stops changing, as with a flapping check, gets before a slower pace.
const QUICK_REPORTS: u32 = 4;
const SUSTAINED_REPORT_GAP: Duration = Duration::from_secs(1);
const LONGEST_HEDGE_DELAY: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How long a supervisor that is exiting tries to deliver its last report.
const LAST_REPORT_WAIT: Duration = Duration::from_secs(5);

/// One attempt. It has a connection to itself, and at most one request in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AttemptId(pub u64);

/// The connection on which to send a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connection {
    Fresh,
    /// The one on which that attempt had its last response. It may be the attempt that is sending.
    KeptFrom(AttemptId),
}

#[derive(Debug)]
pub enum LeaseOutput {
    /// Send the request, and give the response to [`LeaseWriter::handle_response`]. It needs no timeout.
    Send { attempt: AttemptId, connection: Connection, request: Request },
    /// Close that attempt's connection, and drop its request if one is in flight.
    Abandon(AttemptId),
    /// Tell the supervisor: `Renewed`, `Reported` or `LeaseLost`.
    Notify(Input),
    /// The last output of all. The Lease is lost, or the writer is closed and has no more to do.
    Done,
}

pub struct LeaseWriter {
    key: Key,
    lease_uid: String,
    /// `stopAfter`, if the pod has heartbeats.
    stop_after: Option<Duration>,
    report: Arc<Report>,
    /// The report as JSON, once a patch has needed it.
    encoded_report: Option<String>,
    wants_renewals: bool,
    /// Something has been published since the last write began.
    has_changed: bool,
    /// That is the pod's becoming ready or its end. A rollout or a successor waits for those, so they skip the gap.
    is_awaited: bool,
    /// The Lease as the last write left it, until an attempt shows that to be stale.
    cached: Option<CachedLease>,
    /// The attempt whose connection the next one takes over.
    idle_connection: Option<AttemptId>,
    write: Option<Write>,
    next_id: u64,
    /// When the last write was sent, if it was a renewal.
    renewed_at: Option<Moment>,
    /// The end of the [`REPORT_GAP`] after the last write.
    quiet_until: Moment,
    rate_limiter: RateLimiter,
    jitter: Jitter,
    /// When to give up on the last report. It is set once the writer is closed.
    give_up_at: Option<Moment>,
    is_done: bool,
    outputs: VecDeque<LeaseOutput>,
    wake_at: Option<Moment>,
}

/// The write that is under way.
struct Write {
    in_flight: Vec<Attempt>,
    /// How many attempts it has begun.
    attempts: u32,
    next_attempt_at: Moment,
}

#[derive(Clone, Copy)]
struct Attempt {
    id: AttemptId,
    /// Its place among the attempts of its write, from 0.
    number: u32,
    began_at: Moment,
    awaits: Awaited,
}

/// The request whose response an attempt is waiting for.
#[derive(Clone, Copy)]
enum Awaited {
    Get,
    Report,
    Renewal { sent_at: Moment },
}

/// What a patch needs to know of the Lease.
struct CachedLease {
    resource_version: Value,
    /// It has the UID that the pod was given.
    is_ours: bool,
    is_being_deleted: bool,
    report: Value,
    renewals: u64,
}

impl CachedLease {
    fn from_json(mut lease: Value, our_uid: &str) -> Result<Self, rest::Error> {
        // A success that is something else could come from a proxy, and must give no permit.
        if !lease.is_object() || lease.get("kind").is_some_and(|kind| kind != Resource::LEASE.kind) {
            return Err(rest::Error::other("the response is not a Lease"));
        }
        let mut metadata = lease["metadata"].take();
        let annotations = metadata.get_mut("annotations");
        let report = annotations.and_then(|annotations| annotations.get_mut(REPORT_ANNOTATION)).map(Value::take);
        let renewals = metadata["annotations"][RENEWAL_ANNOTATION].as_str().and_then(|count| count.parse().ok());
        Ok(Self {
            resource_version: metadata["resourceVersion"].clone(),
            is_ours: metadata["uid"] == our_uid,
            is_being_deleted: !metadata["deletionTimestamp"].is_null(),
            report: report.unwrap_or_default(),
            renewals: renewals.unwrap_or(0),
        })
    }

    /// The merge patch that stores `report`, unless the Lease has changed since it was read.
    fn report_patch(&self, report: &str) -> Value {
        let mut patch = json!({"metadata": {"resourceVersion": self.resource_version}});
        if self.report != report {
            patch["metadata"]["annotations"][REPORT_ANNOTATION] = report.into();
        }
        patch
    }

    /// The same patch, with a heartbeat.
    fn renewal_patch(&self, report: &str, now: Now) -> Value {
        let mut patch = self.report_patch(report);
        patch["metadata"]["annotations"][RENEWAL_ANNOTATION] = self.renewals.wrapping_add(1).to_string().into();
        patch["spec"]["renewTime"] = format!("{:.6}", now.wall.0).into();
        patch
    }
}

impl LeaseWriter {
    /// A writer of the Lease at `key`. Only the one with `lease_uid` is renewed, and none if there are no `timings`.
    pub fn new(key: Key, lease_uid: &str, timings: Option<Timings>, jitter_seed: u64) -> Self {
        Self {
            key,
            lease_uid: lease_uid.to_owned(),
            stop_after: timings.map(|timings| timings.stop_after.duration()),
            report: Arc::default(),
            encoded_report: None,
            wants_renewals: false,
            has_changed: false,
            is_awaited: false,
            cached: None,
            idle_connection: None,
            write: None,
            next_id: 0,
            renewed_at: None,
            quiet_until: Moment(0),
            rate_limiter: RateLimiter::default(),
            jitter: Jitter(jitter_seed),
            give_up_at: None,
            is_done: false,
            outputs: VecDeque::new(),
            wake_at: None,
        }
    }

    /// Takes what the supervisor has published. A repeat causes no write.
    pub fn publish(&mut self, report: impl Into<Arc<Report>>, wants_renewals: bool) {
        let report = report.into();
        if report != self.report {
            self.encoded_report = None;
            self.has_changed = true;
        }
        self.is_awaited |= (report.ready && !self.report.ready) || (report.finished && !self.report.finished);
        self.has_changed |= wants_renewals != self.wants_renewals;
        (self.report, self.wants_renewals) = (report, wants_renewals);
    }

    /// Notes that the supervisor has exited. The writer is done once it has written the last report, or given up.
    pub fn close(&mut self, now: Now) {
        self.give_up_at.get_or_insert(now.moment + LAST_REPORT_WAIT);
    }

    pub fn is_closed(&self) -> bool {
        self.give_up_at.is_some()
    }

    /// Takes the response to an attempt's request. That of an abandoned attempt is ignored.
    pub fn handle_response(&mut self, id: AttemptId, response: rest::Response, now: Now) {
        let Some(write) = &mut self.write else { return };
        let Some(index) = write.in_flight.iter().position(|attempt| attempt.id == id) else { return };
        let attempt = write.in_flight.remove(index);
        let lease = match response.and_then(|lease| CachedLease::from_json(lease, &self.lease_uid)) {
            Ok(lease) => lease,
            Err(error) => {
                if keeps_connection(&error) {
                    self.keep_connection(id);
                } else {
                    self.outputs.push_back(LeaseOutput::Abandon(id));
                }
                return self.attempt_failed(attempt, &error, now.moment);
            }
        };
        self.keep_connection(id);
        match attempt.awaits {
            Awaited::Get => self.patch(attempt, &lease, now),
            Awaited::Report => self.write_succeeded(lease, None, now.moment),
            Awaited::Renewal { sent_at } => self.write_succeeded(lease, Some(sent_at), now.moment),
        }
    }

    /// The next thing to do. Call it until it gives nothing, after every other call and at [`Self::poll_timeout`].
    ///
    /// `now` must have been read before the call, here and in `handle_response`: it becomes the time of a renewal,
    /// which may be earlier than the moment at which the request leaves, but never later.
    pub fn poll_output(&mut self, now: Now) -> Option<LeaseOutput> {
        if self.outputs.is_empty() && !self.is_done {
            let mut deadlines = Deadlines::new(now);
            self.advance(&mut deadlines);
            self.wake_at = deadlines.next();
        }
        self.outputs.pop_front()
    }

    pub fn poll_timeout(&self) -> Option<Moment> {
        if self.is_done { None } else { self.wake_at }
    }

    fn advance(&mut self, deadlines: &mut Deadlines) {
        let now = deadlines.now;
        if self.give_up_at.is_some_and(|at| deadlines.reached(at)) {
            return self.finish();
        }
        if self.write.is_none() && self.is_write_due(deadlines) {
            (self.has_changed, self.is_awaited) = (false, false);
            self.write = Some(Write { in_flight: Vec::new(), attempts: 0, next_attempt_at: now.moment });
        }
        let attempt_timeout = self.hedge_delay() * 6;
        while let Some(write) = &mut self.write {
            let overdue = write.in_flight.iter().find(|attempt| deadlines.reached(attempt.began_at + attempt_timeout));
            if let Some(&Attempt { id, .. }) = overdue {
                self.handle_response(id, Err(rest::Error::other("deadline has elapsed")), now);
            } else if deadlines.reached(write.next_attempt_at) {
                self.begin_attempt(now);
            } else {
                return;
            }
        }
        if self.is_closed() && !self.has_changed && !self.is_done && deadlines.reached(self.quiet_until) {
            self.finish();
        }
    }

    /// Whether to begin a write. If that is for a change, it takes a token from the rate limiter.
    fn is_write_due(&mut self, deadlines: &mut Deadlines) -> bool {
        // A task is waiting for the first renewal, so that waits for nothing.
        if self.wants_renewals && self.renewed_at.is_none() {
            return true;
        }
        let renew_at = self.renewed_at.zip(self.stop_after).map(|(sent_at, stop_after)| sent_at + stop_after / 4);
        if self.has_changed && (self.is_awaited || deadlines.reached(self.quiet_until)) {
            let Err(turn) = self.rate_limiter.take(SUSTAINED_REPORT_GAP, QUICK_REPORTS, deadlines.now.moment) else {
                return true;
            };
            // The last report does not wait for a token.
            if self.report.finished || self.is_closed() || deadlines.reached(turn) {
                return true;
            }
        }
        renew_at.is_some_and(|at| deadlines.reached(at.max(self.quiet_until)))
    }

    fn begin_attempt(&mut self, now: Now) {
        let next_attempt_at = now.moment + self.hedge_delay();
        let Some(write) = &mut self.write else { return };
        let id = AttemptId(self.next_id);
        let attempt = Attempt { id, number: write.attempts, began_at: now.moment, awaits: Awaited::Get };
        self.next_id += 1;
        write.attempts = write.attempts.saturating_add(1);
        write.next_attempt_at = next_attempt_at;
        match self.cached.take() {
            Some(lease) => {
                self.patch(attempt, &lease, now);
                // A hedge swaps the same version, unless `patch` has found the Lease gone.
                if !self.is_gone(&lease) {
                    self.cached = Some(lease);
                }
            }
            None => self.send(attempt, Verb::Get),
        }
    }

    /// Whether `lease` is as good as deleted. Another of the same name can take reports, but give no permit.
    fn is_gone(&self, lease: &CachedLease) -> bool {
        lease.is_being_deleted || (self.wants_renewals && !lease.is_ours)
    }

    /// Sends the patch that replaces `lease`.
    ///
    /// It carries the report of this moment, so a slow attempt cannot lay an older one over the version it has read.
    fn patch(&mut self, attempt: Attempt, lease: &CachedLease, now: Now) {
        if self.is_gone(lease) {
            return self.attempt_failed(attempt, &rest::Error::from_status(404, "NotFound", ""), now.moment);
        }
        let report = self.encoded_report.get_or_insert_with(|| encode(&self.report));
        let (awaits, patch) = if self.wants_renewals {
            (Awaited::Renewal { sent_at: now.moment }, lease.renewal_patch(report, now))
        } else {
            (Awaited::Report, lease.report_patch(report))
        };
        self.send(Attempt { awaits, ..attempt }, Verb::MergePatch(patch));
    }

    /// Sends a request, on the idle connection if there is one.
    fn send(&mut self, attempt: Attempt, verb: Verb) {
        let Some(write) = &mut self.write else { return };
        write.in_flight.push(attempt);
        let connection = self.idle_connection.take().map_or(Connection::Fresh, Connection::KeptFrom);
        let request = Request { resource: Resource::LEASE, key: self.key.clone(), verb };
        self.outputs.push_back(LeaseOutput::Send { attempt: attempt.id, connection, request });
    }

    /// Makes that attempt's connection the idle one, in place of any other.
    fn keep_connection(&mut self, id: AttemptId) {
        if let Some(other) = self.idle_connection.replace(id) {
            self.outputs.push_back(LeaseOutput::Abandon(other));
        }
    }

    fn write_succeeded(&mut self, lease: CachedLease, renewed_at: Option<Moment>, now: Moment) {
        self.end_write();
        self.cached = Some(lease);
        self.renewed_at = renewed_at;
        self.quiet_until = now + REPORT_GAP;
        let input = renewed_at.map_or(Input::Reported, |sent_at| Input::Renewed { sent_at });
        self.outputs.push_back(LeaseOutput::Notify(input));
    }

    /// Acts on an attempt's failure. If it was the latest attempt, this sets the time of the next.
    fn attempt_failed(&mut self, attempt: Attempt, error: &rest::Error, now: Moment) {
        let mut pause = self.pause(attempt.number, now);
        match error.kind {
            ErrorKind::NotFound if self.stop_after.is_some() => {
                tracing::warn!("the pod's Lease is gone");
                self.outputs.push_back(LeaseOutput::Notify(Input::LeaseLost));
                return self.finish();
            }
            // With no heartbeats the Lease is only a mailbox, and the controller puts up a new one.
            ErrorKind::NotFound => self.cached = None,
            // A stale cache is no reason to wait.
            ErrorKind::Conflict if self.cached.is_some() => (self.cached, pause) = (None, Duration::ZERO),
            ErrorKind::Conflict => {}
            _ if attempt.number >= 4 && attempt.number.is_power_of_two() => {
                tracing::warn!("cannot write the Lease, and will keep trying: {error}");
            }
            _ => {}
        }
        let retry_after = self.jitter.retry_after(error).min(self.longest_retry_after(now));
        if let Some(write) = &mut self.write
            && attempt.number.saturating_add(1) == write.attempts
        {
            write.next_attempt_at = (attempt.began_at + pause).max(now + retry_after);
        }
    }

    fn end_write(&mut self) {
        if let Some(write) = self.write.take() {
            self.outputs.extend(write.in_flight.iter().map(|attempt| LeaseOutput::Abandon(attempt.id)));
        }
    }

    fn finish(&mut self) {
        self.end_write();
        self.is_done = true;
        self.outputs.push_back(LeaseOutput::Done);
    }

    /// How long an attempt may go unanswered before another joins it.
    fn hedge_delay(&self) -> Duration {
        self.stop_after.map_or(LONGEST_HEDGE_DELAY, |stop_after| (stop_after / 6).min(LONGEST_HEDGE_DELAY))
    }

    /// The time from the start of an attempt that has failed to the start of the next.
    fn pause(&mut self, number: u32, now: Moment) -> Duration {
        let longest = match self.stop_after {
            // It runs on its witnesses' word. Thousands may, and they come back no faster than they usually renew.
            Some(stop_after) if self.wants_renewals && self.renewed_at.is_some_and(|at| now >= at + stop_after) => {
                stop_after / 4
            }
            Some(stop_after) if self.wants_renewals => (stop_after / 12).min(LONGEST_PAUSE),
            _ => LONGEST_PAUSE,
        };
        self.jitter.shorten(Backoff::new(FIRST_PAUSE, longest).pause(number))
    }

    /// The longest that `Retry-After` may hold the next attempt back. It leaves time for more while the permit lasts.
    fn longest_retry_after(&mut self, now: Moment) -> Duration {
        let Some(stop_after) = self.stop_after else { return Duration::MAX };
        if !self.wants_renewals {
            // A task may come to need its first permit meanwhile.
            return self.jitter.shorten(LONGEST_HEDGE_DELAY);
        }
        let Some(sent_at) = self.renewed_at else {
            // After a crash there may be a permit, of an age that we do not know.
            return self.jitter.shorten(stop_after / 2).min(LONGEST_HEDGE_DELAY);
        };
        // The reserve is jittered, or pods that renewed together would come back together.
        let reserve = self.hedge_delay() + self.jitter.shorten(self.hedge_delay()) / 2;
        (sent_at + stop_after).since(now).saturating_sub(reserve)
    }
}

/// The report as JSON. One that is too big loses detail until it fits: outputs and events first, then reasons.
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
