//! The `cadenza.dev` API group. Pure.
//!
//! What all kinds share is at the top, each kind has a folder, and [`schema`] has the machinery that knows no kind.

mod allocation;
mod conditions;
pub mod cron;
mod generated;
mod labels;
mod names;
mod owner;
mod reason;
pub mod request;
mod schema;
pub mod set;
mod template;

pub use allocation::*;
pub use conditions::{Condition, ConditionType, STATUS_MESSAGE_LIMIT};
pub use generated::{crds_yaml, generated_files};
pub use labels::*;
pub use names::*;
pub use reason::Reason;
pub use schema::duration::{LONGEST as LONGEST_DURATION, parse as parse_duration};
pub use schema::envelope::check_envelope;
pub use schema::problems::{Problem, field_path, is_within};
pub use schema::size::{Count, SPEC_VALUE_LIMIT, stored_bytes};
pub use schema::{quantity, syntax};
pub use template::{drop_nulls, entries, list};

pub use crate::kstatus::Until;

/// The most revisions that a set keeps, and the most runs of one outcome that a schedule does.
pub(crate) const HISTORY_LIMIT: u32 = 100;
