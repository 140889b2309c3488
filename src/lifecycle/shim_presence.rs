//! Whether the supervisor is in touch with a task's shim.

use crate::base::{Deadlines, Millis, Moment};

/// The unit of the wait for a shim to reconnect. It is counted in ticks, so that a time in which the supervisor was
/// frozen, and could not listen, counts as one.
const TICK: Millis = Millis::seconds(1);
const TICKS: u32 = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ShimPresence {
    #[default]
    NeverSeen,
    Connected,
    /// The supervisor has restarted. A shim that is not back before the ticks run out is presumed dead.
    Reconnecting {
        next_tick: Moment,
        ticks_left: u32,
    },
    /// It has gone before the pod's end. In a Service's pod the kubelet brings it back.
    Dead,
    /// It has gone after the pod's end, as it was told to.
    Left,
}

/// The kubelet's signal to a shim that is connected.
#[derive(Clone, Copy, Debug)]
pub struct ShimSignal {
    /// When the supervisor heard of it.
    pub at: Moment,
    /// The rest of the pod has got none.
    pub is_alone: bool,
}

impl ShimPresence {
    pub fn reconnecting(now: Moment) -> Self {
        Self::Reconnecting { next_tick: now + TICK, ticks_left: TICKS }
    }

    pub fn is_reconnecting(self) -> bool {
        matches!(self, Self::Reconnecting { .. })
    }

    /// Counts the ticks that have passed, and says whether a reconnecting shim has had its time.
    pub fn is_overdue(&mut self, deadlines: &mut Deadlines) -> bool {
        let Self::Reconnecting { next_tick, ticks_left } = self else { return false };
        while *ticks_left > 0 && deadlines.reached(*next_tick) {
            *next_tick = deadlines.now.moment + TICK;
            *ticks_left -= 1;
        }
        *ticks_left == 0
    }
}
