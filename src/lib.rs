//! Cadenza runs an `Allocation` as one Kubernetes pod whose containers follow a task lifecycle.
//!
//! This library exists to serve the crate's programs, and offers nothing but their entry points.
//! `docs/architecture.md` has a map of it.

mod api;
mod controller;
mod manifest;
mod net;
mod probe;
mod readiness;
mod wire;
