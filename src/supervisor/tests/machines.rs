//! A pod on a virtual clock: the real supervisor, Lease writer and shim machines, against the fake API server.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use crate::base::rest::{self, Key, Request, Resource, Verb};
use crate::base::{Deadlines, Millis, Moment, Now};
use crate::protocol::{ExecutionOutcome, FromShim, Plan, PodOutcome, RENEWAL_ANNOTATION, Report, ShimState, ToShim};
use crate::shim::{Effect, ShimMachine};
use crate::supervisor::{
    AttemptId, Connection, ConnectionId, Input, LeaseOutput, LeaseWriter, Output, POD_PUBLISH_DELAY, SavedState,
    Supervisor,
};
use crate::testing::api_server::ApiServer;
use crate::{api, podspec};

/// How often the shim acts.
const POLL: Millis = Millis(100);

/// How the API server treats a request.
#[derive(Clone, Copy, PartialEq)]
enum Treatment {
    Normal,
    /// Takes 3 s over every request.
    Slow,
    Unavailable,
    /// Answers 429, as API Priority and Fairness does, and asks for this many seconds.
    Throttled(u32),
    /// Accepts the request and never answers.
    Hung,
    /// Stores the write and never answers.
    Mute,
    LeaseDeleted,
    LeaseRecreated,
}

/// What happened to a pod. Times are in seconds since the pod began.
#[derive(Debug, Default)]
struct History {
    requests: Vec<f64>,
    connections: u32,
    /// When the renewals that were answered were stored.
    renewals: Vec<f64>,
    started: Vec<f64>,
    signalled: Option<f64>,
    killed: Option<f64>,
    outcome: Option<PodOutcome>,
}

fn seconds(moment: Moment) -> f64 {
    moment.since(Moment(0)).as_secs_f64()
}

fn lease_key() -> Key {
    Key::new("default", "test-1")
}

/// A writer and the server that holds its Lease. No two writers have the same jitter.
fn writer_and_server(plan: &Plan) -> (LeaseWriter, ApiServer) {
    thread_local!(static SEED: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });
    let mut server = ApiServer::default();
    server.put(Resource::LEASE, lease_key(), json!({"metadata": {"uid": "ours"}}));
    (LeaseWriter::new(lease_key(), "ours", plan.disconnect, SEED.replace(SEED.get() + 1)), server)
}

struct Pod {
    stop_after: Option<&'static str>,
    /// It gets a directive on every poll.
    is_busy: bool,
    /// The seconds that its task's image takes to pull.
    pull: u64,
    lasts: u64,
}

/// A [`Pod`] while it runs.
struct RunningPod {
    now: Now,
    supervisor: Supervisor,
    writer: LeaseWriter,
    shim: ShimMachine,
    shim_state_sent: Option<ShimState>,
    server: ApiServer,
    /// The requests that the server has yet to take up, each with the time at which it will.
    requests: Vec<(Moment, AttemptId, Request, Treatment)>,
    open_connections: BTreeSet<AttemptId>,
    history: History,
}

impl Pod {
    /// `treatment` is given the time and the number of the request.
    fn run(&self, treatment: impl Fn(f64, u32) -> Treatment) -> History {
        let (plan, now) = (plan_with(self.stop_after), Now::at(Moment(0)));
        let (writer, server) = writer_and_server(&plan);
        let mut run = RunningPod {
            now,
            supervisor: Supervisor::new(plan, SavedState::Nothing, POD_PUBLISH_DELAY, [0; 32], now),
            writer,
            shim: ShimMachine::new("app", 1),
            shim_state_sent: None,
            server,
            requests: Vec::new(),
            open_connections: BTreeSet::new(),
            history: History::default(),
        };
        let mut poll_at = Moment(0) + POLL;
        while run.now.moment < Moment(0) + Millis::seconds(self.lasts) {
            if run.now.moment == poll_at {
                if self.is_busy {
                    run.tell_supervisor(Input::Directive(Default::default()));
                }
                if poll_at > Moment(0) + Millis::seconds(self.pull) {
                    run.drive_shim();
                }
                poll_at = poll_at + POLL;
            }
            if run.supervisor.poll_timeout().is_none_or(|due| due <= run.now.moment) {
                run.tell_supervisor(Input::Timeout);
            }
            run.serve_one();
            run.drive_writer(&treatment);
            let timeouts = [run.supervisor.poll_timeout(), run.writer.poll_timeout()].into_iter().flatten();
            run.now = Now::at(timeouts.chain(run.requests.iter().map(|request| request.0)).fold(poll_at, Moment::min));
        }
        History { outcome: run.supervisor.report().ending.map(|ending| ending.outcome), ..run.history }
    }
}

impl RunningPod {
    fn tell_supervisor(&mut self, input: Input) {
        self.supervisor.handle(input, self.now);
        while let Some(output) = self.supervisor.poll_output(self.now) {
            match output {
                Output::SetHardDeadline(_) => self.supervisor.handle(Input::HardDeadlineSet(Ok(())), self.now),
                Output::Save(_) => self.supervisor.handle(Input::Saved(Ok(())), self.now),
                Output::Send(_, ToShim::Order(order)) => self.shim.apply_order(*order, self.now.moment),
                Output::Publish => self.writer.publish(self.supervisor.report(), self.supervisor.wants_renewals()),
                output => panic!("{output:?}"),
            }
        }
    }

    /// Its task ignores every signal but SIGKILL.
    fn drive_shim(&mut self) {
        let now = seconds(self.now.moment);
        match self.shim.next(&mut Deadlines::new(self.now)) {
            Some(Effect::Spawn(_)) => self.history.started.push(now),
            Some(Effect::Signal(_)) => self.history.signalled = Some(now),
            Some(Effect::KillAll) => {
                self.history.killed = Some(now);
                self.shim.ended(ExecutionOutcome::Exited { code: 137, oom: false });
            }
            Some(Effect::Exit { .. }) | None => {}
        }
        let state = self.shim.state().clone();
        if self.shim_state_sent.replace(state.clone()).as_ref() != Some(&state) {
            self.tell_supervisor(Input::Received(ConnectionId(0), FromShim::State(state)));
        }
    }

    fn drive_writer(&mut self, treatment: impl Fn(f64, u32) -> Treatment) {
        while let Some(output) = self.writer.poll_output(self.now) {
            match output {
                LeaseOutput::Send { attempt, connection, request } => {
                    match connection {
                        Connection::Fresh => self.history.connections += 1,
                        Connection::KeptFrom(earlier) => assert!(self.open_connections.remove(&earlier)),
                    }
                    self.open_connections.insert(attempt);
                    assert!(self.open_connections.len() <= 8, "connections leak");
                    self.history.requests.push(seconds(self.now.moment));
                    let treatment = treatment(seconds(self.now.moment), self.history.requests.len() as u32);
                    let delay = Millis::seconds(if treatment == Treatment::Slow { 3 } else { 0 });
                    self.requests.push((self.now.moment + delay, attempt, request, treatment));
                }
                LeaseOutput::Abandon(attempt) => {
                    assert!(self.open_connections.remove(&attempt));
                    self.requests.retain(|request| request.1 != attempt);
                }
                LeaseOutput::Notify(input) => self.tell_supervisor(input),
                LeaseOutput::Done => {}
            }
        }
    }

    fn serve_one(&mut self) {
        let Some(index) = self.requests.iter().position(|request| request.0 <= self.now.moment) else { return };
        let (_, attempt, request, treatment) = self.requests.remove(index);
        let lease = self.server.get(Resource::LEASE, &lease_key()).cloned().unwrap_or_default();
        if matches!(treatment, Treatment::LeaseDeleted | Treatment::LeaseRecreated)
            && lease["metadata"]["uid"] == "ours"
        {
            self.server.remove(Resource::LEASE, lease_key());
            if treatment == Treatment::LeaseRecreated {
                self.server.put(Resource::LEASE, lease_key(), json!({"metadata": {"uid": "another"}}));
            }
        }
        let response = match treatment {
            Treatment::Hung => return,
            Treatment::Unavailable => Err(rest::Error::from_status(503, "ServiceUnavailable", "")),
            Treatment::Throttled(seconds) => Err(throttled(seconds)),
            _ => self.server.handle(&request),
        };
        let counter = |object: &Value| object["metadata"]["annotations"].get(RENEWAL_ANNOTATION).cloned();
        if let (Verb::MergePatch(patch), Ok(_)) = (&request.verb, &response)
            && counter(patch).is_some()
        {
            assert_ne!(counter(patch), counter(&lease), "a renewal changed nothing");
            if treatment != Treatment::Mute {
                self.history.renewals.push(seconds(self.now.moment));
            }
        }
        if treatment != Treatment::Mute {
            self.writer.handle_response(attempt, response, self.now);
        }
    }
}

pub fn throttled(seconds: u32) -> rest::Error {
    rest::Error { retry_after: Some(Duration::from_secs(seconds.into())), ..rest::Error::from_status(429, "", "") }
}

pub fn plan_with(stop_after: Option<&str>) -> Plan {
    let disconnect = stop_after.map(|span| json!({"stopAfter": span, "grace": "3s"}));
    let task = json!({"name": "app", "image": "image", "command": ["program"], "killTimeout": "300s"});
    podspec::plan(&api::check("test", &json!({"disconnect": disconnect, "tasks": [task]})).unwrap())
}

fn from(start: f64, treatment: Treatment) -> impl Fn(f64, u32) -> Treatment {
    move |now, _| if now < start { Treatment::Normal } else { treatment }
}

fn during(span: std::ops::Range<f64>, treatment: Treatment) -> impl Fn(f64, u32) -> Treatment {
    move |now, _| if span.contains(&now) { treatment } else { Treatment::Normal }
}

/// A mix of 503s and hangs.
fn flaky(start: f64, length: f64) -> impl Fn(f64, u32) -> Treatment {
    let treatments = [Treatment::Unavailable, Treatment::Hung, Treatment::Unavailable, Treatment::Mute];
    move |now, request| {
        if (start..start + length).contains(&now) { treatments[request as usize % 4] } else { Treatment::Normal }
    }
}

impl History {
    #[track_caller]
    fn assert_stopped_on_time(&self, stop_after: f64) {
        let since_renewal = |time: Option<f64>| time.zip(self.renewals.last()).map(|(time, last)| time - last);
        let is_at = |time, due: f64| since_renewal(time).is_some_and(|span| (due - 0.01..due + 0.5).contains(&span));
        assert!(is_at(self.signalled, stop_after) && is_at(self.killed, stop_after + 3.0), "{self:?}");
        assert_eq!((self.started.len(), self.outcome), (1, Some(PodOutcome::Disconnected)), "{self:?}");
    }

    /// The pauses between the requests that were made in `span`.
    fn pauses(&self, span: std::ops::Range<f64>) -> Vec<f64> {
        let times: Vec<_> = self.requests.iter().filter(|time| span.contains(time)).collect();
        times.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    #[track_caller]
    fn assert_undisturbed(&self) {
        assert_eq!((self.started.len(), self.signalled, self.killed, self.outcome), (1, None, None, None), "{self:?}");
    }
}

const SHORT: Pod = Pod { stop_after: Some("10s"), is_busy: false, pull: 0, lasts: 25 };

#[test]
fn a_healthy_pod_renews_four_times_in_each_stop_after() {
    let history = SHORT.run(|_, _| Treatment::Normal);
    history.assert_undisturbed();
    assert_eq!(history.renewals.iter().filter(|&&time| time > 4.0 && time < 24.0).count(), 8, "{history:?}");
}

#[test]
fn pods_cut_off_all_through_the_cycle_or_all_at_once_each_stop_on_time() {
    let cuts = (0..20).map(|index| 4.0 + f64::from(index) * 0.25);
    for history in cuts.chain([4.0; 3]).map(|cut| SHORT.run(from(cut, Treatment::Hung))) {
        history.assert_stopped_on_time(10.0);
    }
}

#[test]
fn a_stream_of_other_events_does_not_put_off_the_stop() {
    Pod { is_busy: true, ..SHORT }.run(from(4.0, Treatment::Hung)).assert_stopped_on_time(10.0);
}

#[test]
fn a_renewal_that_is_stored_but_not_answered_extends_nothing() {
    SHORT.run(from(4.0, Treatment::Mute)).assert_stopped_on_time(10.0);
}

#[test]
fn a_lease_that_is_deleted_or_made_again_stops_the_pod_at_its_next_renewal() {
    for history in [Treatment::LeaseDeleted, Treatment::LeaseRecreated].map(|treatment| SHORT.run(from(4.0, treatment)))
    {
        assert!(history.signalled.is_some_and(|time| time < 7.0) && history.killed.is_some(), "{history:?}");
        assert!(history.renewals.iter().all(|&time| time < 4.0), "{history:?}");
    }
}

#[test]
fn an_api_server_that_struggles_for_half_of_stop_after_stops_nothing() {
    let pod = Pod { stop_after: Some("30s"), lasts: 70, ..SHORT };
    for start in (0..16).map(|index| 8.0 + f64::from(index) * 0.5) {
        pod.run(flaky(start, 15.0)).assert_undisturbed();
        pod.run(during(start..start + 15.0, Treatment::Hung)).assert_undisturbed();
    }
}

#[test]
fn a_long_outage_stops_only_the_pod_that_opted_in_and_that_one_never_renews_again() {
    let [opted_in, other] = [Some("30s"), None].map(|stop_after| Pod { stop_after, lasts: 90, ..SHORT });
    let (opted_in, other) = (opted_in.run(flaky(10.0, 60.0)), other.run(flaky(10.0, 60.0)));
    opted_in.assert_stopped_on_time(30.0);
    other.assert_undisturbed();
}

#[test]
fn an_api_server_that_is_always_slow_stops_nothing() {
    Pod { lasts: 60, ..SHORT }.run(from(4.0, Treatment::Slow)).assert_undisturbed();
}

#[test]
fn a_throttled_pod_keeps_its_connection_and_waits_as_long_as_it_is_asked_to() {
    let history = Pod { stop_after: Some("60s"), lasts: 70, ..SHORT }.run(during(4.0..35.0, Treatment::Throttled(2)));
    history.assert_undisturbed();
    let pauses = history.pauses(4.0..35.0);
    assert!(history.connections == 1 && pauses.len() > 4 && pauses.iter().all(|pause| *pause >= 2.0), "{history:?}");
}

#[test]
fn a_retry_after_that_would_outlast_the_permit_is_cut_short() {
    let history = SHORT.run(during(4.0..9.0, Treatment::Throttled(3600)));
    history.assert_undisturbed();
    assert_eq!(history.pauses(4.0..9.0), [0.0; 0], "{history:?}");
}

#[test]
fn pods_that_fail_together_do_not_come_back_together() {
    for treatment in [Treatment::Unavailable, Treatment::Throttled(1)] {
        let pod = Pod { stop_after: Some("20s"), ..SHORT };
        let [one, other] = [0, 1].map(|_| pod.run(from(4.0, treatment)).pauses(6.0..15.0));
        assert!(one.len() > 3 && one != other, "{one:?} {other:?}");
    }
}

#[test]
fn a_pod_that_loses_the_api_server_during_a_slow_pull_starts_once_it_is_back() {
    // As under a mesh: an init container redirects all traffic, and the proxy comes after the task's container.
    let history = Pod { pull: 100, lasts: 220, ..SHORT }.run(during(1.0..200.0, Treatment::Hung));
    history.assert_undisturbed();
    assert!(history.started[0] > 200.0 && history.renewals[0] >= 200.0, "{history:?}");
}

/// Runs `writer` against a server that answers at once, and gives the time of its next notice or of its end.
fn next_write(writer: &mut LeaseWriter, server: &mut ApiServer, mut now: Now) -> (Now, LeaseOutput) {
    loop {
        match writer.poll_output(now) {
            Some(LeaseOutput::Send { attempt, request, .. }) => {
                writer.handle_response(attempt, server.handle(&request), now)
            }
            Some(output) => return (now, output),
            None => now = Now::at(writer.poll_timeout().unwrap()),
        }
    }
}

#[test]
fn changes_that_keep_coming_are_slowed_down_but_for_the_last() {
    let (mut writer, mut server) = writer_and_server(&plan_with(None));
    let (mut now, mut times) = (Now::at(Moment(0)), Vec::new());
    for (number, finished) in [false, false, false, false, false, false, true].into_iter().enumerate() {
        writer.publish(Report { finished, new_lease: number.to_string(), ..Report::default() }, false);
        now = next_write(&mut writer, &mut server, now).0;
        times.push(now.moment.since(Moment(0)).as_millis());
    }
    assert_eq!(times, [0, 200, 400, 600, 1000, 2000, 2000]);
    writer.close(now);
    assert!(matches!(next_write(&mut writer, &mut server, now).1, LeaseOutput::Done));
}

#[test]
fn becoming_ready_is_reported_at_once_unless_the_pod_flaps() {
    let (mut writer, mut server) = writer_and_server(&plan_with(None));
    let (mut now, mut times) = (Now::at(Moment(0)), Vec::new());
    for number in 0..6 {
        writer.publish(Report { ready: number % 2 == 1, new_lease: number.to_string(), ..Report::default() }, false);
        now = next_write(&mut writer, &mut server, now).0;
        times.push(now.moment.since(Moment(0)).as_millis());
    }
    assert_eq!(times, [0, 0, 200, 200, 1000, 2000]);
}

#[test]
fn a_closed_writer_tries_for_five_seconds_to_deliver_its_last_report() {
    let (mut writer, _) = writer_and_server(&plan_with(None));
    writer.publish(Report { finished: true, ..Report::default() }, false);
    writer.close(Now::at(Moment(0)));
    let (now, output) = next_write(&mut writer, &mut ApiServer::default(), Now::at(Moment(0)));
    assert!(matches!(output, LeaseOutput::Done) && seconds(now.moment) == 5.0, "{output:?} at {now:?}");
}

#[test]
fn a_renewal_has_a_micro_time_and_a_success_that_is_no_lease_gives_no_permit() {
    for body in [json!("OK"), json!({"kind": "Status"})] {
        let ((mut writer, mut server), now) = (writer_and_server(&plan_with(Some("10s"))), Now::at(Moment(0)));
        writer.publish(Report::default(), true);
        let (now, _) = next_write(&mut writer, &mut server, now);
        let lease = server.get(Resource::LEASE, &lease_key()).unwrap();
        assert_eq!(lease["spec"]["renewTime"], "1970-01-01T00:00:00.000000Z");
        let now = Now::at(now.moment + Millis::seconds(3));
        let Some(LeaseOutput::Send { attempt, .. }) = writer.poll_output(now) else { panic!("no renewal") };
        writer.handle_response(attempt, Ok(body), now);
        assert!(matches!(writer.poll_output(now), Some(LeaseOutput::Abandon(_))) && writer.poll_output(now).is_none());
    }
}

fn outputs(supervisor: &mut Supervisor, input: Input) -> Vec<Output> {
    supervisor.handle(input, Now::default());
    std::iter::from_fn(|| supervisor.poll_output(Now::default())).collect()
}

fn shim_says(connection: u64, instance: u64, execution: u32) -> Input {
    let state = ShimState { task: "app".into(), instance, execution, ..ShimState::default() };
    Input::Received(ConnectionId(connection), FromShim::State(state))
}

#[test]
fn a_dead_shim_that_is_heard_late_does_not_displace_its_successor() {
    let supervisor =
        &mut Supervisor::new(plan_with(None), SavedState::Nothing, POD_PUBLISH_DELAY, [0; 32], Now::default());
    assert!(matches!(outputs(supervisor, shim_says(2, 2, 0))[..], [Output::Save(_)]));
    assert!(matches!(outputs(supervisor, Input::Saved(Ok(())))[..], [Output::Send(ConnectionId(2), _)]));
    assert!(outputs(supervisor, shim_says(1, 1, 1)).is_empty());
    assert!(outputs(supervisor, Input::Closed(ConnectionId(1))).is_empty());
    assert!(matches!(outputs(supervisor, shim_says(2, 2, 1))[..], [Output::Save(_)]));
    assert!(supervisor.report().ready);
}

#[test]
fn a_start_that_cannot_be_saved_is_never_ordered() {
    let supervisor =
        &mut Supervisor::new(plan_with(None), SavedState::Nothing, POD_PUBLISH_DELAY, [0; 32], Now::default());
    assert!(matches!(outputs(supervisor, shim_says(1, 1, 0))[..], [Output::Save(_)]));
    assert!(matches!(outputs(supervisor, Input::Saved(Err("full".into())))[..], [Output::Save(_)]));
    let sent = outputs(supervisor, Input::Saved(Err("full".into())));
    let [Output::Send(_, ToShim::Order(order))] = &sent[..] else { panic!("{sent:?}") };
    assert!(order.execution.is_none() || order.kill_at.is_some(), "{order:?}");
}
