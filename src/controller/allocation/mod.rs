//! The Allocation kind.

pub mod decide;
pub mod view;
