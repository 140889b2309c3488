//! `timeline`: when each task of the current pod waited, ran and stopped, from the events in the status.

use std::time::Duration;

use anyhow::{Context, Result};
use kube::ResourceExt;
use serde::Serialize;

use super::allocation::Allocation;
use super::args;
use super::cluster::Cluster;
use super::output::{self, Format};
use super::page::{Page, Tone, age};
use super::tasks::{by_stage, is_silent, status_of};
use crate::base::WallTime;
use crate::base::clock;
use crate::protocol::{TaskEventReason, TaskOutcome, TaskStatus};

/// The shortest stretch that may be folded. A shorter one is always drawn to scale.
const LEAST_FOLDED: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// The Allocation
    #[arg(value_parser = args::allocation_name)]
    name: String,
}

#[derive(Debug, Serialize)]
struct Timeline {
    name: String,
    epoch: u32,
    from: WallTime,
    to: WallTime,
    tasks: Vec<TaskRow>,
}

#[derive(Debug, Serialize)]
struct TaskRow {
    name: String,
    outcome: Option<TaskOutcome>,
    spans: Vec<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
struct Span {
    state: Activity,
    from: WallTime,
    to: WallTime,
}

/// What a task is doing. Where several states share a column, the last is drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
enum Activity {
    /// Before the events that the status still has, or since the last event of a pod that has fallen silent.
    Unknown,
    Waiting,
    Running,
    Stopping,
}

pub async fn run(cluster: &Cluster, args: &Args, format: Option<Format>) -> Result<()> {
    let name = &args.name;
    let timeline = Timeline::of(&cluster.allocation(name).await?, clock::now().wall)
        .with_context(|| format!("{name} has had no pod yet; `kubectl alloc status {name}` says why"))?;
    output::show(format, &timeline, |page| timeline.render(page))
}

impl Timeline {
    fn of(allocation: &Allocation, now: WallTime) -> Option<Self> {
        let status = status_of(allocation);
        let record = status.pod.as_ref()?;
        // Three clocks are involved, and none may put an event outside the chart.
        let times = || status.tasks.iter().flat_map(|task| &task.events).map(|event| event.time);
        let from = times().fold(record.created_at, Ord::min);
        let ended_at = status.history.last().filter(|_| record.ended).map(|last| last.ended_at);
        let to = times().fold(ended_at.unwrap_or(now).max(from), Ord::max);
        let row = |(_, task): (_, TaskStatus)| {
            let mut spans = spans(&task, from, to);
            if let Some(last) = spans.last_mut().filter(|_| task.outcome.is_none() && is_silent(&status)) {
                last.state = Activity::Unknown;
            }
            TaskRow { spans, outcome: task.outcome, name: task.name }
        };
        let tasks = by_stage(allocation).into_iter().map(row).collect();
        Some(Self { name: allocation.name_any(), epoch: status.epoch, from, to, tasks })
    }

    fn render(&self, page: &mut Page) {
        let totals = |waited: &str, ran: &str, outcome: &str| format!("  {waited:>6}  {ran:>6}  {outcome}");
        let label_width = self.tasks.iter().map(|row| row.name.len()).fold("TASK".len(), Ord::max);
        let beside = label_width + 2 + totals("", "", "Succeeded").len();
        let columns = page.style.width.unwrap_or(80).saturating_sub(beside).clamp(10, 160);
        let scale = Scale::new(self, columns);
        let title = format!("epoch {}, from {}", self.epoch, self.from);
        page.line([Tone::Strong.of(format!("{},", self.name)), title.into()]);
        page.gap();

        let total = precise(self.to.since(self.from));
        let axis = format!("0s{total:>0$}", columns - 2);
        let axis: Vec<_> = axis.chars().map(|character| (character, Tone::Strong)).collect();
        let headings = Tone::Strong.paint(&totals("WAITED", "RAN", "OUTCOME"), page.style);
        page.drawing(&Tone::Strong.of("TASK"), label_width, &axis, &headings);
        for row in &self.tasks {
            let mut cells = vec![None; columns];
            for span in &row.spans {
                for cell in &mut cells[scale.columns_of(span.from, span.to)] {
                    *cell = Some(span.state).max(*cell);
                }
            }
            let strokes: Vec<_> = cells.into_iter().map(|state| stroke(state, row.outcome)).collect();
            let time_in = |states: &[Activity]| {
                let spans = row.spans.iter().filter(|span| states.contains(&span.state));
                spans.map(|span| span.to.since(span.from)).reduce(Duration::saturating_add).map_or("-".into(), precise)
            };
            let outcome = row.outcome.map(|outcome| format!("{outcome:?}")).unwrap_or_default();
            let after =
                totals(&time_in(&[Activity::Waiting]), &time_in(&[Activity::Running, Activity::Stopping]), &outcome);
            page.drawing(&(&row.name).into(), label_width, &strokes, &after);
        }

        let mut legend = "· waiting   █ running   ▒ stopping".to_owned();
        if self.tasks.iter().flat_map(|row| &row.spans).any(|span| span.state == Activity::Unknown) {
            legend += "   ? no longer recorded";
        }
        if !scale.folds.is_empty() {
            let mut marks = vec![(' ', Tone::Faint); columns];
            scale.folds.iter().for_each(|(from, to)| marks[scale.columns_of(*from, *to)].fill(('~', Tone::Faint)));
            page.drawing(&"".into(), label_width, &marks, "");
            legend += "   ~ not to scale";
        }
        page.gap();
        page.paragraph(Tone::Faint.of(legend));
    }
}

fn stroke(state: Option<Activity>, outcome: Option<TaskOutcome>) -> (char, Tone) {
    match state {
        None => (' ', Tone::Plain),
        Some(Activity::Unknown) => ('?', Tone::Faint),
        Some(Activity::Waiting) => ('·', Tone::Faint),
        Some(Activity::Running) => ('█', if outcome == Some(TaskOutcome::Failed) { Tone::Bad } else { Tone::Good }),
        Some(Activity::Stopping) => ('▒', Tone::Busy),
    }
}

fn spans(task: &TaskStatus, from: WallTime, to: WallTime) -> Vec<Span> {
    let is_whole = task.events.first().is_none_or(|event| event.number <= 1);
    let mut open = Some((if is_whole { Activity::Waiting } else { Activity::Unknown }, from));
    let mut spans = Vec::new();
    for event in &task.events {
        let next = match event.reason {
            TaskEventReason::Started => Some(Activity::Running),
            TaskEventReason::Killing | TaskEventReason::Unhealthy => Some(Activity::Stopping),
            TaskEventReason::Restarting => Some(Activity::Waiting),
            TaskEventReason::Exited
            | TaskEventReason::Succeeded
            | TaskEventReason::Failed
            | TaskEventReason::Killed
            | TaskEventReason::Skipped => None,
            _ => continue,
        };
        spans.extend(open.map(|(state, from)| Span { state, from, to: event.time.max(from) }));
        open = next.map(|state| (state, event.time));
    }
    // A pod that was lost reported no last event.
    spans.extend(open.map(|(state, from)| Span { state, from, to: task.finished_at.unwrap_or(to).clamp(from, to) }));
    spans
}

fn precise(span: Duration) -> String {
    if span.as_secs() < 60 { format!("{:.1}s", span.as_secs_f64()) } else { age(span) }
}

/// From times to columns. Long stretches in which nothing happened are folded, or a day's service would leave its
/// start no room.
struct Scale {
    /// Each time at which something happened, and how far along the chart it is, from 0 to 1.
    marks: Vec<(WallTime, f64)>,
    folds: Vec<(WallTime, WallTime)>,
    columns: usize,
}

impl Scale {
    fn new(timeline: &Timeline, columns: usize) -> Self {
        let spans = timeline.tasks.iter().flat_map(|row| &row.spans);
        let mut times: Vec<_> =
            spans.flat_map(|span| [span.from, span.to]).chain([timeline.from, timeline.to]).collect();
        times.sort();
        times.dedup();
        let mut gaps: Vec<_> = times.windows(2).map(|pair| pair[1].since(pair[0])).collect();
        gaps.sort();
        // What is drawn to scale: every gap up to the first that dwarfs all the shorter ones together.
        let is_modest = |sum: Duration, gap: Duration| sum.is_zero() || gap <= LEAST_FOLDED.max(sum * 4);
        let busy = gaps.iter().fold(Duration::ZERO, |sum, gap| if is_modest(sum, *gap) { sum + *gap } else { sum });

        let (mut marks, mut folds, mut length) = (vec![(timeline.from, 0.0)], Vec::new(), 0.0);
        for pair in times.windows(2) {
            let gap = pair[1].since(pair[0]);
            if gap > busy {
                folds.push((pair[0], pair[1]));
            }
            length += if gap > busy { busy / 4 } else { gap }.as_secs_f64();
            marks.push((pair[1], length));
        }
        marks.iter_mut().for_each(|mark| mark.1 /= length.max(f64::MIN_POSITIVE));
        Self { marks, folds, columns }
    }

    /// The columns of a stretch of time. There is at least one, so that the briefest run shows.
    fn columns_of(&self, from: WallTime, to: WallTime) -> std::ops::Range<usize> {
        let column = |time| {
            let share = self.marks.iter().rfind(|mark| mark.0 <= time).map_or(0.0, |mark| mark.1);
            (share * self.columns as f64).round() as usize
        };
        let first = column(from).min(self.columns - 1);
        first..column(to).max(first + 1)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::cli::{at, screen, shop};

    fn task(name: &str, first: u32, events: &[(u64, &str)]) -> Value {
        let event = |(number, (time, reason)): (u32, &(u64, &str))| json!({"number": number, "time": at(*time), "reason": reason});
        let outcome = events.last().map(|span| span.1).filter(|span| ["Succeeded", "Killed"].contains(span));
        json!({"name": name, "state": "Running", "outcome": outcome, "events": Value::from_iter((first..).zip(events).map(event))})
    }

    fn chart(tasks: Value, now: u64) -> String {
        screen(|page| Timeline::of(&shop(json!({"status": {"tasks": tasks}})), at(now)).unwrap().render(page))
    }

    #[test]
    fn each_column_shows_what_the_task_did_in_that_second() {
        let web =
            [(10, "Started"), (20, "Exited"), (20, "Restarting"), (25, "Started"), (35, "Killing"), (40, "Killed")];
        let tasks = json!([task("web", 1, &web), task("migrate", 1, &[(2, "Started"), (10, "Succeeded")])]);
        assert_eq!(
            chart(tasks, 44),
            "\
shop, epoch 1, from 1970-01-01T00:00:00Z

TASK     0s                                     44.0s  WAITED     RAN  OUTCOME
migrate  ··████████                                      2.0s    8.0s  Succeeded
web      ··········██████████·····██████████▒▒▒▒▒       15.0s   25.0s  Killed

· waiting   █ running   ▒ stopping
"
        );
    }

    #[test]
    fn a_quiet_day_is_folded_so_that_the_start_still_shows() {
        let migrate = task("migrate", 1, &[(2, "Started"), (8, "Succeeded")]);
        let chart = chart(json!([migrate, task("web", 1, &[(8, "Started")])]), 86_408);
        let lines: Vec<_> = chart.lines().collect();
        assert_eq!((lines[3].matches('█').count(), lines[4].matches('█').count()), (26, 9), "{chart}");
        assert_eq!(lines[5].trim(), "~".repeat(9));
        assert!(lines[4].ends_with("8.0s      1d"), "{chart}");
    }

    #[test]
    fn time_before_the_oldest_kept_event_is_not_guessed() {
        let chart = chart(json!([task("web", 7, &[(24, "Started")])]), 47);
        assert!(chart.contains(&format!("web   {}{}       -   23.0s", "?".repeat(24), "█".repeat(23))), "{chart}");
    }

    #[test]
    fn time_since_the_last_event_of_a_silent_pod_is_not_guessed() {
        let status = json!({"reason": "ReportsStopped", "tasks": [task("web", 1, &[(24, "Started")])]});
        let timeline = Timeline::of(&shop(json!({"status": status})), at(47)).unwrap();
        assert_eq!(timeline.tasks[0].spans[1], Span { state: Activity::Unknown, from: at(24), to: at(47) });
    }

    #[test]
    fn a_clock_that_is_behind_or_a_run_of_no_length_still_draws() {
        assert!(chart(json!([task("web", 1, &[(50, "Started"), (50, "Succeeded")])]), 0).contains("·█"));
        assert!(chart(json!([task("web", 1, &[])]), 0).contains("web   · "));
    }
}
