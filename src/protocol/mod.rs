//! What the controller, the supervisor and the shim say to each other. Pure.
//!
//! ```text
//! controller ── Plan (pod spec), Directive (status) ──► supervisor ─── Order ───► shim
//!            ◄── Report (Lease) ───────────────────────            ◄─ ShimState ─
//!            ◄── TerminationMessage (pod status) ────────────────────────────────
//! ```
//!
//! Running pods outlive an upgrade of the controller. So these formats only ever gain fields, each with a
//! default, and readers ignore fields that they do not know.

mod check;
mod directive;
mod folder;
mod omit;
mod plan;
mod reason;
mod report;
mod shim;
mod witness;

pub use check::*;
pub use directive::*;
pub use folder::*;
pub use omit::is_default;
pub use plan::*;
pub use reason::*;
pub use report::*;
pub use shim::*;
pub use witness::*;

/// What a supervisor of this build understands. Each pod is marked with its own, and one with no mark has version 1.
///
/// Raise it when an edit in place gains a meaning that an earlier supervisor would pass over.
pub const PROTOCOL_VERSION: u32 = 2;
