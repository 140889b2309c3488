//! Refuses an `after` that can never hold, alone or in a cycle with others and with the stages.

use std::collections::VecDeque;

use crate::api::allocation::ValidatedTask;
use crate::api::allocation::messages::{self, Unsatisfiable};
use crate::api::schema::problems::{Problems, shown};
use crate::protocol::{After, AllocationType, Check, Milestone, TaskPlan, TaskRole};

pub fn check(tasks: &[ValidatedTask], kind: AllocationType, root: &str, problems: &mut Problems) {
    let tasks: Vec<&TaskPlan> = tasks.iter().map(|task| &task.plan).collect();
    // Each entry is tried against the stages and the entries before it, so each cycle is reported once.
    let mut waits: Vec<Vec<usize>> = vec![Vec::new(); tasks.len()];
    for (waiter, task) in tasks.iter().enumerate().filter(|(_, task)| task.role != TaskRole::Poststop) {
        for (entry, after) in task.after.iter().enumerate() {
            let field = format!("{root}.tasks[{waiter}].after[{entry}]");
            match awaited(task, after, &tasks, kind) {
                Err(why) => problems.refuse(field, why.explain(root, shown(&task.name), shown(&after.task))),
                Ok(awaited) => match chain(awaited, waiter, &tasks, &waits) {
                    Some(chain) => problems.refuse(field, messages::cycle(show(waiter, &chain, &tasks))),
                    None => waits[waiter].push(awaited),
                },
            }
        }
    }
}

/// The index of the task that `after` names.
fn awaited(
    waiter: &TaskPlan,
    after: &After,
    tasks: &[&TaskPlan],
    kind: AllocationType,
) -> Result<usize, Unsatisfiable> {
    let index = tasks.iter().position(|task| task.name == after.task).ok_or(Unsatisfiable::Unknown)?;
    let task = tasks[index];
    let has_health = task.settings.checks.iter().any(Check::decides_health);
    match after.state {
        _ if task.name == waiter.name => Err(Unsatisfiable::Itself),
        _ if task.role == TaskRole::Poststop => Err(Unsatisfiable::Poststop),
        Milestone::Succeeded if !task.role.is_meant_to_end(kind) => Err(Unsatisfiable::Endless),
        Milestone::Succeeded if task.leader => Err(Unsatisfiable::Leader),
        Milestone::Healthy if !has_health => Err(Unsatisfiable::Unchecked),
        Milestone::Healthy if task.role == TaskRole::Prestart && waiter.role.stage() > task.role.stage() => {
            Err(Unsatisfiable::Ended)
        }
        _ => Ok(index),
    }
}

/// The shortest chain of tasks from `first` to `last` in which each waits for the next.
fn chain(first: usize, last: usize, tasks: &[&TaskPlan], waits: &[Vec<usize>]) -> Option<Vec<usize>> {
    let mut seen = vec![false; tasks.len()];
    let mut queue = VecDeque::from([(first, vec![first])]);
    while let Some((end, chain)) = queue.pop_front() {
        if end == last {
            return Some(chain);
        }
        for next in 0..tasks.len() {
            let is_awaited = waits[end].contains(&next) || tasks[next].role.stage() < tasks[end].role.stage();
            if is_awaited && !std::mem::replace(&mut seen[next], true) {
                queue.push_back((next, [&chain[..], &[next]].concat()));
            }
        }
    }
    None
}

fn show(waiter: usize, chain: &[usize], tasks: &[&TaskPlan]) -> String {
    let mut path = shown(&tasks[waiter].name);
    let mut previous = tasks[waiter];
    for task in chain.iter().map(|index| tasks[*index]) {
        let by_stage = if task.role.stage() < previous.role.stage() { " (an earlier stage)" } else { "" };
        path += &format!(" -> {}{by_stage}", shown(&task.name));
        previous = task;
    }
    path
}
