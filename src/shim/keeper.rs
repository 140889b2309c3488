//! PID 1 of the supervisor's container. It restarts the supervisor at once, where the kubelet would back off for
//! up to minutes, and would not restart it at all in a Batch's pod or in one that is being deleted. It also holds the
//! hard deadline.
//!
//! It gets the kubelet's SIGTERM at the same time as the shims do, and outlasts them all.

use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::Command;

use nix::libc;
use nix::poll::{PollFd, PollFlags};
use nix::sys::signalfd::SfdFlags;

use super::hard_deadline::HardDeadline;
use super::install::install;
use super::log::warn;
use super::sys::{self, Reaped, Terminal};
use super::timer::Timer;
use super::{children, presence};
use crate::base::clock;
use crate::base::{Deadlines, Millis, Moment};
use crate::protocol::{POD_ENDING_VARIABLE, SHIM_FILE};

/// The least time between two starts of a supervisor that keeps crashing.
const RESPAWN_GAP: Millis = Millis(250);

/// Runs `command` until it succeeds and no shim is left.
///
/// The readiness port is held here and lent as standard input, so that a probe waits through a crash.
pub fn keep(port: Option<u16>, command: &[OsString]) -> io::Result<u8> {
    let signals = sys::take_over_signals(SfdFlags::SFD_NONBLOCK)?;
    let timer = Timer::new()?;
    let (program, arguments) = command.split_first().ok_or_else(|| io::Error::other("no command to keep"))?;
    let mut command = Command::new(program);
    command.args(arguments);
    if let Some(port) = port {
        let addresses = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), (Ipv4Addr::UNSPECIFIED, port).into()];
        command.stdin(OwnedFd::from(TcpListener::bind(&addresses[..])?));
    }
    let folder = shared_folder(arguments);
    let deadline = folder.and_then(prepare);
    let (mut supervisor, mut respawn_at, mut has_succeeded) = (None, Moment(0), false);
    loop {
        if has_succeeded && !folder.is_some_and(presence::is_any_alive) {
            return Ok(0);
        }
        let mut deadlines = Deadlines::new(clock::now());
        if let Some(deadline) = &deadline {
            deadline.enforce(&mut deadlines);
        }
        if supervisor.is_none() && deadlines.reached(respawn_at) {
            respawn_at = deadlines.now.moment + RESPAWN_GAP;
            match sys::spawn(&mut command, Terminal::Leave, None) {
                Ok(pid) => (supervisor, has_succeeded) = (Some(pid), false),
                // A task may have used up the pod's processes, and the deadline matters most just then.
                Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::ENOMEM)) => {
                    deadlines.reached(respawn_at);
                }
                Err(error) => return Err(error),
            }
        }
        let sources = [signals.as_fd()].into_iter().chain(deadline.as_ref().map(HardDeadline::wakeups));
        timer.wait(deadlines.next(), sources.map(|source| PollFd::new(source, PollFlags::POLLIN)))?;
        while let Some(signal) = signals.read_signal()? {
            if matches!(signal.ssi_signo.cast_signed(), libc::SIGTERM | libc::SIGINT) {
                command.env(POD_ENDING_VARIABLE, "true");
                if let Some(pid) = supervisor {
                    let _ = children::signal(pid, libc::SIGTERM);
                }
            }
        }
        while let Reaped::Child(pid, code) = sys::reap() {
            if supervisor == Some(pid) {
                (supervisor, has_succeeded) = (None, code == 0);
                if has_succeeded {
                    // A shim that is still there by then is not just slow to exit, and needs a supervisor.
                    respawn_at = clock::moment() + RESPAWN_GAP;
                } else {
                    warn(&format!("the supervisor ended with code {code}; starting it again"));
                }
            }
        }
    }
}

/// The folder of the supervisor's `--socket=PATH`.
fn shared_folder(arguments: &[OsString]) -> Option<&Path> {
    arguments.iter().find_map(|argument| Path::new(argument.to_str()?.strip_prefix("--socket=")?).parent())
}

/// Installs the shim in the shared folder, and begins to listen there for the hard deadline.
fn prepare(folder: &Path) -> Option<HardDeadline> {
    if let Err(error) = install(&folder.join(SHIM_FILE), "keeper") {
        warn(&format!("cannot install the shim in {}: {error}", folder.display()));
    }
    let log = |error: &io::Error| warn(&format!("cannot hold a hard deadline, so only the shims do: {error}"));
    HardDeadline::listen(folder).inspect_err(log).ok()
}
