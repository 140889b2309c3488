//! Reads the logs of many containers, and prints their lines in time order.

use std::collections::BTreeMap;
use std::io;

use anyhow::{Error, Result};
use futures::StreamExt;
use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::ListParams;

use super::args::Args;
use super::container::{ContainerLog, epoch_of, tasks_of};
use super::line::{Cursor, Line, Origin};
use super::printer::{Prefix, Printer};
use super::source::Source;
use crate::api::{ALLOCATION_UID_LABEL, SUPERVISOR_CONTAINER};
use crate::cli::allocation::Allocation;
use crate::cli::cluster::Cluster;
use crate::cli::error::{Exit, explain};
use crate::cli::output::{self, Format};
use crate::cli::target::Target;
use crate::cli::tasks::by_stage;

const FLUSH_BYTES: usize = 32 * 1024;
/// How many Allocations' pods one request asks for. Their UIDs are in its URL.
const SOURCES_AT_ONCE: usize = 100;

/// The logs that could not be read, and why.
pub type Failures = BTreeMap<Origin, Error>;

/// Prints logs, and remembers how far it has got in each.
pub struct Reader<'a> {
    pub cluster: &'a Cluster,
    pub args: &'a Args,
    printer: Printer,
    unwritten: Vec<u8>,
    start: Cursor,
    cursors: BTreeMap<Origin, Cursor>,
    /// `--tail`, until it has been used.
    tail: Option<u32>,
    /// The latest epoch that each Allocation has had a line of.
    last_epochs: BTreeMap<String, u32>,
}

/// Tells of the failures, and fails if there are any.
pub fn report(failures: Failures) -> Result<()> {
    for (origin, error) in &failures {
        let Origin { allocation, task, .. } = origin;
        output::remark(&format!("error: cannot read the log of task {task} of {allocation}: {}", explain(error)));
    }
    if failures.is_empty() { Ok(()) } else { Err(Exit::Failed.into()) }
}

impl<'a> Reader<'a> {
    /// `allocations` are those that it begins with.
    pub fn new(
        cluster: &'a Cluster,
        args: &'a Args,
        allocations: &[&Allocation],
        format: Option<Format>,
    ) -> Result<Self> {
        let prefix = match (&args.target, args.task.len()) {
            (Target::Allocation(_) | Target::Cron(_), 1) => Prefix::Nothing,
            (Target::Allocation(_) | Target::Cron(_), _) => Prefix::Task,
            (Target::Set(_), 1) => Prefix::Replica,
            (Target::Set(_), _) => Prefix::ReplicaAndTask,
        };
        let widest = |allocation: &&Allocation| {
            let all = || by_stage(allocation).into_iter().map(|(_, task)| task.name).collect();
            let tasks = if args.task.is_empty() { all() } else { args.task.clone() };
            tasks.iter().filter_map(|task| Some(prefix.of(&allocation.name_any(), task)?.len())).max()
        };
        let (style, prefix_width) =
            (output::style_of(&io::stdout()), allocations.iter().filter_map(widest).max().unwrap_or(0));
        let since = args.since.map(|span| jiff::Timestamp::now().checked_sub(span.duration())).transpose()?;
        Ok(Self {
            cluster,
            args,
            printer: Printer { format, style, timestamps: args.timestamps, prefix, prefix_width },
            unwritten: Vec::new(),
            start: since.map(Cursor::before).unwrap_or_default(),
            cursors: BTreeMap::new(),
            tail: args.tail,
            last_epochs: BTreeMap::new(),
        })
    }

    pub async fn pods(&self, sources: &[Source]) -> Result<Vec<Pod>> {
        let mut pods = Vec::new();
        for sources in sources.chunks(SOURCES_AT_ONCE) {
            let uids: Vec<_> = sources.iter().map(|source| source.uid.as_str()).collect();
            let theirs = ListParams::default().labels(&format!("{ALLOCATION_UID_LABEL} in ({})", uids.join(",")));
            pods.extend(self.cluster.request(self.cluster.api::<Pod>().list(&theirs)).await?);
        }
        pods.sort_by_key(epoch_of);
        Ok(pods)
    }

    pub fn tasks(&self, pod: &Pod) -> Vec<String> {
        let mut tasks = tasks_of(pod);
        if !self.args.task.is_empty() {
            tasks.push(SUPERVISOR_CONTAINER.into());
            tasks.retain(|task| self.args.task.contains(task));
        }
        tasks
    }

    pub fn logs(&self, pod: &Pod) -> Vec<ContainerLog> {
        self.tasks(pod).iter().filter_map(|task| ContainerLog::of(pod, task)).collect()
    }

    pub fn cursor(&mut self, origin: &Origin) -> &mut Cursor {
        self.cursors.entry(origin.clone()).or_insert(self.start)
    }

    /// Prints what `logs` hold by now, holding one line of each at a time. One that fails does not stop the rest.
    pub async fn catch_up(&mut self, logs: &[ContainerLog]) -> Result<Failures> {
        let (cluster, tail) = (self.cluster, self.tail.take());
        // Even for a tail of none, the last line tells where to follow from.
        let open = |log: &ContainerLog| log.backlog(cluster, *self.cursor(&log.origin), tail.map(|lines| lines.max(1)));
        let mut streams: Vec<_> = logs.iter().map(open).collect();
        let mut heads = join_all(streams.iter_mut().map(StreamExt::next)).await;
        let mut failures = Failures::new();
        // The epochs of one Allocation have an order whatever the nodes' clocks say. Those of two replicas have none.
        let is_by_epoch = matches!(self.args.target, Target::Allocation(_));
        loop {
            // Errors have no time, and so come first.
            let place = |head: &Result<Line>, index: usize| {
                head.as_ref().ok().map(|line| (is_by_epoch.then_some(logs[index].origin.epoch), line.time))
            };
            let next = heads.iter().enumerate().filter_map(|(index, head)| Some((place(head.as_ref()?, index), index)));
            let Some((index, head)) = next.min().and_then(|(_, index)| Some((index, heads[index].take()?))) else {
                return self.flush().map(|()| failures);
            };
            let origin = &logs[index].origin;
            match head {
                Ok(line) => {
                    self.cursor(origin).advance(&line);
                    if tail != Some(0) {
                        self.print(origin, &line)?;
                    }
                    heads[index] = streams[index].next().await;
                }
                Err(error) => drop(failures.insert(origin.clone(), error)),
            }
        }
    }

    pub fn print(&mut self, origin: &Origin, line: &Line) -> Result<()> {
        let last = self.last_epochs.entry(origin.allocation.clone()).or_insert(origin.epoch);
        let is_new_pod = origin.epoch > *last;
        *last = origin.epoch.max(*last);
        if is_new_pod && self.printer.format.is_none() {
            self.flush()?;
            output::remark(&format!("--- epoch {}, pod {}", origin.epoch, origin.pod));
        }
        self.printer.write(&mut self.unwritten, origin, line)?;
        if self.unwritten.len() >= FLUSH_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        output::print(std::mem::take(&mut self.unwritten))
    }
}
