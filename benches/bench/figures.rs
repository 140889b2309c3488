//! What a row measured, and whether that meets its targets. Pure.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Figures {
    pub lines: Vec<Line>,
    /// What the sums for a larger cluster start from.
    pub costs: BTreeMap<Cost, f64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cost {
    ControllerBaseMib,
    ControllerMibEach,
    RestartSecondsEach,
    CreationSecondsEach,
    WritesEach,
    PodMib,
}

impl From<Vec<Line>> for Figures {
    fn from(lines: Vec<Line>) -> Self {
        Self { lines, costs: BTreeMap::new() }
    }
}

/// One line of the table. In every line, less is better.
#[derive(Default, Serialize, Deserialize)]
pub struct Line {
    pub what: String,
    pub unit: String,
    pub ours: Vec<f64>,
    pub peer: String,
    /// Empty if the peer is only words.
    pub theirs: Vec<f64>,
    pub targets: Vec<Target>,
    /// Its name in the chart, if it is drawn.
    pub caption: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Target {
    /// No sample is above this.
    Each(f64),
    Median(f64),
    /// Of our median to the peer's.
    Ratio(f64),
}

impl Line {
    #[track_caller]
    pub fn new(what: impl Into<String>, unit: &str, ours: &[f64]) -> Self {
        assert!(!ours.is_empty(), "nothing was measured");
        Self { what: what.into(), unit: unit.into(), ours: ours.into(), ..Self::default() }
    }

    pub fn beside(self, peer: impl Into<String>, theirs: &[f64]) -> Self {
        Self { peer: peer.into(), theirs: theirs.into(), ..self }
    }

    pub fn at_most(mut self, target: Target) -> Self {
        self.targets.push(target);
        self
    }

    pub fn drawn_as(self, caption: &str) -> Self {
        Self { caption: Some(caption.into()), ..self }
    }

    pub fn ratio(&self) -> Option<f64> {
        (!self.theirs.is_empty()).then(|| median(&self.ours) / median(&self.theirs))
    }

    pub fn is_met(&self) -> bool {
        self.targets.iter().all(|&target| match target {
            Target::Each(limit) => percentile(&self.ours, 100) <= limit,
            Target::Median(limit) => median(&self.ours) <= limit,
            Target::Ratio(limit) => self.ratio().is_some_and(|ratio| ratio <= limit),
        })
    }
}

fn sorted(samples: &[f64]) -> Vec<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

pub fn median(samples: &[f64]) -> f64 {
    let sorted = sorted(samples);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// By nearest rank: 0 gives the least, and 100 the greatest.
pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    sorted(samples)[(samples.len() * percent).div_ceil(100).saturating_sub(1)]
}

/// About three significant digits.
pub fn short(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().position(|&least| value.abs() >= least).unwrap_or(2);
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
}

pub fn short_ratio(ratio: f64) -> String {
    if ratio > 0.0 && ratio <= 0.2 { format!("1/{}", short(1.0 / ratio)) } else { format!("{}×", short(ratio)) }
}
