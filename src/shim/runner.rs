//! The shim's event loop: signals, the socket and one timer in; the [`ShimMachine`]'s effects out.

use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use nix::libc;
use nix::poll::{PollFd, PollFlags};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use nix::unistd::{Pid, getpid, getppid};

use super::connection::Connection;
use super::exec_check::ExecCheck;
use super::file_watch::FileWatch;
use super::log::warn;
use super::machine::{Effect, ShimMachine};
use super::oom::OomCounter;
use super::sys::{self, ProcessFence, Reaped, Terminal};
use super::timer::Timer;
use super::tripwire::Tripwire;
use super::{children, hard_deadline, presence, termination_log};
use crate::base::clock;
use crate::base::{Deadlines, Millis, Moment, excerpt};
use crate::protocol::{
    CHECK_OUTPUT_LIMIT, Execution, ExecutionOutcome, Fence, FromShim, ProbeResult, TRIPWIRE_FILE, ToShim,
};

const SIGKILLED: u8 = 137;
/// How long after the hard deadline a shim that still has children counts as starved, and ends its whole container.
const OVERDUE: Millis = Millis(500);

/// Where the shim runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// As PID 1 of a container, which ends when it does.
    Container,
    /// Under `cadenza run`, where no supervisor comes back and no container ends with us.
    Local,
}

struct Runner<'a> {
    machine: ShimMachine,
    command: &'a [OsString],
    socket: &'a Path,
    mode: Mode,
    connection: Option<Connection>,
    disconnected_since: Moment,
    /// The moment before which every order that was sent has been read.
    orders_read_at: Moment,
    task: Option<Process>,
    /// The fence that keeps the task's first process group armed.
    task_fence: Option<ProcessFence>,
    /// The tripwire, which is opened for the first process that has a deadline.
    tripwire: Option<Tripwire>,
    checks: Vec<ExecCheck>,
    /// The hooks that have exited. What they left running stays armed, and may still write to their pipes.
    ended_hooks: Vec<ExecCheck>,
    file_watch: Option<FileWatch>,
    oom: OomCounter,
    /// The supervisor of `cadenza run` has gone, so exit as soon as the task has.
    is_orphaned: bool,
}

enum Process {
    Running(Pid),
    /// The top process has ended, and its descendants are being killed.
    Ending(ExecutionOutcome),
}

pub fn run(task: &str, socket: &Path, command: &[OsString], mode: Mode) -> io::Result<u8> {
    let signals = sys::take_over_signals(SfdFlags::SFD_NONBLOCK)?;
    let timer = Timer::new()?;
    let born_at = clock::moment();
    let folder = socket.parent().unwrap_or(socket);
    let _presence = presence::announce(folder, born_at.0);
    let mut runner = Runner {
        machine: ShimMachine::new(task, born_at.0),
        command,
        socket,
        mode,
        connection: None,
        disconnected_since: born_at,
        orders_read_at: born_at,
        task: None,
        task_fence: None,
        tripwire: None,
        checks: Vec::new(),
        ended_hooks: Vec::new(),
        file_watch: None,
        oom: if mode == Mode::Container { OomCounter::of_container() } else { OomCounter::default() },
        is_orphaned: false,
    };
    loop {
        // The time is read before the orders, so no deadline is judged by older orders, however long we are starved.
        let mut deadlines = Deadlines::new(clock::now());
        runner.read_orders(deadlines.now.moment);
        // A supervisor that restarted while we were starved has been renewing, with no way to tell us.
        if runner.is_past_deadline()
            && !runner.machine.state().fenced
            && let Some(kill_at) = hard_deadline::read(folder)
        {
            runner.machine.postpone_kill(kill_at);
        }
        while let Some(signal) = signals.read_signal()? {
            runner.handle_signal(&signal);
        }
        runner.checks.iter_mut().chain(&mut runner.ended_hooks).for_each(ExecCheck::read);
        if !runner.is_past_deadline()
            && let Some(digests) = runner.file_watch.as_mut().and_then(|watch| watch.look_if_due(&mut deadlines))
        {
            runner.machine.files_seen(digests, deadlines.now.moment);
        }
        if let Some(code) = runner.act(&mut deadlines) {
            return Ok(code);
        }
        timer.wait(deadlines.next(), runner.interests(&signals))?;
    }
}

impl Runner<'_> {
    /// Performs the machine's effects and whatever else is due. It gives an exit code when it is time to exit.
    fn act(&mut self, deadlines: &mut Deadlines) -> Option<u8> {
        if self.is_orphaned && self.task.is_none() {
            return Some(SIGKILLED);
        }
        self.reconnect(deadlines);
        loop {
            let effect = self.machine.next(deadlines);
            match &effect {
                Some(Effect::Spawn(execution)) => {
                    self.prepare_for(execution, deadlines);
                    self.spawn(execution);
                }
                Some(Effect::Signal(signal)) => self.signal_task(*signal),
                Some(Effect::KillAll) => self.kill_all(),
                Some(Effect::Exit { .. }) | None => {}
            }
            if let Some(connection) = &mut self.connection {
                connection.send_state(self.machine.state());
            }
            match effect {
                Some(Effect::Exit { code, termination_message }) => {
                    if self.mode == Mode::Container
                        && let Some(message) = &termination_message
                    {
                        termination_log::write(self.machine.termination_log(), message, code);
                    }
                    return Some(code);
                }
                Some(_) => {}
                None => break,
            }
        }
        while let Some(index) = self.checks.iter().position(|check| check.has_timed_out(deadlines)) {
            self.finish_check(index, None);
        }
        if let (Some(_), Some(tripwire), Some(fence)) = (&self.task, &mut self.tripwire, self.machine.fence())
            && !self.machine.state().fenced
        {
            tripwire.keep_armed(fence.kill_at, deadlines);
        }
        None
    }

    /// What a new process needs in a pod with heartbeats. With no tripwire, the shim's own deadline is all that it has.
    fn fence_new_process(&mut self, start_by: fn(Fence) -> Moment) -> Option<ProcessFence> {
        let start_by = start_by(self.machine.fence()?);
        let reader = match &self.tripwire {
            Some(tripwire) => tripwire.reader(),
            None => Tripwire::open(&self.socket.with_file_name(TRIPWIRE_FILE))
                .and_then(|tripwire| self.tripwire.insert(tripwire).reader()),
        };
        let log = |error: &io::Error| warn(&format!("only this shim holds the hard deadline: {error}"));
        Some(ProcessFence { reader: reader.inspect_err(log).ok(), start_by })
    }

    fn is_past_deadline(&self) -> bool {
        self.machine.fence().is_some_and(|fence| self.orders_read_at >= fence.kill_at)
    }

    fn reconnect(&mut self, deadlines: &mut Deadlines) {
        if self.connection.is_none() && !self.is_orphaned {
            self.connection = Connection::connect(self.socket).ok();
        }
        if self.connection.is_none() {
            let absent_for = deadlines.now.moment.since(self.disconnected_since);
            deadlines.reached(
                deadlines.now.moment + (absent_for / 4).clamp(Duration::from_millis(2), Duration::from_secs(1)),
            );
            // `cadenza run` listens before it starts a shim, so it has gone.
            self.is_orphaned |= self.mode == Mode::Local;
        }
    }

    fn interests<'a>(&'a self, signals: &'a SignalFd) -> impl Iterator<Item = PollFd<'a>> {
        let pipes = self.checks.iter().chain(&self.ended_hooks).filter_map(ExecCheck::pipe);
        let files = self.file_watch.as_ref().filter(|_| !self.is_past_deadline()).and_then(FileWatch::events);
        [signals.as_fd()]
            .into_iter()
            .chain(pipes)
            .chain(files)
            .map(|source| PollFd::new(source, PollFlags::POLLIN))
            .chain(self.connection.as_ref().map(Connection::interest))
    }

    fn read_orders(&mut self, now: Moment) {
        self.orders_read_at = now;
        let Some(connection) = &mut self.connection else { return };
        let Some(messages) = connection.receive() else {
            (self.connection, self.disconnected_since) = (None, now);
            self.machine.supervisor_gone();
            // The next supervisor starts its own probes, which must not overlap these.
            for mut check in self.checks.drain(..) {
                let _ = check.finish(None);
            }
            if self.mode == Mode::Local {
                self.is_orphaned = true;
                self.kill_all();
            }
            return;
        };
        for message in messages {
            match message {
                ToShim::Order(order) => self.machine.apply_order(*order, now),
                ToShim::Probe { .. } if !matches!(self.task, Some(Process::Running(_))) => {}
                ToShim::Probe { id, command, timeout, is_hook } => {
                    let fenced = self.fence_new_process(|fence| fence.kill_at);
                    match ExecCheck::start(id, &command, timeout, is_hook, fenced, now) {
                        Ok(check) => self.checks.push(check),
                        Err(failure) => self.answer(id, Err(failure)),
                    }
                }
                ToShim::EndProbe { id } => {
                    if let Some(index) = self.checks.iter().position(|check| check.id == id) {
                        self.finish_check(index, None);
                    }
                }
            }
        }
    }

    /// Passes a signal on to the task, as from `kubectl exec -- kill -QUIT 1`, unless it is the kubelet's.
    ///
    /// The kubelet sends the image's STOPSIGNAL, which may be any signal, from outside the process namespace. Where our
    /// parent is inside that, as with `hostPID`, the sender tells nothing, and the usual three count as the kubelet's.
    fn handle_signal(&mut self, info: &siginfo) {
        let is_sent = info.ssi_code <= libc::SI_USER && info.ssi_pid.cast_signed() != getpid().as_raw();
        let is_from_outside = info.ssi_code == libc::SI_USER && info.ssi_pid == 0;
        match info.ssi_signo.cast_signed() {
            libc::SIGCHLD => self.reap(),
            libc::SIGPIPE | libc::SIGCONT | libc::SIGTTIN | libc::SIGTTOU if !is_sent || is_from_outside => {}
            _ if is_from_outside => self.machine.terminate(),
            libc::SIGTERM | libc::SIGINT | libc::SIGQUIT if getppid().as_raw() != 0 => self.machine.terminate(),
            signal => self.signal_task(signal),
        }
    }

    /// Forgets what earlier executions left, and notes the files that this one begins with.
    fn prepare_for(&mut self, execution: &Execution, deadlines: &mut Deadlines) {
        if execution.number > 1 && self.mode == Mode::Container {
            self.oom.has_new_kill();
            termination_log::clear(self.machine.termination_log());
        }
        if !execution.on_change.is_empty() {
            let digests = self.file_watch.insert(FileWatch::new(&execution.on_change)).look(deadlines);
            self.machine.files_seen(digests, deadlines.now.moment);
        }
    }

    /// Starts the task. As in Kubernetes, arguments replace the image's CMD and leave its ENTRYPOINT.
    fn spawn(&mut self, execution: &Execution) {
        let mut words = Vec::new();
        if let Some(program) = &execution.program {
            words.extend(program.entrypoint.iter().map(OsString::from));
            words.extend(program.cmd.iter().filter(|_| self.command.is_empty()).map(OsString::from));
        }
        words.extend_from_slice(self.command);
        let fenced = self.fence_new_process(|fence| fence.start_by);
        let spawned = match words.split_first() {
            Some((program, rest)) => sys::spawn(
                Command::new(program).args(rest).envs(execution.env.iter().cloned()),
                Terminal::Take,
                fenced.as_ref(),
            )
            .map_err(|error| (error.raw_os_error(), format!("cannot run {}: {error}", program.display()))),
            None => Err((Some(libc::ENOENT), "its image names no program for this machine; set command".into())),
        };
        self.file_watch.take_if(|_| spawned.is_err());
        match spawned {
            Ok(pid) => {
                (self.task, self.task_fence) = (Some(Process::Running(pid)), fenced);
                // If we share a processor, the task goes before the message that it has started.
                std::thread::yield_now();
            }
            Err((Some(sys::TOO_LATE), _)) => self.machine.ended(ExecutionOutcome::Withheld),
            Err((errno, message)) => {
                warn(&message);
                let retry = matches!(errno, Some(libc::EAGAIN | libc::ENOMEM | libc::ETXTBSY | libc::ENFILE));
                let code = if errno == Some(libc::ENOENT) { 127 } else { 126 };
                self.machine.ended(ExecutionOutcome::StartFailed { code, message, retry });
            }
        }
    }

    fn signal_task(&self, signal: i32) {
        if let Some(Process::Running(pid)) = self.task {
            let _ = children::signal(pid, signal);
        }
    }

    /// Ends the container if the hard deadline is long past. The next turn on the processor may be seconds away, and
    /// exiting is the most that one turn can do.
    fn exit_if_overdue(&self) {
        if self.is_past_deadline()
            && self.machine.fence().is_some_and(|fence| clock::moment() >= fence.kill_at + OVERDUE)
        {
            std::process::exit(SIGKILLED.into());
        }
    }

    fn kill_all(&self) {
        self.exit_if_overdue();
        if let Some(Process::Running(pid)) = self.task {
            let _ = children::kill_with_group(pid);
        }
        if !children::kill_all(|| self.exit_if_overdue()) && self.mode == Mode::Container {
            warn("a process of the task may not be killed, so its whole container ends");
            std::process::exit(SIGKILLED.into());
        }
    }

    fn reap(&mut self) {
        loop {
            match (sys::reap(), &self.task) {
                (Reaped::Child(pid, code), Some(Process::Running(top))) if pid == *top => {
                    let was_killed = code == i32::from(SIGKILLED);
                    // The tripwire is quicker than we are.
                    self.task = Some(Process::Ending(if was_killed && self.is_past_deadline() {
                        ExecutionOutcome::Halted { code }
                    } else {
                        ExecutionOutcome::Exited { code, oom: was_killed && self.oom.has_new_kill() }
                    }));
                    self.machine.exited();
                    self.checks.clear();
                    self.file_watch = None;
                }
                (Reaped::Child(pid, code), task) => {
                    if task.is_some() {
                        self.exit_if_overdue();
                    }
                    if let Some(index) = self.checks.iter().position(|check| check.pid == pid) {
                        self.finish_check(index, Some(code));
                    }
                }
                (Reaped::NoneYet, Some(Process::Ending(_))) => return self.kill_all(),
                (Reaped::NoChildren, Some(Process::Ending(end))) => {
                    self.machine.ended(end.clone());
                    (self.task, self.task_fence) = (None, None);
                    self.ended_hooks.clear();
                    if let Some(tripwire) = &mut self.tripwire {
                        tripwire.disarm();
                    }
                    return;
                }
                _ => return,
            }
        }
    }

    fn finish_check(&mut self, index: usize, code: Option<i32>) {
        let mut check = self.checks.swap_remove(index);
        let (id, result) = (check.id, check.finish(code));
        if check.is_hook && code.is_some() {
            if let Err(failure) = &result {
                warn(&format!("a lifecycle hook {}: {}", failure.reason, excerpt(&failure.output, CHECK_OUTPUT_LIMIT)));
            }
            self.ended_hooks.push(check);
        }
        self.answer(id, result);
    }

    fn answer(&mut self, id: u64, result: ProbeResult) {
        if let Some(connection) = &mut self.connection {
            connection.send(&FromShim::Probe { id, result });
        }
    }
}
