//! The wait at the heart of the shim's loop and of the keeper's.

use std::io;
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};

use crate::base::Moment;

/// A timer that counts through a suspend, which the timeout of `poll` does not.
pub struct Timer(TimerFd);

impl Timer {
    pub fn new() -> io::Result<Self> {
        Ok(Self(TimerFd::new(ClockId::CLOCK_BOOTTIME, TimerFlags::TFD_CLOEXEC)?))
    }

    /// Returns at `until`, or when one of `interests` is ready.
    pub fn wait<'a>(&'a self, until: Option<Moment>, interests: impl Iterator<Item = PollFd<'a>>) -> io::Result<()> {
        match until {
            Some(at) => {
                let expiration = Expiration::OneShot(at.since(Moment(0)).into());
                self.0.set(expiration, TimerSetTimeFlags::TFD_TIMER_ABSTIME)?;
            }
            None => self.0.unset()?,
        }
        let mut interests: Vec<_> = interests.chain([PollFd::new(self.0.as_fd(), PollFlags::POLLIN)]).collect();
        // An interrupted wait is only an early one.
        let _ = poll(&mut interests, PollTimeout::NONE);
        Ok(())
    }
}
