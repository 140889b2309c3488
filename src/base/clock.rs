//! The one place that reads clocks.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

use crate::base::{Moment, Now, WallTime};

/// `CLOCK_BOOTTIME` runs on through a suspend, and all containers of a pod share it.
pub fn moment() -> Moment {
    Moment(0) + Duration::from(clock_gettime(ClockId::CLOCK_BOOTTIME).expect("Linux has CLOCK_BOOTTIME"))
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
