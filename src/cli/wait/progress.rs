//! Shows a wait's progress: as a stream of data, as a live table on a terminal, or else as a line for each change.

use std::io::{self, Stderr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use tokio::time::Instant;

use super::goal::GoalState;
use super::waiter::{WaitEvent, WaitEventKind, Waiter};
use crate::base::WallTime;
use crate::base::clock;
use crate::cli::allocation::Allocation;
use crate::cli::output::{self, Format, Live};
use crate::cli::page::{Page, Tone, age, clean};
use crate::cli::replicas::{self, replicas_of};
use crate::cli::tasks::{by_stage, is_silent, state_cell};

pub struct Progress {
    format: Option<Format>,
    live: Option<Live<Stderr>>,
    began: Instant,
    trouble: String,
    /// The replicas for the live table, if one set is waited for.
    pub replicas: Vec<Arc<Allocation>>,
}

#[derive(Serialize)]
struct Stamped<'a> {
    time: WallTime,
    #[serde(flatten)]
    event: &'a WaitEvent,
}

impl Progress {
    pub fn new(format: Option<Format>) -> Self {
        let live = Live::on(io::stderr()).filter(|_| format.is_none());
        Self { format, live, began: Instant::now(), trouble: String::new(), replicas: Vec::new() }
    }

    pub fn is_live(&self) -> bool {
        self.live.is_some()
    }

    /// Says once that contact is lost. An empty text means that it is back.
    pub fn trouble(&mut self, trouble: String) -> Vec<WaitEvent> {
        let is_news = !trouble.is_empty() && trouble != self.trouble;
        self.trouble = trouble;
        Vec::from_iter(is_news.then(|| WaitEvent::new(WaitEventKind::Warning, &self.trouble)))
    }

    pub fn show(&mut self, waiter: &Waiter, events: &[WaitEvent]) -> Result<()> {
        if let Some(live) = &mut self.live {
            return live.draw(|page| render(page, waiter, &self.replicas, self.began.elapsed(), &self.trouble));
        }
        for event in events {
            match (self.format, event.event, &event.name) {
                (Some(format), ..) => output::print(format.item(&Stamped { time: clock::now().wall, event })?)?,
                (None, WaitEventKind::Progress, Some(name)) => output::remark(&format!("{name}: {}", event.message)),
                (None, WaitEventKind::Warning, _) => {
                    output::remark(&format!("warning: {}; trying again", event.message))
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Shows the last `events`, takes the live table away, and leaves a line for each subject.
    pub fn finish(mut self, waiter: &Waiter, events: &[WaitEvent], message: &str) -> Result<()> {
        match &mut self.live {
            Some(live) => live.draw(|_| {})?,
            None => self.show(waiter, events)?,
        }
        if !message.is_empty() {
            output::remark(&format!("error: {message}"));
        }
        for subject in &waiter.subjects {
            let (name, words) = (&subject.target, &subject.words);
            match subject.state {
                GoalState::Reached if self.format.is_none() => output::print(format!("{name}: {}\n", clean(words)))?,
                GoalState::Impossible => output::remark(&format!("error: {name}: {words}")),
                GoalState::Pending if subject.latest.is_some() => output::remark(&format!("{name}: {words}")),
                GoalState::Reached | GoalState::Pending => {}
            }
        }
        Ok(())
    }
}

/// Each subject, and its tasks or replicas too if there is only one.
fn render(page: &mut Page, waiter: &Waiter, replicas: &[Arc<Allocation>], elapsed: Duration, trouble: &str) {
    let rows = waiter.subjects.iter().map(|subject| {
        let tone = if subject.state == GoalState::Reached { Tone::Good } else { Tone::Busy };
        [subject.target.to_string().into(), age(elapsed).into(), tone.of(&subject.words)]
    });
    page.table(["NAME", "WAITED", "STATE"], rows);
    if let [subject] = &waiter.subjects[..]
        && let Some(allocation) = subject.allocation()
    {
        let tasks = by_stage(allocation);
        let rows =
            tasks.iter().map(|(_, task)| [(&task.name).into(), state_cell(allocation, task), (&task.message).into()]);
        let state = if allocation.status.as_ref().is_some_and(is_silent) { "LAST KNOWN" } else { "STATE" };
        page.table(["TASK", state, "DETAIL"], rows);
    }
    page.field("Warning", Tone::Bad.of(trouble));
    // Last, since a page that is taller than the screen is cut.
    if let [subject] = &waiter.subjects[..]
        && let Some(set) = subject.set()
    {
        replicas::table(page, set, &replicas_of(set, replicas));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cli::wait::goal::Goal;
    use crate::cli::wait::waiter::{Object, Subject};
    use crate::testing::cli::{replica, screen, shop_set};

    #[test]
    fn a_rollout_is_drawn_with_a_line_for_each_replica() {
        let set = shop_set(json!({}));
        let mut waiter = Waiter { subjects: vec![Subject::new(set.target(), None, Goal::Ready)] };
        waiter.observe(0, Some(Object::Set(set.into())));
        let replicas = [0, 1].map(|index| Arc::new(replica(index, json!({"status": {"reason": "Starting"}}))));
        assert_eq!(
            screen(|page| render(page, &waiter, &replicas, Duration::from_secs(5), "")),
            "\
NAME           WAITED  STATE
allocset/shop  5s      RollingOut: 1 of 3 are updated

INDEX  REVISION  READY  RESTARTS  NODE      REASON
0      bbb       no     0         worker-1  Starting
1      bbb       no     0         worker-1  Starting
"
        );
    }
}
