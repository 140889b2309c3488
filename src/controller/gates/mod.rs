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
use super::Key;
use crate::api::Target;
use crate::readiness::Judgement;

const REVIEWS_AT_ONCE: usize = 16;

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
    state: Mutex<State>,
}

struct State {
    board: Board,
    running: BTreeMap<Job, Running>,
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
        let state = Mutex::new(State { board: Board::new(config), running: BTreeMap::new() });
        let reviews = Arc::new(Semaphore::new(REVIEWS_AT_ONCE));
        Self(Arc::new(Shared { client, runtime: Handle::current(), wake, reviews, state }))
    }

    /// Declares the whole set that this Allocation now waits for. An empty one releases everything.
    pub fn want(&self, waiter: &Key, service_account: &str, targets: &[Target]) {
        let mut state = self.0.state.lock();
        state.board.want(waiter, service_account, targets);
        self.0.carry_out(state);
    }

    /// The latest judgement of each wanted target. One whose watch has not synced is absent.
    pub fn judgements(&self, waiter: &Key) -> BTreeMap<Target, Judgement> {
        self.0.state.lock().board.judgements(waiter)
    }
}

impl Shared {
    fn carry_out(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let (effects, woken) = state.board.take_effects();
        for effect in effects {
            match effect {
                Effect::Start(job) => drop(state.running.insert(job.clone(), self.start(job))),
                Effect::Stop(job) => drop(state.running.remove(&job)),
                Effect::Ask(job) => state.running.get(&job).into_iter().for_each(|it| it.asked.notify_one()),
            }
        }
        drop(state);
        woken.iter().for_each(|waiter| (self.wake)(waiter));
    }

    fn start(self: &Arc<Self>, job: Job) -> Running {
        let asked = Arc::new(Notify::new());
        let link = Link { shared: Arc::downgrade(self), job: job.clone(), asked: asked.clone() };
        let client = self.client.clone();
        let task = match job {
            Job::Discover(kind) => self.runtime.spawn(requests::keep_discovering(client, kind, link)),
            Job::Review(review) => {
                self.runtime.spawn(requests::keep_reviewing(client, review, self.reviews.clone(), link))
            }
            Job::Watch(source) => self.runtime.spawn(watch::keep_watching(client, source, link)),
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
