//! A seeded simulation of the controller, the supervisor and the shim together, on a virtual clock.
//!
//! It drives the product's own machines, which reach the fake API server only by requests. What is make-believe is
//! their I/O, the kubelet and the tasks' processes. One seed draws a [`scenario`] of edits and faults, then lets things
//! calm down. The [`invariants`] are judged from what the processes did, and from what the API server holds.
//!
//! ```text
//! scenario ─► user ─► api ◄──► controller
//!                    ▲   ▲
//!              kubelet   uplink
//!                 ├──► supervisor
//!                 └──► shim ──► invariants
//! ```
//!
//! [`world`], [`replica`] and [`sandbox`] hold the state, and each of the files in the picture acts on it.
//! Some seeds play a scenario of [`sets`], [`schedules`] or [`outages`] instead.

mod api;
mod controller;
mod cron_judge;
mod cron_record;
mod faults;
mod invariants;
mod kubelet;
mod outages;
mod replica;
mod rng;
mod sandbox;
mod scenario;
mod schedules;
mod set_judge;
mod set_record;
mod sets;
mod shim;
mod specs;
mod stories;
mod supervisor;
mod tests;
mod uplink;
mod user;
mod witnesses;
mod world;

pub use self::world::World;
