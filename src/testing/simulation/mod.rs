//! A seeded simulation of the controller, the supervisor and the shim together, on a virtual clock.
//!
//! Every decision is made by the product's own code. What is make-believe is the thin shells around that code, and
//! the cluster. One seed draws an Allocation and a storm of edits and faults, then lets things calm down. The
//! [`judge`] checks the five invariants from what the make-believe processes did.
//!
//! ```text
//! storm ──► api_server ◄──► controller
//!             ▲     ▲
//!       kubelet     uplink
//!          │          │
//!          ├──► supervisor
//!          └──► shim ──► judge
//! ```

mod api_server;
mod controller;
mod dice;
mod judge;
mod kubelet;
mod shim;
mod specs;
mod storm;
mod supervisor;
mod tests;
mod uplink;
mod user;
mod world;

pub use self::world::World;
