//! What a shim does with its orders. Pure.

use super::changes::{Changes, Digests};
use crate::base::{Deadlines, Millis, Moment, signal_number};
use crate::fence::Guard;
use crate::protocol::{
    Change, Execution, ExecutionOutcome, Fence, Order, ShimState, TerminationLog, TerminationMessage,
};

/// How long a shim that the kubelet has signalled waits for a supervisor, before it stops its task alone.
const SUPERVISOR_WAIT: Millis = Millis::seconds(5);
const EXIT_ON_SIGTERM: u8 = 143;
const SIGKILLED: i32 = 137;

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Start the task. Call [`ShimMachine::ended`] when it is over, at once if it cannot start.
    Spawn(Execution),
    /// Send this signal to the task's top process.
    Signal(i32),
    /// SIGKILL the task and all its descendants.
    KillAll,
    Exit {
        code: u8,
        termination_message: Option<TerminationMessage>,
    },
}

#[derive(Clone, Debug)]
pub struct ShimMachine {
    state: ShimState,
    order: Order,
    guard: Guard,
    running: Option<Running>,
    /// Since when no supervisor has acknowledged the kubelet's signal.
    unacknowledged_since: Option<Moment>,
    /// Since when it has had the order to exit.
    lingers_since: Option<Moment>,
}

/// The execution that is under way.
#[derive(Clone, Debug)]
struct Running {
    execution: Execution,
    kill_at: Option<Moment>,
    was_killed: bool,
    /// It got its kill signal, so an exit with 0 may be only its answer.
    was_signalled: bool,
    /// Its top process has ended, so nothing that the shim does from here on is the cause.
    has_exited: bool,
    /// The shim, and not an order, is stopping it.
    is_halted: bool,
    changes: Changes,
}

impl ShimMachine {
    pub fn new(task: &str, instance: u64) -> Self {
        let state = ShimState { task: task.to_owned(), instance, ..ShimState::default() };
        Self {
            state,
            order: Order::default(),
            guard: Guard::default(),
            running: None,
            unacknowledged_since: None,
            lingers_since: None,
        }
    }

    pub fn state(&self) -> &ShimState {
        &self.state
    }

    /// The latest deadlines. A pod with no heartbeats has none.
    pub fn fence(&self) -> Option<Fence> {
        self.guard.fence()
    }

    pub fn termination_log(&self) -> &TerminationLog {
        &self.order.termination_log
    }

    /// Takes what the paths of `onChange` hold: before the task is spawned, and whenever that may have changed.
    pub fn files_seen(&mut self, digests: Digests, now: Moment) {
        if let Some(running) = &mut self.running {
            running.changes.observe(digests, now);
        }
    }

    pub fn apply_order(&mut self, order: Order, now: Moment) {
        if let Some(fence) = order.fence {
            self.guard.extend(fence);
        }
        if order.exit.is_some() {
            self.lingers_since.get_or_insert(now);
        } else {
            self.lingers_since = None;
        }
        self.order = order;
    }

    /// Takes a later hard deadline than the last that the supervisor could send. That lets nothing more start.
    pub fn postpone_kill(&mut self, kill_at: Moment) {
        if let Some(fence) = self.guard.fence() {
            self.guard.extend(Fence { kill_at, ..fence });
        }
    }

    pub fn supervisor_gone(&mut self) {
        self.order.stopping = false;
    }

    /// Notes that the kubelet has signalled the shim.
    pub fn terminate(&mut self) {
        self.state.terminating = true;
    }

    /// Notes that the task's top process has ended. Its descendants may take a while.
    pub fn exited(&mut self) {
        if let Some(running) = &mut self.running {
            running.has_exited = true;
        }
    }

    /// Notes that the task and all of its descendants are gone.
    pub fn ended(&mut self, outcome: ExecutionOutcome) {
        // SIGKILL cannot be answered, so any other exit came before it.
        let is_by_sigkill = matches!(outcome, ExecutionOutcome::Exited { code: SIGKILLED, .. });
        self.state.signalled =
            self.running.as_ref().is_some_and(|running| running.was_signalled || (running.was_killed && is_by_sigkill));
        let is_halted = self.running.take().is_some_and(|running| running.is_halted);
        self.state.outcome = Some(match outcome {
            ExecutionOutcome::Exited { code, .. } if is_halted => ExecutionOutcome::Halted { code },
            outcome => outcome,
        });
    }

    /// The next thing to do. Call it until it gives nothing.
    pub fn next(&mut self, deadlines: &mut Deadlines) -> Option<Effect> {
        self.state.fenced = self.guard.must_kill(deadlines);
        let is_alone = self.is_alone(deadlines);
        if let Some(running) = &mut self.running {
            let now = deadlines.now.moment;
            let is_wanted =
                self.order.execution.as_ref().is_some_and(|wanted| wanted.number == running.execution.number);
            if self.state.fenced || !is_wanted {
                running.kill_by(now);
            } else if let Some(kill_at) = self.order.kill_at {
                running.kill_by(kill_at);
            } else if is_alone {
                running.kill_by(now + running.execution.kill_timeout);
            }
            running.is_halted |= !running.has_exited && (self.state.fenced || is_alone);
            if running.kill_at.is_some() {
                return running.next_signal(deadlines);
            }
            return self.act_on_change(deadlines);
        }
        if let Some(exit_order) = &self.order.exit {
            let linger_until = self.lingers_since.unwrap_or(deadlines.now.moment) + exit_order.linger;
            let code = match exit_order.code_if_signalled {
                Some(code) if self.state.terminating => code,
                Some(_) if !deadlines.reached(linger_until) => return None,
                _ => exit_order.code,
            };
            return Some(Effect::Exit { code, termination_message: Some(exit_order.termination_message.clone()) });
        }
        if is_alone || self.order.leave {
            return Some(Effect::Exit { code: EXIT_ON_SIGTERM, termination_message: None });
        }
        self.start_if_ordered(deadlines.now.moment)
    }

    /// Sends the signal of an entry of `onChange` that is due. A restart is the supervisor's to make.
    fn act_on_change(&mut self, deadlines: &mut Deadlines) -> Option<Effect> {
        let running = self.running.as_mut().filter(|running| !running.has_exited && !self.order.starting)?;
        let entry = running.changes.next(&running.execution.on_change, deadlines)?;
        self.state.change = Some(Change { number: self.state.change.map_or(1, |last| last.number + 1), entry });
        signal_number(running.execution.on_change[entry].signal.as_deref()?).map(Effect::Signal)
    }

    /// Whether the kubelet has signalled the shim, and no supervisor has taken the stop over in time.
    fn is_alone(&mut self, deadlines: &mut Deadlines) -> bool {
        if !self.state.terminating || self.order.stopping {
            self.unacknowledged_since = None;
            return false;
        }
        let since = *self.unacknowledged_since.get_or_insert(deadlines.now.moment);
        deadlines.reached(since + SUPERVISOR_WAIT)
    }

    fn start_if_ordered(&mut self, now: Moment) -> Option<Effect> {
        let execution = self.order.execution.as_ref()?;
        if execution.number <= self.state.execution {
            return None;
        }
        self.state.execution = execution.number;
        if self.order.kill_at.is_some() || !self.guard.may_start(now) {
            self.state.outcome = Some(ExecutionOutcome::Withheld);
            return None;
        }
        self.state.outcome = None;
        self.state.signalled = false;
        self.state.change = None;
        self.running = Some(Running {
            execution: execution.clone(),
            kill_at: None,
            was_killed: false,
            was_signalled: false,
            has_exited: false,
            is_halted: false,
            changes: Changes::default(),
        });
        Some(Effect::Spawn(execution.clone()))
    }
}

impl Running {
    /// Begins to stop it, with SIGKILL at `deadline` or at an earlier one that it already has.
    fn kill_by(&mut self, deadline: Moment) {
        self.kill_at = Some(self.kill_at.map_or(deadline, |earlier| earlier.min(deadline)));
    }

    /// The signal that is due, if it is being stopped: first its kill signal, then SIGKILL, and each only once.
    fn next_signal(&mut self, deadlines: &mut Deadlines) -> Option<Effect> {
        if deadlines.reached(self.kill_at?) {
            if !self.was_killed {
                self.was_killed = true;
                return Some(Effect::KillAll);
            }
        } else if !self.has_exited && !self.was_signalled {
            self.was_signalled = true;
            return Some(Effect::Signal(self.execution.kill_signal));
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Now;
    use crate::protocol::{ExitOrder, PodOutcome, TaskOutcome};

    fn at(seconds: u64) -> Moment {
        Moment(0) + Millis::seconds(seconds)
    }

    fn order(number: u32) -> Order {
        let (env, program, on_change) = Default::default();
        let run = Execution { number, kill_signal: 15, kill_timeout: Millis::seconds(300), env, program, on_change };
        Order { execution: Some(run), ..Order::default() }
    }

    fn next(shim: &mut ShimMachine, seconds: u64) -> Option<Effect> {
        shim.next(&mut Deadlines::new(Now::at(at(seconds))))
    }

    fn running(order: Order) -> ShimMachine {
        let mut shim = ShimMachine::new("app", 1);
        shim.apply_order(order, at(0));
        assert!(matches!(next(&mut shim, 0), Some(Effect::Spawn(_))));
        shim
    }

    fn fenced(number: u32, start_by: u64, kill_at: u64) -> Order {
        Order { fence: Some(Fence { start_by: at(start_by), kill_at: at(kill_at) }), ..order(number) }
    }

    #[test]
    fn an_execution_that_is_ordered_again_is_not_started_again() {
        let mut shim = running(order(1));
        shim.ended(ExecutionOutcome::Exited { code: 3, oom: false });
        shim.apply_order(order(1), at(1));
        assert_eq!(next(&mut shim, 1), None);
        assert_eq!(shim.state().outcome, Some(ExecutionOutcome::Exited { code: 3, oom: false }));
    }

    #[test]
    fn an_exit_with_0_is_put_down_to_a_stop_only_if_the_task_could_have_answered_it() {
        for (has_exited, kill_at, is_ours) in [(false, 9, true), (true, 9, false), (false, 1, false)] {
            let mut shim = running(order(1));
            if has_exited {
                shim.exited();
            }
            shim.apply_order(Order { kill_at: Some(at(kill_at)), ..order(1) }, at(1));
            next(&mut shim, 1);
            shim.ended(ExecutionOutcome::Exited { code: 0, oom: false });
            assert_eq!(shim.state().signalled, is_ours, "{has_exited} {kill_at}");
        }
    }

    #[test]
    fn an_idle_shim_sets_no_timer() {
        let mut deadlines = Deadlines::new(Now::default());
        assert_eq!((running(order(1)).next(&mut deadlines), deadlines.next()), (None, None));
    }

    #[test]
    fn the_hard_deadline_beats_the_kill_timeout_and_no_later_order_undoes_it() {
        let mut shim = running(fenced(1, 10, 12));
        shim.apply_order(Order { kill_at: Some(at(310)), ..fenced(1, 10, 12) }, at(10));
        assert_eq!(
            [10, 11, 12].map(|time| next(&mut shim, time)),
            [Some(Effect::Signal(15)), None, Some(Effect::KillAll)]
        );
        shim.ended(ExecutionOutcome::Exited { code: 137, oom: false });
        shim.apply_order(fenced(2, 50, 52), at(13));
        assert_eq!((next(&mut shim, 13), shim.state().fenced), (None, true));
    }

    #[test]
    fn a_shim_that_was_starved_past_a_deadline_and_finds_a_later_one_kills_nothing() {
        let mut shim = running(fenced(1, 10, 12));
        shim.apply_order(fenced(1, 28, 30), at(20));
        assert_eq!([20, 30].map(|time| next(&mut shim, time)), [None, Some(Effect::KillAll)]);
    }

    #[test]
    fn an_order_that_arrives_after_its_permit_starts_nothing() {
        let mut shim = ShimMachine::new("app", 1);
        shim.apply_order(fenced(1, 10, 12), at(10));
        assert_eq!((next(&mut shim, 10), shim.state().outcome.clone()), (None, Some(ExecutionOutcome::Withheld)));
    }

    #[test]
    fn a_services_failed_task_shows_its_code_only_once_the_kubelet_will_not_restart_it() {
        let termination_message = TerminationMessage {
            pod_outcome: PodOutcome::Failed,
            outcome: TaskOutcome::Failed,
            exit_code: Some(3),
            restarts: 0,
        };
        let exit = |code| Some(Effect::Exit { code, termination_message: Some(termination_message.clone()) });
        let mut shim = ShimMachine::new("app", 1);
        let exit_order = ExitOrder {
            code: 0,
            code_if_signalled: Some(3),
            linger: Millis::seconds(20),
            termination_message: termination_message.clone(),
        };
        shim.apply_order(Order { exit: Some(exit_order), ..Order::default() }, at(0));
        assert_eq!([19, 20].map(|time| next(&mut shim.clone(), time)), [None, exit(0)]);
        shim.terminate();
        assert_eq!(next(&mut shim, 1), exit(3));
    }

    #[test]
    fn a_signalled_shim_waits_its_turn_but_stops_alone_with_no_supervisor() {
        let mut shim = running(order(1));
        shim.terminate();
        shim.apply_order(Order { stopping: true, ..order(1) }, at(1));
        assert_eq!([1, 60].map(|time| next(&mut shim, time)), [None, None]);
        shim.supervisor_gone();
        assert_eq!([60, 65].map(|time| next(&mut shim, time)), [None, Some(Effect::Signal(15))]);
        shim.ended(ExecutionOutcome::Exited { code: 0, oom: false });
        assert_eq!(next(&mut shim, 66), Some(Effect::Exit { code: 143, termination_message: None }));
    }
}
