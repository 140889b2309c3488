//! Shows a wait's progress: as a stream of data, as a live table on a terminal, or else as a line for each change.

use std::io::{self, Stderr};
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use tokio::time::Instant;

use super::goal::GoalState;
use super::waiter::{WaitEvent, WaitEventKind, Waiter};
use crate::base::WallTime;
use crate::base::clock;
use crate::cli::output::{self, Format, Live};
use crate::cli::page::{Page, Tone, age, clean};
use crate::cli::tasks::{by_stage, is_silent, state_cell};

pub struct Progress {
    format: Option<Format>,
    live: Option<Live<Stderr>>,
    began: Instant,
    trouble: String,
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
        Self { format, live, began: Instant::now(), trouble: String::new() }
    }

    /// Says once that contact is lost. An empty text means that it is back.
    pub fn trouble(&mut self, trouble: String) -> Vec<WaitEvent> {
        let is_news = !trouble.is_empty() && trouble != self.trouble;
        self.trouble = trouble;
        Vec::from_iter(is_news.then(|| WaitEvent::new(WaitEventKind::Warning, &self.trouble)))
    }

    pub fn show(&mut self, waiter: &Waiter, events: &[WaitEvent]) -> Result<()> {
        if let Some(live) = &mut self.live {
            return live.draw(|page| render(page, waiter, self.began.elapsed(), &self.trouble));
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

    /// Shows the last `events`, takes the live table away, and leaves a line for each Allocation.
    pub fn finish(mut self, waiter: &Waiter, events: &[WaitEvent], message: &str) -> Result<()> {
        match &mut self.live {
            Some(live) => live.draw(|_| {})?,
            None => self.show(waiter, events)?,
        }
        if !message.is_empty() {
            output::remark(&format!("error: {message}"));
        }
        for subject in &waiter.subjects {
            let (name, words) = (&subject.name, &subject.words);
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

/// Each Allocation, and the tasks too if there is only one.
fn render(page: &mut Page, waiter: &Waiter, elapsed: Duration, trouble: &str) {
    let rows = waiter.subjects.iter().map(|subject| {
        let tone = if subject.state == GoalState::Reached { Tone::Good } else { Tone::Busy };
        [subject.name.as_str().into(), age(elapsed).into(), tone.of(&subject.words)]
    });
    page.table(["NAME", "WAITED", "STATE"], rows);
    if let [subject] = &waiter.subjects[..]
        && let Some(allocation) = &subject.latest
    {
        let tasks = by_stage(allocation);
        let rows =
            tasks.iter().map(|(_, task)| [(&task.name).into(), state_cell(allocation, task), (&task.message).into()]);
        let state = if allocation.status.as_ref().is_some_and(is_silent) { "LAST KNOWN" } else { "STATE" };
        page.table(["TASK", state, "DETAIL"], rows);
    }
    page.field("Warning", Tone::Bad.of(trouble));
}
