//! The metrics of all schedules. No label names anything that a tenant makes, so their number is fixed. Pure.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::events::{ended, started};
use super::view::CronView;
use crate::api::cron::{CronStatus, Outcome};
use crate::base::WallTime;
use crate::controller::runtime::register;

type Label = [(&'static str, String); 1];

/// Clones share their values.
#[derive(Clone)]
pub struct CronMetrics {
    schedules: Family<Label, Gauge>,
    runs: Family<Label, Counter>,
    skips: Counter,
    start_delay: Histogram,
}

impl CronMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let buckets = Histogram::new(exponential_buckets(0.1, 4.0, 8));
        let metrics = Self {
            schedules: register(registry, "schedules", "CronAllocations, by state", Family::default()),
            runs: register(registry, "schedule_runs", "Runs that have ended, by outcome", Family::default()),
            skips: register(registry, "schedule_skips", "Scheduled times that had no run", Counter::default()),
            start_delay: register(registry, "schedule_start_delay_seconds", "From a run's time to its start", buckets),
        };
        use Outcome::{Complete, Deleted, Failed, Lost, Replaced, Stopped};
        for outcome in [Complete, Failed, Lost, Stopped, Replaced, Deleted] {
            drop(metrics.runs.get_or_create(&[("outcome", outcome.to_string())]));
        }
        metrics
    }

    pub fn status_changed(&self, old: &CronStatus, new: &CronStatus, now: WallTime) {
        for run in started(old, new) {
            self.start_delay.observe(now.since(run.occasion.scheduled_at).as_secs_f64());
        }
        for run in ended(old, new) {
            self.runs.get_or_create(&[("outcome", run.outcome.to_string())]).inc();
        }
        self.skips.inc_by((new.skipped_runs - old.skipped_runs).try_into().unwrap_or_default());
    }

    /// Sets the gauges from every schedule.
    pub fn count(&self, crons: &[&CronView]) {
        for state in ["scheduled", "running", "waiting", "suspended", "stalled"] {
            let count = crons.iter().filter(|cron| cron.phase().eq_ignore_ascii_case(state)).count();
            self.schedules.get_or_create(&[("state", state.into())]).set(count as i64);
        }
    }
}
