//! The shell around the real `Lifecycle`. It mirrors `supervisor::run`, and can crash between any two of its steps.

use std::collections::VecDeque;

use super::World;
use super::kubelet::Keeper;
use super::uplink::Uplink;
use super::world::Bug;
use crate::base::{Millis, Moment};
use crate::lifecycle::{Lifecycle, ProbeRequest, State};
use crate::protocol::{Directive, Order, ProbeFailure, ProbeResult, ShimState};

pub struct Supervisor {
    /// Tells it from the pod's earlier supervisors.
    pub life: Moment,
    lifecycle: Lifecycle,
    last_saved: Option<State>,
    /// By task.
    connections: Vec<Option<Connection>>,
    inbox: VecDeque<Input>,
    pub uplink: Uplink,
    wake_at: Option<Moment>,
    is_leaving: bool,
    has_left: bool,
    pub frozen_until: Moment,
    /// It crashes before taking this many more steps.
    pub steps_left: Option<u64>,
}

#[derive(Clone)]
struct Connection {
    instance: u64,
    last_order: Option<Order>,
}

#[derive(Debug)]
pub enum Input {
    ShimSpoke(usize, ShimState),
    ShimDied(usize),
    Probe(u64, ProbeResult),
    Directive(Directive),
    Renewed { sent_at: Moment },
    Reported,
    LeaseLost,
    Shutdown,
    Timer,
}

/// The state volume.
#[derive(Default)]
pub struct Disk {
    state: Option<State>,
    is_spoilt: bool,
    pub full_until: Moment,
    pub read_only_until: Moment,
}

impl Disk {
    /// As by a torn write, or a reboot.
    pub fn spoil(&mut self) {
        self.is_spoilt |= self.state.is_some();
    }
}

impl Supervisor {
    fn survives_step(&mut self) -> bool {
        self.steps_left = self.steps_left.map(|left| left.saturating_sub(1));
        self.steps_left != Some(0)
    }
}

impl World {
    pub fn start_supervisor(&mut self, id: usize) {
        let now = self.clock();
        let sandbox = &mut self.sandboxes[id];
        if sandbox.supervisor.is_some() || !matches!(sandbox.keeper, Keeper::Running | Keeper::Signalled) {
            return;
        }
        let plan = sandbox.plan.clone();
        let lifecycle = match &sandbox.disk.state {
            _ if sandbox.disk.is_spoilt => Lifecycle::without_state(plan, "the state cannot be used", now),
            None => Lifecycle::new(plan, now),
            Some(state) => {
                let read_back = serde_json::to_vec(state).and_then(|bytes| serde_json::from_slice(&bytes));
                Lifecycle::restore(plan, read_back.expect("saved state can be read"), now)
            }
        };
        sandbox.supervisor = Some(Supervisor {
            life: now.moment,
            lifecycle,
            last_saved: None,
            connections: vec![None; sandbox.containers.len()],
            inbox: VecDeque::new(),
            uplink: Uplink::default(),
            wake_at: None,
            is_leaving: false,
            has_left: false,
            frozen_until: Moment(0),
            steps_left: None,
        });
        let first = if sandbox.keeper == Keeper::Signalled { Input::Shutdown } else { Input::Timer };
        self.trace(|| format!("{}: a supervisor starts", self.sandboxes[id].pod.name));
        self.tell_supervisor(id, None, first);
        self.soon(move |world| world.read_directive(id));
        for task in 0..self.sandboxes[id].containers.len() {
            if self.sandboxes[id].containers[task].shim.is_some() {
                let pause = self.dice.millis(2..100);
                self.after(pause, move |world| world.drive_shim(id, task));
            }
        }
    }

    pub fn crash_supervisor(&mut self, id: usize) {
        if self.sandboxes[id].supervisor.take().is_none() {
            return;
        }
        self.trace(|| format!("{}: the supervisor ends", self.sandboxes[id].pod.name));
        self.hang_up_on_shims(id);
        if self.sandboxes[id].keeper == Keeper::Signalled {
            self.sandboxes[id].keeper = Keeper::Ended;
            return self.sync_soon(id);
        }
        let is_container_gone = self.mishap(5);
        let pause = self.dice.millis(if is_container_gone { 1000..16_000 } else { 5..250 });
        self.after(pause, move |world| world.start_supervisor(id));
    }

    /// The one that began at `life`, if it lives.
    pub fn supervisor(&mut self, id: usize, life: Moment) -> Option<&mut Supervisor> {
        self.sandboxes[id].supervisor.as_mut().filter(|supervisor| supervisor.life == life)
    }

    /// No `life` means whichever runs.
    pub fn tell_supervisor(&mut self, id: usize, life: Option<Moment>, input: Input) {
        let Some(supervisor) = &mut self.sandboxes[id].supervisor else { return };
        if supervisor.has_left || life.is_some_and(|life| life != supervisor.life) {
            return;
        }
        supervisor.inbox.push_back(input);
        if self.now < supervisor.frozen_until {
            return;
        }
        while let Some(input) = self.sandboxes[id].supervisor.as_mut().and_then(|it| it.inbox.pop_front()) {
            self.take_input(id, input);
            if self.advance_supervisor(id).is_none() {
                self.crash_supervisor(id);
            }
        }
    }

    fn take_input(&mut self, id: usize, input: Input) {
        if !matches!(input, Input::Timer) {
            self.trace(|| format!("{}: the supervisor hears {input:?}", self.sandboxes[id].pod.name));
        }
        let now = self.clock();
        let Some(Supervisor { lifecycle, connections, is_leaving, .. }) = &mut self.sandboxes[id].supervisor else {
            return;
        };
        match input {
            Input::ShimSpoke(task, state) => {
                connections[task].get_or_insert(Connection { instance: state.instance, last_order: None });
                lifecycle.shim_spoke(task, &state, now);
            }
            Input::ShimDied(task) => connections[task].take().into_iter().for_each(|_| lifecycle.shim_died(task, now)),
            Input::Probe(probe, result) => lifecycle.probe_ended(probe, result, now),
            Input::Directive(directive) => lifecycle.obey(&directive, now),
            Input::Renewed { sent_at } => lifecycle.renewed(sent_at, now),
            Input::Reported => lifecycle.reported(),
            Input::LeaseLost => lifecycle.lease_lost(),
            Input::Shutdown => {
                lifecycle.supervisor_signalled(now);
                *is_leaving = true;
            }
            Input::Timer => {}
        }
    }

    /// None if it has crashed.
    fn advance_supervisor(&mut self, id: usize) -> Option<()> {
        let now = self.clock();
        let sandbox = &mut self.sandboxes[id];
        let (supervisor, disk) = (sandbox.supervisor.as_mut()?, &mut sandbox.disk);
        let mut agenda = supervisor.lifecycle.advance(now);
        let has_changed = supervisor.last_saved.as_ref() != Some(supervisor.lifecycle.state());
        if has_changed {
            supervisor.survives_step().then_some(())?;
            if now.moment < disk.full_until.max(disk.read_only_until) {
                disk.is_spoilt |= now.moment >= disk.read_only_until;
                supervisor.lifecycle.abandon("the supervisor cannot save its state", now);
                agenda = supervisor.lifecycle.advance(now);
            } else {
                (disk.state, disk.is_spoilt) = (Some(supervisor.lifecycle.state().clone()), false);
            }
            supervisor.last_saved = Some(supervisor.lifecycle.state().clone());
        }
        let life = supervisor.life;
        for task in 0..supervisor.connections.len() {
            self.send_order(id, task)?;
        }
        agenda.probes.into_iter().for_each(|request| self.begin_try(id, life, request));
        let supervisor = self.supervisor(id, life)?;
        supervisor.has_left = supervisor.is_leaving && !supervisor.lifecycle.is_winding_down();
        let has_left = supervisor.has_left;
        let is_new = std::mem::replace(&mut supervisor.wake_at, agenda.wake_at) != agenda.wake_at;
        if has_changed {
            supervisor.survives_step().then_some(())?;
            let (report, wants_renewals) = (supervisor.lifecycle.report(), supervisor.lifecycle.wants_renewals());
            self.publish(id, life, report, wants_renewals);
        }
        if has_left {
            let last_report_wait = self.dice.millis(300..3000);
            self.after(last_report_wait, move |world| world.crash_supervisor(id));
        } else if let Some(at) = agenda.wake_at.filter(|_| is_new) {
            self.at(at, move |world| {
                if world.supervisor(id, life).is_some_and(|it| it.wake_at.take_if(|due| *due == at).is_some()) {
                    world.tell_supervisor(id, None, Input::Timer);
                }
            });
        }
        Some(())
    }

    fn send_order(&mut self, id: usize, task: usize) -> Option<()> {
        let supervisor = self.sandboxes[id].supervisor.as_mut()?;
        let Some(Connection { instance, last_order }) = &mut supervisor.connections[task] else { return Some(()) };
        let mut order = supervisor.lifecycle.order(task);
        order.fence.take_if(|_| self.bug == Some(Bug::ShimsGetNoDeadline));
        if last_order.as_ref() != Some(&order) {
            *last_order = Some(order.clone());
            let instance = *instance;
            supervisor.survives_step().then_some(())?;
            self.send_to_shim(id, task, instance, order);
        }
        Some(())
    }

    fn begin_try(&mut self, id: usize, life: Moment, request: ProbeRequest) {
        let takes = self.dice.millis(1..50);
        self.after(takes, move |world| {
            let is_stormy = world.is_stormy;
            let container = &mut world.sandboxes[id].containers[request.task];
            let process = container.shim.as_ref().and_then(|shim| shim.process.as_ref());
            let passes = process.is_some_and(|process| !(process.is_sick && is_stormy));
            container.record.was_healthy |= passes;
            let failure = || ProbeFailure { reason: "connection refused".into(), output: String::new() };
            world.tell_supervisor(id, Some(life), Input::Probe(request.id, passes.then_some(()).ok_or_else(failure)));
        });
    }

    /// Its tasks run on, and its messages pile up.
    pub fn freeze_supervisor(&mut self, id: usize, span: Millis) {
        let Some(supervisor) = &mut self.sandboxes[id].supervisor else { return };
        supervisor.frozen_until = supervisor.frozen_until.max(self.now + span);
        self.after(span, move |world| world.tell_supervisor(id, None, Input::Timer));
    }
}
