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
use crate::shim::{Effect, Machine};
use crate::wire::{Alarm, FromShim, Moment, RENEWAL_ANNOTATION, RunEnd, ToShim, Verdict, encode_line};
use crate::{api, clock, plan};

/// The shim is polled, since a paused clock does not wait for a socket.
const POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
enum Mood {
    Well,
    /// Takes 3 s over every request.
    Slow,
    Unavailable,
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
    requests: u32,
    version: u32,
    counter: String,
    /// Of those that were answered.
    renewals: Vec<f64>,
    started: Vec<f64>,
    signalled: Option<f64>,
    killed: Option<f64>,
    verdict: Option<Verdict>,
}

fn seconds() -> f64 {
    clock::moment().since(Moment(0)).as_secs_f64()
}

async fn serve(request: Request<Body>, mood: Mood, story: &Mutex<Story>) -> (u16, Value) {
    let failure = |code: u16, reason| (code, json!({"status": "Failure", "code": code, "reason": reason}));
    match mood {
        Mood::Unavailable => return failure(503, "ServiceUnavailable"),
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

/// Its task ignores every signal but SIGKILL.
async fn be_the_shim(socket: &Path, story: &Mutex<Story>) {
    sleep(POLL).await;
    let mut stream = BufReader::new(UnixStream::connect(socket).unwrap());
    stream.get_ref().set_nonblocking(true).unwrap();
    let (mut shim, mut told, mut line) = (Machine::new("app", 1), None, String::new());
    loop {
        while stream.read_line(&mut line).is_ok() {
            if let ToShim::Order(order) = serde_json::from_str(&std::mem::take(&mut line)).unwrap() {
                shim.obey(*order, clock::moment());
            }
        }
        match shim.next(&mut Alarm::new(clock::now())) {
            Some(Effect::Spawn(_)) => story.lock().started.push(seconds()),
            Some(Effect::Signal(_)) => story.lock().signalled = Some(seconds()),
            Some(Effect::KillAll) => {
                story.lock().killed = Some(seconds());
                shim.ended(RunEnd::Exited { code: 137, oom: false });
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
    lasts: u64,
}

impl Pod {
    /// `mood` is given the time and the number of the request.
    async fn run(&self, mood: impl Fn(f64, u32) -> Mood + Clone + Send + 'static) -> Story {
        let disconnect = self.stop_after.map(|span| json!({"stopAfter": span, "grace": "3s"}));
        let task = json!({"name": "app", "image": "image", "command": ["program"], "killTimeout": "300s"});
        let plan = plan::plan(&api::check("test", &json!({"disconnect": disconnect, "tasks": [task]})).unwrap());
        let (folder, story) = (tempfile::tempdir().unwrap(), Arc::new(Mutex::new(Story::default())));
        let args = arguments(folder.path());
        let connect = || {
            let (story, mood) = (story.clone(), mood.clone());
            let service = tower::service_fn(move |request| {
                story.lock().requests += 1;
                let (mood, story) = (mood(seconds(), story.lock().requests), story.clone());
                async move {
                    let (code, body) = serve(request, mood, &story).await;
                    let body = Body::from(body.to_string().into_bytes());
                    Ok::<_, Infallible>(Response::builder().status(code).body(body).unwrap())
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
        let parts = futures::future::join4(supervise, renew, pester, be_the_shim(&args.socket, &story));
        tokio::time::timeout(Duration::from_secs(self.lasts), Box::pin(parts)).await.unwrap_err();
        let verdict = bulletins.borrow().report.ending.as_ref().map(|ending| ending.verdict);
        Story { verdict, ..std::mem::take(&mut story.lock()) }
    }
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
        assert_eq!((self.started.len(), self.verdict), (1, Some(Verdict::Disconnected)), "{self:?}");
    }

    #[track_caller]
    fn assert_undisturbed(&self) {
        assert_eq!((self.started.len(), self.signalled, self.killed, self.verdict), (1, None, None, None), "{self:?}");
    }
}

const SHORT: Pod = Pod { stop_after: Some("10s"), is_busy: false, lasts: 25 };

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
    let pod = Pod { stop_after: Some("30s"), is_busy: false, lasts: 70 };
    let starts = || (0..16).map(|index| 8.0 + f64::from(index) * 0.5);
    let hang = |start: f64| move |now, _| if (start..start + 15.0).contains(&now) { Mood::Hung } else { Mood::Well };
    let mixed = join_all(starts().map(|start| pod.run(struggle(start, 15.0))));
    let (mixed, hung) = tokio::join!(mixed, join_all(starts().map(|start| pod.run(hang(start)))));
    mixed.iter().chain(&hung).for_each(Story::assert_undisturbed);
}

#[tokio::test]
async fn a_long_outage_stops_only_the_pod_that_opted_in_and_that_one_never_renews_again() {
    clock::go_virtual();
    let [opted_in, other] = [Some("30s"), None].map(|stop_after| Pod { stop_after, is_busy: false, lasts: 90 });
    let (opted_in, other) = tokio::join!(opted_in.run(struggle(10.0, 60.0)), other.run(struggle(10.0, 60.0)));
    opted_in.assert_stopped_on_time(30.0);
    other.assert_undisturbed();
}

#[tokio::test]
async fn an_api_server_that_is_always_slow_stops_nothing() {
    clock::go_virtual();
    Pod { lasts: 60, ..SHORT }.run(from(4.0, Mood::Slow)).await.assert_undisturbed();
}
