//! The metrics of all sets. No label names anything that a tenant makes, so their number is fixed. Pure.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::view::SetView;
use crate::api::ConditionType;
use crate::api::set::SetStatus;
use crate::controller::runtime::register;

type Label = [(&'static str, &'static str); 1];

/// Clones share their values.
#[derive(Clone)]
pub struct SetMetrics {
    sets: Family<Label, Gauge>,
    replicas: Family<Label, Gauge>,
    rollouts: Family<Label, Counter>,
}

impl SetMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let metrics = Self {
            sets: register(registry, "sets", "AllocationSets, by the condition that is true", Family::default()),
            replicas: register(registry, "set_replicas", "The replicas of all sets, by state", Family::default()),
            rollouts: register(registry, "set_rollouts", "Rollouts that have ended, by result", Family::default()),
        };
        for result in ["complete", "reverted"] {
            drop(metrics.rollouts.get_or_create(&[("result", result)]));
        }
        metrics
    }

    pub fn status_changed(&self, old: &SetStatus, new: &SetStatus) {
        if new.stable_revision != old.stable_revision {
            self.rollouts.get_or_create(&[("result", "complete")]).inc();
        }
        if new.rollout.reverted.is_some() && old.rollout.reverted.is_none() {
            self.rollouts.get_or_create(&[("result", "reverted")]).inc();
        }
    }

    /// Sets the gauges from every set.
    pub fn count(&self, sets: &[&SetView]) {
        use ConditionType::{Ready, Reconciling, Stalled};
        for (word, kind) in [("Ready", Ready), ("Reconciling", Reconciling), ("Stalled", Stalled)] {
            let count = sets.iter().filter(|set| set.status.holds(kind.clone()).is_some()).count();
            self.sets.get_or_create(&[("condition", word)]).set(count as i64);
        }
        let total = |of: fn(&SetView) -> u32| sets.iter().map(|set| i64::from(of(set))).sum::<i64>();
        for (state, total) in [
            ("desired", total(|set| set.policy.map_or(0, |policy| policy.replicas))),
            ("ready", total(|set| set.status.ready_replicas)),
            ("updated", total(|set| set.status.updated_replicas)),
        ] {
            self.replicas.get_or_create(&[("state", state)]).set(total);
        }
    }
}
