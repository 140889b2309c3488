//! Judges a chaos run from the lines that its tasks wrote, in the order in which they wrote them. Pure.
//!
//! A line is `ALLOCATION/POD/TASK EVENT TIME`. No task of the run fails or is asked to restart, so none has a reason
//! to start twice in a pod.

use std::collections::{HashMap, HashSet};

/// A task, and what must have happened in its pod before it starts.
const NEEDS: [(&str, (&str, &str)); 4] = [
    ("second", ("first", "end")),
    ("main", ("second", "end")),
    ("main", ("proxy", "open")),
    ("warm", ("main", "open")),
];

/// Each pod's first offence against each rule.
pub fn violations(lines: &[String]) -> Vec<String> {
    let mut pods_of: HashMap<&str, Vec<&str>> = HashMap::new();
    let (mut happened, mut reported, mut found) = (HashSet::new(), HashSet::new(), Vec::new());
    for (index, line) in lines.iter().enumerate() {
        let [allocation, pod, task, event, _] = line.split(['/', ' ']).collect::<Vec<_>>()[..] else {
            found.push(format!("unreadable: line {}: {line}", index + 1));
            continue;
        };
        let pods = pods_of.entry(allocation).or_default();
        if !pods.contains(&pod) {
            pods.push(pod);
        }
        let has = |(task, event)| happened.contains(&(pod, task, event));
        let is_early = event == "start" && NEEDS.iter().any(|&(waiter, need)| waiter == task && !has(need));
        let is_late = !["last", "proxy"].contains(&task) && has(("last", "start"));
        let rules = [
            ("order", is_early || is_late),
            ("once", event == "start" && has((task, "start"))),
            ("overlap", pods.last() != Some(&pod)),
        ];
        for (rule, is_broken) in rules {
            if is_broken && reported.insert((pod, rule)) {
                found.push(format!("{rule}: line {}: {line}", index + 1));
            }
        }
        happened.insert((pod, task, event));
    }
    found
}
