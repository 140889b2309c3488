//! Why a replacement never runs beside the pod that it replaces. Pure; `docs/heartbeats.md` has the argument.
//!
//! ```text
//! renewal sent ──── stopAfter ────► ordered stop ── grace ──► SIGKILL           the pod's clock
//!       └─ renewal seen ──── stopAfter ──────────── grace ─── margin ──► revoke   the controller's
//! ```
//!
//! The supervisor holds a [`Permit`], each shim a [`Guard`], and the controller a [`LossClock`]. The keeper holds the
//! time of the SIGKILL too, and sends it through the tripwire (`shim/tripwire.rs`), in case a shim is starved.

mod guard;
mod loss;
#[cfg(test)]
mod model;
mod permit;

pub use guard::Guard;
pub use loss::{Liveness, LossClock, ObservedLease};
pub use permit::Permit;
