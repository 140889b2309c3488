//! The metrics of all Allocations. No label names anything that a tenant makes, so their number is fixed. Pure.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::decide::newly_released;
use crate::api::{EndReason, GateState, Phase, Reason, Status};
use crate::base::WallTime;
use crate::controller::runtime::register;

const PHASES: [Phase; 7] =
    [Phase::Pending, Phase::Running, Phase::Stopping, Phase::Complete, Phase::Failed, Phase::Stopped, Phase::Lost];

/// Clones share their values.
#[derive(Clone)]
pub struct AllocationMetrics {
    allocations: Family<[(&'static str, String); 1], Gauge>,
    gates_waiting: Gauge,
    gate_wait: Histogram,
    heartbeat_losses: Counter,
    volumes_released: Counter,
    outages_ridden_out: Counter,
    without_witness: Gauge,
    waiting_for_witnesses: Gauge,
}

impl AllocationMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let (waits, losses) =
            ("How long gates waited before they opened or failed", "Pods that ended by losing their heartbeat");
        Self {
            allocations: register(registry, "allocations", "Allocations, by phase", Family::default()),
            gates_waiting: register(registry, "gates_waiting", "Gates whose wait is under way", Gauge::default()),
            gate_wait: register(
                registry,
                "gate_wait_seconds",
                waits,
                Histogram::new(exponential_buckets(0.25, 4.0, 8)),
            ),
            heartbeat_losses: register(registry, "heartbeat_losses", losses, Counter::default()),
            outages_ridden_out: register(
                registry,
                "outages_ridden_out",
                "Times that a pod has ridden out an API outage",
                Counter::default(),
            ),
            without_witness: register(
                registry,
                "allocations_unwitnessed",
                "Allocations with outageTolerance whose pod cannot reach a witness",
                Gauge::default(),
            ),
            waiting_for_witnesses: register(
                registry,
                "allocations_waiting_for_witnesses",
                "Allocations whose failover waits for a witness",
                Gauge::default(),
            ),
            volumes_released: register(
                registry,
                "volumes_released",
                "Disks released from a fenced pod's node",
                Counter::default(),
            ),
        }
    }

    pub fn status_changed(&self, old: &Status, new: &Status, now: WallTime) {
        let ended = new.history.last().filter(|ended| old.history.last() != Some(ended));
        if ended.is_some_and(|ended| ended.reason == EndReason::HeartbeatLost) {
            self.heartbeat_losses.inc();
        }
        self.volumes_released.inc_by(newly_released(old, new).count() as u64);
        self.outages_ridden_out.inc_by((new.last_outage != old.last_outage).into());
        let settled = new.gates.iter().filter(|gate| matches!(gate.state, GateState::Open | GateState::Failed));
        for started_at in settled.filter(|gate| !old.gates.contains(gate)).filter_map(|gate| gate.started_at) {
            self.gate_wait.observe(now.since(started_at).as_secs_f64());
        }
    }

    /// Sets the gauges from the status of every Allocation.
    pub fn count(&self, statuses: &[&Status]) {
        for phase in PHASES {
            let count = statuses.iter().filter(|status| status.phase == phase).count();
            self.allocations.get_or_create(&[("phase", format!("{phase:?}"))]).set(count as i64);
        }
        let witnesses = statuses.iter().filter_map(|status| status.live_witnesses());
        self.without_witness.set(witnesses.filter(|it| it.unreachable > 0 || it.sets.is_empty()).count() as i64);
        let waiting = statuses.iter().filter(|status| status.reason == Reason::WaitingForWitnesses);
        self.waiting_for_witnesses.set(waiting.count() as i64);
        let gates = statuses.iter().flat_map(|status| &status.gates);
        self.gates_waiting.set(gates.filter(|gate| gate.state == GateState::Waiting).count() as i64);
    }
}
