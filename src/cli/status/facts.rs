//! All that `status` gathers about one Allocation, set or schedule. Pure.

use serde::Serialize;

use crate::base::WallTime;
use crate::cli::allocation::Allocation;
use crate::cli::cron::Cron;
use crate::cli::replicas::Replica;
use crate::cli::set::Set;

pub struct Facts {
    pub allocation: Allocation,
    pub controller: ControllerState,
    /// The latest Warning Events about its pod, oldest first, while it is not ready.
    pub warnings: Vec<Notice>,
    /// The budgets that let nobody evict its pod.
    pub budgets: Vec<Budget>,
}

pub struct SetFacts {
    pub set: Set,
    pub controller: ControllerState,
    /// None if the user may not list Allocations.
    pub replicas: Option<Vec<Replica>>,
    /// The Allocation that `status.waitingFor` names.
    pub awaited: Option<Facts>,
    /// The latest Events about the set, oldest first.
    pub events: Vec<Notice>,
}

pub struct CronFacts {
    pub cron: Cron,
    pub controller: ControllerState,
    pub oldest_active: Option<Facts>,
}

/// Whether a controller is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum ControllerState {
    Running,
    Down,
    /// The user may not read its Lease.
    Unknown,
}

/// An Event.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Notice {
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
