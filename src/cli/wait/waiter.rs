//! One wait for some Allocations, sets and schedules: updates go in, and events come out. Pure.
//!
//! Nothing is evaluated until every watch has synced. The wait succeeds when all have reached their goals at once, so
//! one that falls back is awaited again. It fails as soon as one cannot reach its goal.

use serde::Serialize;

use super::goal::{Goal, GoalState};
use super::{cron_goal, set_goal};
use crate::api::Reason;
use crate::cli::allocation::Allocation;
use crate::cli::cron::Cron;
use crate::cli::set::Set;
use crate::cli::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum WaitEventKind {
    Synced,
    Started,
    Progress,
    Reached,
    Failed,
    TimedOut,
    Interrupted,
    Warning,
    Finished,
}

/// One item of the stream that `-o` prints.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WaitEvent {
    pub event: WaitEventKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    /// The step that a set is at. A set has no phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// How the wait ended, on Finished: Reached, Failed, TimedOut or Interrupted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<WaitEventKind>,
}

impl WaitEvent {
    pub fn new(event: WaitEventKind, message: impl Into<String>) -> Self {
        Self { event, name: None, goal: None, phase: None, reason: None, message: message.into(), result: None }
    }
}

pub enum Object {
    Allocation(Box<Allocation>),
    Set(Box<Set>),
    Cron(Box<Cron>),
}

impl Object {
    fn uid(&self) -> Option<String> {
        match self {
            Object::Allocation(allocation) => allocation.metadata.uid.clone(),
            Object::Set(set) => set.metadata.uid.clone(),
            Object::Cron(cron) => cron.metadata.uid.clone(),
        }
    }
}

/// One object that is waited for.
pub struct Subject {
    pub target: Target,
    goal: Goal,
    uid: Option<String>,
    has_synced: bool,
    pub latest: Option<Object>,
    pub state: GoalState,
    pub words: String,
}

impl Subject {
    /// A subject that has not been seen yet. With no `uid`, the wait is for whichever object has the name when it
    /// begins.
    pub fn new(target: Target, uid: Option<String>, goal: Goal) -> Self {
        let words = "waits for the API server".into();
        Self { target, goal, uid, has_synced: false, latest: None, state: GoalState::Pending, words }
    }

    pub fn allocation(&self) -> Option<&Allocation> {
        if let Some(Object::Allocation(allocation)) = &self.latest { Some(allocation) } else { None }
    }

    pub fn set(&self) -> Option<&Set> {
        if let Some(Object::Set(set)) = &self.latest { Some(set) } else { None }
    }

    fn cron(&self) -> Option<&Cron> {
        if let Some(Object::Cron(cron)) = &self.latest { Some(cron) } else { None }
    }

    fn event(&self, event: WaitEventKind, message: &str) -> WaitEvent {
        WaitEvent {
            name: Some(self.target.to_string()),
            goal: Some(self.goal.resolved_for(self.allocation()).name()),
            phase: self.allocation().filter(|latest| latest.status.is_some()).map(Allocation::phase_word),
            reason: self.set().map(|set| set.status.reason.clone()).filter(|reason| *reason != Reason::Unset),
            ..WaitEvent::new(event, message)
        }
    }

    /// Evaluates the goal again, and returns an event if there is news.
    fn evaluate(&mut self) -> Option<WaitEvent> {
        let (state, words) = match self.target {
            Target::Allocation(_) => self.goal.evaluate(self.uid.as_deref(), self.allocation()),
            Target::Set(_) => set_goal::evaluate(&self.goal, self.uid.as_deref(), self.set()),
            Target::Cron(_) => cron_goal::evaluate(&self.goal, self.uid.as_deref(), self.cron()),
        };
        if (state, &words) == (self.state, &self.words) {
            return None;
        }
        (self.state, self.words) = (state, words);
        let kind = match state {
            GoalState::Pending => WaitEventKind::Progress,
            GoalState::Reached => WaitEventKind::Reached,
            GoalState::Impossible => WaitEventKind::Failed,
        };
        Some(self.event(kind, &self.words))
    }
}

pub struct Waiter {
    pub subjects: Vec<Subject>,
}

impl Waiter {
    pub fn observe(&mut self, index: usize, latest: Option<Object>) -> Vec<WaitEvent> {
        let had_synced = self.has_synced();
        let subject = &mut self.subjects[index];
        if !subject.has_synced {
            subject.uid = subject.uid.take().or_else(|| latest.as_ref()?.uid());
        }
        (subject.latest, subject.has_synced) = (latest, true);
        if had_synced {
            return Vec::from_iter(subject.evaluate());
        }
        if !self.has_synced() {
            return Vec::new();
        }
        let mut events = vec![WaitEvent::new(WaitEventKind::Synced, "")];
        events.extend(self.subjects.iter().map(|subject| subject.event(WaitEventKind::Started, "")));
        events.extend(self.subjects.iter_mut().filter_map(Subject::evaluate));
        events
    }

    fn has_synced(&self) -> bool {
        self.subjects.iter().all(|subject| subject.has_synced)
    }

    /// Reached or Failed, once the wait is over.
    pub fn result(&self) -> Option<WaitEventKind> {
        let states = || self.subjects.iter().map(|subject| subject.state);
        if states().any(|state| state == GoalState::Impossible) {
            return Some(WaitEventKind::Failed);
        }
        states().all(|state| state == GoalState::Reached).then_some(WaitEventKind::Reached)
    }

    /// The last events: one for each subject that was still awaited, then Finished.
    pub fn finish(&self, result: WaitEventKind, message: &str) -> Vec<WaitEvent> {
        let cut_short = if result == WaitEventKind::TimedOut { result } else { WaitEventKind::Interrupted };
        let pending = self.subjects.iter().filter(|subject| subject.state == GoalState::Pending);
        let finished = WaitEvent { result: Some(result), ..WaitEvent::new(WaitEventKind::Finished, message) };
        pending.map(|subject| subject.event(cut_short, &subject.words)).chain([finished]).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::WaitEventKind::*;
    use super::*;
    use crate::testing::cli::{condition, shop};

    fn two() -> Waiter {
        Waiter {
            subjects: ["a", "b"].map(|name| Subject::new(Target::Allocation(name.into()), None, Goal::Usual)).into(),
        }
    }

    fn see(waiter: &mut Waiter, index: usize, state: &str) -> Vec<WaitEventKind> {
        let status = match state {
            "Ready" => json!({"conditions": [condition("Ready", "Ready", "")]}),
            phase => json!({"phase": phase}),
        };
        waiter
            .observe(index, Some(Object::Allocation(shop(json!({"status": status})).into())))
            .iter()
            .map(|event| event.event)
            .collect()
    }

    #[test]
    fn nothing_is_judged_until_every_watch_has_synced() {
        let mut waiter = two();
        assert_eq!((see(&mut waiter, 0, "Failed"), waiter.result()), (vec![], None));
        assert_eq!(see(&mut waiter, 1, "Running"), [Synced, Started, Started, Failed, Progress]);
        assert_eq!(waiter.result(), Some(Failed));
    }

    #[test]
    fn one_that_falls_back_is_awaited_again() {
        let mut waiter = two();
        see(&mut waiter, 0, "Ready");
        see(&mut waiter, 1, "Running");
        assert_eq!(see(&mut waiter, 0, "Running"), [Progress]);
        assert_eq!((see(&mut waiter, 1, "Ready"), waiter.result()), (vec![Reached], None));
        assert_eq!((see(&mut waiter, 0, "Ready"), waiter.result()), (vec![Reached], Some(Reached)));
    }

    #[test]
    fn a_sighting_with_no_news_makes_no_event() {
        let mut waiter = two();
        see(&mut waiter, 0, "Running");
        see(&mut waiter, 1, "Running");
        assert_eq!(see(&mut waiter, 1, "Running"), []);
    }

    #[test]
    fn a_timeout_names_only_those_still_awaited() {
        let mut waiter = two();
        see(&mut waiter, 0, "Ready");
        see(&mut waiter, 1, "Pending");
        let events = waiter.finish(TimedOut, "");
        let told: Vec<_> = events.iter().map(|event| (event.event, event.name.as_deref(), event.result)).collect();
        assert_eq!(told, [(TimedOut, Some("b"), None), (Finished, None, Some(TimedOut))]);
    }
}
