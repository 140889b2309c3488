//! `restart`, `stop` and `start`: each makes one patch, and waits for it to be acknowledged.

use anyhow::{Result, bail};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::allocation::Allocation;
use super::args;
use super::cluster::Cluster;
use super::output::Format;
use super::tasks::{is_observed, status_of};
use super::wait::{self, Goal, Subject};
use crate::api::{RESTART_ANNOTATION, RestartAnnotation, RestartScope};
use crate::base::Millis;

const ACKNOWLEDGEMENT_WAIT: Millis = Millis::seconds(60);

#[derive(clap::Args)]
#[group(id = "control")]
pub struct Args {
    /// The Allocation
    #[arg(value_parser = args::allocation_name)]
    name: String,
    /// Go on to wait until it has stopped, or is ready or complete
    #[arg(long)]
    wait: bool,
    /// When to give up waiting; the request stands [default: 1m for the acknowledgement]
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    timeout: Option<Millis>,
}

#[derive(clap::Args)]
pub struct RestartArgs {
    /// Only this task
    #[arg(long, value_parser = args::name, conflicts_with_all = ["all_tasks", "new_pod"])]
    task: Option<String>,
    /// Every task in order, finished hooks too
    #[arg(long, conflicts_with = "new_pod")]
    all_tasks: bool,
    /// Stop the pod in order and make another; this also runs a finished Allocation anew
    #[arg(long)]
    new_pod: bool,
    #[command(flatten)]
    common: Args,
}

pub async fn restart(cluster: &Cluster, args: &RestartArgs, format: Option<Format>) -> Result<()> {
    let scope = match &args.task {
        Some(task) => RestartScope::Task(task.clone()),
        None if args.all_tasks => RestartScope::AllTasks,
        None if args.new_pod => RestartScope::NewPod,
        None => RestartScope::RunningTasks,
    };
    let request = RestartAnnotation { id: format!("{:.6}", jiff::Timestamp::now()), scope };
    let patch = json!({"metadata": {"annotations": {RESTART_ANNOTATION: request.to_string()}}});
    ask(cluster, &args.common, patch, [Goal::RestartAccepted(request.id), Goal::Usual], format).await
}

pub async fn stop(cluster: &Cluster, args: &Args, format: Option<Format>) -> Result<()> {
    ask(cluster, args, json!({"spec": {"stop": true}}), [Goal::StopSeen(true), Goal::Stopped], format).await
}

pub async fn start(cluster: &Cluster, args: &Args, format: Option<Format>) -> Result<()> {
    let allocation = cluster.allocation(&args.name).await?;
    let (name, phase) = (&args.name, status_of(&allocation).phase);
    if allocation.spec["stop"] != true && phase.is_final() && is_observed(&allocation) {
        bail!("{name} is {phase:?}, not stopped; to run it anew: kubectl alloc restart {name} --new-pod");
    }
    // Removed and not set to false, so that we own no field which a later server-side apply would have to take.
    ask(cluster, args, json!({"spec": {"stop": null}}), [Goal::StopSeen(false), Goal::Usual], format).await
}

async fn ask(cluster: &Cluster, args: &Args, patch: Value, goals: [Goal; 2], format: Option<Format>) -> Result<()> {
    let ([acknowledgement, effect], began) = (goals, Instant::now());
    let options = PatchParams { field_manager: Some("kubectl-alloc".into()), ..PatchParams::default() };
    let patched: Allocation = cluster.ask(cluster.api().patch(&args.name, &options, &Patch::Merge(patch))).await?;
    let subject = |goal| vec![Subject::new(&args.name, patched.metadata.uid.clone(), goal)];
    wait::until(cluster, subject(acknowledgement), args.timeout.unwrap_or(ACKNOWLEDGEMENT_WAIT), format).await?;
    if !args.wait {
        return Ok(());
    }
    let left = args.timeout.filter(|limit| limit.0 > 0).map(|limit| limit.duration().saturating_sub(began.elapsed()));
    wait::until(cluster, subject(effect), left.map_or(Millis(0), |left| Millis::from(left).max(Millis(1))), format)
        .await
}
