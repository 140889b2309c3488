//! Heartbeats on a virtual clock: the real Lease writer, supervisor and shim logic, against a mock API server.

use std::convert::Infallible;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

use futures::future::join_all;
use http::{Method, Request, Response};
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::*;
use crate::base::clock;
use crate::base::{Deadlines, Moment};
use crate::protocol::{ExecutionOutcome, FromShim, PodOutcome, RENEWAL_ANNOTATION, ToShim, encode_line};
use crate::shim::{Effect, Machine};
use crate::{api, podspec};

/// The shim is polled, since a paused clock does not wait for a socket.
const POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
enum Mood {
    Well,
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

/// Times are in seconds since the pod began.
#[derive(Debug, Default)]
struct Story {
    requests: Vec<f64>,
    connections: u32,
    version: u32,
    counter: String,
    /// Of those that were answered.
    renewals: Vec<f64>,
    started: Vec<f64>,
    signalled: Option<f64>,
    killed: Option<f64>,
    verdict: Option<PodOutcome>,
}

fn seconds() -> f64 {
    clock::moment().since(Moment(0)).as_secs_f64()
}

async fn serve(request: Request<Body>, mood: Mood, story: &Mutex<Story>) -> (u16, Value) {
    let failure = |code: u16, reason| (code, json!({"status": "Failure", "code": code, "reason": reason}));
    match mood {
        Mood::Unavailable => return failure(503, "ServiceUnavailable"),
        Mood::Throttled(_) => return (429, json!("Too many requests, please try again later.")),
        Mood::LeaseDeleted => return failure(404, "NotFound"),
        Mood::Hung => std::future::pending().await,
        Mood::Slow => sleep(Duration::from_secs(3)).await,
        Mood::Well | Mood::Mute | Mood::LeaseRecreated => {}
    }
    let (uid, offset) = if mood == Mood::LeaseRecreated { ("another", 1000) } else { ("ours", 0) };
    if request.method() == Method::PATCH {
        let patch: Value = serde_json::from_slice(&request.into_body().collect_bytes().await.unwrap()).unwrap();
        let mut story = story.lock();
        if patch["metadata"]["resourceVersion"] != json!((story.version + offset).to_string()) {
            return failure(409, "Conflict");
        }
        story.version += 1;
        if let Some(counter) = patch["metadata"]["annotations"][RENEWAL_ANNOTATION].as_str() {
            assert_ne!(std::mem::replace(&mut story.counter, counter.into()), counter, "a renewal changed nothing");
            story.renewals.extend((mood != Mood::Mute).then(seconds));
        }
    }
    if mood == Mood::Mute {
        std::future::pending::<()>().await;
    }
    let story = story.lock();
    let (version, annotations) = ((story.version + offset).to_string(), json!({RENEWAL_ANNOTATION: story.counter}));
    (200, json!({"metadata": {"uid": uid, "resourceVersion": version, "annotations": annotations}}))
}

fn respond(mood: Mood, code: u16, body: &Value) -> Response<Body> {
    let mut response = Response::builder().status(code);
    if let Mood::Throttled(seconds) = mood {
        response = response.header("retry-after", seconds);
    }
    response.body(Body::from(body.to_string().into_bytes())).unwrap()
}

/// Its task ignores every signal but SIGKILL.
async fn be_the_shim(socket: &Path, delay: u64, story: &Mutex<Story>) {
    sleep(POLL + Duration::from_secs(delay)).await;
    let mut stream = BufReader::new(UnixStream::connect(socket).unwrap());
    stream.get_ref().set_nonblocking(true).unwrap();
    let (mut shim, mut told, mut line) = (Machine::new("app", 1), None, String::new());
    loop {
        while stream.read_line(&mut line).is_ok() {
            if let ToShim::Order(order) = serde_json::from_str(&std::mem::take(&mut line)).unwrap() {
                shim.obey(*order, clock::moment());
            }
        }
        match shim.next(&mut Deadlines::new(clock::now())) {
            Some(Effect::Spawn(_)) => story.lock().started.push(seconds()),
            Some(Effect::Signal(_)) => story.lock().signalled = Some(seconds()),
            Some(Effect::KillAll) => {
                story.lock().killed = Some(seconds());
                shim.ended(ExecutionOutcome::Exited { code: 137, oom: false });
            }
            Some(Effect::Exit { .. }) | None => {}
        }
        if told.replace(shim.state().clone()).as_ref() != Some(shim.state()) {
            stream.get_mut().write_all(&encode_line(&FromShim::State(shim.state().clone()))).unwrap();
        }
        sleep(POLL).await;
    }
}

struct Pod {
    stop_after: Option<&'static str>,
    /// It gets a directive on every poll.
    is_busy: bool,
    /// The seconds that its task's image takes to pull.
    pull: u64,
    lasts: u64,
}

impl Pod {
    /// `mood` is given the time and the number of the request.
    async fn run(&self, mood: impl Fn(f64, u32) -> Mood + Clone + Send + 'static) -> Story {
        let plan = plan_with(self.stop_after);
        let (folder, story) = (tempfile::tempdir().unwrap(), Arc::new(Mutex::new(Story::default())));
        let args = arguments(folder.path());
        let connect = || {
            let (story, mood) = (story.clone(), mood.clone());
            story.lock().connections += 1;
            let service = tower::service_fn(move |request| {
                story.lock().requests.push(seconds());
                let (mood, story) = (mood(seconds(), story.lock().requests.len() as u32), story.clone());
                async move {
                    let (code, body) = serve(request, mood, &story).await;
                    Ok::<_, Infallible>(respond(mood, code, &body))
                }
            });
            std::future::ready(Ok(kube::Client::new(service, "default")))
        };
        let ((tell, events), (mut uplink, bulletins)) =
            (mpsc::unbounded_channel(), watch::channel(Bulletin::default()));
        let renew = lease::keep(args.clone(), connect, plan.disconnect, bulletins.clone(), tell.clone());
        let pester = async {
            while self.is_busy && tell.send(Event::Directive(Default::default())).is_ok() {
                sleep(POLL).await;
            }
        };
        let (socket, state_dir) = (args.socket.clone(), args.state_dir);
        let config = supervisor::Config { plan, socket, state_dir, own_address: args.pod_ip };
        let supervise = async { supervisor::run(config, &mut uplink, events).await.unwrap() };
        let parts = futures::future::join4(supervise, renew, pester, be_the_shim(&args.socket, self.pull, &story));
        tokio::time::timeout(Duration::from_secs(self.lasts), Box::pin(parts)).await.unwrap_err();
        let verdict = bulletins.borrow().report.ending.as_ref().map(|ending| ending.verdict);
        Story { verdict, ..std::mem::take(&mut story.lock()) }
    }
}

fn plan_with(stop_after: Option<&str>) -> Plan {
    let disconnect = stop_after.map(|span| json!({"stopAfter": span, "grace": "3s"}));
    let task = json!({"name": "app", "image": "image", "command": ["program"], "killTimeout": "300s"});
    podspec::plan(&api::check("test", &json!({"disconnect": disconnect, "tasks": [task]})).unwrap())
}

fn arguments(folder: &Path) -> Args {
    Args {
        socket: folder.join("socket"),
        state_dir: folder.to_owned(),
        ready_file: None,
        allocation: "test".into(),
        namespace: "default".into(),
        pod_name: "test-1".into(),
        pod_uid: "pod".into(),
        pod_ip: [127, 0, 0, 1].into(),
        lease_uid: "ours".into(),
    }
}

fn from(start: f64, mood: Mood) -> impl Fn(f64, u32) -> Mood + Clone {
    move |now, _| if now < start { Mood::Well } else { mood }
}

fn during(span: std::ops::Range<f64>, mood: Mood) -> impl Fn(f64, u32) -> Mood + Clone {
    move |now, _| if span.contains(&now) { mood } else { Mood::Well }
}

/// A mix of 503s and hangs.
fn struggle(start: f64, length: f64) -> impl Fn(f64, u32) -> Mood + Clone {
    let moods = [Mood::Unavailable, Mood::Hung, Mood::Unavailable, Mood::Mute];
    move |now, request| if (start..start + length).contains(&now) { moods[request as usize % 4] } else { Mood::Well }
}

impl Story {
    #[track_caller]
    fn assert_stopped_on_time(&self, stop_after: f64) {
        let since_renewal = |time: Option<f64>| time.zip(self.renewals.last()).map(|(time, last)| time - last);
        let is_at = |time, due: f64| since_renewal(time).is_some_and(|it| (due - 0.01..due + 0.5).contains(&it));
        assert!(is_at(self.signalled, stop_after) && is_at(self.killed, stop_after + 3.0), "{self:?}");
        assert_eq!((self.started.len(), self.verdict), (1, Some(PodOutcome::Disconnected)), "{self:?}");
    }

    /// The pauses between the requests that were made in `span`.
    fn pauses(&self, span: std::ops::Range<f64>) -> Vec<f64> {
        let times: Vec<_> = self.requests.iter().filter(|time| span.contains(time)).collect();
        times.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    #[track_caller]
    fn assert_undisturbed(&self) {
        assert_eq!((self.started.len(), self.signalled, self.killed, self.verdict), (1, None, None, None), "{self:?}");
    }
}

const SHORT: Pod = Pod { stop_after: Some("10s"), is_busy: false, pull: 0, lasts: 25 };

#[tokio::test]
async fn a_healthy_pod_renews_four_times_in_each_stop_after() {
    clock::go_virtual();
    let story = SHORT.run(|_, _| Mood::Well).await;
    story.assert_undisturbed();
    assert_eq!(story.renewals.iter().filter(|&&time| time > 4.0 && time < 24.0).count(), 8, "{story:?}");
}

#[tokio::test]
async fn pods_cut_off_all_through_the_cycle_or_all_at_once_each_stop_on_time() {
    clock::go_virtual();
    let cuts = (0..20).map(|index| 4.0 + f64::from(index) * 0.25);
    for story in join_all(cuts.chain([4.0; 3]).map(|cut| SHORT.run(from(cut, Mood::Hung)))).await {
        story.assert_stopped_on_time(10.0);
    }
}

#[tokio::test]
async fn a_stream_of_other_events_does_not_put_off_the_stop() {
    clock::go_virtual();
    Pod { is_busy: true, ..SHORT }.run(from(4.0, Mood::Hung)).await.assert_stopped_on_time(10.0);
}

#[tokio::test]
async fn a_renewal_that_is_stored_but_not_answered_extends_nothing() {
    clock::go_virtual();
    SHORT.run(from(4.0, Mood::Mute)).await.assert_stopped_on_time(10.0);
}

#[tokio::test]
async fn a_lease_that_is_deleted_or_made_again_stops_the_pod_at_its_next_renewal() {
    clock::go_virtual();
    for story in join_all([Mood::LeaseDeleted, Mood::LeaseRecreated].map(|mood| SHORT.run(from(4.0, mood)))).await {
        assert!(story.signalled.is_some_and(|time| time < 7.0) && story.killed.is_some(), "{story:?}");
        assert!(story.renewals.iter().all(|&time| time < 4.0), "{story:?}");
    }
}

#[tokio::test]
async fn an_api_server_that_struggles_for_half_of_stop_after_stops_nothing() {
    clock::go_virtual();
    let pod = Pod { stop_after: Some("30s"), lasts: 70, ..SHORT };
    let starts = || (0..16).map(|index| 8.0 + f64::from(index) * 0.5);
    let hang = |start: f64| move |now, _| if (start..start + 15.0).contains(&now) { Mood::Hung } else { Mood::Well };
    let mixed = join_all(starts().map(|start| pod.run(struggle(start, 15.0))));
    let (mixed, hung) = tokio::join!(mixed, join_all(starts().map(|start| pod.run(hang(start)))));
    mixed.iter().chain(&hung).for_each(Story::assert_undisturbed);
}

#[tokio::test]
async fn a_long_outage_stops_only_the_pod_that_opted_in_and_that_one_never_renews_again() {
    clock::go_virtual();
    let [opted_in, other] = [Some("30s"), None].map(|stop_after| Pod { stop_after, lasts: 90, ..SHORT });
    let (opted_in, other) = tokio::join!(opted_in.run(struggle(10.0, 60.0)), other.run(struggle(10.0, 60.0)));
    opted_in.assert_stopped_on_time(30.0);
    other.assert_undisturbed();
}

#[tokio::test]
async fn an_api_server_that_is_always_slow_stops_nothing() {
    clock::go_virtual();
    Pod { lasts: 60, ..SHORT }.run(from(4.0, Mood::Slow)).await.assert_undisturbed();
}

#[tokio::test]
async fn a_throttled_pod_keeps_its_connection_and_waits_as_long_as_it_is_asked_to() {
    clock::go_virtual();
    let story = Pod { stop_after: Some("60s"), lasts: 70, ..SHORT }.run(during(4.0..35.0, Mood::Throttled(2))).await;
    story.assert_undisturbed();
    let pauses = story.pauses(4.0..35.0);
    assert!(story.connections == 1 && pauses.len() > 4 && pauses.iter().all(|pause| *pause >= 2.0), "{story:?}");
}

#[tokio::test]
async fn a_retry_after_that_would_outlast_the_permit_is_cut_short() {
    clock::go_virtual();
    let story = SHORT.run(during(4.0..9.0, Mood::Throttled(3600))).await;
    story.assert_undisturbed();
    assert_eq!(story.pauses(4.0..9.0), [0.0; 0], "{story:?}");
}

#[tokio::test]
async fn pods_that_fail_together_do_not_come_back_together() {
    clock::go_virtual();
    for story in join_all([Mood::Unavailable, Mood::Throttled(1)].map(|mood| {
        let pod = &Pod { stop_after: Some("20s"), ..SHORT };
        join_all([0, 1].map(|_| pod.run(from(4.0, mood))))
    }))
    .await
    {
        let [one, other] = [0, 1].map(|index| story[index].pauses(6.0..15.0));
        assert!(one.len() > 3 && one != other, "{one:?} {other:?}");
    }
}

#[tokio::test]
async fn a_pod_that_loses_the_api_server_during_a_slow_pull_starts_once_it_is_back() {
    clock::go_virtual();
    // As under a mesh: an init container redirects all traffic, and the proxy comes after the task's container.
    let story = Pod { pull: 100, lasts: 220, ..SHORT }.run(during(1.0..200.0, Mood::Hung)).await;
    story.assert_undisturbed();
    assert!(story.started[0] > 200.0 && story.renewals[0] >= 200.0, "{story:?}");
}

/// What a follower hears in 20 s from a server that lists `directive`, and the story of its requests.
async fn follow(directive: Value, mood: Mood) -> (Vec<Event>, Story) {
    let story = Arc::new(Mutex::new(Story::default()));
    let item = json!({"metadata": {"name": "test"}, "status": {"phase": "Unheard", "directive": directive}});
    let list = json!({"metadata": {"resourceVersion": "1"}, "items": [item]});
    let connect = || {
        let (story, list) = (story.clone(), list.clone());
        story.lock().connections += 1;
        let service = tower::service_fn(move |request: Request<Body>| {
            story.lock().requests.push(seconds());
            let response = respond(mood, if mood == Mood::Well { 200 } else { 429 }, &list);
            async move {
                if request.uri().to_string().contains("watch=true") {
                    std::future::pending::<()>().await;
                }
                Ok::<_, Infallible>(response)
            }
        });
        std::future::ready(Ok(kube::Client::new(service, "default")))
    };
    let (tell, mut events) = mpsc::unbounded_channel();
    let follower = directives::Follower::new(arguments(Path::new("")), &plan_with(None), tell);
    tokio::time::timeout(Duration::from_secs(20), follower.follow(connect)).await.unwrap_err();
    (std::iter::from_fn(|| events.try_recv().ok()).collect(), std::mem::take(&mut story.lock()))
}

#[tokio::test]
async fn a_stop_arrives_beside_settings_of_a_kind_that_this_build_does_not_know() {
    clock::go_virtual();
    let settings = json!({"app": {"restart": {"mode": "Backoff"}, "checks": [{"name": "up", "probe": {"quic": {}}}]}});
    let (events, story) = follow(json!({"podUID": "pod", "stop": true, "settings": settings}), Mood::Well).await;
    assert!(matches!(&events[..], [Event::Directive(directive)] if directive.stop), "{events:?}");
    assert_eq!(story.requests.len(), 2, "one list and one watch");
}

#[tokio::test]
async fn a_throttled_watch_keeps_its_connection_and_waits_as_long_as_it_is_asked_to() {
    clock::go_virtual();
    let (_, story) = follow(json!({}), Mood::Throttled(3)).await;
    let pauses = story.pauses(0.0..20.0);
    assert!(story.connections == 1 && pauses.len() > 2 && pauses.iter().all(|pause| *pause >= 3.0), "{story:?}");
}
