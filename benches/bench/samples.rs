//! What a row measured, and whether that meets its targets. Pure.

use std::collections::BTreeMap;

use crate::figures::{Cost, Figure, Summary, Target};

#[derive(Default)]
pub struct Measurement {
    pub lines: Vec<Line>,
    /// What the sums for a larger cluster start from.
    pub costs: BTreeMap<Cost, f64>,
}

impl From<Vec<Line>> for Measurement {
    fn from(lines: Vec<Line>) -> Self {
        Self { lines, costs: BTreeMap::new() }
    }
}

/// One line of the table. In every line, less is better.
#[derive(Default)]
pub struct Line {
    pub what: String,
    pub unit: String,
    pub ours: Vec<f64>,
    pub peer: String,
    /// The peer's samples. Empty if the peer is only words.
    pub theirs: Vec<f64>,
    pub targets: Vec<Target>,
    /// Its name in the chart, if it is drawn.
    pub caption: Option<String>,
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

    /// What is kept and published of it.
    pub fn figure(&self) -> Figure {
        Figure {
            what: self.what.clone(),
            unit: self.unit.clone(),
            ours: summary(&self.ours),
            peer: self.peer.clone(),
            theirs: (!self.theirs.is_empty()).then(|| summary(&self.theirs)),
            ratio: self.ratio(),
            targets: self.targets.clone(),
            is_met: self.is_met(),
            caption: self.caption.clone(),
        }
    }

    fn ratio(&self) -> Option<f64> {
        (!self.theirs.is_empty()).then(|| median(&self.ours) / median(&self.theirs))
    }

    fn is_met(&self) -> bool {
        self.targets.iter().all(|&target| match target {
            Target::Each(limit) => percentile(&self.ours, 100) <= limit,
            Target::Median(limit) => median(&self.ours) <= limit,
            Target::Ratio(limit) => self.ratio().is_some_and(|ratio| ratio <= limit),
        })
    }
}

fn summary(samples: &[f64]) -> Summary {
    Summary {
        median: median(samples),
        least: percentile(samples, 0),
        most: percentile(samples, 100),
        count: samples.len(),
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

/// A percentile by nearest rank: 0 gives the least, and 100 the greatest.
pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    sorted(samples)[(samples.len() * percent).div_ceil(100).saturating_sub(1)]
}
