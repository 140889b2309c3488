//! Whether a set has reached a goal, may yet reach it, or never will unless someone steps in. Pure.

use super::goal::{Evaluation, Goal, absent, impossible, pending, reached};
use crate::api::set::{AnswerState, RequestKind};
use crate::api::{ConditionType, Reason};
use crate::cli::set::Set;

/// Says where the goal stands. `uid` is that of the set which had the name when the wait began.
pub fn evaluate(goal: &Goal, uid: Option<&str>, latest: Option<&Set>) -> Evaluation {
    let Some(set) = latest.filter(|set| set.metadata.uid.as_deref() == uid) else {
        return absent(goal, uid, latest.map(|_| "AllocationSet"));
    };
    let is_deleting = set.metadata.deletion_timestamp.is_some();
    match goal {
        Goal::Deleted if is_deleting => pending("is being deleted"),
        Goal::Deleted => pending("nobody has deleted it yet"),
        _ if is_deleting => impossible("is being deleted"),
        Goal::Answered(kind, id) => evaluate_request(*kind, id, set),
        Goal::EditSeen(words) if set.is_observed() => reached(words),
        Goal::EditSeen(_) => pending("waits for the controller to see the latest change"),
        Goal::Usual | Goal::Ready => evaluate_rollout(set),
        _ => impossible(format!("is a set, which is never {}; wait for ready or deleted", goal.name())),
    }
}

fn evaluate_rollout(set: &Set) -> Evaluation {
    let status = &set.status;
    if !set.is_up_to_date() {
        return pending("waits for the controller to see the latest change");
    }
    if let Some(stall) = status.holds(ConditionType::Stalled) {
        return impossible(format!("has stalled, as {}: {}", stall.reason, stall.message));
    }
    if status.holds(ConditionType::Ready).is_some() {
        return reached("ready");
    }
    let step = format!("{}: {}", status.reason, status.message);
    pending(match status.reason {
        Reason::AwaitingPromotion => {
            format!("{step}; run `{}`, or `{}`", set.rollout_command("promote"), set.rollout_command("abort"))
        }
        Reason::Paused => format!("{step}; run `{}`", set.rollout_command("resume")),
        _ => step,
    })
}

fn evaluate_request(kind: RequestKind, id: &str, set: &Set) -> Evaluation {
    let request = match kind {
        RequestKind::Promote => "promotion",
        RequestKind::Abort => "abort",
        RequestKind::Restart => "restart",
    };
    match set.status.answer(kind).filter(|answer| answer.id == id) {
        Some(answer) if answer.state == AnswerState::Accepted => reached(format!("{request} accepted")),
        Some(answer) => impossible(format!("{request} refused: {}", answer.message)),
        None if set.has_answered(kind, id) => {
            impossible("the request was taken, but a later one has replaced its answer")
        }
        None if set.request_id(kind).as_deref() != Some(id) => impossible("another request has replaced this one"),
        None => pending("waits for the controller to see the request"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::cli::wait::goal::GoalState::{Impossible, Pending, Reached};
    use crate::testing::cli::{at, condition, shop_set};

    fn towards(goal: Goal, changes: Value) -> Evaluation {
        evaluate(&goal, Some("s1"), Some(&shop_set(changes)))
    }

    #[test]
    fn a_rollout_ends_when_it_is_ready_or_has_stalled() {
        let with = |condition: Value| towards(Goal::Usual, json!({"status": {"conditions": [condition]}}));
        assert_eq!(with(condition("Reconciling", "RollingOut", "")), pending("RollingOut: 1 of 3 are updated"));
        assert_eq!(with(condition("Ready", "Ready", "")), reached("ready"));
        assert_eq!(with(condition("Stalled", "Reverted", "why")), impossible("has stalled, as Reverted: why"));
    }

    #[test]
    fn a_status_older_than_an_edit_or_any_request_settles_nothing() {
        for (verdict, settled) in [("Ready", Reached), ("Stalled", Impossible)] {
            let answer = json!({"id": "2", "state": "Accepted", "earlier": ["1"]});
            let status = json!({"conditions": [condition(verdict, "Any", "")],
                "promote": answer, "abort": answer, "restart": answer});
            let state = |metadata| towards(Goal::Ready, json!({"metadata": metadata, "status": status})).0;
            assert_eq!(state(json!({"generation": 2})), Pending);
            for kind in RequestKind::ALL {
                let asked = |request: &str| state(json!({"annotations": {kind.annotation(): request}}));
                assert_eq!(["id=3", "id=2", "id=1", "junk"].map(asked), [Pending, settled, settled, settled]);
            }
        }
        assert_eq!(towards(Goal::Ready, json!({"status": null})).0, Pending);
    }

    #[test]
    fn an_invalid_spec_fails_a_rollout_though_a_request_is_unanswered() {
        let status = json!({"reason": "InvalidSpec", "conditions": [condition("Stalled", "InvalidSpec", "")]});
        let metadata = json!({"annotations": {"cadenza.dev/restart": "id=1"}});
        assert_eq!(towards(Goal::Ready, json!({"metadata": metadata, "status": status})).0, Impossible);
    }

    #[test]
    fn a_rollout_that_waits_for_the_user_says_what_to_type() {
        let canary = towards(Goal::Ready, json!({"status": {"reason": "AwaitingPromotion"}}));
        assert!(canary.0 == Pending && canary.1.contains("`kubectl alloc rollout promote shop -n prod`"), "{canary:?}");
        let paused = towards(Goal::Ready, json!({"status": {"reason": "Paused"}}));
        assert!(paused.0 == Pending && paused.1.contains("`kubectl alloc rollout resume shop -n prod`"), "{paused:?}");
    }

    #[test]
    fn only_the_answer_to_our_own_request_counts() {
        let answered = |asked: &str, answer: Value| {
            let metadata = json!({"annotations": {"cadenza.dev/promote": format!("id={asked},revision=bbb")}});
            let status = json!({"promote": answer, "abort": {"id": "ours", "state": "Accepted"}});
            towards(
                Goal::Answered(RequestKind::Promote, "ours".into()),
                json!({"metadata": metadata, "status": status}),
            )
        };
        assert_eq!(answered("ours", json!({"id": "old", "state": "Accepted"})).0, Pending);
        assert_eq!(answered("ours", json!({"id": "ours", "state": "Accepted"})), reached("promotion accepted"));
        let refusal = json!({"id": "ours", "state": "Refused", "message": "no canary"});
        assert_eq!(answered("ours", refusal), impossible("promotion refused: no canary"));
        assert_eq!(answered("theirs", json!({"id": "old", "state": "Accepted"})).0, Impossible);
    }

    #[test]
    fn a_set_is_never_complete_and_a_namesake_counts_as_a_deletion() {
        assert_eq!([Goal::Complete, Goal::Stopped].map(|goal| towards(goal, json!({})).0), [Impossible; 2]);
        let states =
            |metadata: Value| [Goal::Ready, Goal::Deleted].map(|goal| towards(goal, json!({"metadata": metadata})).0);
        assert_eq!(states(json!({"uid": "s2"})), [Impossible, Reached]);
        assert_eq!(states(json!({"deletionTimestamp": at(1)})), [Impossible, Pending]);
    }
}
