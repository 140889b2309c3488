//! Witnesses, on whose word a pod rides out an API outage. `docs/heartbeats.md` has the argument.
//!
//! ```text
//! pod ◄── UDP ──► Witness ── statement ──► its Lease ── watch ──► Roster ──► decide/witnesses.rs
//!                    ▲                         ▲                    │
//!                    └──── echoes ─────────────┴──── challenge ─────┘
//! ```
//!
//! Every process of the controller is a [`Witness`], and the leader keeps the [`Roster`] of them all.

mod machine;
mod roster;
pub mod server;
mod statement;

pub use self::machine::{Identity, SharedWitness, Witness};
pub use self::roster::{Roster, Witnesses};
