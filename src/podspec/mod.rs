//! From a validated spec to the plan that a supervisor runs, and to the pod that carries it. Pure.

mod digest;
mod identity;
mod layout;
mod member;
mod metadata;
mod namespace;
mod newer_fields;
mod peak;
mod plan;
mod pod;
mod resources;
mod supervisor;
#[cfg(test)]
mod tests;

pub use self::digest::short_digest;
pub use self::identity::Identity;
pub use self::layout::*;
pub use self::member::{join_schedule, join_set, set_as_owner};
pub use self::metadata::{UserMetadata, annotations};
pub use self::namespace::fit_to_namespace;
pub use self::newer_fields::{dropped_field, newer_field};
pub use self::plan::*;
pub use self::pod::*;
pub use self::supervisor::SupervisorConfig;
