//! All that `status` gathers about one Allocation. Pure.

use serde::Serialize;

use crate::base::WallTime;
use crate::cli::allocation::Allocation;

pub struct Facts {
    pub allocation: Allocation,
    pub controller: ControllerState,
    /// The latest Warning Events about its pod, oldest first, while it is not ready.
    pub warnings: Vec<Warning>,
    /// The budgets that let nobody evict its pod.
    pub budgets: Vec<Budget>,
}

/// Whether a controller is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum ControllerState {
    Running,
    Down,
    /// The user may not read its Lease.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Warning {
    pub time: WallTime,
    pub reason: String,
    pub message: String,
}

impl Facts {
    pub fn new(allocation: Allocation, controller: ControllerState) -> Self {
        Self { allocation, controller, warnings: Vec::new(), budgets: Vec::new() }
    }
}

/// A PodDisruptionBudget that allows no eviction, and what to do about it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Budget {
    pub name: String,
    pub message: String,
    pub remedy: &'static str,
    pub command: String,
}
