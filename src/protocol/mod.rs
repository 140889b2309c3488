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

pub use check::*;
pub use directive::*;
pub use folder::*;
pub use omit::is_default;
pub use plan::*;
pub use reason::*;
pub use report::*;
pub use shim::*;
