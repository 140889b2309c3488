//! The AllocationSet kind.
//!
//! | To learn | Read |
//! |---|---|
//! | What a user may write | `spec` |
//! | What a field is when it is left out | `policy` |
//! | Which edits make a revision | `release` |
//! | What a replica's Allocation is, and the one that proves a revision | `replica`, `proof` |
//! | How those name their set | `membership` |
//! | What the API server refuses, and what the controller and the plugin do | `rules`, `validate` |
//! | What the controller records | `status` |
//! | How to ask for a promotion, an abort or a restart | `request` |

pub(super) mod crd;
mod membership;
mod messages;
mod policy;
mod proof;
mod release;
mod replica;
mod request;
mod resource;
mod rules;
mod schema;
mod spec;
mod status;
#[cfg(test)]
mod tests;
mod validate;

pub use membership::*;
pub use policy::Policy;
pub use proof::{ProofPlan, proof_spec};
pub use release::{CHANGE_CAUSE_ANNOTATION, ClaimTemplate, RAN_ONCE_ANNOTATION, Release, revision_name};
pub use replica::replica_spec;
pub use request::{RequestKind, SetRequest};
pub use resource::*;
pub use spec::{Retention, StartOrder};
pub use status::*;
pub use validate::{ValidatedSet, check};
