//! Stands in for the controller and the kubelet: it starts the shims, and turns signals into directives.

use std::net::Ipv4Addr;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use tempfile::TempDir;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::args::Args;
use super::formatter::{self, Format, Formatter};
use super::prepare::{self, LocalPod};
use super::printer::{Printer, print_error};
use super::shims::Shims;
use super::signals::{Interrupt, Signals};
use crate::api::Phase;
use crate::base::Millis;
use crate::protocol::{Directive, PodEnding, PodOutcome, Report, TaskOutcome, TaskReason, TaskState, TaskStatus};
use crate::supervisor::{self, Config, Input};

const EXIT_FAILED: u8 = 1;
const EXIT_REFUSED: u8 = 2;
const EXIT_KILLED: u8 = 130;

pub fn main(args: Args) -> ExitCode {
    let pod = match prepare::local_pod(&args) {
        Ok(pod) => pod,
        Err(findings) => {
            findings.iter().for_each(|finding| print_error(format_args!("error: {finding}")));
            return EXIT_REFUSED.into();
        }
    };
    pod.warnings.iter().for_each(|finding| print_error(format_args!("warning: {finding}")));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let code = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let code = runtime.block_on(run(pod, args.output));
        runtime.shutdown_background();
        code
    });
    code.unwrap_or_else(|error| {
        print_error(format_args!("error: {error:#}"));
        EXIT_FAILED
    })
    .into()
}

struct Runner {
    signals: Signals,
    shims: Shims,
    printer: Printer,
    directive: Directive,
    report: Report,
}

async fn run(pod: LocalPod, format: Format) -> anyhow::Result<u8> {
    let folder = private_folder()?;
    let socket = folder.path().join("socket");
    let waiting = pod.plan.tasks.iter().map(|task| TaskStatus { name: task.name.clone(), ..TaskStatus::default() });
    let mut runner = Runner {
        signals: Signals::listen()?,
        shims: Shims::find()?,
        printer: Printer::start(Formatter::new(&pod.name, &pod.plan, format))?,
        directive: Directive::default(),
        report: Report { tasks: waiting.collect(), ..Report::default() },
    };
    let mut was_killed = false;
    if pod.is_stopped {
        runner.report = final_report(runner.report, "spec.stop is true, so nothing was started");
    } else {
        let config = Config {
            plan: pod.plan.clone(),
            socket: socket.clone(),
            state_dir: folder.path().into(),
            own_address: Ipv4Addr::LOCALHOST.into(),
            // Every change of state is printed.
            publish_delay: Millis(0),
        };
        let ((publish, reports), (input_sender, inputs)) = (unbounded_channel(), unbounded_channel());
        let supervising = supervisor::run(config, inputs, |report, _| drop(publish.send(report)));
        tokio::select! {
            // The supervisor goes first, so that it listens before any shim starts.
            biased;
            Err(error) = supervising => return Err(error),
            () = runner.drive(&pod, &socket, reports, input_sender) => {}
        }
        // Shims kill their tasks when the supervisor has gone.
        runner.shims.end(Duration::from_secs(2)).await;
        was_killed = !runner.report.finished;
        if was_killed {
            runner.report = final_report(runner.report, "the tasks were killed at once");
        }
    }
    let phase = if runner.directive.stop {
        formatter::phase_after_stop(&runner.report)
    } else {
        formatter::phase(&runner.report)
    };
    let timeout = if was_killed { Duration::from_secs(2) } else { Duration::MAX };
    tokio::select! {
        _ = tokio::time::timeout(timeout, runner.printer.finish(runner.report, phase)) => {}
        _ = async { while runner.signals.next().await != Interrupt::Kill {} } => {}
    }
    Ok(match phase {
        _ if was_killed => EXIT_KILLED,
        Phase::Complete | Phase::Stopped => 0,
        _ => EXIT_FAILED,
    })
}

impl Runner {
    /// Starts the shims, and returns once all tasks have ended and all shims have left, or the user will wait no longer.
    async fn drive(
        &mut self,
        pod: &LocalPod,
        socket: &Path,
        mut reports: UnboundedReceiver<Report>,
        inputs: UnboundedSender<Input>,
    ) {
        for process in &pod.processes {
            match self.shims.start(process, socket) {
                Ok(pipes) => self.printer.follow(&process.task, pipes),
                Err(error) => {
                    self.directive.dead_containers.insert(process.task.clone(), format!("cannot be started: {error}"));
                }
            }
        }
        let mut sent = Directive::default();
        while !(self.report.finished && self.shims.is_empty()) {
            if self.directive != sent {
                sent = self.directive.clone();
                let _ = inputs.send(Input::Directive(sent.clone()));
            }
            tokio::select! {
                Some(report) = reports.recv() => {
                    self.printer.report(report.clone());
                    self.report = report;
                }
                interrupt = self.signals.next() => match interrupt {
                    Interrupt::Kill => return,
                    Interrupt::Stop if self.directive.stop => {}
                    Interrupt::Stop => {
                        self.directive.stop = true;
                        self.printer.notice("stopping in order; press Ctrl-C again to kill at once");
                    }
                },
                () = self.printer.broken(), if !self.directive.stop => self.directive.stop = true,
                (task, how) = self.shims.next_exit() => drop(self.directive.dead_containers.insert(task, how)),
            }
        }
    }
}

/// The final report of a pod that the supervisor did not see to its end.
fn final_report(mut report: Report, message: &str) -> Report {
    for task in report.tasks.iter_mut().filter(|task| task.outcome.is_none()) {
        task.outcome = Some(if task.started_at.is_some() { TaskOutcome::Killed } else { TaskOutcome::Skipped });
        (task.state, task.reason, task.message) = (TaskState::Terminated, TaskReason::Unset, String::new());
        task.checks.clear();
    }
    Report {
        ready: false,
        finished: true,
        ending: Some(PodEnding { outcome: PodOutcome::Stopped, message: message.into() }),
        ..report
    }
}

/// A folder for the socket and the state. It is the user's alone, since whoever can connect can speak for a task.
fn private_folder() -> anyhow::Result<TempDir> {
    // A socket's whole path has room for 107 bytes, and shims may start in other folders.
    let parent = Some(std::env::temp_dir()).filter(|path| path.is_absolute() && path.as_os_str().len() < 80);
    let parent = parent.unwrap_or_else(|| "/tmp".into());
    let folder =
        tempfile::Builder::new().prefix("cadenza-").permissions(PermissionsExt::from_mode(0o700)).tempdir_in(&parent);
    folder.with_context(|| format!("cannot make a folder in {}; set TMPDIR to a place for one", parent.display()))
}
