//! The I/O of the real `Supervisor`, which can crash between any two of its outputs.

use std::collections::VecDeque;
use std::sync::Arc;

use super::World;
use super::kubelet::Keeper;
use super::uplink::Uplink;
use super::world::Bug;
use crate::base::{Millis, Moment};
use crate::lifecycle::{ProbeRequest, State};
use crate::protocol::{Directive, FromShim, ProbeFailure, ProbeResult, ShimState, ToShim};
use crate::supervisor::{self, ConnectionId, Found, Output, POD_PUBLISH_DELAY, decode_state, encode_state};

pub struct Supervisor {
    /// Tells it from the pod's earlier supervisors.
    pub life: Moment,
    machine: supervisor::Supervisor,
    /// The task and the shim instance of each connection that it has had, by id.
    connections: Vec<(usize, u64)>,
    inbox: VecDeque<Input>,
    pub uplink: Uplink,
    wake_at: Option<Moment>,
    has_left: bool,
    pub frozen_until: Moment,
    /// It crashes before taking this many more steps.
    pub steps_left: Option<u64>,
}

#[derive(Debug)]
pub enum Input {
    ShimSpoke(usize, ShimState),
    ShimDied(usize, u64),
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
    state: Option<Arc<State>>,
    is_spoilt: bool,
    pub full_until: Moment,
    pub read_only_until: Moment,
}

impl Disk {
    /// As by a torn write, or a reboot.
    pub fn spoil(&mut self) {
        self.is_spoilt |= self.state.is_some();
    }

    fn read(&self) -> Found {
        match &self.state {
            _ if self.is_spoilt => Found::Unusable("the state cannot be used".into()),
            None => Found::Nothing,
            Some(state) => decode_state(&encode_state(state, "boot").unwrap(), "boot"),
        }
    }

    fn save(&mut self, state: Arc<State>, now: Moment) -> Result<(), String> {
        if now < self.full_until.max(self.read_only_until) {
            self.is_spoilt |= now >= self.read_only_until;
            return Err("the volume is full or read-only".into());
        }
        (self.state, self.is_spoilt) = (Some(state), false);
        Ok(())
    }
}

impl Supervisor {
    fn connection(&mut self, task: usize, instance: u64) -> ConnectionId {
        if !self.connections.contains(&(task, instance)) {
            self.connections.push((task, instance));
        }
        ConnectionId(self.connections.iter().position(|other| *other == (task, instance)).unwrap() as u64)
    }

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
        let machine = supervisor::Supervisor::new(sandbox.plan.clone(), sandbox.disk.read(), POD_PUBLISH_DELAY, now);
        sandbox.supervisor = Some(Supervisor {
            life: now.moment,
            machine,
            connections: Vec::new(),
            inbox: VecDeque::new(),
            uplink: Uplink::default(),
            wake_at: None,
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
        let Some(supervisor) = &mut self.sandboxes[id].supervisor else { return };
        let input = match input {
            Input::ShimSpoke(task, state) => {
                supervisor::Input::Received(supervisor.connection(task, state.instance), FromShim::State(state))
            }
            Input::ShimDied(task, instance) => supervisor::Input::Closed(supervisor.connection(task, instance)),
            Input::Probe(probe, result) => supervisor::Input::ProbeEnded(probe, result),
            Input::Directive(directive) => supervisor::Input::Directive(directive),
            Input::Renewed { sent_at } => supervisor::Input::Renewed { sent_at },
            Input::Reported => supervisor::Input::Reported,
            Input::LeaseLost => supervisor::Input::LeaseLost,
            Input::Shutdown => supervisor::Input::Shutdown,
            Input::Timer => supervisor::Input::Timeout,
        };
        supervisor.machine.handle(input, now);
    }

    /// Performs the supervisor's outputs. None means that it has crashed.
    fn advance_supervisor(&mut self, id: usize) -> Option<()> {
        let now = self.clock();
        loop {
            let sandbox = &mut self.sandboxes[id];
            let supervisor = sandbox.supervisor.as_mut()?;
            let Some(output) = supervisor.machine.poll_output(now) else { break };
            supervisor.survives_step().then_some(())?;
            let (life, machine) = (supervisor.life, &mut supervisor.machine);
            match output {
                Output::CheckLocks(mut instances) => {
                    let shims = || sandbox.containers.iter().filter_map(|container| container.shim.as_ref());
                    instances.retain(|instance| shims().any(|shim| shim.instance() == *instance));
                    machine.handle(supervisor::Input::LocksHeld(instances), now);
                }
                Output::SetHardDeadline(_) => machine.handle(supervisor::Input::HardDeadlineSet(Ok(())), now),
                Output::Save(state) => {
                    machine.handle(supervisor::Input::Saved(sandbox.disk.save(state, now.moment)), now)
                }
                Output::Send(connection, ToShim::Order(mut order)) => {
                    let (task, instance) = supervisor.connections[connection.0 as usize];
                    order.fence.take_if(|_| self.bug == Some(Bug::ShimsGetNoDeadline));
                    self.send_to_shim(id, task, instance, *order);
                }
                Output::StartProbe(request) => self.begin_try(id, life, request),
                Output::Send(_, ToShim::Probe { .. } | ToShim::EndProbe { .. }) | Output::CancelProbe(_) => {}
                Output::Publish => {
                    let (report, wants_renewals) = (machine.report(), machine.wants_renewals());
                    self.publish(id, life, report, wants_renewals);
                }
                Output::Exit => {
                    supervisor.has_left = true;
                    let last_report_wait = self.dice.millis(300..3000);
                    self.after(last_report_wait, move |world| world.crash_supervisor(id));
                }
            }
        }
        let supervisor = self.sandboxes[id].supervisor.as_mut()?;
        let (life, wake_at) = (supervisor.life, supervisor.machine.poll_timeout());
        let is_new = std::mem::replace(&mut supervisor.wake_at, wake_at) != wake_at;
        if is_new && let Some(at) = wake_at {
            self.at(at, move |world| {
                if world.supervisor(id, life).is_some_and(|it| it.wake_at.take_if(|due| *due == at).is_some()) {
                    world.tell_supervisor(id, None, Input::Timer);
                }
            });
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
