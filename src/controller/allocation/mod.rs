//! The Allocation kind: what the runtime needs to reconcile it, and the RBAC of its pods. Pure.
//!
//! ```text
//! view ──► cache ──► reconciler ──► decide ──► Action ──► requests ──► API server
//!            │           ▲
//!            ▼           └── lookups: gates and images
//!        accounts ──► rbac ──────────────────────────────────────────► API server
//! ```

mod accounts;
mod cache;
mod claim_epochs;
mod create;
pub mod decide;
mod lanes;
mod live_read;
mod lookups;
mod metrics;
mod operation;
mod rbac;
mod reconciler;
mod requests;
pub mod view;
mod volume_release;

pub use lookups::Lookups;
pub use metrics::AllocationMetrics;
pub use rbac::{RBAC_LABEL, Rbac};
pub use reconciler::Allocations;
