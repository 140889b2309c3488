//! Keeps the result of every gate that an Allocation waits for up to date.
//!
//! ```text
//! target ─► discovery of its kind ─► access review, if it is outside the namespace ─► watch ─► result
//! ```
//!
//! [`index`] decides which of these jobs are needed and what their results mean. This module runs each as a task of its
//! own, shared by all who need it, so that one that fails delays no other. No object is kept, only results.

mod config;
mod cycles;
mod index;
mod jobs;
mod queries;
mod quota;
mod requests;
mod watch;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::AbortHandle;

pub use self::config::Config;
use self::index::{Effect, GateIndex, IndexAccess};
use self::jobs::Job;
use self::quota::{MOST_GATES, MOST_SCOPES, Quota};
use self::requests::ReviewLimits;
use crate::api::{Target, ValidatedSpec};
use crate::base::rest::Key;
use crate::controller::runtime::watch::LargeReads;
use crate::kstatus::GateResult;

/// The gates of all Allocations. No method blocks. Dropping it ends every watch.
pub struct Gates(Arc<Shared>);

struct Shared {
    client: kube::Client,
    runtime: Handle,
    wake: Arc<dyn Fn(&Key) + Send + Sync>,
    review_limits: Arc<ReviewLimits>,
    large_reads: LargeReads,
    state: Mutex<State>,
}

struct State {
    index: GateIndex,
    quota: Quota,
    running: BTreeMap<Job, RunningJob>,
}

/// The task that does a job. Dropping it stops the task.
struct RunningJob {
    task: AbortHandle,
    /// Tells a watch that it has new queries.
    new_queries: Arc<Notify>,
}

impl Drop for RunningJob {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Gates {
    /// Starts with no gates, on the current runtime. `wake` is called, with no lock held, when a waiter's results
    /// change.
    pub fn new(client: kube::Client, config: Config, wake: Arc<dyn Fn(&Key) + Send + Sync>) -> Self {
        let state =
            Mutex::new(State { index: GateIndex::new(config), quota: Quota::default(), running: BTreeMap::new() });
        let review_limits = Arc::new(ReviewLimits::new());
        Self(Arc::new(Shared {
            client,
            runtime: Handle::current(),
            wake,
            review_limits,
            large_reads: LargeReads::default(),
            state,
        }))
    }

    /// Declares the whole set that this Allocation now waits for. An empty one releases everything.
    pub fn want(&self, waiter: &Key, service_account: &str, targets: &[Target]) {
        let mut state = self.0.state.lock();
        let admitted = state.quota.want(waiter, targets);
        let watched = if state.quota.is_deferred(waiter) { &[] } else { targets };
        state.index.want(waiter, service_account, watched);
        self.0.carry_out(state);
        for other in &admitted {
            (self.0.wake)(other);
        }
    }

    /// Whether the waiter's namespace has no room for its gates. It is woken once there is, and must then want them
    /// again.
    pub fn is_deferred(&self, waiter: &Key) -> bool {
        self.0.state.lock().quota.is_deferred(waiter)
    }

    /// The latest result of each wanted target. One whose watch has not synced is absent.
    pub fn gate_results(&self, waiter: &Key) -> BTreeMap<Target, GateResult> {
        self.0.state.lock().index.gate_results(waiter)
    }
}

/// The results to show for the gates of a deferred Allocation.
pub fn deferred_results(spec: &ValidatedSpec) -> BTreeMap<Target, GateResult> {
    let why = GateResult::closed(format!(
        "is not watched until other gates open: a namespace may have {MOST_GATES} waiting, on {MOST_SCOPES} pairs of a \
         kind and a namespace"
    ));
    let gates = spec.gates.iter().chain(spec.tasks.iter().flat_map(|task| &task.gates));
    gates.map(|gate| (gate.target.clone(), why.clone())).collect()
}

impl Shared {
    /// Starts and stops the jobs that the index has asked for, then unlocks and wakes waiters.
    fn carry_out(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let (effects, woken) = state.index.take_effects();
        for effect in effects {
            match effect {
                Effect::Start(job) => {
                    let running = self.start(job.clone());
                    state.running.insert(job, running);
                }
                Effect::Stop(job) => drop(state.running.remove(&job)),
                Effect::NewQuery(job) => {
                    if let Some(running) = state.running.get(&job) {
                        running.new_queries.notify_one();
                    }
                }
            }
        }
        drop(state);
        for waiter in &woken {
            (self.wake)(waiter);
        }
    }

    fn start(self: &Arc<Self>, job: Job) -> RunningJob {
        let new_queries = Arc::new(Notify::new());
        let handle = JobHandle { shared: Arc::downgrade(self), job: job.clone(), new_queries: new_queries.clone() };
        let client = self.client.clone();
        let task = match job {
            Job::Discover(kind) => self.runtime.spawn(requests::keep_discovering(client, kind, handle)),
            Job::Review(review) => {
                self.runtime.spawn(requests::keep_reviewing(client, review, self.review_limits.clone(), handle))
            }
            Job::Watch(scope) => self.runtime.spawn(watch::keep_watching(
                client,
                self.large_reads.clone(),
                scope,
                new_queries.clone(),
                handle,
            )),
        };
        RunningJob { task: task.abort_handle(), new_queries }
    }
}

/// A running job's access to the index.
struct JobHandle {
    shared: Weak<Shared>,
    job: Job,
    /// That of its [`RunningJob`]. Its address tells this task from a successor with the same job.
    new_queries: Arc<Notify>,
}

impl IndexAccess for JobHandle {
    /// Does nothing once the job has been stopped, since an abort takes effect only at the next await.
    fn with_index<T: Default>(&self, act: impl FnOnce(&mut GateIndex) -> T) -> T {
        let Some(shared) = self.shared.upgrade() else { return T::default() };
        let mut state = shared.state.lock();
        if !state.running.get(&self.job).is_some_and(|running| Arc::ptr_eq(&running.new_queries, &self.new_queries)) {
            return T::default();
        }
        let result = act(&mut state.index);
        shared.carry_out(state);
        result
    }
}
