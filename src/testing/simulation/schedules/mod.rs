//! Schedules in the simulation. Their runs are real Allocations in the same world, so every invariant of those holds too.

mod scenario;
mod stories;
mod user;

pub use self::scenario::play;
