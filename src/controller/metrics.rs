//! The controller's Prometheus metrics. They outlive a term as leader. Pure.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::allocation::AllocationMetrics;
use super::cron::CronMetrics;
use super::machine::{Controller, OwnKind};
use super::object_metrics;
use super::runtime::{ReconcileMetrics, register};
use super::set::SetMetrics;
use super::witness::Witness;
use crate::base::Moment;

pub struct Metrics {
    pub has_series_for_objects: bool,
    registry: Registry,
    reconciles: ReconcileMetrics,
    set_reconciles: ReconcileMetrics,
    cron_reconciles: ReconcileMetrics,
    pub allocations: AllocationMetrics,
    pub sets: SetMetrics,
    pub crons: CronMetrics,
    leader: Gauge,
    witnesses: Gauge,
    vouching: Gauge,
    yeses: Counter,
    namespace_unserved: Family<[(&'static str, String); 1], Gauge>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("cadenza");
        let unserved = "1 for a namespace of the chart's namespaces that is missing, or forbidden to the controller";
        Self {
            has_series_for_objects: true,
            reconciles: ReconcileMetrics::new(&mut registry, "an Allocation", "Allocations"),
            allocations: AllocationMetrics::new(&mut registry),
            set_reconciles: ReconcileMetrics::new(registry.sub_registry_with_prefix("set"), "a set", "Sets"),
            sets: SetMetrics::new(&mut registry),
            cron_reconciles: ReconcileMetrics::new(
                registry.sub_registry_with_prefix("schedule"),
                "a schedule",
                "Schedules",
            ),
            crons: CronMetrics::new(&mut registry),
            leader: register(&mut registry, "leader", "1 if this replica leads", Gauge::default()),
            witnesses: register(
                &mut registry,
                "witnesses",
                "The witnesses that the leader gives to pods",
                Gauge::default(),
            ),
            vouching: register(
                &mut registry,
                "witness_vouching",
                "1 while this replica says yes to pods, since its own renewals fail",
                Gauge::default(),
            ),
            yeses: register(
                &mut registry,
                "witness_yeses",
                "The times that this replica has said yes",
                Counter::default(),
            ),
            namespace_unserved: register(&mut registry, "namespace_unserved", unserved, Family::default()),
            registry,
        }
    }
}

impl Metrics {
    pub fn reconciles_of(&self, kind: OwnKind) -> &ReconcileMetrics {
        match kind {
            OwnKind::Allocation => &self.reconciles,
            OwnKind::Set => &self.set_reconciles,
            OwnKind::Cron => &self.cron_reconciles,
        }
    }

    pub fn follow_witness(&self, witness: &Witness, now: Moment) {
        self.vouching.set(witness.is_vouching(now).into());
        self.yeses.inc_by(witness.yeses() - self.yeses.get());
    }

    /// The metrics as text. A standby has no controller, and counts nothing.
    pub fn render(&self, leader: Option<&Controller>) -> String {
        self.leader.set(leader.is_some().into());
        self.witnesses.set(leader.map_or(0, Controller::witness_count) as i64);
        self.allocations
            .count(&Vec::from_iter(leader.into_iter().flat_map(Controller::allocations).map(|(_, it)| &it.status)));
        self.sets.count(&Vec::from_iter(leader.into_iter().flat_map(Controller::sets).map(|(_, set)| set)));
        self.crons.count(&Vec::from_iter(leader.into_iter().flat_map(Controller::crons).map(|(_, cron)| cron)));
        for kind in OwnKind::ALL {
            self.reconciles_of(kind).queue_depth.set(leader.map_or(0, |leader| leader.queue_depth(kind)) as i64);
        }
        self.namespace_unserved.clear();
        for (name, is_forbidden) in leader.into_iter().flat_map(|leader| leader.watches().chosen_namespaces()) {
            // Prometheus gives the label `namespace` to the controller's own.
            self.namespace_unserved.get_or_create(&[("name", name.to_owned())]).set(is_forbidden.into());
        }
        let mut text = String::new();
        if let Some(leader) = leader.filter(|_| self.has_series_for_objects) {
            object_metrics::write(leader, &mut text);
        }
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a String takes any text");
        text
    }
}
