//! The Allocation kind.
//!
//! | To learn | Read |
//! |---|---|
//! | What a user may write | [`spec`] |
//! | What a field is when it is left out | [`defaults`] |
//! | Which edits replace the pod | [`revision`] |
//! | What the API server refuses | [`rules`] |
//! | What the controller and the plugin refuse | [`validate`], [`limits`] |
//! | What the controller records | [`status`] |
//! | What the rest of the program is given | [`validated`] |
//!
//! Another kind can nest the spec in a template, through a [`spec_schema::SpecSchema`] with its own root path.

pub(super) mod crd;
mod defaults;
mod limits;
pub(super) mod messages;
mod resource;
mod restart;
mod revision;
mod rules;
pub mod sequence;
mod spec;
mod spec_schema;
mod status;
mod validate;
mod validated;

pub(super) use limits::check_size_at;
pub use limits::{CHECK_LIMIT, CLAIM_LIMIT, ON_CHANGE_LIMIT, TASK_LIMIT, check_size};
pub use resource::*;
pub use restart::*;
pub use revision::NEWER_POD_FIELDS;
pub use spec::Reserve;
pub(super) use spec_schema::SpecSchema;
pub use status::*;
pub use validate::check;
pub(super) use validate::check_at;
pub use validated::*;
