//! The lifecycle's inputs, and the order of the steps that follow from them.

use std::collections::BTreeSet;
use std::iter::zip;

use super::checks::{self, ProbeRequest};
use super::containers::{self, CONTAINER_RESTART};
use super::shim_presence::{ShimPresence, ShimSignal};
use super::stage::{Progress, Stage};
use super::starting::{self, PodFacts, StartOutcome};
use super::state::State;
use super::task::{Cycle, RESTART_REQUESTED, StopCause, TaskPhase};
use super::{hooks, orders, report, stopping};
use crate::base::{Deadlines, Millis, Moment, Now};
use crate::fence::{Permit, PermitRequest};
use crate::protocol::{
    Directive, ExecutionOutcome, Order, Outage, Plan, PodOutcome, ProbeResult, Report, RestartAnswer, RestartRequest,
    ShimState, TaskRole, WitnessSet,
};

const STATE_LOST: &str = "the supervisor's saved state was lost";

#[derive(Clone, Debug)]
pub struct Lifecycle {
    /// The plan, with edits applied.
    plan: Plan,
    state: State,
    next_probe_id: u64,
}

/// What [`Lifecycle::advance`] asks for, besides orders.
#[derive(Debug)]
pub struct Schedule {
    /// The probes to start now.
    pub probes: Vec<ProbeRequest>,
    /// When to advance again, even if nothing happens.
    pub wake_at: Option<Moment>,
}

impl Lifecycle {
    pub fn new(plan: Plan, now: Now) -> Self {
        // Ids start from the clock, so that an answer meant for an earlier supervisor matches none.
        Self { state: State::new(&plan, now.moment), plan, next_probe_id: now.moment.0 }
    }

    /// Carries on from `state`, or stops the pod if that is not this plan's.
    ///
    /// Tasks run on meanwhile. Executions are numbered and a shim starts each number once, so orders may be repeated.
    pub fn restore(mut plan: Plan, mut state: State, now: Now) -> Self {
        if !plan.tasks.iter().map(|task| &task.name).eq(state.tasks.iter().map(|task| &task.status.name)) {
            return Self::without_state(plan, "the supervisor's saved state is for other tasks", now);
        }
        for (plan, task) in zip(&mut plan.tasks, &mut state.tasks) {
            if let Some(settings) = state.edits.get(&plan.name) {
                plan.settings = settings.clone();
            }
            if task.instance.is_some() {
                task.shim.0 = ShimPresence::reconnecting(now.moment);
            }
        }
        Self { plan, state, next_probe_id: now.moment.0 }
    }

    /// The lifecycle of a supervisor whose state is unreadable, or from another boot or sandbox. It is abandoned.
    pub fn without_state(plan: Plan, why: &str, now: Now) -> Self {
        let mut lifecycle = Self::new(plan, now);
        lifecycle.resync_shims(why, now);
        lifecycle
    }

    /// Stops what runs and starts nothing, not even a poststop, since what has run is not known or cannot be kept.
    ///
    /// The pod counts as disrupted. Its final report proves nothing, since a later supervisor might find an older
    /// state and carry on.
    pub fn abandon(&mut self, message: &str, now: Now) {
        self.state.abandoned = true;
        self.state.unconfirmed = true;
        // A later supervisor might find an earlier set, so this one must name none.
        self.state.witnesses = None;
        self.state.stop(PodOutcome::Disrupted, message);
        for task in self.state.tasks.iter_mut().filter(|task| task.progress() == Progress::Starting) {
            task.stop(StopCause::Kill, Millis(0), message, now);
        }
    }

    /// Abandons the state, and waits for every shim to say what it runs.
    fn resync_shims(&mut self, why: &str, now: Now) {
        self.abandon(why, now);
        // Tasks may be running, and their stop needs time.
        if let Some(permit) = &mut self.state.permit {
            permit.ask(now.moment);
        }
        for task in self.state.tasks.iter_mut().filter(|task| task.shim.0 == ShimPresence::NeverSeen) {
            task.shim.0 = ShimPresence::reconnecting(now.moment);
        }
    }

    /// Takes the state that the shim of the task at `index` has sent.
    pub fn handle_shim_state(&mut self, index: usize, shim: &ShimState, now: Now) {
        // A container that the kubelet would not restart takes its pod with it.
        if shim.terminating && !self.plan.restarts_shims {
            self.terminate();
        }
        if shim.fenced {
            self.lease_lost();
        }
        if self.state.tasks[index].instance.is_some_and(|known| known != shim.instance) {
            self.shim_died(index, now);
        }
        if self.state.tasks[index].is_behind(shim) {
            self.resync_shims(STATE_LOST, now);
            self.state.tasks[index].adopt_execution(shim, STATE_LOST, now);
        }
        let (plan, task) = (&self.plan.tasks[index], &mut self.state.tasks[index]);
        task.instance = Some(shim.instance);
        task.shim.0 = ShimPresence::Connected;
        if shim.terminating {
            task.shim_signal.0.get_or_insert(ShimSignal { at: now.moment, is_alone: false });
        }
        if shim.execution != task.execution {
            return;
        }
        let Some(mut outcome) = shim.outcome.clone() else {
            if task.progress() == Progress::Starting {
                task.confirm_spawn(plan, now);
            }
            // A restart must not take a task out of its turn in the ordered stop.
            if let Some(change) = shim.change.filter(|_| self.state.cause.is_none() || plan.role == TaskRole::Poststop)
            {
                task.take_change(plan, change, now);
            }
            return;
        };
        // The shim had the kubelet's signal and no answer from us. Unless we get that signal too, the task is to go on.
        if let ExecutionOutcome::Halted { code } = outcome
            && shim.terminating
            && !shim.fenced
            && !self.state.terminating
        {
            task.stop(StopCause::Restart, Millis(0), CONTAINER_RESTART, now);
            outcome = ExecutionOutcome::Exited { code, oom: false };
        }
        // Only a restart of all tasks, which holds the stage at Init, repeats work that was done before it could land.
        let has_succeeded = !shim.signalled && matches!(outcome, ExecutionOutcome::Exited { code: 0, .. });
        if has_succeeded && plan.role.is_meant_to_end(self.plan.kind) && self.state.stage != Stage::Init {
            task.cancel_restart();
        }
        task.end_execution(Some(&outcome), plan, self.plan.kind, now);
    }

    /// Takes the death of a shim, and so of its task. A shim never hangs up while it lives.
    pub fn shim_died(&mut self, index: usize, now: Now) {
        // A starved shim ends its container at the hard deadline, and hangs up before the rest of it has died.
        self.state.unconfirmed |= self.state.tasks[index].is_launched() && self.state.has_permit_lapsed();
        let presence = if self.state.is_finished() { ShimPresence::Left } else { ShimPresence::Dead };
        let (mut plan, task) = (self.plan.tasks[index].clone(), &mut self.state.tasks[index]);
        if !self.plan.restarts_shims {
            plan.settings.restart.attempts = 0;
        }
        (task.shim.0, task.shim_signal.0) = (presence, None);
        task.end_execution(None, &plan, self.plan.kind, now);
    }

    /// The instances of the shims that have yet to reconnect, and that are waited for as long as they live.
    ///
    /// An abandoned pod has none: it stops nothing until it has heard from every shim or given up, so it must give up.
    pub fn reconnecting_shims(&self) -> Vec<u64> {
        if self.state.abandoned {
            return Vec::new();
        }
        self.state.tasks.iter().filter(|task| task.shim.0.is_reconnecting()).filter_map(|task| task.instance).collect()
    }

    /// Begins again the wait for those of [`Self::reconnecting_shims`] that are known to live. They may be starved.
    pub fn extend_wait_for_shims(&mut self, living: &[u64], now: Now) {
        for task in &mut self.state.tasks {
            if task.shim.0.is_reconnecting() && task.instance.is_some_and(|instance| living.contains(&instance)) {
                task.shim.0 = ShimPresence::reconnecting(now.moment);
            }
        }
    }

    /// Takes the supervisor's own SIGTERM, which means that the kubelet is ending the pod.
    pub fn supervisor_signalled(&mut self, now: Now) {
        self.terminate();
        // With no container there, no poststop need wait for one.
        if !self.is_any_shim_there() {
            for index in 0..self.state.tasks.len() {
                self.shim_died(index, now);
            }
        }
    }

    fn is_any_shim_there(&self) -> bool {
        self.state.tasks.iter().any(|task| task.shim.0 == ShimPresence::Connected || task.shim.0.is_reconnecting())
    }

    /// Notes that the kubelet is ending the pod, and begins the ordered stop.
    pub(super) fn terminate(&mut self) {
        self.state.terminating = true;
        self.state.stop(PodOutcome::Disrupted, "the pod is being terminated");
    }

    /// Takes the API server's confirmation of a renewal.
    pub fn renewed(&mut self, sent_at: Moment, now: Now) {
        if let Some(permit) = &mut self.state.permit {
            let outage = permit.outage(now.moment).map(|duration| Outage { ended_at: now.wall, duration });
            permit.renew(sent_at, now.moment);
            self.state.last_outage = outage.or(self.state.last_outage);
        }
    }

    /// Takes a yes from every one of its witnesses, to questions of `asked_at` or later.
    pub fn vouched(&mut self, asked_at: Moment, now: Now) {
        if let Some(permit) = &mut self.state.permit {
            permit.vouch(asked_at, now.moment);
        }
    }

    /// Takes the API server's confirmation of a report that was no renewal.
    pub fn reported(&mut self) {
        if let Some(permit) = &mut self.state.permit {
            permit.note_reached();
        }
    }

    /// Stops a pod that has heartbeats. Without them, a lost Lease only means that reports go nowhere.
    pub fn lease_lost(&mut self) {
        if let Some(permit) = &mut self.state.permit {
            permit.revoke();
            self.state.stop(PodOutcome::Disconnected, "the pod no longer holds its Lease");
        }
    }

    pub fn probe_ended(&mut self, id: u64, result: ProbeResult, now: Now) {
        match hooks::waiter(&self.state.tasks, id) {
            Some(index) => hooks::end(&self.plan.tasks[index], &mut self.state.tasks[index], result, now),
            None => checks::take_result(&self.plan.tasks, &mut self.state.tasks, id, result, now),
        }
    }

    pub fn apply_directive(&mut self, directive: &Directive, now: Now) {
        if directive.stop {
            self.state.stop(PodOutcome::Stopped, "a stop was requested");
        }
        for (plan, task) in zip(&mut self.plan.tasks, &mut self.state.tasks) {
            if let Some(settings) = directive.settings.get(&plan.name)
                && *settings != plan.settings
            {
                checks::apply_edit(task, &plan.settings.checks, &settings.checks, now);
                plan.settings = settings.clone();
                self.state.edits.insert(plan.name.clone(), settings.clone());
            }
        }
        self.state.new_lease.clone_from(&directive.new_lease);
        self.state.edit.clone_from(&directive.edit);
        self.adopt_witnesses(directive.witnesses.as_ref());
        self.state.open_gates.extend(directive.open_gates.iter().cloned());
        self.state.failed_gates.extend(directive.failed_gates.clone());
        self.state.dead_containers.extend(directive.dead_containers.clone());
        if let Some(request) = &directive.restart
            && self.state.restart.as_ref().is_none_or(|answer| answer.id != request.id)
        {
            // A failure that is not yet acted on must not be restarted away.
            self.stop_at_natural_end();
            let refusal = self.restart(request, now).err();
            self.state.restart = Some(RestartAnswer { id: request.id.clone(), refusal });
        }
    }

    fn adopt_witnesses(&mut self, offered: Option<&WitnessSet>) {
        let may_ask = !self.state.abandoned && self.state.permit.as_ref().is_some_and(Permit::is_tolerant);
        let held = self.witnesses().map_or(0, |set| set.number);
        if let Some(set) = offered.filter(|set| may_ask && set.number > held && !set.members.is_empty()) {
            self.state.witnesses = Some(set.clone());
        }
    }

    /// Begins a restart in place, or says why not.
    fn restart(&mut self, request: &RestartRequest, now: Now) -> Result<(), String> {
        if self.state.cause.is_some() {
            return Err("the pod is stopping".into());
        }
        let is_chosen = |name: &str| request.task.as_deref().is_none_or(|chosen| chosen == name);
        let is_any_running = self.state.tasks.iter().any(|task| is_chosen(&task.status.name) && task.is_launched());
        if !request.all_tasks && !is_any_running {
            return Err(match &request.task {
                Some(name) => format!("{name} is not running"),
                None => "no task is running".into(),
            });
        }
        for (plan, task) in zip(&self.plan.tasks, &mut self.state.tasks).filter(|(plan, _)| is_chosen(&plan.name)) {
            task.stop(StopCause::Restart, Millis(0), RESTART_REQUESTED, now);
            if request.all_tasks && plan.role != TaskRole::Poststop && task.phase == TaskPhase::Over {
                task.restart(Millis(0), "on request", now);
            }
        }
        if request.all_tasks {
            self.state.stage = Stage::Init;
            // Every task gets its full timeout again; one that ran out meanwhile would fail the replay.
            for task in &mut self.state.tasks {
                task.cycle.times_out_at = None;
            }
        }
        Ok(())
    }

    /// Does everything that follows from the inputs so far and from the time.
    pub fn advance(&mut self, now: Now) -> Schedule {
        let mut deadlines = Deadlines::new(now);
        self.advance_permit(&mut deadlines);
        self.give_up_on_silent_shims(&mut deadlines);
        // With the state lost, only the shims know what runs, and the waves must wait to hear from all of them.
        if self.state.abandoned && self.state.tasks.iter().any(|task| task.shim.0.is_reconnecting()) {
            return Schedule { probes: Vec::new(), wake_at: deadlines.next() };
        }
        // First, since a probe that is overdue counts as a failure.
        let mut probes = self.begin_probes(&mut deadlines);
        loop {
            self.enforce_checks(now);
            self.advance_timers(&mut deadlines);
            self.stop_at_natural_end();
            if let Some(cause) = &self.state.cause {
                let permit = self.state.permit.as_ref();
                stopping::kill_in_waves(&self.plan.tasks, &mut self.state.tasks, &cause.message, permit, now);
            }
            // Again, for the stops that have just begun.
            self.advance_timers(&mut deadlines);
            self.advance_stage();
            if self.start_tasks(&mut deadlines) == StartOutcome::Settled {
                break;
            }
        }
        self.enforce_checks(now);
        probes.extend(self.begin_probes(&mut deadlines));
        probes.extend(hooks::begin(&self.plan.tasks, &mut self.state.tasks, &mut self.next_probe_id));
        Schedule { probes, wake_at: deadlines.next() }
    }

    fn advance_permit(&mut self, deadlines: &mut Deadlines) {
        let Some(permit) = &mut self.state.permit else { return };
        permit.advance(deadlines);
        if permit.has_lapsed() {
            let message = stopping::lapse_message(permit, self.plan.disconnect);
            self.state.stop(PodOutcome::Disconnected, &message);
        }
    }

    /// Presumes that each shim that is overdue is dead. If its task ran, the final report is then no proof.
    fn give_up_on_silent_shims(&mut self, deadlines: &mut Deadlines) {
        for index in 0..self.state.tasks.len() {
            let task = &mut self.state.tasks[index];
            if task.shim.0.is_overdue(deadlines) {
                self.state.unconfirmed |= task.is_launched();
                self.shim_died(index, deadlines.now);
            }
        }
    }

    fn begin_probes(&mut self, deadlines: &mut Deadlines) -> Vec<ProbeRequest> {
        checks::begin_probes(&self.plan.tasks, &mut self.state.tasks, &mut self.next_probe_id, deadlines)
    }

    fn enforce_checks(&mut self, now: Now) {
        for (plan, task) in zip(&self.plan.tasks, &mut self.state.tasks) {
            if self.state.cause.is_none() && task.is_serving() {
                checks::enforce(plan, task, now);
            } else {
                task.monitors.clear();
            }
        }
    }

    fn advance_timers(&mut self, deadlines: &mut Deadlines) {
        for (plan, task) in zip(&self.plan.tasks, &mut self.state.tasks) {
            if !self.state.terminating {
                containers::restart_if_signalled_alone(task, deadlines);
            }
            task.advance_timers(plan, deadlines);
            hooks::advance_sleep(plan, task, deadlines);
        }
    }

    fn stop_at_natural_end(&mut self) {
        if self.state.cause.is_none() {
            self.state.cause = stopping::natural_end(&self.plan.tasks, &self.state.tasks);
        }
    }

    fn advance_stage(&mut self) {
        let tasks = zip(&self.plan.tasks, &self.state.tasks);
        let progress: Vec<_> = tasks.map(|(plan, task)| (plan.role, task.progress())).collect();
        let stage = self.state.stage.advance(&progress);
        if self.state.stage == Stage::Init && stage != Stage::Init {
            for task in &mut self.state.tasks {
                task.cycle = Cycle::default();
            }
        }
        self.state.stage = stage;
    }

    fn start_tasks(&mut self, deadlines: &mut Deadlines) -> StartOutcome {
        let state = &mut self.state;
        let pod = PodFacts {
            plan: &self.plan,
            stage: state.stage,
            is_abandoned: state.abandoned,
            is_terminating: state.terminating,
            open_gates: &state.open_gates,
            failed_gates: &state.failed_gates,
            dead_containers: &state.dead_containers,
        };
        starting::start_tasks(&pod, &mut state.tasks, state.permit.as_mut(), deadlines)
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn task_index(&self, name: &str) -> Option<usize> {
        self.plan.tasks.iter().position(|task| task.name == name)
    }

    /// What the shim of the task at `index` should do. Send it only after saving the [`State`] that it follows from.
    pub fn order(&self, index: usize) -> Order {
        orders::order(&self.plan, &self.state, index)
    }

    pub fn report(&self) -> Report {
        report::report(&self.plan.tasks, &self.state)
    }

    /// The ids of the probes whose results still matter.
    pub fn awaited_probes(&self) -> BTreeSet<u64> {
        let of_checks = self.state.tasks.iter().flat_map(|task| &task.monitors).map(|monitor| monitor.awaited_probe());
        of_checks.chain(self.state.tasks.iter().map(|task| task.awaited_hook.0)).flatten().collect()
    }

    /// The name of the task at `index`, if its container is held and may now be created.
    pub fn released_container(&self, index: usize) -> Option<&str> {
        let plan = &self.plan.tasks[index];
        (plan.is_held && containers::may_be_created(&self.state, &self.state.tasks[index])).then_some(&plan.name)
    }

    /// When the keeper must trip the wire. Tell it before sending any order.
    pub fn hard_deadline(&self) -> Option<Moment> {
        let kill_at = self.state.permit.as_ref()?.fence()?.kill_at;
        let is_nothing_left = self.state.is_finished() && !self.state.unconfirmed;
        Some(if is_nothing_left { Moment(u64::MAX) } else { kill_at })
    }

    /// Whether every task has ended and every shim has gone, so that the supervisor's container may end too.
    ///
    /// If the end is unconfirmed, the keeper must go on tripping the wire until the kubelet ends the pod.
    pub fn is_over(&self) -> bool {
        if !self.state.is_finished() {
            false
        } else if self.state.terminating {
            !self.is_any_shim_there()
        } else {
            !self.state.unconfirmed && !containers::is_any_expected(&self.plan, &self.state)
        }
    }

    pub fn wants_renewals(&self) -> bool {
        self.state.wants_renewals()
    }

    pub fn witnesses(&self) -> Option<&WitnessSet> {
        self.state.witnesses.as_ref()
    }

    pub fn permit_request(&self) -> Option<PermitRequest> {
        self.state.permit.as_ref().filter(|_| self.wants_renewals())?.request()
    }
}
