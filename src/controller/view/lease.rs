//! What a pod has written on its Lease. None of it is trusted.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;

use super::Child;
use crate::wire::{
    CHECK_OUTPUT_LIMIT, EVENT_LIMIT, MESSAGE_LIMIT, RENEWAL_ANNOTATION, REPORT_ANNOTATION, REPORT_LIMIT, Report,
    WallTime, excerpt,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LeaseView {
    pub meta: Child,
    /// The UID of its pod.
    pub holder: String,
    /// A hash, since the pod may write anything there.
    pub renewal: Option<u64>,
    /// None if there is none that can be read.
    pub report: Option<Report>,
}

impl LeaseView {
    pub fn new(lease: &Lease) -> Self {
        let hash = |text: &String| {
            let mut hasher = DefaultHasher::new();
            text.hash(&mut hasher);
            hasher.finish()
        };
        Self {
            meta: Child::new(&lease.metadata),
            holder: lease.spec.as_ref().and_then(|spec| spec.holder_identity.clone()).unwrap_or_default(),
            renewal: lease.annotations().get(RENEWAL_ANNOTATION).map(hash),
            report: lease.annotations().get(REPORT_ANNOTATION).and_then(|json| read_report(json)),
        }
    }
}

/// Cuts an untrusted report down to what an honest supervisor could have written.
pub fn read_report(json: &str) -> Option<Report> {
    const MOST_TASKS: usize = 32;
    const MOST_CHECKS: usize = 16;
    const WORD: usize = 64;
    let mut report: Report = serde_json::from_str(Some(json).filter(|json| json.len() <= REPORT_LIMIT)?).ok()?;
    let clean = |text: &mut String, limit| *text = excerpt(text, limit);
    report.ending.iter_mut().for_each(|ending| clean(&mut ending.message, 2 * MESSAGE_LIMIT));
    report.restart.iter_mut().flat_map(|answer| &mut answer.refusal).for_each(|it| clean(it, MESSAGE_LIMIT));
    report.tasks.truncate(MOST_TASKS);
    for task in &mut report.tasks {
        task.restarts = task.restarts.min(i32::MAX.cast_unsigned() / 64);
        clean(&mut task.reason, WORD);
        clean(&mut task.message, MESSAGE_LIMIT);
        task.events.truncate(EVENT_LIMIT);
        for event in &mut task.events {
            event.number = event.number.min(i32::MAX.cast_unsigned());
            clean(&mut event.reason, WORD);
            clean(&mut event.message, MESSAGE_LIMIT);
        }
        task.checks.truncate(MOST_CHECKS);
        for check in &mut task.checks {
            clean(&mut check.name, WORD);
            clean(&mut check.reason, CHECK_OUTPUT_LIMIT);
            clean(&mut check.output, CHECK_OUTPUT_LIMIT);
        }
    }
    // The API server would refuse a status with a time before the year 0, and so block every later write.
    let times = report.tasks.iter().flat_map(|task| {
        let others = task.events.iter().map(|event| event.time).chain(task.checks.iter().map(|check| check.since));
        task.started_at.into_iter().chain(task.finished_at).chain(others)
    });
    let is_sane = times.into_iter().all(|time| time >= WallTime::default());
    is_sane.then_some(report)
}
