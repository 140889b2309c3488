//! Whether an Allocation has reached a goal, may yet reach it, or never will unless someone steps in. Pure.

use kube::ResourceExt;

use crate::api::set::RequestKind;
use crate::api::{ConditionType, Phase, RESTART_ANNOTATION, Reason, RestartAnnotation, RestartState, Status};
use crate::cli::allocation::Allocation;
use crate::cli::tasks::{declared, is_observed, role_of, status_of};
use crate::protocol::AllocationType;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Ready for a Service, and complete for a Batch.
    Usual,
    Ready,
    Complete,
    /// Nothing runs and no successor is coming, for whatever reason.
    Stopped,
    Deleted,
    /// The restart request with this ID is accepted.
    RestartAccepted(String),
    /// The controller has acted on `spec.stop` being set.
    StopSeen,
    /// The controller has acted on `spec.stop` being cleared.
    StartSeen,
    /// A set has accepted the request of this kind with this ID.
    Answered(RequestKind, String),
    /// The controller has acted on a set's spec, and these words say what that means.
    EditSeen(String),
    /// A schedule has started the run for the trigger with this ID, or has it waiting.
    TriggerAnswered(String),
    /// The run for the trigger with this ID is complete.
    RunComplete(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GoalState {
    Pending,
    Reached,
    Impossible,
}

/// Where a goal stands, and the words for that.
pub type Evaluation = (GoalState, String);

pub fn pending(words: impl Into<String>) -> Evaluation {
    (GoalState::Pending, words.into())
}

pub fn reached(words: impl Into<String>) -> Evaluation {
    (GoalState::Reached, words.into())
}

pub fn impossible(words: impl Into<String>) -> Evaluation {
    (GoalState::Impossible, words.into())
}

/// Where a goal stands when the object with `uid` is not there. `namesake` is the kind of one that has its name.
pub fn absent(goal: &Goal, uid: Option<&str>, namesake: Option<&str>) -> Evaluation {
    match namesake {
        _ if *goal == Goal::Deleted => reached("deleted"),
        Some(kind) => impossible(format!("was deleted, and another {kind} has its name")),
        None if uid.is_some() => impossible("was deleted"),
        None => impossible("does not exist"),
    }
}

impl Goal {
    /// The same goal, with `Usual` replaced by what it means for this Allocation.
    pub fn resolved_for(&self, allocation: Option<&Allocation>) -> Goal {
        match self {
            Goal::Usual if allocation.is_some_and(|allocation| allocation.spec["type"] == "Batch") => Goal::Complete,
            Goal::Usual => Goal::Ready,
            other => other.clone(),
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Goal::Usual | Goal::Ready => "ready",
            Goal::Complete | Goal::RunComplete(_) => "complete",
            Goal::Stopped => "stopped",
            Goal::Deleted => "deleted",
            Goal::RestartAccepted(_)
            | Goal::StopSeen
            | Goal::StartSeen
            | Goal::Answered(..)
            | Goal::EditSeen(_)
            | Goal::TriggerAnswered(_) => "acknowledged",
        }
    }

    /// Says where the goal stands. `uid` is that of the Allocation which had the name when the wait began.
    pub fn evaluate(&self, uid: Option<&str>, now: Option<&Allocation>) -> Evaluation {
        let same = now.filter(|allocation| allocation.metadata.uid.as_deref() == uid);
        match (self, same) {
            (_, None) => absent(self, uid, now.map(|_| "Allocation")),
            (Goal::RestartAccepted(id), Some(allocation)) => evaluate_restart(id, allocation),
            (_, Some(allocation)) => self.resolved_for(same).evaluate_status(allocation),
        }
    }

    fn evaluate_status(&self, allocation: &Allocation) -> Evaluation {
        let status = status_of(allocation);
        let (phase, state) = (status.phase, describe(&allocation.phase_word(), &status));
        let is_deleting = allocation.metadata.deletion_timestamp.is_some();
        let is_to_stop = allocation.spec["stop"] == true;
        // A request changes no generation, yet may be about to run a finished Allocation anew.
        let is_behind = !is_observed(allocation) || request_of(allocation).is_some_and(|id| !is_taken(&id, &status));
        let stall = status.holds(ConditionType::Stalled);
        let is_invalid = stall.is_some_and(|stall| stall.reason == Reason::InvalidSpec);
        match self {
            Goal::Deleted if is_deleting => pending(format!("is being deleted; {state}")),
            Goal::Deleted => pending("nobody has deleted it yet"),
            Goal::Ready | Goal::StartSeen if is_deleting => impossible("is being deleted"),
            Goal::Ready if is_to_stop => impossible("spec.stop is true; `kubectl alloc start` clears it"),
            Goal::StopSeen | Goal::StartSeen if is_to_stop != (*self == Goal::StopSeen) => {
                impossible("someone has changed spec.stop back")
            }
            _ if is_behind => pending("waits for the controller to see the latest change"),
            _ if is_invalid => impossible(format!("its spec is invalid: {}", status.message)),
            Goal::StopSeen if phase.is_final() => reached(stopped(phase)),
            Goal::StopSeen => reached("stopping"),
            Goal::StartSeen => reached("starting"),
            Goal::Stopped if phase.is_final() => reached(stopped(phase)),
            Goal::Stopped => pending(state),
            Goal::Complete if phase == Phase::Complete => reached("complete"),
            _ if phase.is_final() => impossible(format!("will not be {}; it is {state}", self.name())),
            Goal::Complete if !can_complete(allocation) => impossible("is a Service, which never completes"),
            _ if let Some(stall) = stall => impossible(format!("has stalled: {}", stall.message)),
            Goal::Ready if status.holds(ConditionType::Ready).is_some() => reached("ready"),
            _ => pending(state),
        }
    }
}

fn evaluate_restart(id: &str, allocation: &Allocation) -> Evaluation {
    let status = status_of(allocation);
    match status.restart.as_ref().filter(|answer| answer.id == id) {
        Some(answer) => match answer.state {
            RestartState::Accepted => reached("restart accepted"),
            RestartState::Refused => impossible(format!("restart refused: {}", answer.message)),
            RestartState::Pending => pending("waits for the pod to answer the request"),
        },
        None if is_taken(id, &status) => impossible("the request was taken, but a later one has replaced its answer"),
        None if request_of(allocation).as_deref() != Some(id) => impossible("another request has replaced this one"),
        None if status.restart.as_ref().is_some_and(|earlier| earlier.state == RestartState::Pending) => {
            pending("waits for the pod to answer an earlier request")
        }
        None => pending("waits for the controller to see the request"),
    }
}

fn request_of(allocation: &Allocation) -> Option<String> {
    Some(allocation.annotations().get(RESTART_ANNOTATION)?.parse::<RestartAnnotation>().ok()?.id)
}

fn is_taken(id: &str, status: &Status) -> bool {
    status.restart.as_ref().is_some_and(|last| last.id == id || last.earlier.iter().any(|earlier| earlier == id))
}

/// Whether it can ever be Complete. A Service can only if its leader is a hook that is meant to end.
fn can_complete(allocation: &Allocation) -> bool {
    allocation.spec["type"] == "Batch"
        || declared(allocation)
            .any(|(_, task)| task["leader"] == true && role_of(task).is_meant_to_end(AllocationType::Service))
}

fn stopped(phase: Phase) -> String {
    if phase == Phase::Stopped { "stopped".into() } else { format!("stopped, as {phase:?}") }
}

fn describe(phase: &str, status: &Status) -> String {
    match status.message.as_str() {
        "" => format!("{phase}, with {} tasks running", status.running),
        message => format!("{phase}: {message}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::GoalState::{Impossible, Pending, Reached};
    use super::*;
    use crate::testing::cli::{at, condition, shop};

    /// For ready, complete, stopped and deleted.
    fn states(changes: Value) -> [GoalState; 4] {
        let allocation = shop(changes);
        [Goal::Ready, Goal::Complete, Goal::Stopped, Goal::Deleted]
            .map(|goal| goal.evaluate(Some("u1"), Some(&allocation)).0)
    }

    fn batch_in(phase: &str) -> Value {
        json!({"spec": {"type": "Batch"}, "status": {"phase": phase}})
    }

    #[test]
    fn a_final_phase_settles_every_goal_but_deletion() {
        assert_eq!(states(batch_in("Running")), [Pending; 4]);
        assert_eq!(states(batch_in("Complete")), [Impossible, Reached, Reached, Pending]);
        for phase in ["Failed", "Lost", "Stopped"] {
            assert_eq!(states(batch_in(phase)), [Impossible, Impossible, Reached, Pending], "{phase}");
        }
    }

    #[test]
    fn a_status_older_than_an_edit_or_a_request_settles_nothing() {
        let request = json!({"annotations": {RESTART_ANNOTATION: "id=1,scope=new-pod"}});
        for metadata in [json!({"generation": 2}), request] {
            let mut changes = batch_in("Failed");
            changes["metadata"] = metadata;
            assert_eq!(states(changes), [Pending; 4]);
        }
        assert_eq!(states(json!({"status": null})), [Pending; 4]);
    }

    #[test]
    fn a_service_completes_only_through_a_leader_that_ends() {
        let ready = json!({"conditions": [condition("Ready", "Ready", "")]});
        assert_eq!(states(json!({"status": ready})), [Reached, Impossible, Pending, Pending]);
        let tasks = json!([{"name": "web"}, {"name": "test", "hook": "Poststart", "leader": true}]);
        assert_eq!(states(json!({"spec": {"tasks": tasks}}))[1], Pending);
    }

    #[test]
    fn a_stall_a_stop_or_a_deletion_fails_a_wait_for_ready_even_while_the_old_pod_is_ready() {
        let ready = condition("Ready", "Ready", "");
        for changes in [
            json!({"status": {"conditions": [ready, condition("Stalled", "InvalidSpec", "")]}}),
            json!({"status": {"conditions": [condition("Stalled", "ProgressDeadlineExceeded", "")]}}),
            json!({"status": {"conditions": [ready]}, "spec": {"stop": true}}),
            json!({"status": {"conditions": [ready]}, "metadata": {"deletionTimestamp": at(1)}}),
        ] {
            assert_eq!(states(changes.clone())[0], Impossible, "{changes}");
        }
    }

    #[test]
    fn a_namesake_counts_as_a_deletion() {
        assert_eq!(states(json!({"metadata": {"uid": "u2"}})), [Impossible, Impossible, Impossible, Reached]);
        assert_eq!(Goal::Deleted.evaluate(None, None).0, Reached);
        assert_eq!(Goal::Ready.evaluate(None, None), impossible("does not exist"));
    }

    #[test]
    fn only_the_answer_to_our_own_request_counts() {
        let evaluate = |asked: &str, restart: Value| {
            let metadata = json!({"annotations": {RESTART_ANNOTATION: format!("id={asked}")}});
            let allocation = shop(json!({"metadata": metadata, "status": {"restart": restart}}));
            Goal::RestartAccepted("ours".into()).evaluate(Some("u1"), Some(&allocation))
        };
        assert_eq!(evaluate("ours", json!({"id": "old", "state": "Accepted"})).0, Pending);
        assert_eq!(evaluate("ours", json!({"id": "ours", "state": "Pending"})).0, Pending);
        assert_eq!(evaluate("ours", json!({"id": "ours", "state": "Accepted"})).0, Reached);
        let refused = evaluate("ours", json!({"id": "ours", "state": "Refused", "message": "no task is running"}));
        assert_eq!(refused, impossible("restart refused: no task is running"));
        assert_eq!(evaluate("theirs", json!({"id": "theirs", "state": "Accepted"})).0, Impossible);
    }

    #[test]
    fn a_stop_is_acknowledged_once_observed_unless_it_was_taken_back() {
        let evaluate = |changes| Goal::StopSeen.evaluate(Some("u1"), Some(&shop(changes))).0;
        assert_eq!(evaluate(json!({"spec": {"stop": true}, "metadata": {"generation": 2}})), Pending);
        assert_eq!(evaluate(json!({"spec": {"stop": true}})), Reached);
        assert_eq!(evaluate(json!({})), Impossible);
    }
}
