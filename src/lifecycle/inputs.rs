//! What shims, the controller and the heartbeat tell the lifecycle.

use super::Lifecycle;
use super::stage::{Progress, Stage};
use super::task::{Link, Round, Step, Task, Why};
use crate::base::{Deadlines, Millis, Moment, Now};
use crate::fence::Permit;
use crate::protocol::{Directive, ExecutionOutcome, PodOutcome, RestartAnswer, RestartRequest, ShimState, TaskRole};

const STATE_LOST: &str = "the supervisor's saved state was lost";

/// Whether the shim has obeyed a start or a stop that the state knows nothing of.
fn is_ahead_of(shim: &ShimState, task: &Task) -> bool {
    let was_stopped = shim.signalled && matches!(shim.end, Some(ExecutionOutcome::Exited { .. }));
    shim.run > task.run || (shim.run == task.run && was_stopped && task.step == Step::Launched { stop: None })
}

impl Lifecycle {
    pub fn task_index(&self, name: &str) -> Option<usize> {
        self.plan.tasks.iter().position(|task| task.name == name)
    }

    pub fn shim_spoke(&mut self, index: usize, shim: &ShimState, now: Now) {
        if shim.terminating {
            self.terminate();
        }
        if shim.fenced {
            self.lease_lost();
        }
        if self.state.tasks[index].instance.is_some_and(|known| known != shim.instance) {
            self.shim_died(index, now);
        }
        let is_ahead = is_ahead_of(shim, &self.state.tasks[index]);
        if is_ahead {
            self.resync_shims(STATE_LOST, now);
        }
        let (plan, task) = (&self.plan.tasks[index], &mut self.state.tasks[index]);
        (task.instance, task.link.0) = (Some(shim.instance), Link::Connected);
        if is_ahead {
            // Take the run over only to stop it in its turn.
            task.wait(None);
            (task.run, task.step) = (shim.run, Step::Launched { stop: None });
            if shim.end.is_some() {
                task.stop(Why::Kill, Millis(0), STATE_LOST, now);
            }
        }
        // Only a restart of all tasks, which holds the stage at Init, repeats work that was done before it could land.
        let is_done = !shim.signalled && matches!(shim.end, Some(ExecutionOutcome::Exited { code: 0, .. }));
        if is_done
            && shim.run == task.run
            && plan.role.is_meant_to_end(self.plan.kind)
            && self.state.stage != Stage::Init
        {
            task.call_off_restart();
        }
        match &shim.end {
            _ if shim.run != task.run => {}
            Some(end) => task.end_run(Some(end), plan, self.plan.kind, now),
            None if task.progress() == Progress::Starting => task.confirm(now),
            None => {}
        }
    }

    /// A shim never hangs up while it lives, and its task dies with it.
    pub fn shim_died(&mut self, index: usize, now: Now) {
        let (plan, task) = (&self.plan.tasks[index], &mut self.state.tasks[index]);
        task.link.0 = Link::Dead;
        // A starved shim ends its container at the hard deadline, and hangs up before the rest of it has died.
        self.state.unconfirmed |= task.is_launched() && self.state.permit.as_ref().is_some_and(Permit::has_lapsed);
        let mut plan = plan.clone();
        if !self.plan.shims_return {
            plan.settings.restart.attempts = 0;
        }
        task.end_run(None, &plan, self.plan.kind, now);
    }

    /// The instances of the shims that have yet to reconnect, and are waited for as long as they live.
    pub fn silent_shims(&self) -> Vec<u64> {
        if self.state.abandoned {
            return Vec::new();
        }
        let silent = self.state.tasks.iter().filter(|task| matches!(task.link.0, Link::Expected { .. }));
        silent.filter_map(|task| task.instance).collect()
    }

    /// Goes on waiting for each shim that has yet to reconnect, and whose instance `lives`. It may be starved.
    pub fn wait_for_living_shims(&mut self, lives: impl Fn(u64) -> bool, now: Now) {
        // With its state abandoned, the pod stops nothing until it has heard from every shim or given up.
        for task in self.state.tasks.iter_mut().filter(|_| !self.state.abandoned) {
            if matches!(task.link.0, Link::Expected { .. }) && task.instance.is_some_and(&lives) {
                task.link.0 = Link::expected(now.moment);
            }
        }
    }

    pub(super) fn give_up_on_silent_shims(&mut self, deadlines: &mut Deadlines) {
        for index in 0..self.state.tasks.len() {
            let task = &mut self.state.tasks[index];
            if task.link.0.is_overdue(deadlines) {
                self.state.unconfirmed |= task.is_launched();
                self.shim_died(index, deadlines.now);
            }
        }
    }

    /// The supervisor itself was told to end. The kubelet does that last, so the pod is over if no shim is left.
    pub fn supervisor_signalled(&mut self, now: Now) {
        if self.state.tasks.iter().all(|task| matches!(task.link.0, Link::NeverSeen | Link::Dead)) {
            self.terminate();
            (0..self.state.tasks.len()).for_each(|index| self.shim_died(index, now));
        }
    }

    pub fn renewed(&mut self, sent_at: Moment, now: Now) {
        if let Some(permit) = &mut self.state.permit {
            permit.renew(sent_at, now.moment);
        }
    }

    /// The API server has stored a report.
    pub fn reported(&mut self) {
        self.state.permit.iter_mut().for_each(Permit::note_reached);
    }

    /// Without heartbeats, a lost Lease only means that reports go nowhere.
    pub fn lease_lost(&mut self) {
        if let Some(permit) = &mut self.state.permit {
            permit.revoke();
            self.stop(PodOutcome::Disconnected, "the pod no longer holds its Lease");
        }
    }

    pub fn obey(&mut self, directive: &Directive, now: Now) {
        if directive.stop {
            self.stop(PodOutcome::Stopped, "a stop was requested");
        }
        self.edit(&directive.settings, now);
        self.state.new_lease.clone_from(&directive.new_lease);
        self.state.open_gates.extend(directive.open_gates.iter().cloned());
        self.state.failed_gates.extend(directive.failed_gates.clone());
        self.state.dead_containers.extend(directive.dead_containers.clone());
        if let Some(request) = &directive.restart
            && self.state.restart.as_ref().is_none_or(|answer| answer.id != request.id)
        {
            // A failure that is not yet acted on must not be restarted away.
            self.notice_natural_end();
            let refusal = self.restart(request, now).err();
            self.state.restart = Some(RestartAnswer { id: request.id.clone(), refusal });
        }
    }

    fn restart(&mut self, request: &RestartRequest, now: Now) -> Result<(), String> {
        if self.state.cause.is_some() {
            return Err("the pod is stopping".into());
        }
        let is_chosen = |name: &str| request.task.as_deref().is_none_or(|chosen| chosen == name);
        if !request.all_tasks && !self.tasks().any(|(plan, task)| is_chosen(&plan.name) && task.is_launched()) {
            return Err(request.task.as_ref().map_or("no task is running".into(), |it| format!("{it} is not running")));
        }
        for (plan, task) in self.tasks_mut().filter(|(plan, _)| is_chosen(&plan.name)) {
            task.stop(Why::Restart, Millis(0), "a restart was requested", now);
            if request.all_tasks && plan.role != TaskRole::Poststop && task.step == Step::Over {
                task.restart(Millis(0), "on request", now);
            }
        }
        if request.all_tasks {
            self.state.stage = Stage::Init;
            // Every task gets its full timeout again; one that ran out meanwhile would fail the replay.
            self.state.tasks.iter_mut().for_each(|task| task.round.times_out_at = None);
        }
        Ok(())
    }

    pub(super) fn advance_stage(&mut self) {
        let progress: Vec<_> = self.tasks().map(|(plan, task)| (plan.role, task.progress())).collect();
        let stage = self.state.stage.advance(&progress);
        if self.state.stage == Stage::Init && stage != Stage::Init {
            self.state.tasks.iter_mut().for_each(|task| task.round = Round::default());
        }
        self.state.stage = stage;
    }
}
