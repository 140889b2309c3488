//! What the user's signals ask for.

use std::io;
use std::time::{Duration, Instant};

use tokio::signal::unix::{Signal, SignalKind, signal};

/// The time within which two signals count as one. Programs such as `timeout` signal a process and then its group.
const REPEAT_WINDOW: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interrupt {
    Stop,
    Kill,
}

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
    /// SIGHUP, unless it is ignored, as under `nohup`.
    hangup: Option<Signal>,
    first_at: Option<Instant>,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: if is_hangup_ignored() { None } else { Some(signal(SignalKind::hangup())?) },
            first_at: None,
        })
    }

    /// Waits for a signal. It is safe to cancel.
    pub async fn next(&mut self) -> Interrupt {
        tokio::select! {
            Some(()) = self.interrupt.recv() => {}
            Some(()) = self.terminate.recv() => {}
            Some(()) = async { self.hangup.as_mut()?.recv().await } => return Interrupt::Stop,
        }
        if self.first_at.get_or_insert_with(Instant::now).elapsed() > REPEAT_WINDOW {
            Interrupt::Kill
        } else {
            Interrupt::Stop
        }
    }
}

fn is_hangup_ignored() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask & 1 != 0)
}
