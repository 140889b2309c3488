//! Cadenza.
