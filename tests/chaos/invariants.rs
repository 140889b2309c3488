//! Checks the invariants against the lines that the tasks wrote, in the order in which they wrote them. Pure.
//!
//! A line is `ALLOCATION/POD/TASK EVENT TIME`. No task of the run fails or is asked to restart, so none has a reason
//! to start twice in a pod. There is one exception: when the kubelet dies, the runtime kills the containers that it was
//! in the middle of starting, and an unfinished task in one of those is rightly restarted.

use std::collections::{HashMap, HashSet};

/// How far from a kubelet's death the start of a task that it took along can be.
const STARTING_MILLISECONDS: f64 = 5000.0;

/// A task, and what must have happened in its pod before it starts.
const NEEDS: [(&str, (&str, &str)); 4] = [
    ("second", ("first", "end")),
    ("main", ("second", "end")),
    ("main", ("proxy", "open")),
    ("warm", ("main", "open")),
];

/// Each pod's first offence against each rule. `kubelet_deaths` are in milliseconds.
pub fn violations(lines: &[String], kubelet_deaths: &[f64]) -> Vec<String> {
    let is_near_a_death = |nanoseconds: &str| {
        let is_near = |at: f64| kubelet_deaths.iter().any(|death| (at / 1e6 - death).abs() < STARTING_MILLISECONDS);
        nanoseconds.parse().is_ok_and(is_near)
    };
    let mut pods_of: HashMap<&str, Vec<&str>> = HashMap::new();
    let (mut happened, mut reported, mut found) = (HashMap::new(), HashSet::new(), Vec::new());
    for (index, line) in lines.iter().enumerate() {
        let [allocation, pod, task, event, time] = line.split(['/', ' ']).collect::<Vec<_>>()[..] else {
            found.push(format!("unreadable: line {}: {line}", index + 1));
            continue;
        };
        let pods = pods_of.entry(allocation).or_default();
        if !pods.contains(&pod) {
            pods.push(pod);
        }
        let has = |(task, event)| happened.contains_key(&(pod, task, event));
        let has_had_its_run = has((task, "end"))
            || happened.get(&(pod, task, "start")).is_some_and(|&started_at| !is_near_a_death(started_at));
        let is_early = event == "start" && NEEDS.iter().any(|&(waiter, need)| waiter == task && !has(need));
        let is_late = !["last", "proxy"].contains(&task) && has(("last", "start"));
        let rules = [
            ("order", is_early || is_late),
            ("once", event == "start" && has_had_its_run),
            ("overlap", pods.last() != Some(&pod)),
        ];
        for (rule, is_broken) in rules {
            if is_broken && reported.insert((pod, rule)) {
                found.push(format!("{rule}: line {}: {line}", index + 1));
            }
        }
        happened.insert((pod, task, event), time);
    }
    found
}
