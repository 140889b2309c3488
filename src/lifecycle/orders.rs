//! What the lifecycle wants of each shim.

use super::containers::SIGNAL_SPREAD;
use super::state::State;
use super::stopping;
use super::task::{Task, TaskPhase};
use crate::base::{Millis, architecture, signal_number};
use crate::protocol::{
    Execution, ExitOrder, Order, Plan, PodOutcome, TaskOutcome, TaskPlan, TaskRole, TaskStatus, TerminationMessage,
};

const SIGTERM: i32 = 15;
const EXIT_ON_SIGTERM: u8 = 143;
/// How long the shim of a Service's failed task waits for the controller to have the kubelet end the pod.
const LINGER: Millis = Millis::seconds(20);

pub fn order(pod: &Plan, state: &State, index: usize) -> Order {
    let (plan, task) = (&pod.tasks[index], &state.tasks[index]);
    let is_poststop = plan.role == TaskRole::Poststop;
    let env = || if is_poststop { poststop_environment(&pod.tasks, state) } else { Vec::new() };
    Order {
        execution: task.is_launched().then(|| execution(plan, task.execution, env())),
        kill_at: if let TaskPhase::Launched { stop: Some(stop) } = &task.phase { stop.kill_at } else { None },
        fence: state
            .permit
            .as_ref()
            .and_then(|permit| if is_poststop { permit.poststop_fence() } else { permit.fence() }),
        stopping: state.terminating || task.shim_signal.0.is_some(),
        starting: !plan.on_change.is_empty()
            && (!task.is_serving() || task.awaits_startup_probe(&plan.settings.checks)),
        leave: !state.terminating && !task.is_launched() && task.shim_signal.0.is_some_and(|signal| signal.is_alone),
        termination_log: plan.termination_log.clone(),
        exit: exit_order(pod, state, task),
    }
}

fn execution(plan: &TaskPlan, number: u32, env: Vec<(String, String)>) -> Execution {
    // An image with one platform is the one that the kubelet ran, whatever it says of itself.
    let only = plan.programs.values().next().filter(|_| plan.programs.len() == 1);
    let program = plan.programs.get(architecture()).or(only).cloned();
    let signal = plan.kill_signal.as_ref().or(program.as_ref().and_then(|program| program.stop_signal.as_ref()));
    let kill_signal = signal.and_then(|name| signal_number(name)).unwrap_or(SIGTERM);
    Execution { number, kill_signal, kill_timeout: plan.kill_timeout, env, program, on_change: plan.on_change.clone() }
}

/// The variables that tell a poststop how the other tasks ended. They are the same for every poststop and every retry.
fn poststop_environment(plans: &[TaskPlan], state: &State) -> Vec<(String, String)> {
    let failed = stopping::first_failed(plans, &state.tasks).filter(|(plan, _)| plan.role != TaskRole::Poststop);
    let outcome = match state.cause.as_ref().map(|cause| cause.outcome) {
        Some(PodOutcome::Disconnected) => "Disconnected",
        Some(PodOutcome::Disrupted) => "Stopped",
        _ if failed.is_some() => "Failed",
        Some(PodOutcome::Stopped) => "Stopped",
        _ => "Complete",
    };
    let mut env = vec![("CADENZA_OUTCOME".to_owned(), outcome.to_owned())];
    if let Some((plan, task)) = failed {
        env.push(("CADENZA_FAILED_TASK".into(), plan.name.clone()));
        if let Some(code) = task.status.exit_code {
            env.push(("CADENZA_FAILED_EXIT_CODE".into(), code.to_string()));
        }
    }
    env
}

/// How the shim exits, once every task has ended. It outlives its own, as one exited container makes a pod unready.
fn exit_order(pod: &Plan, state: &State, task: &Task) -> Option<ExitOrder> {
    if !state.is_finished() {
        return None;
    }
    let pod_outcome = stopping::ending(state.cause.as_ref()?, &pod.tasks, &state.tasks).outcome;
    let TaskStatus { outcome: Some(outcome), exit_code, restarts, .. } = task.status else { return None };
    let real_code = exit_code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1).max(1);
    let (code, code_if_signalled, linger) = match (outcome, pod_outcome) {
        (TaskOutcome::Failed, _) if !pod.restarts_shims => (real_code, None, Millis(0)),
        // The kubelet would restart a Service's container for any code but 0, unless it is ending the pod.
        (TaskOutcome::Failed, PodOutcome::Failed) => (0, Some(real_code), LINGER),
        // If all exit with 0, the kubelet calls a pod that it evicted Succeeded, and drops the reason.
        (_, PodOutcome::Disrupted) if outcome != TaskOutcome::Succeeded => {
            (0, Some(EXIT_ON_SIGTERM), if state.terminating { SIGNAL_SPREAD } else { Millis(0) })
        }
        _ => (0, None, Millis(0)),
    };
    let termination_message = TerminationMessage { pod_outcome, outcome, exit_code, restarts };
    Some(ExitOrder { code, code_if_signalled, linger, termination_message })
}
