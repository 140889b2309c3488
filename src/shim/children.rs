//! Signals for our own descendants, and for nobody else: the process namespace may be shared.

use std::fs;

use nix::errno::Errno;
use nix::libc::SIGKILL;
use nix::unistd::{Pid, Uid, geteuid, getpid, seteuid};

use super::sys::{self, Target};

/// A task may have changed its user in a container that has CAP_SETUID but not CAP_KILL. Then we become that
/// user for the length of the signal.
pub fn signal(child: Pid, signal: i32) -> nix::Result<()> {
    match sys::kill(&Target::Process(child), signal) {
        Err(Errno::EPERM) => {
            let ourselves = geteuid();
            seteuid(Uid::from_raw(status_field(child, "Uid:").ok_or(Errno::EPERM)?))?;
            let result = sys::kill(&Target::Process(child), signal);
            seteuid(ourselves).and(result)
        }
        result => result,
    }
}

/// The child goes first, so that it cannot see its group die and exit with 0.
pub fn kill_with_group(child: Pid) -> nix::Result<()> {
    let result = signal(child, SIGKILL);
    let _ = sys::kill(&Target::Group(child), SIGKILL);
    result
}

/// Kills our children, whose ids cannot be reused until we reap them. Their children then become ours, so call
/// this after each SIGCHLD until none is left. Returns false if one may not be killed.
pub fn kill_all() -> bool {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = processes.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw);
    let children = pids.filter(|&pid| status_field(pid, "PPid:") == Some(getpid().as_raw().cast_unsigned()));
    children.filter(|&child| kill_with_group(child) == Err(Errno::EPERM)).count() == 0
}

fn status_field(pid: Pid, name: &str) -> Option<u32> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}
