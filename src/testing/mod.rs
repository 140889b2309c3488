//! What only tests use: the simulation, the fake API server, fixtures, and the tests of the crate as a whole.

#[cfg(test)]
pub mod api_server;
#[cfg(test)]
pub mod cli;
pub mod converting;
#[cfg(test)]
mod fence_model;
#[cfg(test)]
mod frozen;
pub mod fuzzing;
#[cfg(test)]
mod layers;
#[cfg(test)]
pub mod net;
#[cfg(test)]
mod parsers;
#[cfg(test)]
mod reasons;
#[cfg(test)]
pub mod registry;
pub mod samples;
#[cfg(test)]
pub mod simulation;
#[cfg(test)]
pub mod time;
#[cfg(test)]
mod witness_model;

/// The simulation spends much of its time in making and dropping JSON values.
#[cfg(test)]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
