//! Sets in the simulation. Their replicas are real Allocations in the same world, so every invariant of those holds too.

mod invariants;
mod scenario;
mod stories;
mod user;

pub use self::scenario::{play, play_with_two_leaders};
