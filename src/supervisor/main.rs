//! `cadenza-supervisor`: the supervisor as it runs in a pod.

use std::fs::File;
use std::io::Write;
use std::net::IpAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};
use tracing::Level;

use super::api_client::{in_cluster, random_seed, watch_directives, write_lease};
use super::directive_reader::DirectiveReader;
use super::driver::{self, Config};
use super::lease_writer::LeaseWriter;
use super::machine::{Input, POD_PUBLISH_DELAY};
use super::readiness;
use crate::base::program::{LogFormat, block_on, exit_code, start_logging};
use crate::base::rest::Key;
use crate::protocol::{POD_ENDING_VARIABLE, Plan, PodEnding, Report, TERMINATION_LOG, encode_line, plan_variable};

/// Supervises the tasks of the pod that it runs in. The controller puts it there
#[derive(Parser)]
#[command(name = "cadenza-supervisor", version)]
struct Args {
    #[arg(long)]
    socket: PathBuf,
    #[arg(long)]
    state_dir: PathBuf,
    /// Keep this file in being while the pod is ready. Without it, answer HTTP on the listener that is stdin
    #[arg(long)]
    ready_file: Option<PathBuf>,
    #[arg(long, env = "CADENZA_ALLOCATION")]
    allocation: String,
    #[arg(long, env = "CADENZA_NAMESPACE")]
    namespace: String,
    /// The Lease has the same name
    #[arg(long, env = "CADENZA_POD_NAME")]
    pod_name: String,
    #[arg(long, env = "CADENZA_POD_UID")]
    pod_uid: String,
    #[arg(long, env = "CADENZA_POD_IP")]
    pod_ip: IpAddr,
    #[arg(long, env = "CADENZA_LEASE_UID")]
    lease_uid: String,
}

/// The entry point, which succeeds only once the pod is over. It is a program of its own, because its memory is mostly its code, and every pod has one.
pub fn main() -> ExitCode {
    let args = Args::parse();
    crate::base::net::use_built_in_resolver();
    start_logging(Level::INFO, LogFormat::Text);
    exit_code(block_on(supervise(args)))
}

async fn supervise(args: Args) -> anyhow::Result<()> {
    let mut sigterm = signal(SignalKind::terminate())?;
    let plan = read_plan().context("cannot read the plan in the environment")?;
    let (input_sender, inputs) = mpsc::unbounded_channel();
    let (report_sender, reports) = mpsc::unbounded_channel();
    let (ready_sender, ready) = watch::channel(false);

    let allocation = Key::new(args.namespace, args.allocation);
    let reader = DirectiveReader::new(&args.pod_uid, &plan);
    let writer = LeaseWriter::new(allocation.sibling(&args.pod_name), &args.lease_uid, plan.disconnect, random_seed());
    tokio::spawn(readiness::answer(args.ready_file, ready));
    tokio::spawn(watch_directives(allocation, reader, in_cluster(), input_sender.clone()));
    let writing = tokio::spawn(write_lease(writer, in_cluster(), reports, input_sender.clone()));
    tokio::spawn(async move {
        if std::env::var_os(POD_ENDING_VARIABLE).is_some() || sigterm.recv().await.is_some() {
            let _ = input_sender.send(Input::Shutdown);
        }
    });

    let mut last_report = Arc::<Report>::default();
    let publish = move |report: Report, wants_renewals| {
        log_events(&last_report, &report);
        if let Some(ending) = report.ending.as_ref().filter(|_| report.finished) {
            write_termination_message(ending);
        }
        ready_sender.send_replace(report.ready);
        last_report = Arc::new(report);
        let _ = report_sender.send((last_report.clone(), wants_renewals));
    };
    let Args { socket, state_dir, pod_ip: own_address, .. } = args;
    let config = Config { plan, socket, state_dir, own_address, publish_delay: POD_PUBLISH_DELAY };
    driver::run(config, inputs, publish).await?;
    // The channel of reports has closed, so the writer delivers the last one or gives up.
    let _ = writing.await;
    Ok(())
}

fn read_plan() -> serde_json::Result<Plan> {
    serde_json::from_str(&(0..).map_while(|part| std::env::var(plan_variable(part)).ok()).collect::<String>())
}

/// Leaves the pod's result where the kubelet finds it, in case no report gets through and no task's message has it.
fn write_termination_message(ending: &PodEnding) {
    if let Ok(mut log) = File::options().write(true).truncate(true).open(TERMINATION_LOG) {
        let _ = log.write_all(&encode_line(ending));
    }
}

/// Logs what is new in a report. The supervisor's log is the record that needs no API server.
fn log_events(old: &Report, new: &Report) {
    for (index, task) in new.tasks.iter().enumerate() {
        let seen = old.tasks.get(index).and_then(|task| task.events.last()).map_or(0, |event| event.number);
        for event in task.events.iter().filter(|event| event.number > seen) {
            tracing::info!(task = task.name, "{} {}", event.reason, event.message);
        }
    }
    if let Some(ending) = new.ending.as_ref().filter(|_| new.ending != old.ending) {
        tracing::info!(verdict = ?ending.outcome, "{}", ending.message);
    }
}
