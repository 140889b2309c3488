//! When new content in the files of `onChange` takes effect. Pure.

use std::collections::VecDeque;

use crate::base::{Deadlines, Millis, Moment};
use crate::protocol::OnChange;

/// How long the files must stay the same, so that a burst of changes acts once.
const QUIET: Millis = Millis::seconds(2);
/// The longest that files which never stay the same put off their effect.
const LONGEST_BURST: Millis = Millis::seconds(30);

/// A digest of the content of each entry's path.
pub type Digests = Vec<u64>;

/// The changes of one execution.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// What the task is known to have been given: at its start, or with its last signal.
    known: Digests,
    latest: Digests,
    /// When the files came to differ from that, and when they last changed.
    burst: Option<(Moment, Moment)>,
    /// The entries whose time has come.
    due: VecDeque<usize>,
    has_asked_for_restart: bool,
}

impl Changes {
    /// Takes what the files now hold. The first call is from before the task was started.
    pub fn observe(&mut self, digests: Digests, now: Moment) {
        if self.known.is_empty() {
            self.known.clone_from(&digests);
        }
        if digests == self.known {
            self.burst = None;
        } else if digests != self.latest {
            self.burst = Some((self.burst.map_or(now, |(began_at, _)| began_at), now));
        }
        self.latest = digests;
    }

    /// The index of the next entry to act on, if one is due.
    pub fn next(&mut self, entries: &[OnChange], deadlines: &mut Deadlines) -> Option<usize> {
        if self.has_asked_for_restart {
            return None;
        }
        if let Some((began_at, changed_at)) = self.burst {
            let changed: Vec<_> = (0..entries.len()).filter(|&at| self.known.get(at) != self.latest.get(at)).collect();
            let splay = changed.iter().map(|&at| entries[at].splay).max().unwrap_or_default();
            // The microseconds of a change are random enough to spread replicas out.
            let share_of_splay = Millis(splay.0.saturating_mul(began_at.0 / 1000 % 1000) / 1000);
            if deadlines.reached((changed_at + QUIET).min(began_at + LONGEST_BURST) + share_of_splay) {
                self.due = distinct_actions(entries, changed);
                self.known.clone_from(&self.latest);
                self.burst = None;
            }
        }
        let index = self.due.pop_front()?;
        self.has_asked_for_restart = entries[index].signal.is_none();
        Some(index)
    }
}

/// One of `changed` that restarts the task, or else the first for each signal.
fn distinct_actions(entries: &[OnChange], changed: Vec<usize>) -> VecDeque<usize> {
    if let Some(restart) = changed.iter().find(|&&at| entries[at].signal.is_none()) {
        return [*restart].into();
    }
    let signal = |at: usize| entries[at].signal.as_deref().and_then(crate::base::signal_number);
    let is_first = |at: &usize| changed.iter().find(|&&other| signal(other) == signal(*at)) == Some(at);
    changed.iter().copied().filter(is_first).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Now;

    fn entry(signal: Option<&str>, splay: u64) -> OnChange {
        OnChange { path: "/config".into(), signal: signal.map(String::from), splay: Millis::seconds(splay) }
    }

    /// The second and the entry of each action. `content` gives the digests at each second.
    fn actions(entries: &[OnChange], offset_micros: u64, content: impl Fn(u64) -> Digests) -> Vec<(u64, usize)> {
        let (mut changes, mut actions) = (Changes::default(), Vec::new());
        for second in 0..100 {
            let now = Moment(offset_micros * 1000) + Millis::seconds(second);
            changes.observe(content(second), now);
            while let Some(entry) = changes.next(entries, &mut Deadlines::new(Now::at(now))) {
                actions.push((second, entry));
            }
        }
        actions
    }

    #[test]
    fn a_burst_acts_once_when_it_is_over_and_one_that_is_undone_not_at_all() {
        let hangup = [entry(Some("HUP"), 0)];
        assert_eq!(actions(&hangup, 0, |second| vec![second.clamp(4, 10)]), [(12, 0)]);
        assert_eq!(actions(&hangup, 0, |second| vec![u64::from(second == 5)]), []);
    }

    #[test]
    fn files_that_never_settle_still_take_effect() {
        assert_eq!(actions(&[entry(Some("HUP"), 0)], 0, |second| vec![second]), [(31, 0), (62, 0), (93, 0)]);
    }

    #[test]
    fn paths_that_change_together_send_each_signal_once_or_only_restart() {
        let all_change = |count| move |second: u64| vec![second / 50; count];
        let signals = [entry(Some("HUP"), 0), entry(Some("USR1"), 0), entry(Some("SIGHUP"), 0)];
        assert_eq!(actions(&signals, 0, all_change(3)), [(52, 0), (52, 1)]);
        assert_eq!(actions(&[entry(Some("HUP"), 0), entry(None, 0)], 0, all_change(2)), [(52, 1)]);
    }

    #[test]
    fn splay_spreads_the_same_change_over_its_length() {
        let acts_at = |offset| actions(&[entry(None, 30)], offset, |second| vec![second.min(1)])[0].0;
        assert_eq!([0, 500, 999].map(acts_at), [3, 18, 33]);
    }
}
