//! The messages between the supervisor and a shim: one line of JSON each, on a Unix socket.
//!
//! Each side states its whole position ([`Order`], [`ShimState`]) when that changes and after every reconnection,
//! so a lost or repeated message does no harm.

use serde::{Deserialize, Serialize};

use super::check::ProbeResult;
use super::omit::is_default;
use super::plan::{OnChange, Program, TerminationLog};
use super::report::{PodOutcome, TaskOutcome};
use crate::base::{Millis, Moment};

/// The longest line that either side reads.
pub const LINE_LIMIT: usize = 1024 * 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ToShim {
    Order(Box<Order>),
    /// Run an exec check or hook in the task's container.
    Probe {
        id: u64,
        command: Vec<String>,
        timeout: Millis,
        /// It is a lifecycle hook, so what it leaves running lives as long as the task does.
        #[serde(default, rename = "hook", skip_serializing_if = "is_default")]
        is_hook: bool,
    },
    /// Kill that check, if it still runs.
    EndProbe {
        id: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FromShim {
    State(ShimState),
    Probe { id: u64, result: ProbeResult },
}

/// What the supervisor wants of a shim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Order {
    /// The execution that should be under way. A shim starts each number at most once.
    #[serde(rename = "run", skip_serializing_if = "is_default")]
    pub execution: Option<Execution>,
    /// When to send SIGKILL. Until then the task gets its kill signal, once.
    #[serde(skip_serializing_if = "is_default")]
    pub kill_at: Option<Moment>,
    #[serde(skip_serializing_if = "is_default")]
    pub fence: Option<Fence>,
    /// The supervisor knows of the kubelet's signal, so the shim can wait for its turn.
    #[serde(skip_serializing_if = "is_default")]
    pub stopping: bool,
    /// The task is still starting, so `onChange` must wait.
    #[serde(skip_serializing_if = "is_default")]
    pub starting: bool,
    /// Exit once no execution is under way. The kubelet is restarting this container alone.
    #[serde(skip_serializing_if = "is_default")]
    pub leave: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub termination_log: TerminationLog,
    /// How to exit, once every task has ended.
    #[serde(skip_serializing_if = "is_default")]
    pub exit: Option<ExitOrder>,
}

/// One start of a task's process. Each restart is a new execution, with the next number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Execution {
    pub number: u32,
    pub kill_signal: i32,
    /// The task's `killTimeout`, for a shim that has to stop it with no supervisor.
    pub kill_timeout: Millis,
    #[serde(default, skip_serializing_if = "is_default")]
    pub env: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub program: Option<Program>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_change: Vec<OnChange>,
}

/// The deadlines that a shim holds alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fence {
    pub start_by: Moment,
    pub kill_at: Moment,
}

/// How a shim leaves once everything is over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExitOrder {
    pub code: u8,
    /// The code for a shim that the kubelet has signalled, and so will not restart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code_if_signalled: Option<u8>,
    /// How long to wait for that signal.
    #[serde(default, skip_serializing_if = "is_default")]
    pub linger: Millis,
    #[serde(rename = "epitaph")]
    pub termination_message: TerminationMessage,
}

/// A container's termination message: the result, in case the pod never reached the API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TerminationMessage {
    #[serde(rename = "verdict")]
    pub pod_outcome: PodOutcome,
    pub outcome: TaskOutcome,
    #[serde(default, skip_serializing_if = "is_default")]
    pub exit_code: Option<i32>,
    #[serde(default)]
    pub restarts: u32,
}

/// What a shim tells the supervisor of itself and its task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ShimState {
    pub task: String,
    /// The moment at which it started. That tells it from a shim that ran in the same container before.
    pub instance: u64,
    /// The number of the last execution that it took up; 0 for none.
    #[serde(default, rename = "run")]
    pub execution: u32,
    /// How that execution ended. By then the task and all of its descendants are gone.
    #[serde(default, rename = "end", skip_serializing_if = "is_default")]
    pub outcome: Option<ExecutionOutcome>,
    /// That execution was told to stop before it ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub signalled: bool,
    /// The kubelet has signalled it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub terminating: bool,
    /// Its hard deadline has passed, and it will start nothing more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fenced: bool,
    /// The last entry of `onChange` that came into effect in that execution.
    #[serde(default, skip_serializing_if = "is_default")]
    pub change: Option<Change>,
}

/// A signal that a shim has sent for `onChange`, or a restart that it asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// Counts them in one execution, from 1.
    pub number: u32,
    /// Its index in `onChange`.
    pub entry: usize,
}

/// How an execution ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ExecutionOutcome {
    Exited {
        code: i32,
        #[serde(default, skip_serializing_if = "is_default")]
        oom: bool,
    },
    StartFailed {
        code: i32,
        message: String,
        retry: bool,
    },
    /// The shim stopped the task by itself: at its hard deadline, or for want of a supervisor.
    Halted {
        code: i32,
    },
    /// It was never started: a stop or a deadline came first.
    Withheld,
}

/// A message as one line.
pub fn encode_line(message: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("messages have only string keys");
    line.push(b'\n');
    line
}
