//! The system calls that no safe wrapper covers: real-time signals, and the moment between fork and exec.
#![allow(unsafe_code)]

use std::io::{self, IsTerminal};
use std::os::fd::BorrowedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getpid, setpgid, tcsetpgrp};

/// Blocks every signal and delivers them through a descriptor instead. Orphaned descendants become our children.
pub fn take_over_signals(flags: SfdFlags) -> io::Result<SignalFd> {
    prctl::set_child_subreaper(true)?;
    SigSet::all().thread_block()?;
    Ok(SignalFd::with_flags(&SigSet::all(), flags | SfdFlags::SFD_CLOEXEC)?)
}

/// Starts `command` in its own process group, with no signal blocked. It dies if we do.
pub fn spawn(command: &mut Command, takes_terminal: bool) -> io::Result<Pid> {
    let takes_terminal = takes_terminal && io::stdin().is_terminal();
    let prepare = move || {
        setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        if takes_terminal {
            // SAFETY: standard input is open, since it is a terminal.
            let _ = tcsetpgrp(unsafe { BorrowedFd::borrow_raw(libc::STDIN_FILENO) }, getpid());
        }
        Ok(SigSet::empty().thread_set_mask()?)
    };
    // SAFETY: `prepare` only makes system calls, which is safe between fork and exec.
    let child = unsafe { command.pre_exec(prepare) }.spawn()?;
    Ok(Pid::from_raw(child.id().cast_signed()))
}

pub enum Target {
    Process(Pid),
    Group(Pid),
}

pub fn kill(target: &Target, signal: i32) -> nix::Result<()> {
    let id = match target {
        Target::Process(pid) if pid.as_raw() > 1 => pid.as_raw(),
        Target::Group(pid) if pid.as_raw() > 1 => -pid.as_raw(),
        // 0 and -1 would reach processes that are not ours.
        _ => return Err(Errno::EINVAL),
    };
    // SAFETY: it takes no pointers.
    Errno::result(unsafe { libc::kill(id, signal) }).map(drop)
}

pub enum Reaped {
    /// With 128+n for a death by signal n.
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
