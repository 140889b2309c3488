//! AllocationSets. Those tests that need a whole cluster for long are in `failover::sets`.

mod autoscaler;
pub mod claims;
mod proof;
mod refusals;
mod replicas;
mod rollouts;
pub mod traffic;
