//! The CronAllocation kind, which the manual calls a schedule.
//!
//! | To learn | Read |
//! |---|---|
//! | What a user may write | `spec`, and `expression` for the field `schedule` |
//! | Which instants a schedule names | `schedule` |
//! | What a run's Allocation is, and how it names its schedule | `run` |
//! | What the API server refuses, and what the controller and the plugin do | `rules`, `validate` |
//! | What the controller records | `status` |
//! | How to ask for a run now | `trigger` |

pub(super) mod crd;
mod expression;
mod messages;
mod resource;
mod rules;
mod run;
mod schedule;
mod schema;
mod spec;
mod status;
#[cfg(test)]
mod tests;
mod trigger;
mod validate;

pub use expression::Expression;
pub use messages::NAME_LIMIT;
pub use resource::*;
pub use run::*;
pub use schedule::Schedule;
pub use spec::ConcurrencyPolicy;
pub use status::*;
pub use trigger::{TRIGGER_ANNOTATION, trigger_id};
pub use validate::{Policy, ValidatedCron, check};
