//! The shim's event loop: signals, the socket and one timer in; the [`Machine`]'s effects out.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use nix::unistd::Pid;

use super::exec_check::ExecCheck;
use super::link::Link;
use super::machine::{Effect, Machine};
use super::oom::OomWatch;
use super::sys::{self, Reaped};
use super::{children, complain};
use crate::clock;
use crate::wire::{Alarm, Epitaph, FromShim, Moment, ProbeResult, Run, RunEnd, ToShim};

const TERMINATION_LOG: &str = "/dev/termination-log";
const SIGKILLED: u8 = 137;

struct Runner<'a> {
    machine: Machine,
    command: &'a [OsString],
    socket: &'a Path,
    /// Under `cadenza run`, where no supervisor comes back and no container ends with us.
    local: bool,
    link: Option<Link>,
    unlinked_since: Moment,
    task: Option<Process>,
    checks: Vec<ExecCheck>,
    oom: OomWatch,
    /// Exit as soon as the task is gone.
    orphaned: bool,
}

enum Process {
    Running(Pid),
    /// The top process has ended, and its descendants are being killed.
    Ending(RunEnd),
}

pub fn run(task: &str, socket: &Path, command: &[OsString], local: bool) -> io::Result<u8> {
    let signals = sys::take_over_signals(SfdFlags::SFD_NONBLOCK)?;
    let timer = TimerFd::new(ClockId::CLOCK_BOOTTIME, TimerFlags::TFD_CLOEXEC)?;
    let born_at = clock::moment();
    let mut runner = Runner {
        machine: Machine::new(task, born_at.0),
        command,
        socket,
        local,
        link: None,
        unlinked_since: born_at,
        task: None,
        checks: Vec::new(),
        oom: OomWatch::new(!local),
        orphaned: false,
    };
    loop {
        let mut alarm = Alarm::new(clock::now());
        if let Some(code) = runner.act(&mut alarm) {
            return Ok(code);
        }
        match alarm.next() {
            Some(at) => {
                let expiration = Expiration::OneShot(at.since(Moment(0)).into());
                timer.set(expiration, TimerSetTimeFlags::TFD_TIMER_ABSTIME)?;
            }
            None => timer.unset()?,
        }
        runner.wait(&signals, &timer);
        while let Some(signal) = signals.read_signal()? {
            runner.take_signal(&signal);
        }
        runner.checks.iter_mut().for_each(ExecCheck::read);
        runner.listen();
    }
}

impl Runner<'_> {
    /// Returns an exit code when it is time to exit.
    fn act(&mut self, alarm: &mut Alarm) -> Option<u8> {
        if self.orphaned && self.task.is_none() {
            return Some(SIGKILLED);
        }
        self.reconnect(alarm);
        loop {
            let effect = self.machine.next(alarm);
            match &effect {
                Some(Effect::Spawn(run)) => self.spawn(run),
                Some(Effect::Signal(signal)) => self.signal_task(*signal),
                Some(Effect::KillAll) => self.kill_all(),
                Some(Effect::Exit { .. }) | None => {}
            }
            if let Some(link) = &mut self.link {
                link.tell(self.machine.state());
            }
            match effect {
                Some(Effect::Exit { code, epitaph }) => {
                    epitaph.filter(|_| !self.local).inspect(leave_epitaph);
                    return Some(code);
                }
                Some(_) => {}
                None => break,
            }
        }
        while let Some(index) = self.checks.iter().position(|check| check.has_timed_out(alarm)) {
            self.finish_check(index, None);
        }
        None
    }

    fn reconnect(&mut self, alarm: &mut Alarm) {
        if self.link.is_none() && !self.orphaned {
            self.link = Link::connect(self.socket).ok();
        }
        if self.link.is_none() {
            let absent_for = alarm.now.moment.since(self.unlinked_since);
            alarm.reached(alarm.now.moment + (absent_for / 4).clamp(Duration::from_millis(2), Duration::from_secs(1)));
            // `cadenza run` listens before it starts a shim, so it has gone.
            self.orphaned |= self.local;
        }
    }

    fn wait(&self, signals: &SignalFd, timer: &TimerFd) {
        let sources =
            [signals.as_fd(), timer.as_fd()].into_iter().chain(self.checks.iter().filter_map(ExecCheck::pipe));
        let readable = sources.map(|source| PollFd::new(source, PollFlags::POLLIN));
        let mut interests: Vec<_> = readable.chain(self.link.as_ref().map(Link::interest)).collect();
        // An interrupted wait is only an early one.
        let _ = poll(&mut interests, PollTimeout::NONE);
    }

    fn listen(&mut self) {
        let Some(link) = &mut self.link else { return };
        let now = clock::moment();
        let Some(messages) = link.exchange() else {
            (self.link, self.unlinked_since) = (None, now);
            self.machine.supervisor_gone();
            // The next supervisor starts its own tries, which must not overlap these.
            self.checks.drain(..).for_each(|check| _ = check.finish(None));
            if self.local {
                self.orphaned = true;
                self.kill_all();
            }
            return;
        };
        for message in messages {
            match message {
                ToShim::Order(order) => self.machine.obey(*order, now),
                ToShim::Probe { .. } if !matches!(self.task, Some(Process::Running(_))) => {}
                ToShim::Probe { id, command, timeout } => match ExecCheck::start(id, &command, timeout, now) {
                    Ok(check) => self.checks.push(check),
                    Err(failure) => self.answer(id, Err(failure)),
                },
                ToShim::EndProbe { id } => {
                    if let Some(index) = self.checks.iter().position(|check| check.id == id) {
                        self.finish_check(index, None);
                    }
                }
            }
        }
    }

    /// The kubelet sends the image's STOPSIGNAL, which may be any signal, and from outside the process namespace.
    /// One from inside, as from `kubectl exec -- kill -HUP 1`, is meant for the task.
    fn take_signal(&mut self, info: &siginfo) {
        let is_from_outside = info.ssi_code == libc::SI_USER && info.ssi_pid == 0;
        match info.ssi_signo.cast_signed() {
            libc::SIGCHLD => self.reap(),
            libc::SIGPIPE | libc::SIGCONT | libc::SIGTTIN | libc::SIGTTOU => {}
            libc::SIGTERM | libc::SIGINT | libc::SIGQUIT => self.machine.terminate(),
            _ if is_from_outside => self.machine.terminate(),
            signal => self.signal_task(signal),
        }
    }

    /// As in Kubernetes, arguments replace the image's CMD and leave its ENTRYPOINT.
    fn spawn(&mut self, run: &Run) {
        if run.number > 1 {
            // What an earlier run lost is no reason for the end of this one.
            self.oom.struck();
        }
        let mut words = Vec::new();
        if let Some(program) = &run.program {
            words.extend(program.entrypoint.iter().map(OsString::from));
            words.extend(program.cmd.iter().filter(|_| self.command.is_empty()).map(OsString::from));
        }
        words.extend_from_slice(self.command);
        let spawned = match words.split_first() {
            Some((program, rest)) => sys::spawn(Command::new(program).args(rest).envs(run.env.iter().cloned()), true)
                .map_err(|error| (error.raw_os_error(), format!("cannot run {}: {error}", program.display()))),
            None => Err((Some(libc::ENOENT), "its image names no program for this machine; set command".into())),
        };
        match spawned {
            Ok(pid) => {
                self.task = Some(Process::Running(pid));
                // If we share a processor, the task goes before the news of its start.
                std::thread::yield_now();
            }
            Err((errno, message)) => {
                complain(&message);
                let retry = matches!(errno, Some(libc::EAGAIN | libc::ENOMEM | libc::ETXTBSY | libc::ENFILE));
                let code = if errno == Some(libc::ENOENT) { 127 } else { 126 };
                self.machine.ended(RunEnd::StartFailed { code, message, retry });
            }
        }
    }

    fn signal_task(&self, signal: i32) {
        if let Some(Process::Running(pid)) = self.task {
            let _ = children::signal(pid, signal);
        }
    }

    fn kill_all(&self) {
        if let Some(Process::Running(pid)) = self.task {
            let _ = children::kill_with_group(pid);
        }
        if !children::kill_all() && !self.local {
            complain("a process of the task may not be killed, so its whole container ends");
            std::process::exit(SIGKILLED.into());
        }
    }

    fn reap(&mut self) {
        loop {
            match (sys::reap(), &self.task) {
                (Reaped::Child(pid, code), Some(Process::Running(top))) if pid == *top => {
                    let oom = code == i32::from(SIGKILLED) && self.oom.struck();
                    self.task = Some(Process::Ending(RunEnd::Exited { code, oom }));
                    self.machine.exited();
                    self.checks.clear();
                }
                (Reaped::Child(pid, code), _) => {
                    if let Some(index) = self.checks.iter().position(|check| check.pid == pid) {
                        self.finish_check(index, Some(code));
                    }
                }
                (Reaped::NoneYet, Some(Process::Ending(_))) => return self.kill_all(),
                (Reaped::NoChildren, Some(Process::Ending(end))) => {
                    self.machine.ended(end.clone());
                    self.task = None;
                    return;
                }
                _ => return,
            }
        }
    }

    fn finish_check(&mut self, index: usize, code: Option<i32>) {
        let check = self.checks.swap_remove(index);
        self.answer(check.id, check.finish(code));
    }

    fn answer(&mut self, id: u64, result: ProbeResult) {
        if let Some(link) = &mut self.link {
            link.send(&FromShim::Probe { id, result });
        }
    }
}

fn leave_epitaph(epitaph: &Epitaph) {
    if let Ok(mut log) = std::fs::File::options().write(true).truncate(true).open(TERMINATION_LOG) {
        let _ = log.write_all(&crate::wire::encode_line(epitaph));
    }
}
