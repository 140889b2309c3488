//! Whether a schedule has reached a goal, may yet reach it, or never will unless someone steps in. Pure.

use super::goal::{Evaluation, Goal, absent, impossible, pending, reached};
use crate::api::ConditionType;
use crate::api::cron::{CRON_KIND, Outcome, TriggerState};
use crate::cli::cron::Cron;

/// Says where the goal stands. `uid` is that of the schedule which had the name when the wait began.
pub fn evaluate(goal: &Goal, uid: Option<&str>, latest: Option<&Cron>) -> Evaluation {
    let Some(cron) = latest.filter(|cron| cron.metadata.uid.as_deref() == uid) else {
        return absent(goal, uid, latest.map(|_| CRON_KIND));
    };
    let is_deleting = cron.metadata.deletion_timestamp.is_some();
    match goal {
        Goal::Deleted if is_deleting => pending("is being deleted"),
        Goal::Deleted => pending("nobody has deleted it yet"),
        _ if is_deleting => impossible("is being deleted"),
        Goal::TriggerAnswered(id) => evaluate_trigger(id, cron, reached),
        Goal::RunComplete(id) => evaluate_trigger(id, cron, pending),
        Goal::Usual | Goal::Ready if !cron.is_observed() => {
            pending("waits for the controller to see the latest change")
        }
        Goal::Usual | Goal::Ready => match cron.status.holds(ConditionType::Stalled) {
            Some(stall) => impossible(format!("has stalled, as {}: {}", stall.reason, stall.message)),
            None => reached("ready"),
        },
        _ => impossible(format!("is a schedule, which is never {}; wait for one of its runs", goal.name())),
    }
}

/// `accepted` gives the verdict on a run that waits or is active.
fn evaluate_trigger(id: &str, cron: &Cron, accepted: fn(String) -> Evaluation) -> Evaluation {
    let status = &cron.status;
    if let Some(run) = status.recent.iter().find(|run| run.occasion.trigger == id) {
        return match run.outcome {
            Outcome::Complete => reached(format!("run {} is complete", run.name)),
            _ => impossible(format!("run {} ended as {}: {}", run.name, run.outcome, run.message)),
        };
    }
    if let Some(run) = status.active.iter().find(|run| run.occasion.trigger == id) {
        return accepted(format!("run {} has started", run.name));
    }
    if let Some(run) = status.waiting.iter().find(|run| run.occasion.trigger == id) {
        return accepted(format!("the run {}", run.message));
    }
    match status.trigger.as_ref().filter(|answer| answer.id == id) {
        Some(answer) if answer.state == TriggerState::Refused => impossible(format!("refused: {}", answer.message)),
        Some(answer) => impossible(format!("run {} has ended, and its outcome is no longer on record", answer.run)),
        None if cron.trigger_id() != Some(id) => impossible("another trigger has replaced this one"),
        None => pending("waits for the controller to see the request"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::cli::wait::goal::GoalState::{Impossible, Pending, Reached};
    use crate::testing::cli::{at, report_cron};

    #[test]
    fn a_trigger_is_answered_before_its_run_is_complete_and_only_our_own_counts() {
        let states = |asked: &str, status: Value| {
            let metadata = json!({"annotations": {"cadenza.dev/trigger": format!("id={asked}")}});
            let cron = report_cron(json!({"metadata": metadata, "status": status}));
            [Goal::TriggerAnswered, Goal::RunComplete]
                .map(|goal| evaluate(&goal("a".into()), Some("c1"), Some(&cron)).0)
        };
        let run = |id: &str, outcome: &str| json!([{"name": "r", "uid": "u", "scheduledAt": at(0), "endedAt": at(1), "trigger": id, "outcome": outcome}]);
        assert_eq!(states("a", json!({"recent": run("b", "Complete")})), [Pending, Pending]);
        assert_eq!(states("a", json!({"waiting": run("a", "")})), [Reached, Pending]);
        assert_eq!(states("b", json!({"active": run("a", "")})), [Reached, Pending]);
        assert_eq!(states("b", json!({"recent": run("a", "Complete")})), [Reached, Reached]);
        assert_eq!(states("a", json!({"recent": run("a", "Replaced")})), [Impossible, Impossible]);
        assert_eq!(states("a", json!({"trigger": {"id": "a", "state": "Refused"}})), [Impossible, Impossible]);
        assert_eq!(states("b", json!({})), [Impossible, Impossible]);
    }
}
