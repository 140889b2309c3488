//! Tests of `cadenza run`, which need no cluster.

#[path = "../common/scenario.rs"]
mod scenario;
