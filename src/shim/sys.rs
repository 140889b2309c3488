//! The system calls that no safe wrapper covers: real-time signals, signals on input, scheduling, and the moment
//! between fork and exec.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getpid, setpgid, tcsetpgrp};

use crate::base::Moment;
use crate::base::clock;

/// Linux has it on every architecture, but the `libc` crate does not.
const F_SETSIG: libc::c_int = 10;
/// How [`spawn`] fails when it is too late to start.
pub const TOO_LATE: i32 = libc::ETIME;

/// The limit on open files that we began with, and that our children get.
static DESCRIPTOR_LIMIT: OnceLock<libc::rlimit> = OnceLock::new();

/// What a new process of a pod with heartbeats is started under.
pub struct ProcessFence {
    /// A reader of the tripwire, which the process arms for its own group. It must stay open while that lives.
    pub reader: Option<File>,
    pub start_by: Moment,
}

/// Whether a new process becomes the foreground group of our terminal, if we have one.
#[derive(Clone, Copy, PartialEq)]
pub enum Terminal {
    Take,
    Leave,
}

/// Blocks every signal and delivers them through a descriptor instead. Orphaned descendants become our children.
pub fn take_over_signals(flags: SfdFlags) -> io::Result<SignalFd> {
    prctl::set_child_subreaper(true)?;
    SigSet::all().thread_block()?;
    Ok(SignalFd::with_flags(&SigSet::all(), flags | SfdFlags::SFD_CLOEXEC)?)
}

/// Starts `command` in its own process group, with no signal blocked. It dies if we do.
///
/// It is armed, then reads the clock, and only then runs. So however long it waits for the processor at any point,
/// the wire is tripped either after it was armed or before a check that it fails.
pub fn spawn(command: &mut Command, terminal: Terminal, fenced: Option<&ProcessFence>) -> io::Result<Pid> {
    let reader = fenced.and_then(|fenced| fenced.reader.as_ref()).map(AsRawFd::as_raw_fd);
    let (start_by, descriptor_limit) = (fenced.map(|fenced| fenced.start_by), DESCRIPTOR_LIMIT.get().copied());
    let takes_terminal = terminal == Terminal::Take && io::stdin().is_terminal();
    let prepare = move || {
        setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        if takes_terminal {
            // SAFETY: standard input is open, since it is a terminal.
            let _ = tcsetpgrp(unsafe { BorrowedFd::borrow_raw(libc::STDIN_FILENO) }, getpid());
        }
        if let Some(limit) = descriptor_limit {
            // SAFETY: `limit` outlives the call.
            unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit) };
        }
        if let Some(reader) = reader {
            signal_on_input(reader, &Target::Group(getpid()))?;
        }
        if start_by.is_some_and(|start_by| clock::moment() >= start_by) {
            return Err(io::Error::from_raw_os_error(TOO_LATE));
        }
        Ok(SigSet::empty().thread_set_mask()?)
    };
    // SAFETY: `prepare` only makes system calls, which is safe between fork and exec.
    let child = unsafe { command.pre_exec(prepare) }.spawn()?;
    Ok(Pid::from_raw(child.id().cast_signed()))
}

/// Raises our limit on open files as far as we may, and gives it.
pub fn raise_descriptor_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both structures outlive the calls.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) == 0 {
            DESCRIPTOR_LIMIT.get_or_init(|| limit);
            let raised = libc::rlimit { rlim_cur: limit.rlim_max, ..limit };
            if libc::setrlimit(libc::RLIMIT_NOFILE, &raw const raised) == 0 {
                limit = raised;
            }
        }
    }
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
}

/// Asks for the shortest turns on the processor, which since Linux 6.12 puts us first among those whose turn is due.
///
/// Our share stays the same, and our children are scheduled as usual.
pub fn request_short_time_slices() {
    const NANOSECONDS: u64 = 100_000;
    let size = size_of::<libc::sched_attr>();
    // SAFETY: the structure is plain numbers, has that size, and outlives the calls.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        let is_read = libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) == 0;
        // Children would lose a raised priority along with the short turns.
        if is_read && attributes.sched_policy == libc::SCHED_OTHER as u32 && attributes.sched_nice >= 0 {
            (attributes.sched_runtime, attributes.sched_flags) = (NANOSECONDS, libc::SCHED_FLAG_RESET_ON_FORK as u64);
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    Process(Pid),
    Group(Pid),
}

impl Target {
    fn id(&self) -> nix::Result<i32> {
        match self {
            Target::Process(pid) if pid.as_raw() > 1 => Ok(pid.as_raw()),
            Target::Group(pid) if pid.as_raw() > 1 => Ok(-pid.as_raw()),
            // 0 and -1 would reach processes that are not ours.
            _ => Err(Errno::EINVAL),
        }
    }
}

pub fn kill(target: &Target, signal: i32) -> nix::Result<()> {
    // SAFETY: it takes no pointers.
    Errno::result(unsafe { libc::kill(target.id()?, signal) }).map(drop)
}

/// Makes input on `reader` raise `signal`, for nobody as yet.
pub fn choose_signal_on_input(reader: RawFd, signal: i32) -> nix::Result<()> {
    control(reader, F_SETSIG, signal)?;
    control(reader, libc::F_SETFL, libc::O_ASYNC | libc::O_NONBLOCK)
}

/// Sends that signal to `target`, with the rights of the user that we are now.
pub fn signal_on_input(reader: RawFd, target: &Target) -> nix::Result<()> {
    control(reader, libc::F_SETOWN, target.id()?)
}

pub fn signal_us_on_input(reader: RawFd) -> nix::Result<()> {
    control(reader, libc::F_SETOWN, getpid().as_raw())
}

fn control(file: RawFd, command: libc::c_int, argument: libc::c_int) -> nix::Result<()> {
    // SAFETY: our commands take no pointers.
    Errno::result(unsafe { libc::fcntl(file, command, argument) }).map(drop)
}

pub enum Reaped {
    /// A child and its exit code, which is 128+n for a death by signal n.
    Child(Pid, i32),
    NoneYet,
    NoChildren,
}

pub fn reap() -> Reaped {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    match unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::__WALL) } {
        0 => Reaped::NoneYet,
        ..0 => Reaped::NoChildren,
        pid => {
            let status = ExitStatus::from_raw(status);
            Reaped::Child(Pid::from_raw(pid), status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
        }
    }
}
