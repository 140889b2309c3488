//! The I/O of the real [`Supervisor`], which can crash between any two of its outputs.

use std::cmp::Reverse;
use std::sync::Arc;

use super::sandbox::{Disk, Keeper, Message, SupervisorProcess};
use super::world::{Bug, World};
use crate::base::{Millis, Moment};
use crate::lifecycle::State;
use crate::protocol::{FromShim, ProbeFailure, ProbeResult, ToShim};
use crate::supervisor::{
    ConnectionId, DirectiveReader, Input, LeaseWriter, Output, POD_PUBLISH_DELAY, SavedState, Supervisor, decode_state,
    encode_state,
};

const MOST_TASKS: u64 = 32;

/// The connection of this instance of a task's shim.
pub fn connection(task: usize, instance: u64) -> ConnectionId {
    ConnectionId(instance * MOST_TASKS + task as u64)
}

fn task_and_instance(connection: ConnectionId) -> (usize, u64) {
    ((connection.0 % MOST_TASKS) as usize, connection.0 / MOST_TASKS)
}

impl Disk {
    fn read(&self) -> SavedState {
        match &self.state {
            _ if self.is_spoilt => SavedState::Unusable("the state cannot be used".into()),
            None => SavedState::Nothing,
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

impl World {
    pub fn start_supervisor(&mut self, id: usize) {
        let (now, jitter_seed) = (self.clock(), self.rng.below(u64::MAX));
        let secret = std::array::from_fn(|index| jitter_seed.to_le_bytes()[index % 8]);
        let sandbox = &mut self.sandboxes[id];
        if sandbox.supervisor.is_some() || !matches!(sandbox.keeper, Keeper::Running | Keeper::Signalled) {
            return;
        }
        let (last_directive, is_ready, inbox, timer, lease_timer, frozen_until, outputs_left) = Default::default();
        sandbox.supervisor = Some(SupervisorProcess {
            life: now.moment,
            machine: Supervisor::new(sandbox.plan.clone(), sandbox.disk.read(), POD_PUBLISH_DELAY, secret, now),
            lease_writer: LeaseWriter::new(
                sandbox.key.clone(),
                &sandbox.lease_uid,
                sandbox.plan.disconnect,
                jitter_seed,
            ),
            directives: DirectiveReader::new(&sandbox.uid, &sandbox.plan),
            last_directive,
            is_ready,
            inbox,
            timer,
            lease_timer,
            frozen_until,
            outputs_left,
        });
        let first = if sandbox.keeper == Keeper::Signalled { Input::Shutdown } else { Input::Timeout };
        self.trace(|| format!("{}: a supervisor starts", self.sandboxes[id].key));
        self.tell_supervisor(id, None, first);
        self.soon(move |world| world.read_directive(id));
        for task in 0..self.sandboxes[id].containers.len() {
            if self.sandboxes[id].containers[task].shim.is_some() {
                let pause = self.rng.millis(2..100);
                self.after(pause, move |world| world.drive_shim(id, task));
            }
        }
    }

    /// Ends the supervisor's process, and returns whether there was one.
    fn end_supervisor(&mut self, id: usize) -> bool {
        let ran = self.sandboxes[id].supervisor.take().is_some();
        if ran {
            self.trace(|| format!("{}: the supervisor ends", self.sandboxes[id].key));
            self.hang_up_on_shims(id);
        }
        ran
    }

    pub fn crash_supervisor(&mut self, id: usize) {
        if self.mishap(5) {
            self.kill_keeper(id);
        } else if self.end_supervisor(id) {
            let pause = self.rng.millis(5..250);
            self.after(pause, move |world| world.start_supervisor(id));
        }
    }

    /// Kills the supervisor's whole container. The kubelet restarts it only in a Service's pod that it is not ending.
    pub fn kill_keeper(&mut self, id: usize) {
        if !self.end_supervisor(id) {
            return;
        }
        let sandbox = &mut self.sandboxes[id];
        if sandbox.plan.restarts_shims && sandbox.kill_at.is_none() {
            let pause = self.rng.millis(1000..16_000);
            self.after(pause, move |world| world.start_supervisor(id));
        } else {
            sandbox.keeper = Keeper::Ended(137);
            self.sync_soon(id);
        }
    }

    /// Lets a supervisor that has done its work exit. So does its keeper, unless a shim has turned up meanwhile.
    pub fn retire_supervisor(&mut self, id: usize) {
        self.end_supervisor(id);
        let sandbox = &mut self.sandboxes[id];
        if sandbox.containers.iter().any(|container| container.shim.is_some()) {
            self.after(Millis(250), move |world| world.start_supervisor(id));
        } else {
            sandbox.keeper = Keeper::Ended(0);
            self.sync_soon(id);
        }
    }

    /// Stops a supervisor for a while. Its tasks run on, and its messages pile up.
    pub fn freeze_supervisor(&mut self, id: usize, span: Millis) {
        let Some(supervisor) = &mut self.sandboxes[id].supervisor else { return };
        supervisor.frozen_until = supervisor.frozen_until.max(self.now + span);
        self.after(span, move |world| {
            // Connections are read in no set order, so a dead shim's words may follow its successor's.
            if let Some(supervisor) = world.sandboxes[id].supervisor.as_mut().filter(|_| world.rng.one_in(2)) {
                supervisor.inbox.make_contiguous().sort_by_key(|message| match message {
                    Message::Input(Input::Received(connection, _) | Input::Closed(connection)) => {
                        Some(Reverse(*connection))
                    }
                    _ => None,
                });
            }
            world.tell_supervisor(id, None, Input::Timeout);
        });
    }

    /// The supervisor that began at `life`, if it lives.
    pub fn supervisor(&mut self, id: usize, life: Moment) -> Option<&mut SupervisorProcess> {
        self.sandboxes[id].supervisor.as_mut().filter(|supervisor| supervisor.life == life)
    }

    /// Gives an input to the supervisor that began at `life`, or with None to whichever runs.
    pub fn tell_supervisor(&mut self, id: usize, life: Option<Moment>, input: Input) {
        self.deliver(id, life, Message::Input(input));
    }

    pub fn deliver(&mut self, id: usize, life: Option<Moment>, message: Message) {
        let Some(supervisor) = &mut self.sandboxes[id].supervisor else { return };
        if life.is_some_and(|life| life != supervisor.life) {
            return;
        }
        supervisor.inbox.push_back(message);
        if self.now < supervisor.frozen_until {
            return;
        }
        let (life, now) = (supervisor.life, self.clock());
        while let Some(supervisor) = &mut self.sandboxes[id].supervisor
            && let Some(message) = supervisor.inbox.pop_front()
        {
            match message {
                Message::Input(_) if supervisor.lease_writer.is_closed() => continue,
                Message::Input(input) => self.drive_supervisor(id, life, input),
                Message::LeaseResponse(attempt, response) => {
                    supervisor.lease_writer.handle_response(attempt, response, now)
                }
                Message::LeaseTimer => {}
            }
            self.drive_lease_writer(id, life);
        }
    }

    fn drive_supervisor(&mut self, id: usize, life: Moment, input: Input) {
        if !matches!(input, Input::Timeout) {
            self.trace(|| format!("{}: the supervisor hears {input:?}", self.sandboxes[id].key));
        }
        let (now, mut input) = (self.clock(), Some(input));
        loop {
            let Some(supervisor) = self.supervisor(id, life) else { return };
            if let Some(input) = input {
                supervisor.machine.handle(input, now);
            }
            let Some(output) = supervisor.machine.poll_output(now) else { break };
            supervisor.outputs_left = supervisor.outputs_left.map(|left| left.saturating_sub(1));
            if supervisor.outputs_left == Some(0) {
                return self.crash_supervisor(id);
            }
            input = self.perform(id, life, output);
        }
        let Some(supervisor) = self.supervisor(id, life) else { return };
        if let Some(at) = supervisor.timer.set(supervisor.machine.poll_timeout()) {
            self.at(at, move |world| {
                if world.supervisor(id, life).is_some_and(|supervisor| supervisor.timer.fires(at)) {
                    world.tell_supervisor(id, None, Input::Timeout);
                }
            });
        }
    }

    /// Does what a supervisor asks for, and returns the answer if that was a question.
    fn perform(&mut self, id: usize, life: Moment, output: Output) -> Option<Input> {
        let (now, sandbox) = (self.clock(), &mut self.sandboxes[id]);
        let supervisor = sandbox.supervisor.as_mut()?;
        match output {
            Output::CheckLocks(mut instances) => {
                let shims = || sandbox.containers.iter().filter_map(|container| container.shim.as_ref());
                instances.retain(|instance| shims().any(|shim| shim.machine.state().instance == *instance));
                return Some(Input::LocksHeld(instances));
            }
            Output::SetHardDeadline(_) => return Some(Input::HardDeadlineSet(Ok(()))),
            Output::Save(state) => return Some(Input::Saved(sandbox.disk.save(state, now.moment))),
            Output::Send(connection, ToShim::Order(mut order)) => {
                let (task, instance) = task_and_instance(connection);
                order.fence.take_if(|_| self.bug == Some(Bug::ShimsGetNoDeadline));
                self.send_to_shim(id, task, instance, *order);
            }
            Output::Send(connection, ToShim::Probe { id: probe, .. }) => {
                let answer = move |result| Input::Received(connection, FromShim::Probe { id: probe, result });
                self.probe(id, life, task_and_instance(connection).0, answer);
            }
            Output::Ask(to, datagram) => self.ask_witness(id, life, to, datagram),
            Output::Release(task) => self.release_container(id, &task),
            Output::StartProbe(request) => {
                self.probe(id, life, request.task, move |result| Input::ProbeEnded(request.id, result))
            }
            Output::Send(_, ToShim::EndProbe { .. }) | Output::CancelProbe(_) => {}
            Output::Publish => {
                let report = supervisor.machine.report();
                if report.finished {
                    sandbox.last_words.clone_from(&report.ending);
                }
                let was_ready = std::mem::replace(&mut supervisor.is_ready, report.ready);
                supervisor.lease_writer.publish(report, supervisor.machine.wants_renewals());
                if was_ready != supervisor.is_ready {
                    self.sync_soon(id);
                }
            }
            Output::Exit => supervisor.lease_writer.close(now),
        }
        None
    }

    fn probe(&mut self, id: usize, life: Moment, task: usize, answer: impl FnOnce(ProbeResult) -> Input + 'static) {
        let takes = self.rng.millis(1..50);
        self.after(takes, move |world| {
            let is_always_sick = world.sandboxes[id].runs(task, "sick");
            let container = &mut world.sandboxes[id].containers[task];
            let process = container.shim.as_ref().and_then(|shim| shim.process.as_ref());
            let passes = process.is_some_and(|process| !(process.is_sick && (world.is_stormy || is_always_sick)));
            container.history.was_healthy |= passes;
            let failure = || ProbeFailure::new("connection refused", "");
            world.tell_supervisor(id, Some(life), answer(passes.then_some(()).ok_or_else(failure)));
        });
    }
}
