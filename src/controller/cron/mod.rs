//! The CronAllocation kind. Pure.
//!
//! ```text
//! view ──► reconciler ──► decide ──► action ──► API server
//! ```
//!
//! A schedule only makes, stops and deletes Allocations. Whether one of them may still be running is left to the
//! Allocation's reconciler, which is why runs do not overlap across a partition.

mod action;
mod decide;
mod events;
mod metrics;
mod reconciler;
mod view;

pub use metrics::CronMetrics;
pub use reconciler::Crons;
pub use view::CronView;
