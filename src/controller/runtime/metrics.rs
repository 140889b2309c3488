//! The metrics of a reconciler. Pure.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use super::reconciler::Reconciled;
use crate::base::Moment;

/// Registers a metric, and returns a handle to it.
pub fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

pub struct ReconcileMetrics {
    reconciles: Family<[(&'static str, &'static str); 1], Counter>,
    duration: Histogram,
    pub queue_depth: Gauge,
}

impl ReconcileMetrics {
    /// `one` and `many` name the kind in the help texts, as "a Pod" and "Pods" would.
    pub fn new(registry: &mut Registry, one: &str, many: &str) -> Self {
        let buckets = Histogram::new(exponential_buckets(0.001, 4.0, 8));
        let metrics = Self {
            reconciles: register(
                registry,
                "reconciles",
                &format!("Turns of work on {one}, by result"),
                Family::default(),
            ),
            duration: register(registry, "reconcile_duration_seconds", "How long a turn took", buckets),
            queue_depth: register(registry, "queue_depth", &format!("{many} waiting for a turn"), Gauge::default()),
        };
        for result in ["ok", "conflict", "error"] {
            drop(metrics.reconciles.get_or_create(&[("result", result)]));
        }
        metrics
    }

    pub fn observe(&self, reconciled: &Reconciled, now: Moment) {
        let result = match &reconciled.result {
            Ok(()) => "ok",
            Err(error) if error.is_race() => "conflict",
            Err(_) => "error",
        };
        self.reconciles.get_or_create(&[("result", result)]).inc();
        self.duration.observe(now.since(reconciled.began_at).as_secs_f64());
    }
}
