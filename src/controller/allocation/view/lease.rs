//! What a pod has written on its Lease. None of it is trusted. Pure.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;

use super::{ChildMeta, id};
use crate::api::{CHECK_LIMIT, TASK_LIMIT, stored_bytes};
use crate::base::{WallTime, excerpt};
use crate::protocol::{
    CHECK_OUTPUT_LIMIT, EVENT_LIMIT, MESSAGE_LIMIT, RENEWAL_ANNOTATION, REPORT_ANNOTATION, REPORT_LIMIT, Report,
};

/// The facts about a Lease that decisions need.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LeaseView {
    pub meta: ChildMeta,
    /// The UID of its pod.
    pub holder: String,
    /// The latest heartbeat. It is a hash, since the pod may write anything there.
    pub renewal: Option<u64>,
    /// The report, if there is one that can be read.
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
            meta: ChildMeta::new(&lease.metadata),
            holder: lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref().map(id)).unwrap_or_default(),
            renewal: lease.annotations().get(RENEWAL_ANNOTATION).map(hash),
            report: lease.annotations().get(REPORT_ANNOTATION).and_then(|json| read_report(json)),
        }
    }
}

/// Cuts an untrusted report down to what an honest supervisor could have written.
pub fn read_report(json: &str) -> Option<Report> {
    const PROBES: usize = 3;
    const WORD: usize = 64;
    if json.len() > REPORT_LIMIT {
        return None;
    }
    let mut report: Report = serde_json::from_str(json).ok()?;
    let clean = |text: &mut String, limit| *text = excerpt(text, limit);
    if let Some(ending) = &mut report.ending {
        clean(&mut ending.message, 2 * MESSAGE_LIMIT);
    }
    if let Some(refusal) = report.restart.as_mut().and_then(|answer| answer.refusal.as_mut()) {
        clean(refusal, MESSAGE_LIMIT);
    }
    report.unreachable_witnesses = report.unreachable_witnesses.min(u8::MAX.into());
    report.last_outage.take_if(|outage| outage.ended_at < WallTime::default() || outage.duration.0 > u64::MAX / 2);
    report.tasks.truncate(TASK_LIMIT);
    for task in &mut report.tasks {
        task.restarts = task.restarts.min(i32::MAX.cast_unsigned() / 64);
        task.reason = excerpt(task.reason.as_str(), WORD).into();
        clean(&mut task.message, MESSAGE_LIMIT);
        task.events.truncate(EVENT_LIMIT);
        for event in &mut task.events {
            event.number = event.number.min(i32::MAX.cast_unsigned());
            event.reason = excerpt(event.reason.as_str(), WORD).into();
            clean(&mut event.message, MESSAGE_LIMIT);
        }
        task.checks.truncate(CHECK_LIMIT + PROBES);
        for check in &mut task.checks {
            clean(&mut check.name, WORD);
            clean(&mut check.reason, CHECK_OUTPUT_LIMIT);
            clean(&mut check.output, CHECK_OUTPUT_LIMIT);
        }
    }
    // A short report fits however it is spelt out.
    if json.len() > REPORT_LIMIT / 16 {
        shorten(&mut report);
    }
    // The API server would refuse a status with a time before the year 0, and so block every later write.
    let times = report.tasks.iter().flat_map(|task| {
        let others = task.events.iter().map(|event| event.time).chain(task.checks.iter().map(|check| check.since));
        task.started_at.into_iter().chain(task.finished_at).chain(others)
    });
    let is_sane = times.into_iter().all(|time| time >= WallTime::default());
    is_sane.then_some(report)
}

/// Makes a report fit the limit in the status too, where the API server spells out each `<` of HTML in six bytes.
fn shorten(report: &mut Report) {
    for limit in [64, 16] {
        if stored_bytes(&report.tasks) <= REPORT_LIMIT {
            return;
        }
        for task in &mut report.tasks {
            let events = task.events.iter_mut().map(|event| &mut event.message);
            let checks = task.checks.iter_mut().flat_map(|check| [&mut check.reason, &mut check.output]);
            events.chain(checks).for_each(|text| *text = excerpt(text, limit));
        }
    }
    if stored_bytes(&report.tasks) > REPORT_LIMIT {
        report.tasks.iter_mut().for_each(|task| (task.events, task.checks) = Default::default());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_report_full_of_html_is_no_larger_in_the_status_than_on_the_lease() {
        let check = json!({"name": "c", "state": "Failing", "since": WallTime::default(), "output": "<".repeat(256)});
        let task = json!({"name": "app", "state": "Running", "checks": vec![check; 16]});
        let report = read_report(&json!({"tasks": vec![task; 32]}).to_string()).unwrap();
        assert!(stored_bytes(&report.tasks) <= REPORT_LIMIT);
        assert!(report.tasks[31].checks[15].output.starts_with("<<<"));
    }
}
