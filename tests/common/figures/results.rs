//! What is kept of a benchmark's rows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The last measurement of one row.
#[derive(Clone, Serialize, Deserialize)]
pub struct RowResult {
    pub row: String,
    pub date: String,
    /// The machine, such as `2-core x86_64`.
    pub machine: String,
    pub figures: Vec<Figure>,
    pub costs: BTreeMap<Cost, f64>,
}

/// One line of the table. In every line, less is better.
#[derive(Clone, Serialize, Deserialize)]
pub struct Figure {
    pub what: String,
    pub unit: String,
    pub ours: Summary,
    pub peer: String,
    /// The peer's samples. None if the peer is only words.
    pub theirs: Option<Summary>,
    /// The ratio of our median to the peer's.
    pub ratio: Option<f64>,
    pub targets: Vec<Target>,
    pub is_met: bool,
    /// Its name in the chart, if it is drawn.
    pub caption: Option<String>,
}

/// What is shown of a set of samples.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Summary {
    pub median: f64,
    pub least: f64,
    pub most: f64,
    pub count: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Target {
    /// No sample is above this.
    Each(f64),
    Median(f64),
    /// The ratio of our median to the peer's is at most this.
    Ratio(f64),
}

/// What the sums for a larger cluster start from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cost {
    ControllerBaseMib,
    ControllerMibEach,
    RestartSecondsEach,
    CreationSecondsEach,
    WritesEach,
    PodMib,
}

/// A number with about three significant digits.
pub fn short(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().position(|&least| value.abs() >= least).unwrap_or(2);
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
}

pub fn short_ratio(ratio: f64) -> String {
    if ratio > 0.0 && ratio <= 0.2 { format!("1/{}", short(1.0 / ratio)) } else { format!("{}×", short(ratio)) }
}
