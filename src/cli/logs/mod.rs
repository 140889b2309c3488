//! `logs`: the logs of an Allocation's tasks, merged by the kubelet's timestamps.

mod args;
mod container;
mod follow;
mod line;
mod printer;
mod reader;

use anyhow::{Result, bail};

pub use self::args::Args;
use self::container::{epoch_of, tasks_of};
use self::reader::{Reader, report};
use super::cluster::Cluster;
use super::output::{self, Format};
use super::tasks::{by_stage, is_observed, status_of};
use crate::api::SUPERVISOR_CONTAINER;

pub async fn run(cluster: &Cluster, args: &Args, format: Option<Format>) -> Result<()> {
    let allocation = cluster.allocation(&args.name).await?;
    let mut reader = Reader::new(cluster, args, &allocation, format)?;
    let (name, pods, latest) = (&args.name, reader.pods().await?, status_of(&allocation).epoch);
    let epoch = args.epoch.unwrap_or(latest);
    let pod = pods.iter().find(|pod| epoch_of(pod) == epoch);
    let tasks = pod.map_or_else(|| by_stage(&allocation).into_iter().map(|(_, task)| task.name).collect(), tasks_of);
    if let Some(unknown) = args.task.iter().find(|task| !tasks.contains(task) && *task != SUPERVISOR_CONTAINER) {
        bail!("{name} has no task {unknown}; its tasks are {}", tasks.join(", "));
    }
    let is_more_to_come = !status_of(&allocation).phase.is_final() && args.epoch.is_none_or(|epoch| epoch >= latest);
    if args.follow && (is_more_to_come || !is_observed(&allocation)) {
        return output::while_read(follow::run(reader, allocation)).await;
    }
    let logs = match pod.map(|pod| reader.logs(pod)) {
        Some(logs) if !logs.is_empty() => logs,
        None if epoch > latest => bail!("{name} has had no epoch {epoch}; its latest is {latest}"),
        None if epoch > 0 => {
            let kept: Vec<_> = pods.iter().map(|pod| epoch_of(pod).to_string()).collect();
            let kept = if kept.is_empty() { "none".into() } else { kept.join(", ") };
            bail!("the pod of epoch {epoch} is gone, and its logs with it; epochs that still have a pod: {kept}")
        }
        _ => bail!("{name} has no logs yet; `kubectl alloc status {name}` says why, and -f waits for them"),
    };
    report(reader.catch_up(&logs).await?)
}
