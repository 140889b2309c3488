//! Tests of the crate as a whole.

mod frozen;
mod layers;
mod parsers;
