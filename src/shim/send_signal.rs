//! `cadenza-shim signal`, which `kubectl exec` runs in a task's container to signal the task.

use std::{fs, io};

use nix::unistd::Pid;

use super::children;
use crate::base::signal_number;

/// Sends a signal to the task's top process, which is the oldest child of this container's shim.
pub fn to_task(name: &str) -> io::Result<()> {
    let unknown = || io::Error::other("that is not a Linux signal; write a name such as SIGHUP");
    let signal = signal_number(name).ok_or_else(unknown)?;
    let container = fs::read("/proc/self/cgroup")?;
    // The process namespace may be shared with other containers, and with the host.
    let is_our_shim = |pid: &Pid| {
        let read = |file| fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
        read("cmdline").starts_with(b"/.cadenza/shim\0task\0") && read("cgroup") == container
    };
    let oldest = |pids: Vec<Pid>| pids.into_iter().filter_map(|pid| Some((children::started_at(pid)?, pid))).min();
    let shim = oldest(children::processes().filter(is_our_shim).collect());
    let task = shim.and_then(|(_, shim)| oldest(children::of(shim).collect()));
    let (_, task) = task.ok_or_else(|| io::Error::other("the task is not running"))?;
    Ok(children::signal(task, signal)?)
}
