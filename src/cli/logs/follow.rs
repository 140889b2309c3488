//! `logs -f`: catches up with each container that appears or comes back, then streams it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use futures::stream::{self, LocalBoxStream, SelectAll, StreamExt};
use kube::ResourceExt;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};

use super::container::{ContainerLog, epoch_of};
use super::line::{Line, Origin, Window};
use super::reader::{Reader, report};
use crate::cli::allocation::Allocation;
use crate::cli::cluster::code_of;
use crate::cli::error::explain;
use crate::cli::output;
use crate::cli::tasks::{is_observed, status_of};
use crate::cli::watch::{self, Update};

/// How long live lines are held, to be put in order.
const TURN: Duration = Duration::from_millis(100);
/// How often to look for containers, while some task has no stream.
const SEARCH_PERIOD: Duration = Duration::from_secs(1);

struct Follower<'a> {
    reader: Reader<'a>,
    first_epoch: u32,
    /// The lines of every open log. None marks the end of one.
    streams: SelectAll<LocalBoxStream<'a, (Origin, Option<Line>)>>,
    open: BTreeSet<Origin>,
    /// Containers that had ended before they were read.
    exhausted: Vec<ContainerLog>,
    window: Window<Origin>,
    /// The epoch whose tasks all have streams.
    attached: Option<u32>,
    warning: String,
}

/// Follows the logs until the Allocation has ended or been deleted, or the chosen epoch has ended.
pub async fn run(reader: Reader<'_>, mut allocation: Allocation) -> Result<()> {
    let (only_epoch, status) = (reader.args.epoch, status_of(&allocation));
    let mut updates = watch::follow(reader.cluster, &allocation.name_any());
    let mut follower = Follower {
        reader,
        first_epoch: only_epoch.unwrap_or(status.epoch),
        streams: SelectAll::new(),
        open: BTreeSet::new(),
        exhausted: Vec::new(),
        window: Window::new(),
        attached: None,
        warning: String::new(),
    };
    let (mut turns, mut search_at) = (interval(TURN), Instant::now());
    turns.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut epoch = only_epoch.unwrap_or(status.epoch);
    while !is_over(&allocation, only_epoch) {
        tokio::select! {
            Some(update) = updates.next() => match update? {
                Update::Object(Some(latest)) if latest.uid() == allocation.uid() => {
                    allocation = *latest;
                    epoch = only_epoch.unwrap_or(status_of(&allocation).epoch);
                }
                Update::Object(_) => break,
                Update::Disconnected(trouble) => follower.warn(trouble),
            },
            Some(item) = follower.streams.next() => follower.take(item),
            _ = turns.tick() => {
                follower.turn()?;
                if follower.attached != Some(epoch) && Instant::now() >= search_at {
                    follower.attach(epoch).await?;
                    search_at = Instant::now() + SEARCH_PERIOD;
                }
            }
        }
    }
    follower.finish(epoch).await
}

fn is_over(allocation: &Allocation, only_epoch: Option<u32>) -> bool {
    let status = status_of(allocation);
    let has_ended = |epoch| status.epoch > epoch || (status.epoch == epoch && status.pod.iter().any(|pod| pod.ended));
    (status.phase.is_final() && is_observed(allocation)) || only_epoch.is_some_and(has_ended)
}

impl Follower<'_> {
    fn take(&mut self, (origin, line): (Origin, Option<Line>)) {
        let Some(line) = line else {
            self.open.remove(&origin);
            self.attached = None;
            return;
        };
        self.reader.cursor(&origin).advance(&line);
        self.window.push(origin, line);
    }

    fn turn(&mut self) -> Result<()> {
        self.window.turn().iter().try_for_each(|(origin, line)| self.reader.print(origin, line))?;
        self.reader.flush()
    }

    fn warn(&mut self, warning: String) {
        if warning != self.warning {
            output::remark(&format!("warning: {warning}; trying again"));
            self.warning = warning;
        }
    }

    /// Passes over an error, unless it is a lack of permission: nodes and API servers come back.
    fn tolerate(&mut self, error: anyhow::Error) -> Result<()> {
        match code_of(&error) {
            Some(403) => return Err(error),
            // The pod has just gone, or its container is between two lives.
            Some(400 | 404) => {}
            _ => self.warn(explain(&error)),
        }
        Ok(())
    }

    /// The containers up to `epoch` that have more to say, and whether that epoch has all of its own.
    async fn search(&mut self, epoch: u32) -> Result<(Vec<ContainerLog>, bool)> {
        let mut pods = self.reader.pods().await?;
        pods.retain(|pod| (self.first_epoch..=epoch).contains(&epoch_of(pod)));
        let mut logs: Vec<_> = pods.iter().flat_map(|pod| self.reader.logs(pod)).collect();
        let running = logs.iter().filter(|log| log.origin.epoch == epoch && log.is_running).count();
        let is_whole = pods.iter().any(|pod| epoch_of(pod) == epoch && self.reader.tasks(pod).len() == running);
        logs.retain(|log| !self.open.contains(&log.origin) && !self.exhausted.contains(log));
        if !logs.is_empty() {
            self.turn()?;
            self.turn()?;
        }
        Ok((logs, is_whole))
    }

    async fn attach(&mut self, epoch: u32) -> Result<()> {
        let (logs, is_whole) = match self.search(epoch).await {
            Ok(found) => found,
            Err(error) => return self.tolerate(error),
        };
        let mut failures = self.reader.catch_up(&logs).await?;
        self.attached = (is_whole && failures.is_empty()).then_some(epoch);
        for log in logs {
            let failure = failures.remove(&log.origin);
            // An old pod on a dead node must not hold up its successor's lines again and again.
            if log.origin.epoch < epoch || (failure.is_none() && !log.is_running) {
                self.exhausted.push(log);
            } else if failure.is_none() {
                self.stream(log);
            }
            if let Some(error) = failure {
                self.tolerate(error)?;
            }
        }
        Ok(())
    }

    fn stream(&mut self, log: ContainerLog) {
        let lines = log.follow(self.reader.cluster, *self.reader.cursor(&log.origin));
        // If the fault lasts, catching up will meet it again and report it.
        let lines = lines.map(Result::ok).take_while(|line| std::future::ready(line.is_some()));
        self.open.insert(log.origin.clone());
        self.streams.push(lines.chain(stream::iter([None])).map(move |line| (log.origin.clone(), line)).boxed_local());
    }

    /// Reads what the streams still hold, since a deleted pod has no log to ask for, and then whatever they missed.
    async fn finish(mut self, epoch: u32) -> Result<()> {
        let drain = async {
            while let Some(item) = self.streams.next().await {
                self.take(item);
            }
        };
        let _ = timeout(SEARCH_PERIOD, drain).await;
        self.streams.clear();
        self.open.clear();
        self.turn()?;
        self.turn()?;
        let (logs, _) = self.search(epoch).await?;
        let mut failures = self.reader.catch_up(&logs).await?;
        failures.retain(|_, error| !matches!(code_of(error), Some(400 | 404)));
        report(failures)
    }
}
