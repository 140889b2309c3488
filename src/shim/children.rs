//! Signals for our own descendants, and for nobody else: the process namespace may be shared.

use std::collections::BTreeMap;
use std::fs;

use nix::errno::Errno;
use nix::libc::SIGKILL;
use nix::unistd::{Pid, Uid, geteuid, getpgid, getpid, seteuid};

use super::sys::{self, Target};

/// Sends a signal to a child.
///
/// A task may have changed its user in a container that has CAP_SETUID but not CAP_KILL. Then we become that user for
/// the length of the signal.
pub fn signal(child: Pid, signal: i32) -> nix::Result<()> {
    match sys::kill(&Target::Process(child), signal) {
        Err(Errno::EPERM) => {
            as_user(Uid::from_raw(user_of(child).ok_or(Errno::EPERM)?), || sys::kill(&Target::Process(child), signal))
        }
        result => result,
    }
}

pub fn as_user(user: Uid, act: impl FnOnce() -> nix::Result<()>) -> nix::Result<()> {
    let ourselves = geteuid();
    seteuid(user)?;
    let result = act();
    seteuid(ourselves).and(result)
}

/// The real user, against which signals are checked.
pub fn user_of(pid: Pid) -> Option<u32> {
    status_field(pid, "Uid:")
}

/// Kills a child and its process group. The child goes first, so that it cannot see its group die and exit with 0.
pub fn kill_with_group(child: Pid) -> nix::Result<()> {
    let result = signal(child, SIGKILL);
    let _ = sys::kill(&Target::Group(child), SIGKILL);
    result
}

/// Kills our children, whose ids cannot be reused until we reap them. Their children then become ours, so call
/// this after each SIGCHLD until none is left. Returns false if one may not be killed.
///
/// `before_each` is called for each process, before it is looked at.
pub fn kill_all(before_each: impl Fn()) -> bool {
    let children = processes().inspect(|_| before_each()).filter(|&pid| parent_of(pid) == Some(getpid()));
    children.filter(|&child| kill_with_group(child) == Err(Errno::EPERM)).count() == 0
}

/// The descendants of `ancestor`, each with its process group.
///
/// Under PID 1 that is the whole container. It then reads no file, since a starved shim has little time.
pub fn descendants(ancestor: Pid) -> impl Iterator<Item = (Pid, Pid)> {
    let mut is_descendant = BTreeMap::from([(ancestor, true)]);
    let mut descends = move |pid: Pid| {
        let mut ancestry = Vec::new();
        let mut next = Some(pid);
        while let Some(pid) = next.filter(|pid| !is_descendant.contains_key(pid) && !ancestry.contains(pid)) {
            ancestry.push(pid);
            next = parent_of(pid);
        }
        let is_ours = next.is_some_and(|pid| is_descendant.get(&pid) == Some(&true));
        is_descendant.extend(ancestry.into_iter().map(|pid| (pid, is_ours)));
        is_ours
    };
    let ours = processes().filter(move |&pid| pid != ancestor && (ancestor.as_raw() == 1 || descends(pid)));
    ours.filter_map(|pid| Some((pid, getpgid(Some(pid)).ok()?)))
}

pub fn of(parent: Pid) -> impl Iterator<Item = Pid> {
    processes().filter(move |&pid| parent_of(pid) == Some(parent))
}

/// When a process started, in clock ticks since the boot.
pub fn started_at(pid: Pid) -> Option<u64> {
    stat_field(pid, 22)
}

/// A number in `/proc/PID/stat`, by its place as proc(5) counts them.
pub fn stat_field(pid: Pid, place: usize) -> Option<u64> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The second field is the process's name, in brackets, and may hold anything.
    String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(place - 3)?.parse().ok()
}

pub fn processes() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw)
}

fn parent_of(pid: Pid) -> Option<Pid> {
    status_field(pid, "PPid:").map(|parent| Pid::from_raw(parent.cast_signed()))
}

fn status_field(pid: Pid, name: &str) -> Option<u32> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}
