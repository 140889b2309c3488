//! Why a replacement never runs beside the pod that it replaces. Pure; `docs/heartbeats.md` has the argument.
//!
//! ```text
//! renewal sent ──── stopAfter ────► ordered stop ── grace ──► SIGKILL           the pod's clock
//!       └─ renewal seen ──── stopAfter ──────────── grace ─── margin ──► revoke   the controller's
//! ```
//!
//! The supervisor holds a [`Permit`], each shim a [`Guard`], and the controller a [`LossClock`]. The safety of a
//! failover rests on these places:
//!
//! | Where | What it ensures |
//! |---|---|
//! | `base/clock.rs` | Each side's clock is monotonic, and counts time spent suspended. |
//! | `supervisor/lease_writer.rs` | A renewal is a compare-and-swap on the pod's one Lease, timed from its sending. |
//! | `fence/permit.rs` | A permit ends `stopAfter` after that sending, and never comes back once it has lapsed. |
//! | `lifecycle/starting.rs`, `orders.rs` | No task starts before a permit, and every order carries its deadlines. |
//! | `fence/guard.rs`, `shim/machine.rs` | A shim starts nothing late, and kills its task at the hard deadline. |
//! | `supervisor/machine.rs`, `shim/hard_deadline.rs` | The keeper has that deadline too, in case a shim is starved. |
//! | `shim/tripwire.rs` | The keeper's kill reaches a task, which is armed before it runs. |
//! | `controller/allocation/view/lease.rs` | Every renewal is seen as a change. |
//! | `fence/loss.rs` | The controller waits longer than the pod can run, from the last change that it saw. |
//! | `controller/allocation/decide/ending.rs` | It revokes the version that it timed, and a missing pod is no proof. |
//! | `controller/allocation/requests.rs` | The revocation has that resourceVersion as a precondition. |
//! | `controller/allocation/decide/reports.rs` | A Lease that carried heartbeats is never made again. |
//! | `controller/allocation/decide/launch.rs` | A pod follows only a stored end, and is gated until it is recorded. |
//! | `controller/allocation/decide/cleanup.rs` | The finalizer holds the Allocation's name until that end is stored. |
//! | `controller/runtime/reconcile.rs` | A status is written by compare-and-swap, and the actions wait for that. |
//!
//! With `outageTolerance`, these too:
//!
//! | Where | What it ensures |
//! |---|---|
//! | `lifecycle/machine.rs`, `report.rs` | A pod never goes back to an earlier set, and names only a saved one, in a renewal. |
//! | `supervisor/asker.rs` | A yes is signed by a member of that set, and is timed from the question with its nonce. |
//! | `controller/witness/machine.rs` | A witness notes each yes before it sends it. |
//! | `controller/witness/roster.rs` | Another's count stands only up to the challenge that it echoes. |
//! | `fence/witnesses.rs` | A permit takes all of a set, and a fence one quiet member of each set that counts. |
//! | `controller/allocation/decide/witnesses.rs` | Without their word, the recorded timings cover the tolerance. |
//!
//! `testing/fence_model.rs` and `testing/witness_model.rs` model-check these types together.

mod guard;
mod loss;
mod permit;
mod witnesses;

pub use guard::Guard;
pub use loss::{Liveness, LossClock, ObservedLease};
pub use permit::{Permit, PermitRequest};
pub use witnesses::{Quiet, Testimony, Vouches, add_set, cleared_at, drop_outgrown};
