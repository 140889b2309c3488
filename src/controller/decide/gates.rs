//! The gates' bookkeeping: when each wait begins, when it ends, and what follows. `status.gates` is in the order of
//! the spec, the pod's gates first.

use super::Pass;
use crate::api::{Checked, Gate, GateState, GateStatus};
use crate::readiness::Judgement;
use crate::wire::{Millis, TaskState, WAITING_FOR_GATES};

/// How long a controller that has just started waits for a watch to sync, before a deadline counts without it.
const SYNC_WAIT: Millis = Millis::seconds(30);

/// With the name of the task, or an empty one for the pod.
fn gates_of(spec: &Checked) -> impl Iterator<Item = (&str, &Gate)> {
    let of_tasks = spec.tasks.iter().flat_map(|task| task.gates.iter().map(|gate| (task.plan.name.as_str(), gate)));
    spec.gates.iter().map(|gate| ("", gate)).chain(of_tasks)
}

impl GateStatus {
    pub(super) fn sentence(&self) -> String {
        if self.message.is_empty() { self.object.clone() } else { format!("{}: {}", self.object, self.message) }
    }
}

impl Pass<'_> {
    /// For a new revision. `is_undone` says that the running pod has it already, and so has passed some gates.
    pub(super) fn list_gates(&mut self, is_undone: bool) {
        let passed = self.status.directive.as_ref().map_or(&[][..], |directive| &directive.open_gates);
        let status = |(task, gate): (&str, &Gate)| {
            let is_open = is_undone && (task.is_empty() || passed.iter().any(|name| name == task));
            let namespace = gate.target.namespace.as_ref().map(|namespace| format!("{namespace}/"));
            GateStatus {
                task: task.to_owned(),
                object: format!("{} {}{}", gate.target.kind, namespace.unwrap_or_default(), gate.target.name),
                state: if is_open { GateState::Open } else { GateState::Pending },
                message: String::new(),
                started_at: None,
            }
        };
        self.status.gates = self.spec.into_iter().flat_map(gates_of).map(status).collect();
    }

    /// An open gate stays open.
    pub(super) fn reset_gates(&mut self, chosen: impl Fn(&GateStatus) -> bool) {
        for gate in self.status.gates.iter_mut().filter(|gate| gate.state != GateState::Open && chosen(gate)) {
            (gate.state, gate.started_at) = (GateState::Pending, None);
            gate.message.clear();
        }
    }

    pub(super) fn are_gates_open(&self, task: &str) -> bool {
        self.status.gates.iter().all(|gate| gate.task != task || gate.state == GateState::Open)
    }

    /// The first gate of `task` in that state, in a user's words.
    pub(super) fn describe_gate(&self, task: &str, state: GateState) -> Option<String> {
        self.status.gates.iter().find(|gate| gate.task == task && gate.state == state).map(GateStatus::sentence)
    }

    fn cancel_waits(&mut self, task: &str) {
        self.reset_gates(|gate| gate.task == task && gate.state == GateState::Waiting);
    }

    pub(super) fn advance_pod_gates(&mut self) {
        if !self.is_pod_due() {
            // An invalid edit must not cost a wait its start time.
            if self.spec.is_some() || self.seen.allocation.deleting {
                self.cancel_waits("");
            }
            return;
        }
        self.reset_gates(|gate| gate.task.is_empty() && gate.state == GateState::Failed);
        self.judge_gates("");
        if let Some(failure) = self.describe_gate("", GateState::Failed) {
            self.cancel_waits("");
            self.fail("GateFailed", &failure);
        }
    }

    pub(super) fn advance_task_gates(&mut self) {
        let Some(spec) = self.spec else { return };
        let is_running = self.pod_is_current() && self.live_record().is_some() && !self.is_stopping();
        for task in spec.tasks.iter().filter(|task| !task.gates.is_empty()).map(|task| &task.plan.name) {
            let reported = self.status.tasks.iter().find(|it| it.name == *task && it.state == TaskState::Waiting);
            let has_begun = self.describe_gate(task, GateState::Waiting).is_some();
            if !is_running || !reported.is_some_and(|it| has_begun || it.reason == WAITING_FOR_GATES) {
                self.cancel_waits(task);
                continue;
            }
            if self.describe_gate(task, GateState::Failed).is_none() {
                self.judge_gates(task);
            }
            let (failure, is_open) = (self.describe_gate(task, GateState::Failed), self.are_gates_open(task));
            let directive = self.status.directive.get_or_insert_default();
            if let Some(failure) = failure {
                directive.failed_gates.insert(task.clone(), failure);
                self.cancel_waits(task);
            } else if is_open && !directive.open_gates.contains(task) {
                directive.open_gates.push(task.clone());
            }
        }
    }

    fn judge_gates(&mut self, waiter: &str) {
        let now = self.now();
        for ((task, gate), status) in self.spec.into_iter().flat_map(gates_of).zip(&mut self.status.gates) {
            if task != waiter || status.state == GateState::Open {
                continue;
            }
            let started_at = *status.started_at.get_or_insert(now.wall);
            let judgement = self.seen.judgements.get(&gate.target);
            (status.state, status.message) = match judgement.cloned() {
                Some(Judgement::Open(message)) => (GateState::Open, message),
                Some(Judgement::Failed(message)) => (GateState::Failed, message),
                Some(Judgement::Closed(message)) => (GateState::Waiting, message),
                None => (GateState::Waiting, std::mem::take(&mut status.message)),
            };
            if status.state != GateState::Waiting {
                continue;
            }
            let may_time_out = judgement.is_some() || self.alarm.reached(self.memory.first_seen_at + SYNC_WAIT);
            match gate.timeout {
                Some(timeout) if may_time_out && self.alarm.reached_wall(started_at.plus(timeout.duration())) => {
                    let last = if status.message.is_empty() { "it could not be read" } else { &status.message };
                    (status.state, status.message) = (GateState::Failed, format!("timed out after {timeout}: {last}"));
                }
                _ => self.wants.gates.push(gate.target.clone()),
            }
        }
    }
}
