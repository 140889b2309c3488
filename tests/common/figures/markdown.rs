//! Results as Markdown.

use std::collections::{BTreeMap, BTreeSet};

use super::results::{Cost, Figure, RowResult, Summary, Target, short, short_ratio};

/// The README's lines: each one's row, some words that pick its figure from that row, and its name.
const HEADLINES: [(&str, &str, &str); 10] = [
    ("handoff", "next one's start", "One task's end to the next one's start"),
    ("start", "to main running", "`kubectl apply` to main running"),
    ("healthy", "A port opening", "A port opening to the start of a task that waits for it"),
    ("gate", "becoming ready", "An object becoming ready to the start of a task that waits for it"),
    ("memory", "added to a pod", "Memory added to a pod of four tasks"),
    ("failover", "A node cut off", "A node cut off to the replacement running, with `stopAfter: 5s` and `grace: 2s`"),
    ("failover-disk", "A node cut off", "The same with an attached disk"),
    ("rollout", "A rollout of", "A rollout of 10 replicas, one at a time"),
    ("burst", "applied at once", "1,000 applied at once, with pods that no node runs"),
    ("scale", "peak memory", "The controller's peak memory with 5,000 of those"),
];

/// The README's table: a few medians, each beside all of its peers.
pub fn headlines(results: &[RowResult]) -> String {
    let mut text = String::from("| What | Cadenza | Beside |\n|---|---|---|\n");
    for (row, words, name) in HEADLINES {
        let Some(result) = results.iter().find(|result| result.row == row) else { continue };
        let start = result.figures.iter().position(|figure| figure.what.contains(words)).expect(words);
        let first = &result.figures[start];
        let is_same = |figure: &&Figure| figure.what == first.what || figure.what.starts_with("The same");
        let peers = result.figures[start..].iter().take_while(is_same).map(|figure| match figure.theirs {
            Some(theirs) => format!("{}: {}", figure.peer, amount(theirs.median, &figure.unit)),
            None => figure.peer.clone(),
        });
        let ours = amount(first.ours.median, &first.unit);
        text += &format!("| {name} | {ours} | {} |\n", Vec::from_iter(peers).join("; "));
    }
    text
}

pub fn when_and_where(results: &[RowResult]) -> String {
    let all = |field: fn(&RowResult) -> &str| Vec::from_iter(BTreeSet::from_iter(results.iter().map(field)));
    let (dates, machines) = (all(|result| &result.date), all(|result| &result.machine));
    format!("Measured on {}, with everything on one {} machine.\n", dates.join(" and "), machines.join(" or "))
}

/// The table of every figure.
pub fn table(results: &[RowResult]) -> String {
    let mut text = String::from("| What | Cadenza | Beside | Ratio | Target, at most | |\n|---|---|---|---|---|---|\n");
    for figure in results.iter().flat_map(|result| &result.figures) {
        let target = |target: &Target| match *target {
            Target::Each(limit) => amount(limit, &figure.unit),
            Target::Median(limit) => format!("median {}", amount(limit, &figure.unit)),
            Target::Ratio(limit) => short_ratio(limit),
        };
        let peer = match figure.theirs {
            None => figure.peer.clone(),
            Some(theirs) => format!("{}: {}", figure.peer, summary(theirs, &figure.unit)),
        };
        let verdict = if figure.is_met { "met" } else { "**MISSED**" };
        let cells = [
            figure.what.clone(),
            summary(figure.ours, &figure.unit),
            peer,
            figure.ratio.map(short_ratio).unwrap_or_default(),
            figure.targets.iter().map(target).collect::<Vec<_>>().join(" and "),
            if figure.targets.is_empty() { "" } else { verdict }.into(),
        ];
        text += &format!("| {} |\n", cells.join(" | "));
    }
    text
}

fn amount(value: f64, unit: &str) -> String {
    format!("{} {unit}", short(value)).trim_end().into()
}

fn summary(Summary { median, least, most, count }: Summary, unit: &str) -> String {
    let median = amount(median, unit);
    if count == 1 { median } else { format!("{median} ({}–{}, n={count})", short(least), short(most)) }
}

/// The table that extends the measured costs to a larger cluster.
pub fn sums(results: &[RowResult]) -> String {
    const MANY: f64 = 50_000.0;
    let costs = BTreeMap::from_iter(results.iter().flat_map(|result| result.costs.clone()));
    let base = costs.get(&Cost::ControllerBaseMib).copied().unwrap_or_default();
    let mut text = String::from("| | Measured, for each Allocation | For 50,000 |\n|---|---|---|\n");
    for (&cost, &each) in &costs {
        let all = each * MANY;
        let (what, each, all) = match cost {
            Cost::ControllerBaseMib => continue,
            Cost::ControllerMibEach => {
                let each = format!("{}, on top of {}", amount(each * 1024.0, "KiB"), amount(base, "MiB"));
                ("The leading controller's memory", each, amount(base + all, "MiB"))
            }
            Cost::RestartSecondsEach => ("A restart of the controller", amount(each * 1000.0, "ms"), amount(all, "s")),
            Cost::CreationSecondsEach => {
                ("Creating all at once", amount(each * 1000.0, "ms"), amount(all / 60.0, "min"))
            }
            Cost::WritesEach => ("API writes until the pod is ungated", short(each), short(all)),
            Cost::PodMib => ("Memory on the nodes, at four tasks", amount(each, "MiB"), amount(all / 1024.0, "GiB")),
        };
        text += &format!("| {what} | {each} | {all} |\n");
    }
    text
}
