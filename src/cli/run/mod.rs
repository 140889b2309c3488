//! `cadenza run`: an Allocation as local processes, through the same supervisor and shim as in a pod.
//!
//! The supervisor runs on this thread, and each task gets a `cadenza-shim` child. All output goes through a thread of
//! its own, so that a reader that stalls cannot hold up a stop.

mod lines;
mod narrator;
mod prepare;
mod printer;
mod shims;
mod signals;

use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use tempfile::TempDir;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use self::narrator::{Format, Narrator};
use self::prepare::Job;
use self::printer::Printer;
use self::shims::Shims;
use self::signals::{Demand, Signals};
use crate::api::Phase;
use crate::base::{Millis, escaped};
use crate::protocol::{Directive, PodEnding, PodOutcome, Report, TaskOutcome, TaskReason, TaskState, TaskStatus};
use crate::supervisor::{self, Config, Input};

const EXIT_FAILED: u8 = 1;
const EXIT_REFUSED: u8 = 2;
const EXIT_KILLED: u8 = 130;

#[derive(Debug, clap::Args)]
#[command(after_help = "Ctrl-C stops the tasks in order, and a second one kills them at once.\n\
                        Exit codes: 0 Complete or Stopped, 1 Failed, 2 the file is refused, 130 killed.")]
pub struct Args {
    /// A manifest with an Allocation, or - for standard input
    file: PathBuf,
    /// Which Allocation to run, if the file has several
    #[arg(long)]
    name: Option<String>,
    /// Run a manifest that has waitFor as if every gate were open
    #[arg(long)]
    skip_gates: bool,
    /// What to print on standard output
    #[arg(short, long, value_enum, default_value_t, value_name = "FORMAT")]
    output: Format,
}

pub fn main(args: Args) -> ExitCode {
    let job = match prepare::job(&args) {
        Ok(job) => job,
        Err(findings) => {
            findings.iter().for_each(|finding| complain(format_args!("error: {finding}")));
            return EXIT_REFUSED.into();
        }
    };
    job.warnings.iter().for_each(|finding| complain(format_args!("warning: {finding}")));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let code = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let code = runtime.block_on(run(job, args.output));
        runtime.shutdown_background();
        code
    });
    code.unwrap_or_else(|error| {
        complain(format_args!("error: {error:#}"));
        EXIT_FAILED
    })
    .into()
}

/// Unlike `eprintln!`, this survives a closed stream.
fn complain(message: std::fmt::Arguments) {
    let _ = io::stderr().write_all(escaped(&format!("{message}\n")).as_bytes());
}

/// What stands in for the controller and the kubelet.
struct Driver {
    signals: Signals,
    shims: Shims,
    printer: Printer,
    directive: Directive,
    report: Report,
}

async fn run(job: Job, format: Format) -> anyhow::Result<u8> {
    let folder = private_folder()?;
    let socket = folder.path().join("socket");
    let waiting = job.plan.tasks.iter().map(|task| TaskStatus { name: task.name.clone(), ..TaskStatus::default() });
    let mut driver = Driver {
        signals: Signals::listen()?,
        shims: Shims::find()?,
        printer: Printer::start(Narrator::new(&job.name, &job.plan, format))?,
        directive: Directive::default(),
        report: Report { tasks: waiting.collect(), ..Report::default() },
    };
    let mut was_killed = false;
    if job.is_stopped {
        driver.report = cut_short(driver.report, "spec.stop is true, so nothing was started");
    } else {
        let config = Config {
            plan: job.plan.clone(),
            socket: socket.clone(),
            state_dir: folder.path().into(),
            own_address: Ipv4Addr::LOCALHOST.into(),
            // Every change of state is printed.
            publish_delay: Millis(0),
        };
        let ((publish, reports), (events, inbox)) = (unbounded_channel(), unbounded_channel());
        tokio::select! {
            // The supervisor goes first, so that it listens before any shim starts.
            biased;
            result = supervisor::run(config, inbox, |report, _| drop(publish.send(report))) => result?,
            () = driver.drive(&job, &socket, reports, events) => {}
        }
        // Shims kill their tasks when the supervisor has gone.
        driver.shims.end(Duration::from_secs(2)).await;
        was_killed = !driver.report.finished;
        if was_killed {
            driver.report = cut_short(driver.report, "the tasks were killed at once");
        }
    }
    let phase = narrator::phase(&driver.report, driver.directive.stop);
    let patience = if was_killed { Duration::from_secs(2) } else { Duration::MAX };
    tokio::select! {
        _ = tokio::time::timeout(patience, driver.printer.finish(driver.report, phase)) => {}
        _ = async { while driver.signals.next().await != Demand::Kill {} } => {}
    }
    Ok(match phase {
        _ if was_killed => EXIT_KILLED,
        Phase::Complete | Phase::Stopped => 0,
        _ => EXIT_FAILED,
    })
}

impl Driver {
    /// Returns once every task has ended and every shim has left, or when the user will wait no longer.
    async fn drive(
        &mut self,
        job: &Job,
        socket: &Path,
        mut reports: UnboundedReceiver<Report>,
        events: UnboundedSender<Input>,
    ) {
        for process in &job.processes {
            match self.shims.start(process, socket) {
                Ok(pipes) => self.printer.follow(&process.task, pipes),
                Err(error) => drop(
                    self.directive.dead_containers.insert(process.task.clone(), format!("cannot be started: {error}")),
                ),
            }
        }
        let mut sent = Directive::default();
        while !(self.report.finished && self.shims.is_empty()) {
            if self.directive != sent {
                sent = self.directive.clone();
                let _ = events.send(Input::Directive(sent.clone()));
            }
            tokio::select! {
                Some(report) = reports.recv() => {
                    self.printer.narrate(report.clone());
                    self.report = report;
                }
                demand = self.signals.next() => match demand {
                    Demand::Kill => return,
                    Demand::Stop if self.directive.stop => {}
                    Demand::Stop => {
                        self.directive.stop = true;
                        self.printer.remark("stopping in order; press Ctrl-C again to kill at once");
                    }
                },
                () = self.printer.broken(), if !self.directive.stop => self.directive.stop = true,
                (task, how) = self.shims.next_exit() => drop(self.directive.dead_containers.insert(task, how)),
            }
        }
    }
}

/// The last word on a run that the supervisor did not see to its end.
fn cut_short(mut report: Report, message: &str) -> Report {
    for task in report.tasks.iter_mut().filter(|task| task.outcome.is_none()) {
        task.outcome = Some(if task.started_at.is_some() { TaskOutcome::Killed } else { TaskOutcome::Skipped });
        (task.state, task.reason, task.message) = (TaskState::Terminated, TaskReason::Unset, String::new());
        task.checks.clear();
    }
    Report {
        ready: false,
        finished: true,
        ending: Some(PodEnding { verdict: PodOutcome::Stopped, message: message.into() }),
        ..report
    }
}

/// Whoever can reach the socket can speak for a task, so the folder is the user's alone.
fn private_folder() -> anyhow::Result<TempDir> {
    // A socket's whole path has room for 107 bytes, and shims may start in other folders.
    let parent = Some(std::env::temp_dir()).filter(|path| path.is_absolute() && path.as_os_str().len() < 80);
    let parent = parent.unwrap_or_else(|| "/tmp".into());
    let folder =
        tempfile::Builder::new().prefix("cadenza-").permissions(PermissionsExt::from_mode(0o700)).tempdir_in(&parent);
    folder.with_context(|| format!("cannot make a folder in {}; set TMPDIR to a place for one", parent.display()))
}
