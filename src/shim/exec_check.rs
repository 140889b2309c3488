//! One probe of an exec check, or one exec hook, in the task's container and as its user.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{Command, Stdio};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd::Pid;

use super::children;
use super::sys::{self, ProcessFence, Terminal};
use crate::base::{Deadlines, Millis, Moment};
use crate::protocol::{CHECK_OUTPUT_LIMIT, ProbeFailure, ProbeResult};

pub struct ExecCheck {
    pub id: u64,
    pub pid: Pid,
    pub is_hook: bool,
    timeout: Millis,
    deadline: Moment,
    pipe: Option<PipeReader>,
    output: Vec<u8>,
    /// The fence that keeps its process group armed.
    _fenced: Option<ProcessFence>,
}

impl ExecCheck {
    pub fn start(
        id: u64,
        command: &[String],
        timeout: Millis,
        is_hook: bool,
        fenced: Option<ProcessFence>,
        now: Moment,
    ) -> Result<Self, ProbeFailure> {
        let (program, arguments) = command.split_first().map_or(("", command), |(first, rest)| (first, rest));
        let start = || -> io::Result<Self> {
            let (reader, writer) = io::pipe()?;
            fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
            let mut command = Command::new(program);
            command.args(arguments).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
            let pid = sys::spawn(&mut command, Terminal::Leave, fenced.as_ref())?;
            Ok(Self {
                id,
                pid,
                is_hook,
                timeout,
                deadline: now + timeout,
                pipe: Some(reader),
                output: Vec::new(),
                _fenced: fenced,
            })
        };
        let cannot_run = |error| ProbeFailure::new(format!("cannot run {program}: {error}"), "");
        start().map_err(|error| ProbeFailure { inconclusive: true, ..cannot_run(error) })
    }

    pub fn pipe(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    /// Reads once, so that endless output cannot keep the shim from its deadlines.
    pub fn read(&mut self) {
        let mut buffer = [0; 8192];
        match self.pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
            Some(Ok(0)) => self.pipe = None,
            Some(Ok(length)) => {
                self.output.extend(buffer[..length].iter().take(CHECK_OUTPUT_LIMIT - self.output.len()))
            }
            _ => {}
        }
    }

    pub fn has_timed_out(&self, deadlines: &mut Deadlines) -> bool {
        deadlines.reached(self.deadline)
    }

    /// Kills what is left of its process group, unless it is a hook that has exited. No exit code means that it timed
    /// out, or is no longer wanted.
    pub fn finish(&mut self, code: Option<i32>) -> ProbeResult {
        let _ = match code {
            Some(_) if self.is_hook => Ok(()),
            Some(_) => sys::kill(&sys::Target::Group(self.pid), nix::libc::SIGKILL),
            None => children::kill_with_group(self.pid),
        };
        self.read();
        let reason = match code {
            Some(0) => return Ok(()),
            Some(code) => format!("exited with code {code}"),
            None => format!("timed out after {}", self.timeout),
        };
        Err(ProbeFailure::new(reason, String::from_utf8_lossy(&self.output)))
    }
}
