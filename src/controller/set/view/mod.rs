//! What the controller keeps of a set and of each thing that it owns. Pure.

mod claim;
mod member;
mod revision;
mod set;

pub use self::claim::{ClaimOwner, ClaimView, is_one_of_our_owners};
pub use self::member::{Health, MemberView, WRITTEN_ANNOTATION, Written};
pub use self::revision::RevisionView;
pub use self::set::{SetView, Wanted};
