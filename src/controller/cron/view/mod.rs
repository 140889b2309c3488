//! What the controller keeps of a schedule and of its runs. Pure.

mod cron;
mod run;

pub use self::cron::{CronView, Wanted};
pub use self::run::{RunEnd, RunView};
