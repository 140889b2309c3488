//! Keeps a live judgement of every object that an Allocation waits for.
//!
//! ```text
//! target ─► discovery of its kind ─► access review, if it is outside the namespace ─► watch ─► judgement
//! ```
//!
//! [`board`] decides which of these jobs are needed and what their results mean. This module runs each as a task of its
//! own, shared by all who need it, so that one that fails delays no other. No object is kept, only judgements.

mod board;
mod cycles;
mod jobs;
mod questions;
mod quota;
mod requests;
mod watch;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore};
use tokio::task::AbortHandle;

use self::board::{Board, Effect};
use self::jobs::Job;
use self::quota::{MOST_GATES, MOST_PLACES, Quota};
use crate::api::{Target, ValidatedSpec};
use crate::base::rest::Key;
use crate::controller::runtime::watch::Ration;
use crate::kstatus::GateResult;

const REVIEWS_AT_ONCE: usize = 16;
const REVIEWS_AT_ONCE_FOR_A_NAMESPACE: usize = 4;

#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The kinds that may be watched, such as `apps/deployments` or `/pods`.
    pub kinds: Vec<String>,
    /// The namespaces that may be watched. Empty means all.
    pub namespaces: Vec<String>,
}

/// No method blocks. Dropping it ends every watch.
pub struct Gates(Arc<Shared>);

struct Shared {
    client: kube::Client,
    runtime: Handle,
    wake: Arc<dyn Fn(&Key) + Send + Sync>,
    reviews: Arc<Semaphore>,
    ration: Ration,
    state: Mutex<State>,
}

struct State {
    board: Board,
    quota: Quota,
    running: BTreeMap<Job, Running>,
    /// By the namespace of the gates that need them.
    reviews: BTreeMap<String, Weak<Semaphore>>,
}

struct Running {
    task: AbortHandle,
    asked: Arc<Notify>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Gates {
    /// Must be called on a runtime. `wake` is called, with no lock held, whenever a waiter's judgements change.
    pub fn new(client: kube::Client, config: Config, wake: Arc<dyn Fn(&Key) + Send + Sync>) -> Self {
        let (running, reviews) = Default::default();
        let state = Mutex::new(State { board: Board::new(config), quota: Quota::default(), running, reviews });
        let reviews = Arc::new(Semaphore::new(REVIEWS_AT_ONCE));
        Self(Arc::new(Shared { client, runtime: Handle::current(), wake, reviews, ration: Ration::default(), state }))
    }

    /// Declares the whole set that this Allocation now waits for. An empty one releases everything.
    pub fn want(&self, waiter: &Key, service_account: &str, targets: &[Target]) {
        let mut state = self.0.state.lock();
        let admitted = state.quota.ask(waiter, targets);
        let watched = if state.quota.is_deferred(waiter) { &[] } else { targets };
        state.board.want(waiter, service_account, watched);
        self.0.carry_out(state);
        admitted.iter().for_each(|waiter| (self.0.wake)(waiter));
    }

    /// Whether its namespace has no room for its gates. It is woken once there is, and must then want them again.
    pub fn is_deferred(&self, waiter: &Key) -> bool {
        self.0.state.lock().quota.is_deferred(waiter)
    }

    /// The latest judgement of each wanted target. One whose watch has not synced is absent.
    pub fn gate_results(&self, waiter: &Key) -> BTreeMap<Target, GateResult> {
        self.0.state.lock().board.gate_results(waiter)
    }
}

/// What the gates of a deferred Allocation read.
pub fn deferred_results(spec: &ValidatedSpec) -> BTreeMap<Target, GateResult> {
    let why = GateResult::closed(format!(
        "is not watched until other gates open: a namespace may have {MOST_GATES} waiting, on {MOST_PLACES} pairs of a \
         kind and a namespace"
    ));
    let gates = spec.gates.iter().chain(spec.tasks.iter().flat_map(|task| &task.gates));
    gates.map(|gate| (gate.target.clone(), why.clone())).collect()
}

impl State {
    fn turns_at_reviews(&mut self, namespace: &str) -> Arc<Semaphore> {
        self.reviews.get(namespace).and_then(Weak::upgrade).unwrap_or_else(|| {
            let turns = Arc::new(Semaphore::new(REVIEWS_AT_ONCE_FOR_A_NAMESPACE));
            self.reviews.retain(|_, turns| turns.strong_count() > 0);
            self.reviews.insert(namespace.to_owned(), Arc::downgrade(&turns));
            turns
        })
    }
}

impl Shared {
    fn carry_out(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let (effects, woken) = state.board.take_effects();
        for effect in effects {
            match effect {
                Effect::Start(job) => {
                    let running = self.start(job.clone(), &mut state);
                    state.running.insert(job, running);
                }
                Effect::Stop(job) => drop(state.running.remove(&job)),
                Effect::Ask(job) => state.running.get(&job).into_iter().for_each(|it| it.asked.notify_one()),
            }
        }
        drop(state);
        woken.iter().for_each(|waiter| (self.wake)(waiter));
    }

    fn start(self: &Arc<Self>, job: Job, state: &mut State) -> Running {
        let asked = Arc::new(Notify::new());
        let link = Link { shared: Arc::downgrade(self), job: job.clone(), asked: asked.clone() };
        let client = self.client.clone();
        let task = match job {
            Job::Discover(kind) => self.runtime.spawn(requests::keep_discovering(client, kind, link)),
            Job::Review(review) => {
                let turns = [state.turns_at_reviews(&review.account_namespace), self.reviews.clone()];
                self.runtime.spawn(requests::keep_reviewing(client, review, turns, link))
            }
            Job::Watch(source) => self.runtime.spawn(watch::keep_watching(client, self.ration.clone(), source, link)),
        };
        Running { task: task.abort_handle(), asked }
    }
}

/// A task's way back to the board.
struct Link {
    shared: Weak<Shared>,
    job: Job,
    /// Notified when a watch has new questions. It also tells this task from a successor with the same job.
    asked: Arc<Notify>,
}

impl Link {
    /// Does nothing once the job has been stopped, since an abort takes effect only at the next await.
    fn with_board<T: Default>(&self, act: impl FnOnce(&mut Board) -> T) -> T {
        let Some(shared) = self.shared.upgrade() else { return T::default() };
        let mut state = shared.state.lock();
        if !state.running.get(&self.job).is_some_and(|running| Arc::ptr_eq(&running.asked, &self.asked)) {
            return T::default();
        }
        let result = act(&mut state.board);
        shared.carry_out(state);
        result
    }
}
