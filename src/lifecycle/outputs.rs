//! What the lifecycle wants of each shim, and what it reports.

use super::Lifecycle;
use super::task::{Step, Task};
use crate::base::{Millis, Moment, architecture, signal_number};
use crate::fence::Permit;
use crate::protocol::{
    CheckState, Execution, ExitOrder, Order, PodOutcome, Report, TaskOutcome, TaskPlan, TaskRole, TaskStatus,
    TerminationMessage,
};

const SIGTERM: i32 = 15;
const EXIT_ON_SIGTERM: u8 = 143;
/// How long the shim of a Service's failed task waits for the controller to have the kubelet end the pod.
const LINGER: Millis = Millis::seconds(20);

impl Lifecycle {
    /// Send it only after saving the [`State`](super::State) that it follows from.
    pub fn order(&self, index: usize) -> Order {
        let (plan, task) = (&self.plan.tasks[index], &self.state.tasks[index]);
        Order {
            run: task.is_launched().then(|| self.run(plan, task)),
            kill_at: if let Step::Launched { stop: Some(stop) } = &task.step { stop.kill_at } else { None },
            fence: self.state.permit.as_ref().and_then(|permit| permit.fence(plan.role == TaskRole::Poststop)),
            stopping: self.state.terminating,
            exit: self.exit_order(task),
        }
    }

    fn run(&self, plan: &TaskPlan, task: &Task) -> Execution {
        // An image with one platform is the one that the kubelet ran, whatever it says of itself.
        let only = plan.programs.values().next().filter(|_| plan.programs.len() == 1);
        let program = plan.programs.get(architecture()).or(only).cloned();
        let signal = plan.kill_signal.as_ref().or(program.as_ref().and_then(|it| it.stop_signal.as_ref()));
        Execution {
            number: task.run,
            kill_signal: signal.and_then(|name| signal_number(name)).unwrap_or(SIGTERM),
            kill_timeout: plan.kill_timeout,
            env: if plan.role == TaskRole::Poststop { self.poststop_environment() } else { Vec::new() },
            program,
        }
    }

    /// It describes the other tasks, so it is the same for every poststop and every retry.
    fn poststop_environment(&self) -> Vec<(String, String)> {
        let culprit = self.culprit().filter(|(plan, _)| plan.role != TaskRole::Poststop);
        let outcome = match self.state.cause.as_ref().map(|cause| cause.verdict) {
            Some(PodOutcome::Disconnected) => "Disconnected",
            Some(PodOutcome::Disrupted) => "Stopped",
            _ if culprit.is_some() => "Failed",
            Some(PodOutcome::Stopped) => "Stopped",
            _ => "Complete",
        };
        let mut env = vec![("CADENZA_OUTCOME".to_owned(), outcome.to_owned())];
        if let Some((plan, task)) = culprit {
            env.push(("CADENZA_FAILED_TASK".into(), plan.name.clone()));
            env.extend(task.status.exit_code.map(|code| ("CADENZA_FAILED_EXIT_CODE".into(), code.to_string())));
        }
        env
    }

    fn exit_order(&self, task: &Task) -> Option<ExitOrder> {
        if !self.is_finished() {
            return None;
        }
        let TaskStatus { outcome, exit_code, restarts, .. } = task.status;
        let termination_message =
            TerminationMessage { verdict: self.ending()?.verdict, outcome: outcome?, exit_code, restarts };
        let real_code = exit_code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1).max(1);
        let (code, code_if_signalled, linger) = match (termination_message.outcome, termination_message.verdict) {
            (TaskOutcome::Failed, _) if !self.plan.shims_return => (real_code, None, Millis(0)),
            // The kubelet would restart a Service's container for any code but 0, unless it is ending the pod.
            (TaskOutcome::Failed, PodOutcome::Failed) => (0, Some(real_code), LINGER),
            // If all exit with 0, the kubelet calls a pod that it evicted Succeeded, and drops the reason.
            (outcome, PodOutcome::Disrupted) if outcome != TaskOutcome::Succeeded => {
                (0, Some(EXIT_ON_SIGTERM), Millis(0))
            }
            _ => (0, None, Millis(0)),
        };
        Some(ExitOrder { code, code_if_signalled, linger, termination_message })
    }

    /// When the keeper must trip the wire. Tell it before sending any order.
    pub fn hard_deadline(&self) -> Option<Moment> {
        let kill_at = self.state.permit.as_ref()?.fence(false)?.kill_at;
        let is_nothing_left = self.is_finished() && !self.state.unconfirmed;
        Some(if is_nothing_left { Moment(u64::MAX) } else { kill_at })
    }

    pub fn is_finished(&self) -> bool {
        self.state.tasks.iter().all(|task| task.step == Step::Over)
    }

    /// No successor would come for a supervisor that left now.
    pub fn is_winding_down(&self) -> bool {
        self.state.terminating && !self.is_finished()
    }

    pub fn wants_renewals(&self) -> bool {
        self.state.permit.as_ref().is_some_and(Permit::wants_renewals) && !self.is_finished()
    }

    pub fn report(&self) -> Report {
        let is_ready = |(plan, task): (&TaskPlan, &Task)| {
            let is_needed = plan.role.is_sidecar() || plan.role == TaskRole::Main;
            let is_up = task.is_serving() || task.status.outcome == Some(TaskOutcome::Succeeded);
            (is_up || !is_needed) && task.observers.iter().all(|it| it.status.state == CheckState::Passing)
        };
        let status = |task: &Task| TaskStatus {
            checks: task.observers.iter().map(|observer| observer.status.clone()).collect(),
            ..task.status.clone()
        };
        Report {
            ready: self.state.cause.is_none() && self.tasks().all(is_ready),
            ending: self.ending(),
            finished: self.is_finished(),
            unconfirmed: self.state.unconfirmed,
            restart: self.state.restart.clone(),
            new_lease: self.state.new_lease.clone(),
            tasks: self.state.tasks.iter().map(status).collect(),
        }
    }
}
