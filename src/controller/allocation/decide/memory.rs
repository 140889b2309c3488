//! What the controller knows of an Allocation that is not in its status.

use super::refusal::{Refusal, Refusals};
use super::release_tries::{ReleaseOutcome, ReleaseTries};
use crate::api::HeldDisk;
use crate::base::{Deadlines, Millis, Moment};
use crate::controller::allocation::view::AllocationView;
use crate::fence::LossClock;

/// What is kept from one decision to the next. Losing it only ever makes a wait longer.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    allocation_uid: String,
    pub(super) first_seen_at: Moment,
    pub(super) refusals: Refusals,
    pub(super) releases: ReleaseTries,
    pub(super) pod: PodMemory,
}

/// What is kept of the recorded pod. Each timer is named for the state that it times.
#[derive(Clone, Debug, Default)]
pub struct PodMemory {
    pub uid: String,
    pub unreported: Timer,
    pub unready: Timer,
    pub unmounted: Timer,
    pub news: NewsMemory,
    pub stopping: Timer,
    pub ending: EndingMemory,
    pub unexplained: Timer,
    pub ended: Timer,
    pub up_to_date: UpToDate,
}

/// What a live pod was last found to have, which saves working out the same digests at every heartbeat.
#[derive(Clone, Debug, Default)]
pub struct UpToDate {
    /// The generation of the spec whose settings it began with.
    pub settings: Option<i64>,
    /// The generation of the spec whose metadata it has, and its own resourceVersion then.
    pub metadata: Option<(i64, String)>,
}

/// What is kept to tell whether a pod with no heartbeats has stopped reporting.
#[derive(Clone, Debug, Default)]
pub struct NewsMemory {
    pub account_deleted: Timer,
    /// The resourceVersion of a Lease whose report looks out of date, and the time for which it has.
    pub outdated: Option<(String, Timer)>,
}

/// What is kept to prove that a pod has ended.
#[derive(Clone, Debug, Default)]
pub struct EndingMemory {
    pub loss_clock: Option<LossClock>,
    /// That clock has the margin for a CPU limit.
    pub cpu_limited: bool,
    /// The start of the silence that a read from the API server has confirmed.
    pub confirmed_silence: Option<Moment>,
    pub ignored_by_kubelet: Timer,
    pub vanished: Timer,
    pub exited: Timer,
}

/// A timer that starts when it is first read.
#[derive(Clone, Debug, Default)]
pub struct Timer(Option<Moment>);

impl Timer {
    pub fn has_lasted(&mut self, span: Millis, deadlines: &mut Deadlines) -> bool {
        let since = *self.0.get_or_insert(deadlines.now.moment);
        deadlines.reached(since + span)
    }
}

impl Memory {
    /// Forgets whatever was about an earlier Allocation of this name, or an earlier pod.
    pub(super) fn follow(&mut self, allocation: &AllocationView, now: Moment) {
        if self.allocation_uid != allocation.uid {
            *self = Self { allocation_uid: allocation.uid.clone(), first_seen_at: now, ..Self::default() };
        }
        if let Some(record) = &allocation.status.pod
            && record.uid != self.pod.uid
        {
            self.pod = PodMemory { uid: record.uid.clone(), ..PodMemory::default() };
        }
    }

    /// Notes that an `Action::RevokeLease` has succeeded.
    pub fn lease_revoked(&mut self) {
        if let Some(clock) = &mut self.pod.ending.loss_clock {
            clock.revoked();
        }
    }

    /// Notes that an `Action::ConfirmSilence` has succeeded.
    pub fn silence_confirmed(&mut self, since: Moment) {
        self.pod.ending.confirmed_silence = Some(since);
    }

    /// Notes how an `Action::ReleaseDisk` has ended.
    pub fn release_tried(&mut self, disk: HeldDisk, outcome: ReleaseOutcome, now: Moment) {
        self.releases.add(disk, outcome, now);
    }

    /// Notes that a pod or a Lease for this generation of the spec could not be created.
    pub fn creation_refused(&mut self, generation: i64, refusal: Refusal, now: Moment) {
        self.refusals.add(generation, refusal, now);
    }

    /// Whether the next pod must pass a dry run first, since one that lost its scheduling gate could start.
    pub fn distrusts_admission(&self) -> bool {
        matches!(self.refusals.latest(), Some(Refusal::PodAltered(_) | Refusal::FieldDropped(_)))
    }
}
