//! Black-box tests on a real cluster, one module for each topic. `make test` runs them; with a cluster up and
//! Cadenza installed, so does `hack/cluster exec cargo test --test cluster`.

pub mod harness;

mod chart;
mod faults;
mod gates;
mod lease_policy;
mod refusals;
