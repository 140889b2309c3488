//! The most of a resource that the tasks can need at one time, for `reserve: Peak`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::api::ValidatedTask;
use crate::api::quantity::Amount;
use crate::api::sequence::{TaskSet, members, predecessors};

/// Which tasks can run at the same time.
pub struct Overlaps {
    /// For each task, those that never run beside it.
    apart: Vec<TaskSet>,
}

impl Overlaps {
    pub fn of(tasks: &[ValidatedTask]) -> Self {
        let mut apart: Vec<_> = predecessors(tasks).iter().map(|earlier| earlier.ended).collect();
        for (later, earlier) in apart.clone().into_iter().enumerate() {
            members(earlier).for_each(|earlier| apart[earlier] |= 1 << later);
        }
        Self { apart }
    }

    /// The greatest sum of `needs` among tasks that can run together.
    pub fn peak(&self, needs: &[Amount]) -> Amount {
        self.heaviest(needs).0
    }

    /// Requests that add up to the peak of `needs`, as nearly as each task's `least` allows.
    ///
    /// The tasks of the peak keep theirs. The others take only their least, out of the largest of those.
    pub fn share(&self, needs: &[Amount], least: &[Amount]) -> Vec<Amount> {
        let (peak, set) = self.heaviest(needs);
        let mut shares: Vec<_> = needs.iter().zip(least).map(|(need, least)| *need.min(least)).collect();
        let mut keepers: Vec<_> = members(set).collect();
        keepers.iter().for_each(|&task| shares[task] = needs[task]);
        keepers.sort_by_key(|&task| Reverse(needs[task]));
        for task in keepers {
            let excess = shares.iter().sum::<Amount>() - peak;
            shares[task] -= excess.min(needs[task] - least[task]).max(0);
        }
        shares
    }

    fn heaviest(&self, needs: &[Amount]) -> (Amount, TaskSet) {
        let all = (0..needs.len()).fold(0, |set, task| set | 1 << task);
        self.heaviest_among(all, needs, &mut BTreeMap::new())
    }

    /// Tries the set with its first task and without. `known` keeps that to some 2^16 sets for 32 tasks.
    fn heaviest_among(
        &self,
        set: TaskSet,
        needs: &[Amount],
        known: &mut BTreeMap<TaskSet, (Amount, TaskSet)>,
    ) -> (Amount, TaskSet) {
        let Some(first) = members(set).next() else { return (0, 0) };
        if let Some(answer) = known.get(&set) {
            return *answer;
        }
        let rest = set & !(1 << first);
        let (sum, chosen) = self.heaviest_among(rest & !self.apart[first], needs, known);
        let with = (sum + needs[first], chosen | 1 << first);
        let answer = with.max(self.heaviest_among(rest, needs, known));
        known.insert(set, answer);
        answer
    }
}
