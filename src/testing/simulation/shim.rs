//! The I/O of the shim's real machine, and the make-believe processes that it runs.
//!
//! A process does what its task is meant to do, unless there is a storm. With the command `fail` it exits at once, and
//! with `sick` it fails its checks.

use super::sandbox::{Process, Shim, Timer};
use super::supervisor::connection;
use super::world::{NEIGHBOURS, World};
use crate::base::{Deadlines, Millis};
use crate::protocol::{ExecutionOutcome, FromShim, Order};
use crate::shim::{Effect, ShimMachine};
use crate::supervisor::Input;

/// The same for every message, so that they arrive in order.
const SOCKET_LATENCY: Millis = Millis(1);

impl World {
    fn shim(&mut self, id: usize, task: usize) -> Option<&mut Shim> {
        self.sandboxes[id].containers[task].shim.as_mut()
    }

    pub fn start_shim(&mut self, id: usize, task: usize) {
        let machine = ShimMachine::new(&self.sandboxes[id].plan.tasks[task].name, self.now.0);
        let shim =
            Shim { machine, process: None, link: None, told: None, timer: Timer::default(), has_order_to_run: false };
        self.sandboxes[id].containers[task].shim = Some(shim);
        self.drive_shim(id, task);
    }

    /// Its process dies with it. Returns whether there was one.
    pub fn remove_shim(&mut self, id: usize, task: usize) -> bool {
        let container = &mut self.sandboxes[id].containers[task];
        let Some(shim) = container.shim.take() else { return false };
        container.history.note_death_of(&shim);
        self.trace(|| format!("{}: the container ends", self.name_of(id, task)));
        if let Some(life) = shim.link {
            let died = Input::Closed(connection(task, shim.machine.state().instance));
            self.after(SOCKET_LATENCY, move |world| world.tell_supervisor(id, Some(life), died));
        }
        true
    }

    pub fn signal_shim(&mut self, id: usize, task: usize) {
        self.shim(id, task).into_iter().for_each(|shim| shim.machine.terminate());
        self.drive_shim(id, task);
    }

    /// On the connection of that instance, which may have died.
    pub fn send_to_shim(&mut self, id: usize, task: usize, instance: u64, order: Order) {
        let life = self.sandboxes[id].supervisor.as_ref().map(|supervisor| supervisor.life);
        self.after(SOCKET_LATENCY, move |world| {
            let now = world.now;
            let is_addressee = |shim: &&mut Shim| shim.link == life && shim.machine.state().instance == instance;
            let Some(shim) = world.shim(id, task).filter(is_addressee) else { return };
            shim.has_order_to_run = order.execution.is_some();
            shim.machine.apply_order(order, now);
            world.drive_shim(id, task);
        });
    }

    pub fn hang_up_on_shims(&mut self, id: usize) {
        self.after(SOCKET_LATENCY, move |world| {
            for task in 0..world.sandboxes[id].containers.len() {
                let Some(shim) = world.shim(id, task) else { continue };
                (shim.link, shim.told) = (None, None);
                shim.machine.supervisor_gone();
                world.drive_shim(id, task);
            }
        });
    }

    pub fn drive_shim(&mut self, id: usize, task: usize) {
        let listener = self.sandboxes[id].supervisor.as_ref().map(|supervisor| supervisor.life);
        let mut deadlines = Deadlines::new(self.clock());
        loop {
            let Some(shim) = self.shim(id, task) else { return };
            shim.link = shim.link.or(listener);
            let effect = shim.machine.next(&mut deadlines);
            match &effect {
                Some(Effect::Spawn(_)) => self.spawn(id, task),
                Some(Effect::Signal(_)) => self.signal_process(id, task),
                Some(Effect::KillAll) => self.end_process_after(id, task, Millis(2), 137),
                Some(Effect::Exit { .. }) | None => {}
            }
            self.tell_state(id, task);
            match effect {
                Some(Effect::Exit { code, termination_message }) => {
                    return self.end_container(id, task, code, termination_message);
                }
                Some(_) => {}
                None => break,
            }
        }
        let Some(shim) = self.shim(id, task) else { return };
        if let Some(at) = shim.timer.set(deadlines.next()) {
            self.at(at, move |world| {
                if world.shim(id, task).is_some_and(|shim| shim.timer.fires(at)) {
                    world.drive_shim(id, task);
                }
            });
        }
    }

    fn tell_state(&mut self, id: usize, task: usize) {
        let Some(shim) = self.shim(id, task) else { return };
        if shim.link.is_some() && shim.told.as_ref() != Some(shim.machine.state()) {
            let (life, state) = (shim.link, shim.told.insert(shim.machine.state().clone()).clone());
            self.after(SOCKET_LATENCY, move |world| {
                world.tell_supervisor(
                    id,
                    life,
                    Input::Received(connection(task, state.instance), FromShim::State(state)),
                )
            });
        }
    }

    fn spawn(&mut self, id: usize, task: usize) {
        let sandbox = &self.sandboxes[id];
        let is_meant_to_end = sandbox.plan.tasks[task].role.is_meant_to_end(sandbox.plan.kind);
        let [is_doomed, is_sick, is_slow] = ["fail", "sick", "slow"].map(|word| sandbox.runs(task, word));
        let misbehaves = !NEIGHBOURS.contains(&sandbox.owner) && self.mishap(6);
        let misdeed = misbehaves.then(|| self.rng.below(8));
        if misdeed == Some(0) {
            let end =
                ExecutionOutcome::StartFailed { code: 126, message: "cannot run it".into(), retry: self.rng.one_in(2) };
            return self.shim(id, task).into_iter().for_each(|shim| shim.machine.ended(end.clone()));
        }
        self.judge_start(id, task);
        let process =
            Process { started_at: self.now, is_sick: is_sick || matches!(misdeed, Some(1 | 2)), was_signalled: false };
        let Some(shim) = self.shim(id, task) else { return };
        shim.process = Some(process);
        let (span, code) = match misdeed {
            _ if is_doomed => (100..101, 1),
            Some(3) => (1000..15_000, 0),
            Some(4..) => (1..4000, 1),
            _ if is_slow => (14_000..14_001, 0),
            _ if is_meant_to_end => (1..1500, 0),
            _ => return,
        };
        let span = self.rng.millis(span);
        self.end_process_after(id, task, span, code);
    }

    fn signal_process(&mut self, id: usize, task: usize) {
        let Some(process) = self.shim(id, task).and_then(|shim| shim.process.as_mut()) else { return };
        process.was_signalled = true;
        if !self.mishap(3) {
            let (span, code) = (self.rng.millis(1..300), self.rng.pick(&[0, 143]));
            self.end_process_after(id, task, span, code);
        }
    }

    fn end_process_after(&mut self, id: usize, task: usize, span: Millis, code: i32) {
        let Some(started_at) = self.shim(id, task).and_then(|shim| Some(shim.process.as_ref()?.started_at)) else {
            return;
        };
        self.after(span, move |world| {
            let Some(shim) = world.shim(id, task) else { return };
            let Some(process) = shim.process.take_if(|process| process.started_at == started_at) else { return };
            shim.machine.exited();
            let instance = shim.machine.state().instance;
            world.sandboxes[id].containers[task].history.note_exit(code == 0 && !process.was_signalled);
            world.note_member_exit(id, task, code);
            world.trace(|| format!("{}: EXITS with {code}", world.name_of(id, task)));
            let descendants_take = if world.mishap(8) { world.rng.millis(1..400) } else { Millis(0) };
            world.after(descendants_take, move |world| {
                let Some(shim) = world.shim(id, task).filter(|shim| shim.machine.state().instance == instance) else {
                    return;
                };
                shim.machine.ended(ExecutionOutcome::Exited { code, oom: false });
                world.drive_shim(id, task);
            });
        });
    }

    pub fn name_of(&self, id: usize, task: usize) -> String {
        format!("{}/{}", self.sandboxes[id].key, self.sandboxes[id].plan.tasks[task].name)
    }
}
