//! What must hold of a schedule at every moment, judged from what processes did and from each version of its status.

use serde::Deserialize;
use serde_json::Value;

use super::api::uid;
use super::cron_record::run_of;
use super::world::{Invariant, World};
use crate::api::cron::{CRON_LABEL, CronStatus};
use crate::base::WallTime;

fn waiting_instants(status: &CronStatus) -> i64 {
    status.waiting.iter().filter(|run| run.occasion.trigger.is_empty()).count() as i64
}

impl World {
    /// Judges the start of a task, if it is a run's.
    pub fn judge_run_start(&mut self, id: usize) {
        let is_a_run = |labels: &Value| labels[CRON_LABEL].is_string();
        let sandbox = &self.sandboxes[id];
        let (run, record) = (sandbox.owner.name, &mut self.cron_record);
        if run_of(&sandbox.owner.key()).is_none() {
            return;
        }
        assert!(is_a_run(&sandbox.labels), "the pod of {run} lacks its schedule's label");
        let others = self.sandboxes.iter().filter(|other| other.owner != sandbox.owner && is_a_run(&other.labels));
        let mut running = others.filter(|other| other.runs_anything() && !other.may_overlap());
        let breach =
            if *record.ran.entry(run).or_insert_with(|| sandbox.allocation_uid.clone()) != sandbox.allocation_uid {
                Some((Invariant::OneForEachInstant, "in a second Allocation".to_owned()))
            } else if sandbox.may_overlap() {
                None
            } else if record.ended.contains(run) {
                Some((Invariant::OneForEachInstant, "after it was said to have ended".to_owned()))
            } else {
                let other = running.next().filter(|_| !record.may_overlap);
                other.map(|other| (Invariant::AtMostOne, format!("while {} ran", other.owner.name)))
            };
        if let Some((invariant, when)) = breach {
            self.violate(invariant, format!("run {run} started a task {when}"));
        }
    }

    /// Judges a version of the schedule: each instant that its cursor passes must start, wait, or be counted as skipped.
    pub fn judge_cron_status(&mut self, cron: &Value) {
        let Ok(new) = CronStatus::deserialize(&cron["status"]) else { return };
        let record = &mut self.cron_record;
        let (old_uid, old) = std::mem::replace(&mut record.status, (uid(cron).to_owned(), new.clone()));
        let old = if old_uid == uid(cron) { old } else { CronStatus::default() };
        record.ended.extend(new.recent.iter().map(|run| run.name.clone()));

        let is_new = |uid: &String| old.active.iter().all(|run| run.uid != *uid);
        let started = new.active.iter().filter(|run| run.occasion.trigger.is_empty() && is_new(&run.uid));
        let (earlier, mut faults) = (record.started.len(), Vec::new());
        record.started.extend(started.map(|run| run.occasion.scheduled_at));
        if !record.started[earlier.saturating_sub(1)..].is_sorted_by(|left, right| left < right) {
            faults.push("an instant has started that is not later than the last".to_owned());
        }
        if let (Some(from), Some(to)) = (&old.cursor, &new.cursor) {
            let seconds = |time: WallTime| time.0.as_second();
            let accounted = (record.started.len() - earlier) as i64 + new.skipped_runs - old.skipped_runs
                + (waiting_instants(&new) - waiting_instants(&old));
            if to.time < from.time {
                faults.push(format!("the cursor went back from {} to {}", from.time, to.time));
            } else if let Some(period) = record.periods[&to.schedule].filter(|_| from.schedule == to.schedule) {
                // The cursor stops on an instant, though it may begin between two.
                let passed = (seconds(to.time) - seconds(from.time)).cast_unsigned().div_ceil(period) as i64;
                faults.extend(
                    (passed != accounted).then(|| format!("{passed} instants passed, with {accounted} on record")),
                );
            }
        }
        faults.into_iter().for_each(|what| self.violate(Invariant::OneForEachInstant, what));
    }
}
