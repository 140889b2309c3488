//! Black-box tests on a real cluster, one module for each topic. `make test` runs them; with a cluster up and
//! Cadenza installed, so does `hack/cluster exec cargo test --test cluster`.

pub mod harness;
#[path = "../common/registry.rs"]
mod registry;
#[path = "../common/scenario.rs"]
mod scenario;

mod chart;
mod checks;
mod containers;
mod containment;
mod convert;
mod crashes;
mod edits;
mod examples;
mod expiry;
mod failover;
mod faults;
mod gate_kinds;
mod gates;
mod images;
mod lease_policy;
mod mesh;
mod monitoring;
mod oidc;
mod on_change;
mod operations;
mod parity;
mod plugin;
mod plugin_command;
mod plugin_sets;
mod portability;
mod refusals;
mod reschedule;
mod scenarios;
mod schedules;
mod scripts;
mod sets;
mod stopping;
mod truth;
mod upgrade;
