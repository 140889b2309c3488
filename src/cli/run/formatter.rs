//! Puts the supervisor's reports into words, or into JSON. Pure.

use serde_json::{Value, json};

use crate::api::{Phase, SUPERVISOR_CONTAINER};
use crate::base::WallTime;
use crate::protocol::{CheckState, CheckStatus, Plan, PodEnding, PodOutcome, Report, TaskState, TaskStatus};

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// The tasks' output, then a table of their outcomes
    #[default]
    Text,
    /// Each change of state as a line of JSON; the tasks' output goes to standard error
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    Output,
    Error,
}

/// One thing to print.
pub enum Entry {
    Line(Stream, String),
    /// All that this task has written belongs before what follows.
    ExecutionEnded(String),
}

pub struct Formatter {
    allocation: String,
    format: Format,
    prefix_width: usize,
    last: Report,
}

pub fn phase(report: &Report) -> Phase {
    match report.ending.as_ref().map(|ending| ending.outcome) {
        None if report.tasks.iter().any(|task| task.started_at.is_some()) => Phase::Running,
        None => Phase::Pending,
        Some(_) if !report.finished => Phase::Stopping,
        Some(PodOutcome::Complete) => Phase::Complete,
        Some(PodOutcome::Stopped) => Phase::Stopped,
        Some(_) => Phase::Failed,
    }
}

/// The phase of a pod that the user has told to stop.
///
/// Someone who signals all our processes at once reaches the shims too, and to them that is a disruption.
pub fn phase_after_stop(report: &Report) -> Phase {
    match &report.ending {
        Some(PodEnding { outcome: PodOutcome::Disrupted, .. }) if report.finished => Phase::Stopped,
        _ => phase(report),
    }
}

impl Formatter {
    pub fn new(allocation: &str, plan: &Plan, format: Format) -> Self {
        let prefix_width = plan.tasks.iter().map(|task| task.name.len()).max().unwrap_or(0);
        Self { allocation: allocation.into(), format, prefix_width, last: Report::default() }
    }

    pub fn prefix(&self, task: &str) -> String {
        format!("{task:0$} | ", self.prefix_width)
    }

    /// Where a task's standard output and standard error go.
    pub fn task_streams(&self) -> [Stream; 2] {
        [if self.format == Format::Json { Stream::Error } else { Stream::Output }, Stream::Error]
    }

    pub fn notice(&self, notice: &str) -> Option<Entry> {
        (self.format == Format::Text).then(|| Entry::Line(Stream::Error, format!("{SUPERVISOR_CONTAINER}: {notice}")))
    }

    /// What has changed since the last report. The final phase is left to [`Formatter::conclusion`].
    pub fn changes(&mut self, report: Report, now: WallTime) -> Vec<Entry> {
        let mut entries = Vec::new();
        let unseen = TaskStatus::default();
        let mut pairs: Vec<_> = (0..)
            .zip(&report.tasks)
            .map(|(index, task)| (self.last.tasks.get(index).unwrap_or(&unseen), task))
            .collect();
        // The end of an execution comes before what it has caused.
        let has_ended = |before: &TaskStatus, task: &TaskStatus| {
            before.state == TaskState::Running && task.state != TaskState::Running
        };
        pairs.sort_by_key(|(before, task)| !has_ended(before, task));
        for (before, task) in pairs {
            if has_ended(before, task) {
                entries.push(Entry::ExecutionEnded(task.name.clone()));
            }
            let has_changed = |check: &&CheckStatus| !before.checks.contains(check);
            let checks = task.checks.iter().filter(has_changed);
            match self.format {
                Format::Text => {
                    entries.extend(sentences(before, task, checks).iter().filter_map(|sentence| self.notice(sentence)))
                }
                Format::Json => {
                    if summary(before) != summary(task) {
                        entries.push(line("task", summary(task), now));
                    }
                    entries.extend(checks.map(|check| line("check", check_summary(task, check), now)));
                }
            }
        }
        let overall = |report: &Report| (!report.tasks.is_empty()).then(|| (phase(report), report.ready));
        if self.format == Format::Json && !report.finished && overall(&report) != overall(&self.last) {
            entries.push(line("allocation", self.overview(&report, phase(&report)), now));
        }
        self.last = report;
        entries
    }

    pub fn conclusion(&mut self, report: Report, phase: Phase, now: WallTime) -> Vec<Entry> {
        let mut entries = self.changes(report, now);
        let report = &self.last;
        if self.format == Format::Json {
            let mut overview = self.overview(report, phase);
            overview["tasks"] = json!(report.tasks);
            entries.push(line("allocation", overview, now));
        } else {
            let why = report.ending.as_ref().map_or("", |ending| &ending.message);
            let text = format!("\n{}\nAllocation {}: {phase:?}: {why}", table(&report.tasks), self.allocation);
            entries.push(Entry::Line(Stream::Output, text));
        }
        entries
    }

    fn overview(&self, report: &Report, phase: Phase) -> Value {
        let mut overview = json!({"name": self.allocation, "phase": phase, "ready": report.ready});
        if let Some(ending) = &report.ending {
            overview["message"] = json!(ending.message);
        }
        overview
    }
}

fn sentences<'a>(before: &TaskStatus, task: &TaskStatus, checks: impl Iterator<Item = &'a CheckStatus>) -> Vec<String> {
    let detail = |message: &str| if message.is_empty() { String::new() } else { format!(": {message}") };
    let last_printed = before.events.last().map_or(0, |event| event.number);
    let events = task.events.iter().filter(|event| event.number > last_printed);
    let events = events.map(|event| format!("{} {}{}", task.name, event.reason, detail(&event.message)));
    let checks = checks.filter(|check| check.state != CheckState::Pending);
    let checks =
        checks.map(|check| format!("{} check {} {:?}{}", task.name, check.name, check.state, detail(&check.reason)));
    events.chain(checks).collect()
}

fn summary(task: &TaskStatus) -> Value {
    json!(TaskStatus { events: Vec::new(), checks: Vec::new(), ..task.clone() })
}

fn check_summary(task: &TaskStatus, check: &CheckStatus) -> Value {
    let mut summary = json!(check);
    summary["task"] = json!(task.name);
    summary
}

fn line(kind: &str, mut fields: Value, now: WallTime) -> Entry {
    (fields["type"], fields["time"]) = (json!(kind), json!(now));
    Entry::Line(Stream::Output, fields.to_string())
}

fn table(tasks: &[TaskStatus]) -> String {
    let mut rows = vec![["TASK", "OUTCOME", "EXIT", "RESTARTS", "MESSAGE"].map(String::from)];
    rows.extend(tasks.iter().map(|task| {
        let outcome = task.outcome.map_or("-".into(), |outcome| format!("{outcome:?}"));
        let code = task.exit_code.map_or("-".into(), |code| code.to_string());
        [task.name.clone(), outcome, code, task.restarts.to_string(), task.message.clone()]
    }));
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let padded = |row: &[String; 5]| {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}   ", width(column)));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(padded).collect()
}
