//! The supervisor's decisions: what to save, send, probe and publish, and in which order. Pure.
//!
//! After each [`Input`], call [`Supervisor::poll_output`] until it gives nothing. The outputs make one round, in which
//! each step that has nothing to do is left out:
//!
//! ```text
//! CheckLocks ─► SetHardDeadline ─► Save ───────────────────► Send, Release, Cancel/StartProbe, Ask ─► Publish ─► Exit
//!                     └─ failed ────┴─► abandon, Save again ─┘
//! ```
//!
//! The first three are questions. Answer each before giving any other input; nothing comes out until then. So no shim
//! hears of a state that is not saved, or of a deadline that the keeper does not hold, and a crash between any two
//! outputs is safe.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;

use super::asker::{Asker, NonceSecret};
use super::saved_state::SavedState;
use crate::base::{Deadlines, Millis, Moment, Now};
use crate::lifecycle::{Lifecycle, ProbeRequest, State};
use crate::protocol::{Directive, FromShim, Order, Plan, Probe, ProbeResult, Report, ShimState, ToShim};

/// How long a change in a pod waits to be published.
///
/// One task's end and the next one's start then share a write, and the log takes no processor from the start.
pub const POD_PUBLISH_DELAY: Millis = Millis(5);

/// One connection to the supervisor's socket. No two have the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConnectionId(pub u64);

#[derive(Debug)]
pub enum Input {
    Received(ConnectionId, FromShim),
    Closed(ConnectionId),
    /// The result of an [`Output::StartProbe`].
    ProbeEnded(u64, ProbeResult),
    Directive(Directive),
    /// The API server has confirmed a renewal of the Lease.
    Renewed {
        sent_at: Moment,
    },
    /// The API server has stored a report that was no renewal.
    Reported,
    LeaseLost,
    /// A datagram, which may be a witness's answer to an [`Output::Ask`].
    Datagram(Vec<u8>),
    /// The kubelet is ending the pod.
    Shutdown,
    /// The time of [`Supervisor::poll_timeout`] has come. One that is early does no harm.
    Timeout,
    /// The answer to [`Output::CheckLocks`]: the instances that hold theirs.
    LocksHeld(Vec<u64>),
    /// The answer to [`Output::SetHardDeadline`].
    HardDeadlineSet(Result<(), String>),
    /// The answer to [`Output::Save`].
    Saved(Result<(), String>),
}

#[derive(Debug)]
pub enum Output {
    /// Find out which of these shim instances, which have yet to reconnect, still hold their locks.
    CheckLocks(Vec<u64>),
    /// Hand the hard deadline to the keeper.
    SetHardDeadline(Moment),
    Save(Arc<State>),
    Send(ConnectionId, ToShim),
    /// Let the kubelet create the container of this task, which has been held.
    Release(String),
    /// Begin a network probe. Exec probes go to the task's shim, in a `Send`.
    StartProbe(ProbeRequest),
    CancelProbe(u64),
    /// Send this datagram to a witness.
    Ask(SocketAddr, Vec<u8>),
    /// Publish [`Supervisor::report`] and [`Supervisor::wants_renewals`], since either may have changed.
    ///
    /// It does not carry the report, so that the orders before it can leave before the report is built.
    Publish,
    /// The last output of all. Every task has ended, and every shim has gone.
    Exit,
}

pub struct Supervisor {
    lifecycle: Lifecycle,
    asker: Asker,
    step: Step,
    outputs: VecDeque<Output>,
    /// One for each task, in the order of the plan.
    shims: Vec<Shim>,
    /// The probes that this round starts once its state is saved.
    new_probes: Vec<ProbeRequest>,
    probes_in_flight: BTreeMap<u64, Prober>,
    /// The state in the last `Save`, even if that failed.
    last_saved: Option<Arc<State>>,
    /// The deadline in the last `SetHardDeadline`, even if that failed.
    last_hard_deadline: Option<Moment>,
    wake_at: Option<Moment>,
    publish_delay: Millis,
    publish_at: Option<Moment>,
}

/// Where the supervisor is in its round.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Idle,
    /// An input has come, so the next poll begins a round.
    Due,
    CheckingLocks,
    SettingHardDeadline,
    Saving,
    SavingAbandoned,
    Exited,
}

#[derive(Clone, Default)]
struct Shim {
    /// The latest instance that has spoken. They count up.
    latest_instance: u64,
    connection: Option<ConnectionId>,
    /// The last order sent on that connection.
    last_order: Option<Order>,
    is_released: bool,
}

/// Who runs a probe.
enum Prober {
    Supervisor,
    Shim { task: usize },
}

impl Supervisor {
    /// A change waits `publish_delay` to be published, and gathers those that follow it.
    pub fn new(plan: Plan, found: SavedState, publish_delay: Millis, secret: NonceSecret, now: Now) -> Self {
        let shims = vec![Shim::default(); plan.tasks.len()];
        let lifecycle = match found {
            SavedState::Nothing => Lifecycle::new(plan, now),
            SavedState::State(state) => Lifecycle::restore(plan, *state, now),
            SavedState::Unusable(why) => Lifecycle::without_state(plan, &why, now),
        };
        Self {
            lifecycle,
            asker: Asker::new(secret),
            step: Step::Due,
            outputs: VecDeque::new(),
            shims,
            new_probes: Vec::new(),
            probes_in_flight: BTreeMap::new(),
            last_saved: None,
            last_hard_deadline: None,
            wake_at: None,
            publish_delay,
            publish_at: None,
        }
    }

    pub fn handle(&mut self, input: Input, now: Now) {
        match (self.step, input) {
            (Step::Exited, _) => {}
            (Step::Idle | Step::Due, input) => self.handle_event(input, now),
            (Step::CheckingLocks, Input::LocksHeld(instances)) => {
                self.lifecycle.extend_wait_for_shims(&instances, now);
                self.advance_and_persist(now);
            }
            (Step::SettingHardDeadline, Input::HardDeadlineSet(Err(error))) if self.has_unsaved_changes() => {
                self.abandon(&error, now);
            }
            (Step::SettingHardDeadline, Input::HardDeadlineSet(_)) => self.save_if_changed(now),
            (Step::Saving, Input::Saved(Err(error))) => self.abandon(&error, now),
            (Step::Saving | Step::SavingAbandoned, Input::Saved(_)) => {
                self.publish_at.get_or_insert(now.moment + self.publish_delay);
                self.finish_round(now);
            }
            (step, input) => unreachable!("{input:?} is no answer while {step:?}"),
        }
    }

    pub fn poll_output(&mut self, now: Now) -> Option<Output> {
        if self.step == Step::Due && self.outputs.is_empty() {
            self.begin_round(now);
        }
        self.outputs.pop_front()
    }

    /// When to give it an [`Input::Timeout`], if nothing else has happened by then.
    pub fn poll_timeout(&self) -> Option<Moment> {
        if self.step == Step::Exited {
            return None;
        }
        self.wake_at.into_iter().chain(self.publish_at).min()
    }

    pub fn report(&self) -> Report {
        Report { unreachable_witnesses: self.asker.unreachable(), ..self.lifecycle.report() }
    }

    pub fn wants_renewals(&self) -> bool {
        self.lifecycle.wants_renewals()
    }

    fn handle_event(&mut self, input: Input, now: Now) {
        match input {
            Input::Received(connection, FromShim::State(state)) => {
                let Some(task) = self.accept_shim(connection, &state) else { return };
                self.lifecycle.handle_shim_state(task, &state, now);
            }
            Input::Closed(connection) => {
                let Some(task) = self.shims.iter().position(|shim| shim.connection == Some(connection)) else { return };
                self.shims[task].connection = None;
                self.lifecycle.shim_died(task, now);
            }
            Input::Received(_, FromShim::Probe { id, result }) | Input::ProbeEnded(id, result) => {
                self.probes_in_flight.remove(&id);
                self.lifecycle.probe_ended(id, result, now);
            }
            Input::Directive(directive) => self.lifecycle.apply_directive(&directive, now),
            Input::Renewed { sent_at } => self.lifecycle.renewed(sent_at, now),
            Input::Reported => self.lifecycle.reported(),
            Input::LeaseLost => self.lifecycle.lease_lost(),
            Input::Datagram(answer) => {
                let unreachable = self.asker.unreachable();
                let vouched_at = self.lifecycle.witnesses().and_then(|set| self.asker.handle_answer(set, &answer));
                if let Some(asked_at) = vouched_at {
                    self.lifecycle.vouched(asked_at, now);
                }
                self.publish_if_reach_changed(unreachable, now);
            }
            Input::Shutdown => self.lifecycle.supervisor_signalled(now),
            Input::Timeout => {}
            Input::LocksHeld(_) | Input::HardDeadlineSet(_) | Input::Saved(_) => {
                unreachable!("{input:?} answers no question")
            }
        }
        self.step = Step::Due;
    }

    /// Makes `connection` that of the shim's task, and gives the task's index. None means that the shim is ignored.
    fn accept_shim(&mut self, connection: ConnectionId, state: &ShimState) -> Option<usize> {
        let task = self.lifecycle.task_index(&state.task)?;
        let shim = &mut self.shims[task];
        // Connections are read in no set order, so a dead shim's words may follow its successor's.
        if state.instance < shim.latest_instance {
            return None;
        }
        shim.latest_instance = state.instance;
        if shim.connection != Some(connection) {
            shim.connection = Some(connection);
            shim.last_order = None;
        }
        Some(task)
    }

    fn begin_round(&mut self, now: Now) {
        let reconnecting = self.lifecycle.reconnecting_shims();
        if reconnecting.is_empty() {
            self.advance_and_persist(now);
        } else {
            self.ask(Output::CheckLocks(reconnecting), Step::CheckingLocks);
        }
    }

    /// Advances the lifecycle, and asks for its deadline and then its state to be stored.
    fn advance_and_persist(&mut self, now: Now) {
        self.advance(now);
        match self.lifecycle.hard_deadline() {
            Some(deadline) if self.last_hard_deadline != Some(deadline) => {
                self.last_hard_deadline = Some(deadline);
                self.ask(Output::SetHardDeadline(deadline), Step::SettingHardDeadline);
            }
            _ => self.save_if_changed(now),
        }
    }

    fn advance(&mut self, now: Now) {
        let schedule = self.lifecycle.advance(now);
        self.new_probes.extend(schedule.probes);
        self.wake_at = schedule.wake_at;
    }

    fn has_unsaved_changes(&self) -> bool {
        self.last_saved.as_deref() != Some(self.lifecycle.state())
    }

    fn save_if_changed(&mut self, now: Now) {
        if self.has_unsaved_changes() {
            self.save(Step::Saving);
        } else {
            self.finish_round(now);
        }
    }

    /// Stops the pod, since what is not saved could be started twice. Its orders go out even if this save fails too.
    fn abandon(&mut self, error: &str, now: Now) {
        self.lifecycle.abandon(&format!("the supervisor cannot save its state: {error}"), now);
        self.advance(now);
        self.save(Step::SavingAbandoned);
    }

    fn save(&mut self, step: Step) {
        let state = Arc::new(self.lifecycle.state().clone());
        self.last_saved = Some(state.clone());
        self.ask(Output::Save(state), step);
    }

    fn ask(&mut self, question: Output, step: Step) {
        self.outputs.push_back(question);
        self.step = step;
    }

    fn finish_round(&mut self, now: Now) {
        self.send_changed_orders();
        self.release_containers();
        self.cancel_unwanted_probes();
        self.start_new_probes();
        self.ask_witnesses(now);
        let is_over = self.lifecycle.is_over();
        if self.publish_at.is_some_and(|due| is_over || due <= now.moment) {
            self.publish_at = None;
            self.outputs.push_back(Output::Publish);
        }
        if is_over {
            self.outputs.push_back(Output::Exit);
            self.step = Step::Exited;
        } else {
            self.step = Step::Idle;
        }
    }

    fn send_changed_orders(&mut self) {
        for (task, shim) in self.shims.iter_mut().enumerate() {
            let Some(connection) = shim.connection else { continue };
            let order = self.lifecycle.order(task);
            if shim.last_order.as_ref() != Some(&order) {
                self.outputs.push_back(Output::Send(connection, ToShim::Order(Box::new(order.clone()))));
                shim.last_order = Some(order);
            }
        }
    }

    fn release_containers(&mut self) {
        for (task, shim) in self.shims.iter_mut().enumerate().filter(|(_, shim)| !shim.is_released) {
            if let Some(name) = self.lifecycle.released_container(task) {
                shim.is_released = true;
                self.outputs.push_back(Output::Release(name.to_owned()));
            }
        }
    }

    /// Ends every probe whose result nobody awaits any more, since its check was removed or its task stopped.
    fn cancel_unwanted_probes(&mut self) {
        if self.probes_in_flight.is_empty() {
            return;
        }
        let awaited = self.lifecycle.awaited_probes();
        let unwanted: Vec<_> = self.probes_in_flight.extract_if(.., |id, _| !awaited.contains(id)).collect();
        for (id, prober) in unwanted {
            match prober {
                Prober::Supervisor => self.outputs.push_back(Output::CancelProbe(id)),
                Prober::Shim { task } => self.send_if_connected(task, ToShim::EndProbe { id }),
            }
        }
    }

    fn start_new_probes(&mut self) {
        if self.new_probes.is_empty() {
            return;
        }
        // A round that could not save has advanced twice, and may have dropped some in between.
        let awaited = self.lifecycle.awaited_probes();
        for request in std::mem::take(&mut self.new_probes).into_iter().filter(|probe| awaited.contains(&probe.id)) {
            if let ProbeRequest { id, task, probe: Probe::Exec(command), timeout, is_hook } = request {
                self.probes_in_flight.insert(id, Prober::Shim { task });
                self.send_if_connected(task, ToShim::Probe { id, command, timeout, is_hook });
            } else {
                self.probes_in_flight.insert(request.id, Prober::Supervisor);
                self.outputs.push_back(Output::StartProbe(request));
            }
        }
    }

    fn ask_witnesses(&mut self, now: Now) {
        let Some(set) = self.lifecycle.witnesses() else { return };
        let (unreachable, mut deadlines) = (self.asker.unreachable(), Deadlines::new(now));
        let datagrams = self.asker.advance(set, self.lifecycle.permit_request(), &mut deadlines);
        self.outputs.extend(datagrams.into_iter().map(|(to, datagram)| Output::Ask(to, datagram)));
        self.wake_at = self.wake_at.into_iter().chain(deadlines.next()).min();
        self.publish_if_reach_changed(unreachable, now);
    }

    /// That count is in the report but not in the saved state, whose changes cause every other publication.
    fn publish_if_reach_changed(&mut self, unreachable_before: u32, now: Now) {
        if self.asker.unreachable() != unreachable_before {
            self.publish_at.get_or_insert(now.moment + self.publish_delay);
        }
    }

    fn send_if_connected(&mut self, task: usize, message: ToShim) {
        if let Some(connection) = self.shims[task].connection {
            self.outputs.push_back(Output::Send(connection, message));
        }
    }
}
