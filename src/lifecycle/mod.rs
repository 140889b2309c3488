//! The lifecycle of one pod's tasks: stages, `after`, restarts, checks and kill waves. Pure.
//!
//! The caller feeds in what has happened, then calls [`Lifecycle::advance`], saves [`Lifecycle::state`], and only
//! then sends each shim its [`Lifecycle::order`]. A supervisor that crashes anywhere in that cycle comes back
//! through [`Lifecycle::restore`] and carries on.

mod attempts;
mod checks;
mod inputs;
mod observer;
mod outputs;
mod stage;
mod starting;
mod stopping;
mod task;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::checks::ProbeRequest;
use self::stage::Stage;
use self::task::{Link, Task};
use crate::base::{Deadlines, Moment, Now};
use crate::fence::Permit;
use crate::protocol::{Plan, PodEnding, RestartAnswer, Settings, TaskPlan};

#[derive(Clone, Debug)]
pub struct Lifecycle {
    /// With edits applied.
    plan: Plan,
    state: State,
    next_probe_id: u64,
}

/// Everything that must survive a crash of the supervisor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    stage: Stage,
    /// In the order of the plan.
    tasks: Vec<Task>,
    permit: Option<Permit>,
    /// What began the stop.
    cause: Option<PodEnding>,
    terminating: bool,
    abandoned: bool,
    unconfirmed: bool,
    restart: Option<RestartAnswer>,
    edits: BTreeMap<String, Settings>,
    open_gates: BTreeSet<String>,
    failed_gates: BTreeMap<String, String>,
    dead_containers: BTreeMap<String, String>,
    new_lease: String,
}

/// A part of the state that dies with the supervisor, so a change in it is no reason to save.
#[derive(Clone, Debug, Default)]
struct Unsaved<T>(T);

impl<T> PartialEq for Unsaved<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// What [`Lifecycle::advance`] asks for, besides orders.
#[derive(Debug)]
pub struct Agenda {
    pub probes: Vec<ProbeRequest>,
    /// Advance again by then, even if nothing happens.
    pub wake_at: Option<Moment>,
}

impl Lifecycle {
    pub fn new(plan: Plan, now: Now) -> Self {
        let state = State {
            stage: Stage::Init,
            tasks: plan.tasks.iter().map(|task| Task::new(task, now.moment)).collect(),
            permit: plan.disconnect.map(Permit::deferred),
            cause: None,
            terminating: false,
            abandoned: false,
            unconfirmed: false,
            restart: None,
            edits: BTreeMap::new(),
            open_gates: BTreeSet::new(),
            failed_gates: BTreeMap::new(),
            dead_containers: BTreeMap::new(),
            new_lease: String::new(),
        };
        // Ids start from the clock, so that an answer meant for an earlier supervisor matches none.
        Self { plan, state, next_probe_id: now.moment.0 }
    }

    /// Carries on from `state`, or stops the pod if that is not this plan's.
    pub fn restore(mut plan: Plan, mut state: State, now: Now) -> Self {
        if !plan.tasks.iter().map(|task| &task.name).eq(state.tasks.iter().map(|task| &task.status.name)) {
            return Self::without_state(plan, "the supervisor's saved state is for other tasks", now);
        }
        for (plan, task) in plan.tasks.iter_mut().zip(&mut state.tasks) {
            if let Some(settings) = state.edits.get(&plan.name) {
                plan.settings = settings.clone();
            }
            if task.instance.is_some() {
                task.link.0 = Link::expected(now.moment);
            }
        }
        Self { plan, state, next_probe_id: now.moment.0 }
    }

    /// For a supervisor that had state and cannot use it. Whatever its shims still run is stopped; nothing starts.
    pub fn without_state(plan: Plan, why: &str, now: Now) -> Self {
        let mut lifecycle = Self::new(plan, now);
        lifecycle.resync_shims(why, now);
        lifecycle
    }

    fn resync_shims(&mut self, why: &str, now: Now) {
        self.abandon(why, now);
        // Tasks may be running, and their stop needs time.
        self.state.permit.iter_mut().for_each(|permit| permit.ask(now.moment));
        for task in self.state.tasks.iter_mut().filter(|task| task.link.0 == Link::NeverSeen) {
            task.link.0 = Link::expected(now.moment);
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn advance(&mut self, now: Now) -> Agenda {
        let mut deadlines = Deadlines::new(now);
        self.watch_permit(&mut deadlines);
        self.give_up_on_silent_shims(&mut deadlines);
        if self.awaits_resync() {
            return Agenda { probes: Vec::new(), wake_at: deadlines.next() };
        }
        let probes = self.begin_tries(&mut deadlines);
        loop {
            self.judge_checks(now);
            self.advance_timers(&mut deadlines);
            self.notice_natural_end();
            self.kill_in_waves(now);
            // Again, for the stops that have just begun.
            self.advance_timers(&mut deadlines);
            self.advance_stage();
            if !self.start_tasks(&mut deadlines) {
                break;
            }
        }
        self.judge_checks(now);
        let probes = probes.into_iter().chain(self.begin_tries(&mut deadlines)).collect();
        Agenda { probes, wake_at: deadlines.next() }
    }

    /// With the state lost, only the shims know what runs, and the waves must wait to hear from all of them.
    fn awaits_resync(&self) -> bool {
        self.state.abandoned && self.state.tasks.iter().any(|task| matches!(task.link.0, Link::Expected { .. }))
    }

    fn advance_timers(&mut self, deadlines: &mut Deadlines) {
        self.tasks_mut().for_each(|(plan, task)| task.advance_timers(plan, deadlines));
    }

    fn tasks(&self) -> impl Iterator<Item = (&TaskPlan, &Task)> {
        self.plan.tasks.iter().zip(&self.state.tasks)
    }

    fn tasks_mut(&mut self) -> impl Iterator<Item = (&TaskPlan, &mut Task)> {
        self.plan.tasks.iter().zip(&mut self.state.tasks)
    }
}
