//! The rules that keep a permit from witnesses as safe as one from a renewal. Pure.
//!
//! A pod needs a yes from *all* of a set. So *one* member that was quiet for a full wait proves that its permit lapsed.

use crate::base::{Millis, Moment};
use crate::protocol::CountedSet;

/// The pod's side: when it asked the latest question to which each member of its set has said yes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Vouches(Vec<Option<Moment>>);

impl Vouches {
    pub fn new(members: usize) -> Self {
        Self(vec![None; members])
    }

    /// Takes one member's yes, and returns the time from which all of them vouch for the pod.
    pub fn add(&mut self, member: usize, asked_at: Moment) -> Option<Moment> {
        self.0[member] = self.0[member].max(Some(asked_at));
        self.0.iter().copied().min().flatten()
    }
}

/// A time, on the leader's clock, throughout which a witness is known to have said no yes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quiet {
    pub from: Moment,
    pub until: Moment,
}

impl Quiet {
    /// The quiet of a witness that has ended, or of the leader's own, whose next yes it would know of at once.
    pub fn since(from: Moment) -> Self {
        Self { from, until: Moment(u64::MAX) }
    }
}

/// What the leader has heard from another witness, which counts its yeses. No clocks are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Testimony {
    yeses: u64,
    /// When the leader first saw that count.
    counted_at: Moment,
    challenged_at: Option<Moment>,
}

impl Testimony {
    /// Takes a count that the witness read after the challenge that the leader made at `challenged_at`, if any.
    pub fn hear(&mut self, yeses: u64, challenged_at: Option<Moment>, now: Moment) {
        if yeses != self.yeses {
            self.counted_at = now;
        }
        (self.yeses, self.challenged_at) = (yeses, challenged_at);
    }

    pub fn quiet(self) -> Option<Quiet> {
        Some(Quiet { from: self.counted_at, until: self.challenged_at? })
    }
}

/// The end of the first stretch of `wait`, from `since` on, throughout which each set has a member that is quiet.
pub fn cleared_at(
    since: Moment,
    wait: Millis,
    sets: &[CountedSet],
    quiet: impl Fn(&str) -> Option<Quiet>,
) -> Option<Moment> {
    let sets = Vec::from_iter(sets.iter().map(|set| Vec::from_iter(set.members.iter().filter_map(|id| quiet(id)))));
    let starts = sets.iter().flatten().map(|quiet| quiet.from.max(since)).chain([since]);
    let is_clear = |start: &Moment| {
        sets.iter().all(|set| set.iter().any(|quiet| quiet.from <= *start && *start + wait <= quiet.until))
    };
    Some(starts.filter(is_clear).min()? + wait)
}

/// Drops the sets before the one that the pod has named in a renewal. It has saved that one, and never goes back.
pub fn drop_outgrown(sets: &mut Vec<CountedSet>, named: u32) {
    if sets.iter().any(|set| set.number == named) {
        sets.retain(|set| set.number >= named);
    }
}

/// Adds a set of these members, and returns its number. None if it is empty or no change, or if two count already.
pub fn add_set(sets: &mut Vec<CountedSet>, members: Vec<String>) -> Option<u32> {
    if members.is_empty() || sets.len() >= 2 || sets.last().is_some_and(|last| last.members == members) {
        return None;
    }
    let number = sets.last().map_or(1, |last| last.number + 1);
    sets.push(CountedSet { number, members });
    Some(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Moment {
        Moment(0) + Millis::seconds(seconds)
    }

    #[test]
    fn two_sets_must_be_quiet_over_the_same_stretch() {
        let mut sets = Vec::new();
        let numbers = ["a", "a", "b", "c"].map(|id| add_set(&mut sets, vec![id.into()]));
        assert_eq!(numbers, [Some(1), None, Some(2), None]);
        let cleared = |a_until| {
            let quiet = |id: &str| {
                Some(if id == "a" { Quiet { from: at(0), until: at(a_until) } } else { Quiet::since(at(20)) })
            };
            cleared_at(at(5), Millis::seconds(10), &sets, quiet)
        };
        assert_eq!([29, 30].map(cleared), [None, Some(at(30))]);
        assert_eq!(cleared_at(at(5), Millis::seconds(10), &[], |_| None), Some(at(15)));
    }
}
