//! `logs`: the logs of an Allocation's tasks, merged by the kubelet's timestamps.

mod follow;
mod order;
mod printer;
mod source;

use std::collections::BTreeMap;
use std::io;

use anyhow::{Error, Result, bail};
use futures::StreamExt;
use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ListParams;

use self::order::{Cursor, Line};
use self::printer::Printer;
use self::source::{Origin, Source, epoch_of, tasks_of};
use super::allocation::Allocation;
use super::cluster::Cluster;
use super::output::{self, Format};
use super::tasks::{by_stage, status_of};
use super::{Exit, args, explain};
use crate::api::{ALLOCATION_UID_LABEL, SUPERVISOR_CONTAINER};
use crate::base::Millis;

const FLUSH_BYTES: usize = 32 * 1024;

#[derive(clap::Args)]
pub struct Args {
    /// The Allocation
    #[arg(value_parser = args::allocation_name)]
    name: String,
    /// Only this task; may be repeated. "cadenza" is the supervisor
    #[arg(long, short_alias = 'c', alias = "container", value_parser = args::name)]
    task: Vec<String>,
    /// Keep printing, across restarts and new pods, until the Allocation ends
    #[arg(short, long)]
    follow: bool,
    /// The pod of this epoch [default: the latest]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    epoch: Option<u32>,
    /// Begin with only the last N lines of each task
    #[arg(long, value_name = "N")]
    tail: Option<u32>,
    /// Only lines newer than this, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = args::duration)]
    since: Option<Millis>,
    /// Put the time before each line
    #[arg(long)]
    timestamps: bool,
}

type Failures = BTreeMap<Origin, Error>;

/// Prints logs, and remembers how far it has got in each.
struct Reader<'a> {
    cluster: &'a Cluster,
    args: &'a Args,
    selector: ListParams,
    printer: Printer,
    unwritten: Vec<u8>,
    start: Cursor,
    cursors: BTreeMap<Origin, Cursor>,
    /// `--tail`, until it has been used.
    tail: Option<u32>,
    last_epoch: Option<u32>,
}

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
    if args.follow && (is_more_to_come || !super::tasks::is_observed(&allocation)) {
        return output::while_read(follow::run(reader, allocation)).await;
    }
    let sources = match pod.map(|pod| reader.sources(pod)) {
        Some(sources) if !sources.is_empty() => sources,
        None if epoch > latest => bail!("{name} has had no epoch {epoch}; its latest is {latest}"),
        None if epoch > 0 => {
            let kept: Vec<_> = pods.iter().map(|pod| epoch_of(pod).to_string()).collect();
            let kept = if kept.is_empty() { "none".into() } else { kept.join(", ") };
            bail!("the pod of epoch {epoch} is gone, and its logs with it; epochs that still have a pod: {kept}")
        }
        _ => bail!("{name} has no logs yet; `kubectl alloc status {name}` says why, and -f waits for them"),
    };
    report(reader.catch_up(&sources).await?)
}

fn report(failures: Failures) -> Result<()> {
    for (origin, error) in &failures {
        output::remark(&format!("error: cannot read the log of task {}: {}", origin.task, explain(error)));
    }
    if failures.is_empty() { Ok(()) } else { Err(Exit::Failed.into()) }
}

impl<'a> Reader<'a> {
    fn new(cluster: &'a Cluster, args: &'a Args, allocation: &Allocation, format: Option<Format>) -> Result<Self> {
        let widest = args.task.iter().map(String::len).max();
        let widest = widest.or_else(|| by_stage(allocation).iter().map(|(_, task)| task.name.len()).max());
        let (style, prefix_width) = (output::style_of(&io::stdout()), widest.filter(|_| args.task.len() != 1));
        let since = args.since.map(|span| jiff::Timestamp::now().checked_sub(span.duration())).transpose()?;
        let label = format!("{ALLOCATION_UID_LABEL}={}", allocation.uid().unwrap_or_default());
        Ok(Self {
            cluster,
            args,
            selector: ListParams::default().labels(&label),
            printer: Printer { format, style, timestamps: args.timestamps, prefix_width },
            unwritten: Vec::new(),
            start: since.map(Cursor::before).unwrap_or_default(),
            cursors: BTreeMap::new(),
            tail: args.tail,
            last_epoch: None,
        })
    }

    async fn pods(&self) -> Result<Vec<Pod>> {
        let mut pods = self.cluster.ask(self.cluster.api::<Pod>().list(&self.selector)).await?.items;
        pods.sort_by_key(epoch_of);
        Ok(pods)
    }

    fn tasks(&self, pod: &Pod) -> Vec<String> {
        let mut tasks = tasks_of(pod);
        if !self.args.task.is_empty() {
            tasks.push(SUPERVISOR_CONTAINER.into());
            tasks.retain(|task| self.args.task.contains(task));
        }
        tasks
    }

    fn sources(&self, pod: &Pod) -> Vec<Source> {
        self.tasks(pod).iter().filter_map(|task| Source::of(pod, task)).collect()
    }

    fn cursor(&mut self, origin: &Origin) -> &mut Cursor {
        self.cursors.entry(origin.clone()).or_insert(self.start)
    }

    /// Prints what `sources` hold by now, holding one line of each at a time. One that fails does not stop the rest.
    async fn catch_up(&mut self, sources: &[Source]) -> Result<Failures> {
        let (cluster, tail) = (self.cluster, self.tail.take());
        // Even for a tail of none, the last line tells where to follow from.
        let open = |it: &Source| it.backlog(cluster, *self.cursor(&it.origin), tail.map(|lines| lines.max(1)));
        let mut logs: Vec<_> = sources.iter().map(open).collect();
        let mut heads = join_all(logs.iter_mut().map(StreamExt::next)).await;
        let mut failures = Failures::new();
        loop {
            // Errors have no time, and so come first.
            let place =
                |head: &Result<Line>, index: usize| head.as_ref().ok().map(|it| (sources[index].origin.epoch, it.time));
            let next = heads.iter().enumerate().filter_map(|(index, head)| Some((place(head.as_ref()?, index), index)));
            let Some((index, head)) = next.min().and_then(|(_, index)| Some((index, heads[index].take()?))) else {
                return self.flush().map(|()| failures);
            };
            let origin = &sources[index].origin;
            match head {
                Ok(line) => {
                    self.cursor(origin).advance(&line);
                    if tail != Some(0) {
                        self.print(origin, &line)?;
                    }
                    heads[index] = logs[index].next().await;
                }
                Err(error) => drop(failures.insert(origin.clone(), error)),
            }
        }
    }

    fn print(&mut self, origin: &Origin, line: &Line) -> Result<()> {
        if self.last_epoch.is_some_and(|last| origin.epoch > last) && self.printer.format.is_none() {
            self.flush()?;
            output::remark(&format!("--- epoch {}, pod {}", origin.epoch, origin.pod));
        }
        self.last_epoch = self.last_epoch.max(Some(origin.epoch));
        self.printer.write(&mut self.unwritten, origin, line)?;
        if self.unwritten.len() >= FLUSH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        output::print(std::mem::take(&mut self.unwritten))
    }
}
