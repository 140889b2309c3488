//! The AllocationSet kind. Pure.
//!
//! ```text
//! view ──► reconciler ──► decide ──► action ──► operation, objects ──► API server
//! ```
//!
//! A set only makes, edits and deletes Allocations. Their pods, and so failover, are left to the Allocation's
//! reconciler, which is why at-most-one holds for each index.

mod action;
mod decide;
mod events;
mod metrics;
mod objects;
mod operation;
mod reconciler;
mod refusals;
pub mod view;

pub use metrics::SetMetrics;
pub use reconciler::{ImageLookups, Sets, set_of_lookup};
pub use view::SetView;
