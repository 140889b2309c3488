//! A pod as its node has it: the real machines of its supervisor and shims, and make-believe processes.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use crate::api::ValidatedSpec;
use crate::base::Moment;
use crate::base::rest::{Key, Response};
use crate::lifecycle::State;
use crate::protocol::{Plan, PodEnding, RestartRequest, ShimState, TaskPlan};
use crate::shim::ShimMachine;
use crate::supervisor::{AttemptId, DirectiveReader, Input, LeaseWriter, Supervisor};

/// The namespace and name of an Allocation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Owner {
    pub namespace: &'static str,
    pub name: &'static str,
}

impl Owner {
    pub fn key(self) -> Key {
        Key::new(self.namespace, self.name)
    }

    pub fn is(self, key: &Key) -> bool {
        self.namespace == key.namespace && self.name == key.name
    }
}

/// The wake-up that is scheduled for a machine. One that is too early does no harm.
#[derive(Default)]
pub struct Timer(Option<Moment>);

impl Timer {
    /// The time for which to schedule another, if the one there is would miss `deadline`.
    pub fn set(&mut self, deadline: Option<Moment>) -> Option<Moment> {
        let deadline = deadline.filter(|deadline| self.0.is_none_or(|set| *deadline < set))?;
        Some(*self.0.insert(deadline))
    }

    /// Whether the wake-up for this time is still wanted.
    pub fn fires(&mut self, at: Moment) -> bool {
        self.0.take_if(|set| *set == at).is_some()
    }
}

pub struct Sandbox {
    pub owner: Owner,
    pub allocation_uid: String,
    /// The key of the pod, and of its Lease.
    pub key: Key,
    pub uid: String,
    pub lease_uid: String,
    /// The labels that it was scheduled with.
    pub labels: Value,
    pub node: usize,
    /// What the pod was built from.
    pub spec: Rc<ValidatedSpec>,
    pub plan: Plan,
    /// The tasks' containers, in the order of the plan.
    pub containers: Vec<Container>,
    pub supervisor: Option<SupervisorProcess>,
    pub keeper: Keeper,
    /// The termination message of the supervisor's container.
    pub last_words: Option<PodEnding>,
    pub disk: Disk,
    /// Until when the pod alone has no egress.
    pub cut_until: Moment,
    /// Until when the kubelet neither reads the pod nor reports on it.
    pub unattended_until: Moment,
    /// When the kubelet kills whatever is left, once it is ending the pod.
    pub kill_at: Option<Moment>,
    /// Someone other than Cadenza has deleted it with no grace period.
    pub was_forced: bool,
    pub is_sync_due: bool,
    /// When the report that is on its Lease was sent.
    pub report_sent_at: Moment,
}

impl Sandbox {
    /// Whether a task's command is this word.
    pub fn runs(&self, task: usize, word: &str) -> bool {
        self.spec.tasks[task].container.command.as_ref().is_some_and(|words| words[0] == word)
    }
}

/// The state of the supervisor's container.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeper {
    Unstarted,
    /// Its image could not be pulled, and the kubelet has gone on to the tasks.
    Unpulled,
    Running,
    Signalled,
    /// It has exited with this code, and is not restarted.
    Ended(u8),
}

pub struct SupervisorProcess {
    /// When it started, which tells it from the pod's earlier supervisors.
    pub life: Moment,
    pub machine: Supervisor,
    pub lease_writer: LeaseWriter,
    pub directives: DirectiveReader,
    /// The directive that its watch last showed.
    pub last_directive: Value,
    /// Its answer to the kubelet's probe.
    pub is_ready: bool,
    pub inbox: VecDeque<Message>,
    pub timer: Timer,
    pub lease_timer: Timer,
    pub frozen_until: Moment,
    /// It crashes before this many more of its outputs.
    pub outputs_left: Option<u64>,
}

/// What reaches a supervisor's process.
#[expect(clippy::large_enum_variant, reason = "nearly every message is the large one")]
pub enum Message {
    Input(Input),
    LeaseResponse(AttemptId, Response),
    LeaseTimer,
}

/// The state volume.
#[derive(Default)]
pub struct Disk {
    pub state: Option<Arc<State>>,
    pub is_spoilt: bool,
    pub full_until: Moment,
    pub read_only_until: Moment,
}

impl Disk {
    /// Makes the saved state unusable, as a torn write or a reboot would.
    pub fn spoil(&mut self) {
        self.is_spoilt |= self.state.is_some();
    }
}

#[derive(Default)]
pub struct Container {
    pub shim: Option<Shim>,
    /// Its last exit code, and its termination message.
    pub last_exit: Option<(u8, Option<String>)>,
    pub history: History,
    /// The supervisor has let it be created, if it was held.
    pub is_released: bool,
}

pub struct Shim {
    pub machine: ShimMachine,
    pub process: Option<Process>,
    /// The life of the supervisor that it is connected to.
    pub link: Option<Moment>,
    pub told: Option<ShimState>,
    pub timer: Timer,
    /// The supervisor has yet to take the last order to run back.
    pub has_order_to_run: bool,
}

pub struct Process {
    pub started_at: Moment,
    pub is_sick: bool,
    pub was_signalled: bool,
}

/// What one task's processes have done in one pod.
#[derive(Default)]
pub struct History {
    pub starts: usize,
    pub is_running: bool,
    /// Its last process ended by itself with 0.
    pub has_succeeded: bool,
    pub was_healthy: bool,
    /// Its container died, so nobody can know how far an order to run got.
    is_in_doubt: bool,
    pub finishes: usize,
    /// The restarts that may repeat finished work: those of all tasks, and any of a task with a `preStop` hook, which
    /// may be what ended it.
    pub replays: Vec<String>,
}

impl History {
    pub fn note_exit(&mut self, has_succeeded: bool) {
        (self.is_running, self.has_succeeded) = (false, has_succeeded);
        self.finishes += usize::from(has_succeeded);
    }

    /// A shim that dies counts as one failed execution, whatever result it held.
    pub fn note_death_of(&mut self, shim: &Shim) {
        (self.is_running, self.is_in_doubt) = (false, true);
        self.finishes -= usize::from(shim.has_order_to_run && self.has_succeeded && self.finishes > 0);
    }

    pub fn note_request(&mut self, request: &RestartRequest, task: &TaskPlan) {
        let is_chosen = request.task.as_ref().is_none_or(|name| *name == task.name);
        if (request.all_tasks || (is_chosen && task.pre_stop.is_some())) && !self.replays.contains(&request.id) {
            self.replays.push(request.id.clone());
        }
    }

    pub fn has_started(&self) -> bool {
        self.starts > 0 || self.is_in_doubt
    }
}
