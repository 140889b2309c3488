//! What a shim does with its orders. Pure.

use crate::base::{Deadlines, Millis, Moment};
use crate::fence::Guard;
use crate::protocol::{Execution, ExecutionOutcome, Fence, Order, ShimState, TerminationMessage};

/// How long a shim that the kubelet has signalled waits for a supervisor, before it stops its task alone.
const SUPERVISOR_WAIT: Millis = Millis::seconds(5);
const EXIT_ON_SIGTERM: u8 = 143;
const SIGKILLED: i32 = 137;

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Answer with [`Machine::ended`] when it is over, at once if it cannot start.
    Spawn(Execution),
    /// To the task's top process.
    Signal(i32),
    /// SIGKILL the task and all its descendants.
    KillAll,
    Exit {
        code: u8,
        termination_message: Option<TerminationMessage>,
    },
}

#[derive(Clone, Debug)]
pub struct Machine {
    state: ShimState,
    order: Order,
    guard: Guard,
    live: Option<Live>,
    /// Since when the kubelet's signal has gone unacknowledged.
    alone_since: Option<Moment>,
    lingers_since: Option<Moment>,
}

#[derive(Clone, Debug)]
struct Live {
    run: Execution,
    kill_at: Option<Moment>,
    killed: bool,
    /// It got its kill signal, so an exit with 0 may be only its answer.
    asked: bool,
    /// Its top process has ended, so nothing that the shim does from here on is the cause.
    exited: bool,
    /// The shim, and not an order, is stopping it.
    halted: bool,
}

impl Machine {
    pub fn new(task: &str, instance: u64) -> Self {
        let state = ShimState { task: task.to_owned(), instance, ..ShimState::default() };
        Self {
            state,
            order: Order::default(),
            guard: Guard::default(),
            live: None,
            alone_since: None,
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

    pub fn obey(&mut self, order: Order, now: Moment) {
        if let Some(fence) = order.fence {
            self.guard.extend(fence);
        }
        self.lingers_since = order.exit.as_ref().map(|_| self.lingers_since.unwrap_or(now));
        self.order = order;
    }

    /// The supervisor has a later hard deadline than the last that it could send. That lets nothing more start.
    pub fn put_off_kill(&mut self, kill_at: Moment) {
        if let Some(fence) = self.guard.fence() {
            self.guard.extend(Fence { kill_at, ..fence });
        }
    }

    pub fn supervisor_gone(&mut self) {
        self.order.stopping = false;
    }

    pub fn terminate(&mut self) {
        self.state.terminating = true;
    }

    /// The task's top process has ended. Its descendants may take a while.
    pub fn exited(&mut self) {
        self.live.iter_mut().for_each(|live| live.exited = true);
    }

    pub fn ended(&mut self, end: ExecutionOutcome) {
        // SIGKILL cannot be answered, so any other exit came before it.
        let is_by_sigkill = matches!(end, ExecutionOutcome::Exited { code: SIGKILLED, .. });
        self.state.signalled = self.live.as_ref().is_some_and(|live| live.asked || (live.killed && is_by_sigkill));
        let halted = self.live.take().is_some_and(|live| live.halted);
        self.state.end = Some(match end {
            ExecutionOutcome::Exited { code, .. } if halted => ExecutionOutcome::Halted { code },
            end => end,
        });
    }

    /// Call until it returns None.
    pub fn next(&mut self, deadlines: &mut Deadlines) -> Option<Effect> {
        let now = deadlines.now.moment;
        self.state.fenced = self.guard.must_kill(deadlines);
        self.alone_since = (self.state.terminating && !self.order.stopping).then(|| self.alone_since.unwrap_or(now));
        let is_alone = self.alone_since.is_some_and(|since| deadlines.reached(since + SUPERVISOR_WAIT));

        if let Some(live) = &mut self.live {
            let is_wanted = self.order.run.as_ref().is_some_and(|run| run.number == live.run.number);
            let kill_at = match self.order.kill_at {
                _ if self.state.fenced || !is_wanted => Some(now),
                None if is_alone => Some(now + live.run.kill_timeout),
                ordered => ordered,
            };
            live.kill_at = live.kill_at.into_iter().chain(kill_at).min();
            live.halted |= !live.exited && (self.state.fenced || is_alone);
            return match live.kill_at? {
                at if deadlines.reached(at) => (!std::mem::replace(&mut live.killed, true)).then_some(Effect::KillAll),
                _ if live.exited => None,
                _ => (!std::mem::replace(&mut live.asked, true)).then_some(Effect::Signal(live.run.kill_signal)),
            };
        }
        if let Some(exit_order) = &self.order.exit {
            let code = match exit_order.code_if_signalled {
                Some(code) if self.state.terminating => code,
                Some(_) if !deadlines.reached(self.lingers_since.unwrap_or(now) + exit_order.linger) => return None,
                _ => exit_order.code,
            };
            return Some(Effect::Exit { code, termination_message: Some(exit_order.termination_message.clone()) });
        }
        if is_alone {
            return Some(Effect::Exit { code: EXIT_ON_SIGTERM, termination_message: None });
        }
        let run = self.order.run.clone().filter(|run| run.number > self.state.run)?;
        self.state.run = run.number;
        if self.order.kill_at.is_some() || !self.guard.may_start(now) {
            self.state.end = Some(ExecutionOutcome::Withheld);
            return None;
        }
        (self.state.end, self.state.signalled) = (None, false);
        self.live =
            Some(Live { run: run.clone(), kill_at: None, killed: false, asked: false, exited: false, halted: false });
        Some(Effect::Spawn(run))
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
        let run =
            Execution { number, kill_signal: 15, kill_timeout: Millis::seconds(300), env: Vec::new(), program: None };
        Order { run: Some(run), ..Order::default() }
    }

    fn next(shim: &mut Machine, seconds: u64) -> Option<Effect> {
        shim.next(&mut Deadlines::new(Now::at(at(seconds))))
    }

    fn running(order: Order) -> Machine {
        let mut shim = Machine::new("app", 1);
        shim.obey(order, at(0));
        assert!(matches!(next(&mut shim, 0), Some(Effect::Spawn(_))));
        shim
    }

    fn fenced(number: u32, start_by: u64, kill_at: u64) -> Order {
        Order { fence: Some(Fence { start_by: at(start_by), kill_at: at(kill_at) }), ..order(number) }
    }

    #[test]
    fn a_run_that_is_ordered_again_is_not_started_again() {
        let mut shim = running(order(1));
        shim.ended(ExecutionOutcome::Exited { code: 3, oom: false });
        shim.obey(order(1), at(1));
        assert_eq!(next(&mut shim, 1), None);
        assert_eq!(shim.state().end, Some(ExecutionOutcome::Exited { code: 3, oom: false }));
    }

    #[test]
    fn an_exit_with_0_is_put_down_to_a_stop_only_if_the_task_could_have_answered_it() {
        for (has_exited, kill_at, is_ours) in [(false, 9, true), (true, 9, false), (false, 1, false)] {
            let mut shim = running(order(1));
            if has_exited {
                shim.exited();
            }
            shim.obey(Order { kill_at: Some(at(kill_at)), ..order(1) }, at(1));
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
        shim.obey(Order { kill_at: Some(at(310)), ..fenced(1, 10, 12) }, at(10));
        assert_eq!(
            [10, 11, 12].map(|time| next(&mut shim, time)),
            [Some(Effect::Signal(15)), None, Some(Effect::KillAll)]
        );
        shim.ended(ExecutionOutcome::Exited { code: 137, oom: false });
        shim.obey(fenced(2, 50, 52), at(13));
        assert_eq!((next(&mut shim, 13), shim.state().fenced), (None, true));
    }

    #[test]
    fn a_shim_that_was_starved_past_a_deadline_and_finds_a_later_one_kills_nothing() {
        let mut shim = running(fenced(1, 10, 12));
        shim.obey(fenced(1, 28, 30), at(20));
        assert_eq!([20, 30].map(|time| next(&mut shim, time)), [None, Some(Effect::KillAll)]);
    }

    #[test]
    fn an_order_that_arrives_after_its_permit_starts_nothing() {
        let mut shim = Machine::new("app", 1);
        shim.obey(fenced(1, 10, 12), at(10));
        assert_eq!((next(&mut shim, 10), shim.state().end.clone()), (None, Some(ExecutionOutcome::Withheld)));
    }

    #[test]
    fn a_services_failed_task_shows_its_code_only_once_the_kubelet_will_not_restart_it() {
        let termination_message = TerminationMessage {
            verdict: PodOutcome::Failed,
            outcome: TaskOutcome::Failed,
            exit_code: Some(3),
            restarts: 0,
        };
        let exit = |code| Some(Effect::Exit { code, termination_message: Some(termination_message.clone()) });
        let mut shim = Machine::new("app", 1);
        let exit_order = ExitOrder {
            code: 0,
            code_if_signalled: Some(3),
            linger: Millis::seconds(20),
            termination_message: termination_message.clone(),
        };
        shim.obey(Order { exit: Some(exit_order), ..Order::default() }, at(0));
        assert_eq!([19, 20].map(|time| next(&mut shim.clone(), time)), [None, exit(0)]);
        shim.terminate();
        assert_eq!(next(&mut shim, 1), exit(3));
    }

    #[test]
    fn a_signalled_shim_waits_its_turn_but_stops_alone_with_no_supervisor() {
        let mut shim = running(order(1));
        shim.terminate();
        shim.obey(Order { stopping: true, ..order(1) }, at(1));
        assert_eq!([1, 60].map(|time| next(&mut shim, time)), [None, None]);
        shim.supervisor_gone();
        assert_eq!([60, 65].map(|time| next(&mut shim, time)), [None, Some(Effect::Signal(15))]);
        shim.ended(ExecutionOutcome::Exited { code: 0, oom: false });
        assert_eq!(next(&mut shim, 66), Some(Effect::Exit { code: 143, termination_message: None }));
    }
}
