//! Prometheus metrics. No label names anything that a tenant makes, so their number is fixed.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::{Context, request};
use crate::api::{EndReason, GateState, Phase, Status};

type Label = [(&'static str, String); 1];

const PHASES: [Phase; 7] =
    [Phase::Pending, Phase::Running, Phase::Stopping, Phase::Complete, Phase::Failed, Phase::Stopped, Phase::Lost];

pub struct Metrics {
    registry: Registry,
    reconciles: Family<Label, Counter>,
    reconcile_duration: Histogram,
    queue_depth: Gauge,
    allocations: Family<Label, Gauge>,
    gates_waiting: Gauge,
    gate_wait: Histogram,
    heartbeat_losses: Counter,
    leader: Gauge,
    namespace_unserved: Family<Label, Gauge>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("cadenza");
        macro_rules! register {
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                registry.register($name, $help, metric.clone());
                metric
            }};
        }
        let metrics = Self {
            reconciles: register!("reconciles", "Turns of work on an Allocation, by result", Family::default()),
            reconcile_duration: register!(
                "reconcile_duration_seconds",
                "How long a turn took",
                Histogram::new(exponential_buckets(0.001, 4.0, 8))
            ),
            queue_depth: register!("queue_depth", "Allocations waiting for a turn", Gauge::default()),
            allocations: register!("allocations", "Allocations, by phase", Family::default()),
            gates_waiting: register!("gates_waiting", "Gates whose wait is under way", Gauge::default()),
            gate_wait: register!(
                "gate_wait_seconds",
                "How long gates waited before they opened or failed",
                Histogram::new(exponential_buckets(0.25, 4.0, 8))
            ),
            heartbeat_losses: register!(
                "heartbeat_losses",
                "Pods that ended by losing their heartbeat",
                Counter::default()
            ),
            leader: register!("leader", "1 if this replica leads", Gauge::default()),
            namespace_unserved: register!(
                "namespace_unserved",
                "1 for a namespace of the chart's namespaces that is missing, or forbidden to the controller",
                Family::default()
            ),
            registry,
        };
        for result in ["ok", "conflict", "error"] {
            drop(metrics.reconciles.get_or_create(&[("result", result.into())]));
        }
        metrics
    }

    pub fn reconciled<T>(&self, result: &request::Result<T>, took: Duration) {
        let result = result.as_ref().map_or_else(|error| if error.is_race() { "conflict" } else { "error" }, |_| "ok");
        self.reconciles.get_or_create(&[("result", result.into())]).inc();
        self.reconcile_duration.observe(took.as_secs_f64());
    }

    pub fn status_changed(&self, old: &Status, new: &Status) {
        let ended = new.history.last().filter(|ended| old.history.last() != Some(ended));
        if ended.is_some_and(|ended| ended.reason == EndReason::HeartbeatLost) {
            self.heartbeat_losses.inc();
        }
        let now = crate::base::clock::now().wall;
        let settled = new.gates.iter().filter(|gate| matches!(gate.state, GateState::Open | GateState::Failed));
        for started_at in settled.filter(|gate| !old.gates.contains(gate)).filter_map(|gate| gate.started_at) {
            self.gate_wait.observe(now.since(started_at).as_secs_f64());
        }
    }

    /// A standby has no context, and counts nothing.
    pub fn render(&self, context: Option<&Context>) -> String {
        let count = |test: &dyn Fn(&Status) -> usize| {
            let total = context.map(|it| it.cache.lock().allocations().map(|(_, it)| test(&it.status)).sum::<usize>());
            total.unwrap_or(0) as i64
        };
        for phase in PHASES {
            let gauge = self.allocations.get_or_create(&[("phase", format!("{phase:?}"))]);
            gauge.set(count(&|status| (status.phase == phase).into()));
        }
        self.gates_waiting
            .set(count(&|status| status.gates.iter().filter(|it| it.state == GateState::Waiting).count()));
        self.queue_depth.set(context.map_or(0, |context| context.queue.depth() as i64));
        self.namespace_unserved.clear();
        for scope in context.into_iter().flat_map(|context| &context.scopes) {
            // Prometheus gives the label `namespace` to the controller's own.
            let gauge = scope.namespace.clone().map(|name| self.namespace_unserved.get_or_create(&[("name", name)]));
            gauge.inspect(|gauge| _ = gauge.set(scope.is_forbidden().into()));
        }
        self.leader.set(context.is_some().into());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a String takes any text");
        text
    }
}
