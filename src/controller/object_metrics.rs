//! The metrics of each Allocation, set and schedule. They are written anew from the cache for each scrape, so they go
//! when their object does, and take no memory in between. Pure.

use std::fmt::Write;

use super::allocation::view::AllocationView;
use super::cron::CronView;
use super::machine::Controller;
use super::set::SetView;
use crate::api::cron::Outcome;
use crate::api::{ConditionType, syntax};
use crate::base::WallTime;
use crate::base::rest::Key;

/// A metric's name, its help, and its value for one object. A name that ends in `_total` is a counter's.
type Metric<V> = (&'static str, &'static str, fn(&V) -> Option<i64>);

const OF_ALLOCATIONS: [Metric<AllocationView>; 3] = [
    ("ready", "1 if the Allocation is Ready", |it| Some(it.status.holds(ConditionType::Ready).is_some().into())),
    ("restarts_total", "Its restarts, in place and by a new pod, since its last edit", |it| {
        Some(it.status.total_restarts.into())
    }),
    ("last_success_timestamp_seconds", "When it became Complete", |it| {
        it.status.holds(ConditionType::Complete).map(|complete| seconds(complete.last_transition_time))
    }),
];
const OF_SETS: [Metric<SetView>; 4] = [
    ("ready", "1 if the set's rollout is done and every replica is Ready", |it| {
        Some(it.status.holds(ConditionType::Ready).is_some().into())
    }),
    ("desired_replicas", "The replicas that it should have", |it| it.policy.map(|policy| policy.replicas.into())),
    ("ready_replicas", "Its replicas that are Ready", |it| Some(it.status.ready_replicas.into())),
    ("updated_replicas", "Its replicas that have the template's revision", |it| {
        Some(it.status.updated_replicas.into())
    }),
];
const OF_SCHEDULES: [Metric<CronView>; 5] = [
    ("ready", "1 unless the schedule is stalled", |it| Some(it.status.holds(ConditionType::Ready).is_some().into())),
    ("last_success_timestamp_seconds", "When a run last became Complete", |it| {
        it.status.last_successful_time.map(seconds)
    }),
    ("last_run_failed", "1 if the last run that ended is Failed or Lost", |it| {
        Some(it.status.recent.first().is_some_and(|run| matches!(run.outcome, Outcome::Failed | Outcome::Lost)).into())
    }),
    ("next_run_timestamp_seconds", "The time of its next run, which is in the past while that waits", |it| {
        it.status
            .waiting
            .iter()
            .map(|run| run.occasion.scheduled_at)
            .chain(it.status.next_schedule_time)
            .min()
            .map(seconds)
    }),
    ("skipped_runs_total", "Its scheduled times that had no run", |it| Some(it.status.skipped_runs)),
];

fn seconds(time: WallTime) -> i64 {
    time.0.as_second()
}

/// Adds the metrics of every object to `text`, as OpenMetrics.
pub fn write(controller: &Controller, text: &mut String) {
    let allocations = controller.allocations().map(|(key, view)| {
        // Whoever can make an Allocation can give it an owner with any name.
        let owner = view.owner().filter(|(_, name)| syntax::is_dns_name(name));
        let owner = owner.map(|(kind, name)| format!(",{kind}=\"{name}\"")).unwrap_or_default();
        (format!("{},type=\"{:?}\"{owner}", labels("allocation", key), view.kind), view)
    });
    write_kind("allocation", allocations, |it| format!("{:?}", it.status.phase), &OF_ALLOCATIONS, text);
    let sets = controller.sets().map(|(key, view)| (labels("set", key), view));
    write_kind("set", sets, |it| it.phase().into(), &OF_SETS, text);
    let schedules = controller.crons().map(|(key, view)| (labels("schedule", key), view));
    write_kind("schedule", schedules, |it| it.phase().into(), &OF_SCHEDULES, text);
}

/// The API server allows no character in these names that would need an escape.
fn labels(kind: &str, Key { namespace, name }: &Key) -> String {
    format!("namespace=\"{namespace}\",{kind}=\"{name}\"")
}

fn write_kind<'a, V: 'a>(
    kind: &str,
    objects: impl Iterator<Item = (String, &'a V)>,
    phase: fn(&V) -> String,
    metrics: &[Metric<V>],
    text: &mut String,
) {
    let objects = Vec::from_iter(objects);
    let describe = |text: &mut String, name: &str, help: &str| {
        let (family, sort) = name.strip_suffix("_total").map_or((name, "gauge"), |family| (family, "counter"));
        let _ = writeln!(text, "# HELP cadenza_{kind}_{family} {help}.\n# TYPE cadenza_{kind}_{family} {sort}");
    };
    describe(text, "phase", "1, with the present phase as a label");
    for (labels, object) in &objects {
        let _ = writeln!(text, "cadenza_{kind}_phase{{{labels},phase=\"{}\"}} 1", phase(object));
    }
    for (name, help, value) in metrics {
        describe(text, name, help);
        for (labels, value) in objects.iter().filter_map(|(labels, object)| Some((labels, value(object)?))) {
            let _ = writeln!(text, "cadenza_{kind}_{name}{{{labels}}} {value}");
        }
    }
}
