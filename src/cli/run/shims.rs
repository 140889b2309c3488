//! The shims as child processes. Each leads a session, which stands in for its container: the terminal's Ctrl-C does
//! not reach into it, and what is left in it is killed when the shim has gone.

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, io};

use anyhow::ensure;
use nix::sys::signal::{SigHandler, Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, getsid, setsid};
use tokio::signal::unix::{self, SignalKind};

use super::prepare::Process;
use crate::api::RESERVED_VARIABLES;

pub struct Shims {
    program: PathBuf,
    live: Vec<(String, Child)>,
    exits: unix::Signal,
}

impl Shims {
    pub fn find() -> anyhow::Result<Self> {
        let program = std::env::current_exe()?.with_file_name("cadenza-shim");
        ensure!(program.is_file(), "{} is missing; install it beside cadenza", program.display());
        Ok(Self { program, live: Vec::new(), exits: unix::signal(SignalKind::child())? })
    }

    /// Starts a shim, and gives its task's standard output and standard error.
    pub fn start(&mut self, process: &Process, socket: &Path) -> io::Result<[OwnedFd; 2]> {
        let mut command = Command::new(&self.program);
        command.args(["local", &process.task]).arg(socket).arg("--").args(&process.command);
        for name in RESERVED_VARIABLES {
            command.env_remove(name);
        }
        command.envs(&process.env).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(folder) = &process.folder {
            command.current_dir(folder).env("PWD", fs::canonicalize(folder)?);
        }
        let mut child = detach(&mut command).spawn()?;
        let pipes = [child.stdout.take().expect("piped").into(), child.stderr.take().expect("piped").into()];
        self.live.push((process.task.clone(), child));
        Ok(pipes)
    }

    pub fn is_empty(&self) -> bool {
        self.live.is_empty()
    }

    /// The task of the next shim to exit, and how it did. Safe to cancel.
    pub async fn next_exit(&mut self) -> (String, String) {
        loop {
            if let Some(index) = self.live.iter().position(|(_, shim)| has_exited(shim)) {
                let (task, shim) = self.live.swap_remove(index);
                return (task, kill_session(shim));
            }
            self.exits.recv().await;
        }
    }

    /// Waits for the shims to leave by themselves, and then kills any that has not.
    pub async fn end(&mut self, timeout: Duration) {
        let all_exits = async {
            while !self.is_empty() {
                self.next_exit().await;
            }
        };
        let _ = tokio::time::timeout(timeout, all_exits).await;
        for (_, shim) in self.live.drain(..) {
            kill_session(shim);
        }
    }
}

/// Gives the child a session of its own, and the signals that a shell's `&` and `nohup` have ignored, which a task
/// could not catch otherwise.
#[allow(unsafe_code)]
fn detach(command: &mut Command) -> &mut Command {
    let prepare = || {
        setsid()?;
        for signal in [Signal::SIGHUP, Signal::SIGQUIT] {
            // SAFETY: it installs no handler.
            unsafe { nix::sys::signal::signal(signal, SigHandler::SigDfl) }?;
        }
        Ok(())
    };
    // SAFETY: `prepare` only makes system calls, which is safe between fork and exec.
    unsafe { command.pre_exec(prepare) }
}

fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

fn has_exited(shim: &Child) -> bool {
    let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    waitid(Id::Pid(pid(shim)), flags) != Ok(WaitStatus::StillAlive)
}

/// Kills the shim's session, and says how the shim ended. It is reaped last: until then no other session has its id.
fn kill_session(mut shim: Child) -> String {
    let mut killed = std::collections::BTreeSet::new();
    loop {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw);
        let members: Vec<_> =
            pids.filter(|&other| getsid(Some(other)) == Ok(pid(&shim)) && killed.insert(other)).collect();
        if members.is_empty() {
            break;
        }
        for member in members {
            let _ = kill(member, Signal::SIGKILL);
        }
    }
    shim.wait().map_or_else(|error| error.to_string(), |status| format!("its shim ended with {status}"))
}
