//! `cadenza-supervisor`: the supervisor as it runs in a pod.
//!
//! It reads its own Allocation for directives, writes only its own Lease, and answers the kubelet's readiness
//! probe. Tasks never wait for any of that, except for a first heartbeat or a gate.

mod directives;
mod lease;
mod readiness;
mod retry;
#[cfg(test)]
mod tests;

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};

use crate::base::Millis;
use crate::protocol::{Plan, Report, plan_variable};
use crate::supervisor::{self, Event, Uplink};

/// How long a supervisor that is leaving tries to deliver its last report.
const LAST_REPORT_WAIT: Duration = Duration::from_secs(5);

/// Supervises the tasks of the pod that it runs in. The controller puts it there
#[derive(clap::Parser, Clone)]
#[command(name = "cadenza-supervisor", version)]
pub struct Args {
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

/// The latest that the supervisor has published.
#[derive(Default, PartialEq)]
struct Bulletin {
    report: Report,
    wants_renewals: bool,
}

impl Uplink for watch::Sender<Bulletin> {
    /// One task's end and the next one's start then share a write, and the log takes no processor from the start.
    const DELAY: Millis = Millis(5);

    fn publish(&mut self, report: Report, wants_renewals: bool) {
        log_events(&self.borrow().report, &report);
        let bulletin = Bulletin { report, wants_renewals };
        if *self.borrow() != bulletin {
            self.send_replace(bulletin);
        }
    }
}

pub async fn main(args: Args) -> anyhow::Result<()> {
    let mut sigterm = signal(SignalKind::terminate())?;
    let plan = read_plan().context("cannot read the plan in the environment")?;
    let (tell, events) = mpsc::unbounded_channel();
    let (mut uplink, bulletins) = watch::channel(Bulletin::default());

    tokio::spawn(readiness::answer(args.ready_file.clone(), bulletins.clone()));
    tokio::spawn(directives::Follower::new(args.clone(), &plan, tell.clone()).follow(connect));
    let writer = tokio::spawn(lease::keep(args.clone(), connect, plan.disconnect, bulletins, tell.clone()));
    tokio::spawn(async move { sigterm.recv().await.and_then(|()| tell.send(Event::Shutdown).ok()) });

    let config = supervisor::Config { plan, socket: args.socket, state_dir: args.state_dir, own_address: args.pod_ip };
    supervisor::run(config, &mut uplink, events).await?;
    drop(uplink);
    let _ = tokio::time::timeout(LAST_REPORT_WAIT, writer).await;
    Ok(())
}

fn read_plan() -> serde_json::Result<Plan> {
    serde_json::from_str(&(0..).map_while(|part| std::env::var(plan_variable(part)).ok()).collect::<String>())
}

/// A client with connections of its own, and no retries behind our back.
async fn connect() -> anyhow::Result<kube::Client> {
    let mut config = kube::Config::infer().await?;
    config.default_retry = false;
    Ok(config.try_into()?)
}

/// The supervisor's log is the record that needs no API server.
fn log_events(old: &Report, new: &Report) {
    for (index, task) in new.tasks.iter().enumerate() {
        let seen = old.tasks.get(index).and_then(|task| task.events.last()).map_or(0, |event| event.number);
        for event in task.events.iter().filter(|event| event.number > seen) {
            tracing::info!(task = task.name, "{} {}", event.reason, event.message);
        }
    }
    if let Some(ending) = new.ending.as_ref().filter(|_| new.ending != old.ending) {
        tracing::info!(verdict = ?ending.verdict, "{}", ending.message);
    }
}
