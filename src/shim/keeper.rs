//! PID 1 of the supervisor's container. It restarts the supervisor at once, where the kubelet would back off for
//! up to minutes, and would not restart it at all in a pod that is being deleted.

use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::libc;
use nix::sys::signalfd::SfdFlags;

use super::sys::{self, Reaped};
use super::{children, complain};

/// A supervisor that keeps crashing starts this often at most.
const RESPAWN_GAP: Duration = Duration::from_millis(250);

/// The readiness port is held here and lent as standard input, so that a probe waits through a crash.
pub fn keep(port: Option<u16>, command: &[OsString]) -> io::Result<u8> {
    let signals = sys::take_over_signals(SfdFlags::empty())?;
    let (program, arguments) = command.split_first().ok_or_else(|| io::Error::other("no command to keep"))?;
    let mut command = Command::new(program);
    command.args(arguments);
    if let Some(port) = port {
        let addresses = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), (Ipv4Addr::UNSPECIFIED, port).into()];
        command.stdin(OwnedFd::from(TcpListener::bind(&addresses[..])?));
    }
    let mut is_ending = false;
    loop {
        let started_at = Instant::now();
        let supervisor = sys::spawn(&mut command, false)?;
        let code = loop {
            match sys::reap() {
                Reaped::Child(pid, code) if pid == supervisor => break code,
                Reaped::Child(..) => continue,
                Reaped::NoneYet | Reaped::NoChildren => {}
            }
            let signal = signals.read_signal()?.map(|info| info.ssi_signo.cast_signed());
            if matches!(signal, Some(libc::SIGTERM | libc::SIGINT)) {
                is_ending = true;
                let _ = children::signal(supervisor, libc::SIGTERM);
            }
        };
        if is_ending {
            return Ok(0);
        }
        complain(&format!("the supervisor ended with code {code}; starting it again"));
        std::thread::sleep(RESPAWN_GAP.saturating_sub(started_at.elapsed()));
    }
}
