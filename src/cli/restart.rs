//! `restart`: writes a request into the restart annotation.

use anyhow::Result;
use serde_json::json;

use super::args;
use super::cluster::Cluster;
use super::output::Format;
use super::patch::{self, Goals};
use super::wait::Goal;
use crate::api::{RESTART_ANNOTATION, RestartAnnotation, RestartScope};

#[derive(clap::Args)]
pub struct Args {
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
    common: patch::Args,
}

pub async fn run(cluster: &Cluster, args: &Args, format: Option<Format>) -> Result<()> {
    let scope = match &args.task {
        Some(task) => RestartScope::Task(task.clone()),
        None if args.all_tasks => RestartScope::AllTasks,
        None if args.new_pod => RestartScope::NewPod,
        None => RestartScope::RunningTasks,
    };
    let request = RestartAnnotation { id: patch::request_id(), scope };
    let patch = json!({"metadata": {"annotations": {RESTART_ANNOTATION: request.to_string()}}});
    patch::send(
        cluster,
        &args.common,
        patch,
        Goals { acknowledgement: Goal::RestartAccepted(request.id), effect: Goal::Usual },
        format,
    )
    .await
}
