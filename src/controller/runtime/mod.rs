//! What every kind needs.

pub mod watch;
