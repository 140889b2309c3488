//! The one place that reads clocks.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

use crate::base::{Moment, Now, WallTime};

/// It runs on through a suspend, and all containers of a pod share it.
#[cfg(target_os = "linux")]
const CLOCK: ClockId = ClockId::CLOCK_BOOTTIME;
#[cfg(not(target_os = "linux"))]
const CLOCK: ClockId = ClockId::CLOCK_MONOTONIC;

pub fn moment() -> Moment {
    Moment(0) + Duration::from(clock_gettime(CLOCK).expect("the system has that clock"))
}

pub fn now() -> Now {
    let wall = jiff::Timestamp::now();
    let wall = jiff::Timestamp::from_millisecond(wall.as_millisecond()).unwrap_or(wall);
    Now { moment: moment(), wall: WallTime(wall) }
}

/// Never returns if there is no deadline.
pub async fn sleep_until(deadline: Option<Moment>) {
    match deadline {
        Some(deadline) => tokio::time::sleep(deadline.since(moment())).await,
        None => std::future::pending().await,
    }
}
