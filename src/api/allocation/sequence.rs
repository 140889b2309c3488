//! Which tasks are sure to come before which, by their stages and their `after`.

use super::validated::ValidatedTask;
use crate::protocol::{Milestone, TaskPlan, TaskRole};

/// A set of tasks, with a bit for each index. A spec has at most 32.
pub type TaskSet = u32;

pub fn members(set: TaskSet) -> impl Iterator<Item = usize> {
    (0..TaskSet::BITS as usize).filter(move |index| set & (1 << index) != 0)
}

/// The tasks that one task's first start follows.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Predecessors {
    pub started: TaskSet,
    /// Those that have also ended, and so never run beside it.
    pub ended: TaskSet,
}

/// The predecessors of each task.
pub fn predecessors(tasks: &[ValidatedTask]) -> Vec<Predecessors> {
    let direct = |task: &ValidatedTask| {
        let mut found = Predecessors::default();
        for (index, other) in tasks.iter().enumerate() {
            found.started |= TaskSet::from(follows_start(&task.plan, &other.plan)) << index;
            found.ended |= TaskSet::from(follows_end(&task.plan, &other.plan)) << index;
        }
        found
    };
    let mut all: Vec<_> = tasks.iter().map(direct).collect();
    for via in 0..all.len() {
        let inherited = all[via];
        for task in all.iter_mut().filter(|task| task.started & (1 << via) != 0) {
            task.started |= inherited.started;
            task.ended |= inherited.ended;
        }
    }
    all
}

fn follows_start(task: &TaskPlan, other: &TaskPlan) -> bool {
    other.role.stage() < task.role.stage() || task.after.iter().any(|after| after.task == other.name)
}

fn follows_end(task: &TaskPlan, other: &TaskPlan) -> bool {
    let by_stage = other.role == TaskRole::Prestart || task.role == TaskRole::Poststop;
    (by_stage && other.role.stage() < task.role.stage())
        || task.after.iter().any(|after| after.task == other.name && after.state == Milestone::Succeeded)
}
