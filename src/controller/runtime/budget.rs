//! How much memory the stores may spend on large objects. Pure.
//!
//! A large object that does not fit is kept as a partial view, and read again for each reconcile. So the stores grow
//! with the number of objects, and not with what is in them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A view of up to this many bytes is small, and always fits.
const SMALL: usize = 64 * 1024;
/// The bytes for all large views together, besides those that are being reconciled.
const BUDGET: usize = 24 * 1024 * 1024;

/// The bytes that are reserved. Clones share them.
#[derive(Clone, Default)]
pub struct MemoryBudget(Arc<AtomicUsize>);

/// A part of the budget, which is given back when this is dropped.
pub struct Reservation {
    budget: MemoryBudget,
    bytes: usize,
}

impl MemoryBudget {
    /// Whether a view of this size fits in the place of the one that holds `replaced`.
    pub fn fits(&self, bytes: usize, replaced: Option<&Reservation>) -> bool {
        bytes <= SMALL || self.0.load(Ordering::Relaxed) - replaced.map_or(0, |old| old.bytes) + bytes <= BUDGET
    }

    /// Counts a large view against the budget, even if it does not fit.
    pub fn reserve(&self, bytes: usize) -> Option<Reservation> {
        (bytes > SMALL).then(|| {
            self.0.fetch_add(bytes, Ordering::Relaxed);
            Reservation { budget: self.clone(), bytes }
        })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.0.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
