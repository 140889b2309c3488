//! CronAllocations: a run's start beside a CronJob's, and a thousand that are not due.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::crowd;
use crate::figures::Target;
use crate::harness::{Alone, CRON, CRON_JOB, Test};
use crate::meters::{Metrics, writes_once_quiet};
use crate::samples::{Line, Measurement};
use crate::settings::{rounds, size};
use crate::workload::{MINUTE, Workload, millis, now, sleep_until};

const IDLE: Duration = Duration::from_secs(30);

/// Both are due every minute, ours on the half.
pub fn start() -> Measurement {
    let test = Test::start();
    let (work, count) = (Workload::new(&test), rounds(5));
    sleep_until(((now() - MINUTE / 2.0) / MINUTE).ceil() * MINUTE + MINUTE / 2.0);
    let cron = test.apply(&test.cron("ours", "@every 1m", &[work.task("ours", "main", "", json!({}))], json!({})));
    test.apply(&test.cron_job("peer", &work.task("peer", "main", "", json!({})), json!({})));
    let delays = |label: &str, first_due_at: f64| {
        let delay = |round: usize| work.nth_time(label, "start", round + 1) - first_due_at - round as f64 * MINUTE;
        Vec::from_iter((0..count).map(delay))
    };
    let created_at = millis(&cron["metadata"]["creationTimestamp"]);
    let (ours, theirs) = (delays("ours/", created_at + MINUTE), delays("peer/", (created_at / MINUTE).ceil() * MINUTE));
    test.delete(CRON, "ours");
    test.delete(CRON_JOB, "peer");
    let what = "A scheduled time to main running";
    vec![Line::new(what, "ms", &ours).beside("a CronJob", &theirs).at_most(Target::Ratio(1.5))].into()
}

pub fn idle() -> Measurement {
    let (test, count) = (Alone::start(), size(1000));
    crowd::apply_all(&test, 0..count, |number| crowd::schedule(number, "0 0 29 2 *"));
    test.wait_cron(&format!("crowd-{}", count - 1), "its status", |status| status["reason"] == "Scheduled");
    let leader = test.leader();
    let turns = || Metrics::of_controller(&test, &leader).unwrap().total("cadenza_schedule_reconciles_total");
    let (writes_before, turns_before) = (writes_once_quiet(&test), turns());
    assert!(turns_before >= count as f64, "only {turns_before} turns of work for {count} schedules");
    sleep(IDLE);
    let line = |what: &str, amount: f64| Line::new(what, "", &[amount]).at_most(Target::Each(0.0));
    let writes = Metrics::of_api_server(&test).writes() - writes_before;
    Measurement::from(vec![
        line(&format!("{count} schedules that are not due: API writes in 30 s"), writes),
        line("Their turns of work in the controller", turns() - turns_before),
    ])
}
