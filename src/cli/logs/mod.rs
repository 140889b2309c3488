//! `logs`: the logs of an Allocation's tasks, or of all the replicas of a set, merged by the kubelet's timestamps.

mod args;
mod changes;
mod container;
mod follow;
mod line;
mod printer;
mod reader;
mod source;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use kube::api::ListParams;

pub use self::args::Args;
use self::container::{belongs_to, epoch_of, tasks_of};
use self::reader::{Reader, report};
use self::source::{Members, Source};
use super::allocation::Allocation;
use super::cluster::Cluster;
use super::cron::Cron;
use super::error::Exit;
use super::output::{self, Format};
use super::set::Set;
use super::target::Target;
use super::tasks::{by_stage, is_observed, status_of, template_tasks};
use crate::api::SUPERVISOR_CONTAINER;
use crate::api::set::{proof_name, selector};

pub async fn run(cluster: &Cluster, args: &Args, format: Option<Format>) -> Result<()> {
    match &args.target {
        Target::Allocation(name) => of_allocation(cluster, name, args, format).await,
        Target::Set(name) => of_set(cluster, name, args, format).await,
        Target::Cron(name) => of_latest_run(cluster, name, args, format).await,
    }
}

async fn of_latest_run(cluster: &Cluster, name: &str, args: &Args, format: Option<Format>) -> Result<()> {
    let (cron, target) = (cluster.get::<Cron>(name).await?, &args.target);
    let Some(run) = cron.latest_run().and_then(|run| super::args::name(run).ok()) else {
        bail!("{target} has had no run yet; `kubectl alloc trigger {name}` asks for one");
    };
    if cluster.request(cluster.api::<Allocation>().get_metadata_opt(&run)).await?.is_none() {
        bail!("the latest run, {run}, is gone, and its logs with it; spec.history of {target} says how many are kept");
    }
    output::remark(&format!("The latest run is {run}."));
    of_allocation(cluster, &run, args, format).await
}

async fn of_allocation(cluster: &Cluster, name: &str, args: &Args, format: Option<Format>) -> Result<()> {
    let allocation = cluster.allocation(name).await?;
    let mut reader = Reader::new(cluster, args, &[&allocation], format)?;
    let sources = vec![Source::of(&allocation, args.epoch)];
    let (pods, latest, epoch) = (reader.pods(&sources).await?, status_of(&allocation).epoch, sources[0].epoch);
    let pod = pods.iter().find(|pod| epoch_of(pod) == epoch);
    require_tasks(args, &pod.map_or_else(|| task_names(&allocation).collect(), tasks_of))?;
    let is_more_to_come = !status_of(&allocation).phase.is_final() && args.epoch.is_none_or(|epoch| epoch >= latest);
    if args.follow && (is_more_to_come || !is_observed(&allocation)) {
        let changes = changes::of_allocation(cluster, allocation, args.epoch);
        return output::while_read(follow::run(reader, sources, changes)).await;
    }
    let logs = match pod.map(|pod| reader.logs(pod)) {
        Some(logs) if !logs.is_empty() => logs,
        None if epoch > latest => bail!("{name} has had no epoch {epoch}; its latest is {latest}"),
        None if epoch > 0 => {
            let kept: Vec<_> = pods.iter().map(|pod| epoch_of(pod).to_string()).collect();
            let kept = if kept.is_empty() { "none".into() } else { kept.join(", ") };
            bail!("the pod of epoch {epoch} is gone, and its logs with it; epochs that still have a pod: {kept}")
        }
        _ => bail!(no_logs_yet(&args.target)),
    };
    report(reader.catch_up(&logs).await?)
}

async fn of_set(cluster: &Cluster, name: &str, args: &Args, format: Option<Format>) -> Result<()> {
    if args.epoch.is_some() {
        output::remark(&format!("error: --epoch: each replica has epochs of its own; name one, such as {name}-0"));
        return Err(Exit::Invalid.into());
    }
    let mut members = read_members(cluster, name).await?;
    let mut tasks: BTreeSet<_> = template_tasks(&members.set.spec).map(String::from).collect();
    let wanted = members.wanted();
    tasks.extend(wanted.iter().flat_map(|allocation| task_names(allocation)));
    require_tasks(args, &Vec::from_iter(tasks))?;
    let logs_of = |it: &&Allocation| if args.task.is_empty() { task_names(it).count() } else { args.task.len() };
    let (count, most) = (wanted.iter().map(logs_of).sum::<usize>(), args.max_log_requests);
    ensure!(
        count <= most,
        "--max-log-requests: {} has {count} logs, and the limit is {most}; raise it, choose a --task, \
         or name one replica, such as {name}-0",
        args.target
    );
    let mut reader = Reader::new(cluster, args, &wanted, format)?;
    let sources = members.sources();
    if args.follow {
        return output::while_read(follow::run(reader, sources, changes::of_set(cluster, members))).await;
    }
    let mut pods = reader.pods(&sources).await?;
    pods.retain(|pod| sources.iter().any(|source| belongs_to(pod, source) && source.epoch == epoch_of(pod)));
    let logs: Vec<_> = pods.iter().flat_map(|pod| reader.logs(pod)).collect();
    ensure!(!logs.is_empty(), no_logs_yet(&args.target));
    report(reader.catch_up(&logs).await?)
}

async fn read_members(cluster: &Cluster, name: &str) -> Result<Members> {
    let set: Set = cluster.get(name).await?;
    let (api, labelled) = (cluster.api::<Allocation>(), ListParams::default().labels(&selector(name)));
    let proof = proof_name(name);
    let (replicas, proof) =
        tokio::try_join!(cluster.request(api.list(&labelled)), cluster.request(api.get_opt(&proof)))?;
    Ok(Members::new(set, replicas.into_iter().map(Arc::new).collect(), proof))
}

fn task_names(allocation: &Allocation) -> impl Iterator<Item = String> {
    by_stage(allocation).into_iter().map(|(_, task)| task.name)
}

/// Fails if `--task` names any but `tasks` and the supervisor.
fn require_tasks(args: &Args, tasks: &[String]) -> Result<()> {
    match args.task.iter().find(|task| !tasks.contains(task) && *task != SUPERVISOR_CONTAINER) {
        Some(unknown) => bail!("{} has no task {unknown}; its tasks are {}", args.target, tasks.join(", ")),
        None => Ok(()),
    }
}

fn no_logs_yet(target: &Target) -> String {
    format!("{target} has no logs yet; `kubectl alloc status {target}` says why, and -f waits for them")
}
