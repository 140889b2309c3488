//! `logs -f`: catches up with each container that appears or comes back, then streams it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use futures::stream::{self, LocalBoxStream, SelectAll, StreamExt};
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};

use super::container::{ContainerLog, belongs_to, epoch_of, has_every_log};
use super::line::{Line, Origin, Window};
use super::reader::{Reader, report};
use super::source::Source;
use crate::cli::cluster::code_of;
use crate::cli::error::explain;
use crate::cli::output;
use crate::cli::watch::{Update, Updates};

/// How long live lines are held, to be put in order.
const TURN: Duration = Duration::from_millis(100);
/// How often to look for containers, while some task has no stream.
const SEARCH_PERIOD: Duration = Duration::from_secs(1);

struct Follower<'a> {
    reader: Reader<'a>,
    /// The epoch to begin with, by the UID of each source that was there at the start. Any other is read whole.
    first_epochs: BTreeMap<String, u32>,
    /// The lines of every open log. None marks the end of one.
    streams: SelectAll<LocalBoxStream<'a, (Origin, Option<Line>)>>,
    open: BTreeSet<Origin>,
    /// Containers that had ended before they were read.
    exhausted: Vec<ContainerLog>,
    window: Window<Origin>,
    /// The sources whose tasks all have streams, by name, each as it then was.
    attached: BTreeMap<String, Source>,
    warning: String,
}

/// Follows the logs of `sources`, and of those that take their place, until `changes` ends.
pub async fn run(reader: Reader<'_>, mut sources: Vec<Source>, mut changes: Updates<Vec<Source>>) -> Result<()> {
    let mut follower = Follower {
        reader,
        first_epochs: sources.iter().map(|source| (source.uid.clone(), source.epoch)).collect(),
        streams: SelectAll::new(),
        open: BTreeSet::new(),
        exhausted: Vec::new(),
        window: Window::new(),
        attached: BTreeMap::new(),
        warning: String::new(),
    };
    let (mut turns, mut search_at) = (interval(TURN), Instant::now());
    turns.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            change = changes.next() => match change.transpose()? {
                Some(Update::Seen(latest)) => sources = latest,
                Some(Update::Disconnected(trouble)) => follower.warn(trouble),
                None => return follower.finish(&sources).await,
            },
            Some(item) = follower.streams.next() => follower.take(item),
            _ = turns.tick() => {
                follower.turn()?;
                let is_loose = |source: &&Source| follower.attached.get(&source.name) != Some(source);
                let loose: Vec<_> = sources.iter().filter(is_loose).cloned().collect();
                if !loose.is_empty() && Instant::now() >= search_at {
                    follower.attach(&loose).await?;
                    search_at = Instant::now() + SEARCH_PERIOD;
                }
            }
        }
    }
}

impl Follower<'_> {
    fn take(&mut self, (origin, line): (Origin, Option<Line>)) {
        let Some(line) = line else {
            self.open.remove(&origin);
            self.attached.remove(&origin.allocation);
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

    /// The containers of `sources` that have more to say, and the sources that have no container yet to start.
    async fn search(&mut self, sources: &[Source]) -> Result<(Vec<ContainerLog>, Vec<Source>)> {
        let (mut logs, mut whole) = (Vec::new(), Vec::new());
        let pods = self.reader.pods(sources).await?;
        for source in sources {
            let epochs = self.first_epochs.get(&source.uid).copied().unwrap_or(0)..=source.epoch;
            let own: Vec<_> =
                pods.iter().filter(|pod| belongs_to(pod, source) && epochs.contains(&epoch_of(pod))).collect();
            logs.extend(own.iter().flat_map(|pod| self.reader.logs(pod)));
            let is_whole = match own.iter().find(|pod| epoch_of(pod) == source.epoch) {
                Some(pod) => has_every_log(pod, &self.reader.tasks(pod), source),
                None => source.has_ended,
            };
            whole.extend(is_whole.then(|| source.clone()));
        }
        logs.retain(|log| !self.open.contains(&log.origin) && !self.exhausted.contains(log));
        if !logs.is_empty() {
            self.turn()?;
            self.turn()?;
        }
        Ok((logs, whole))
    }

    async fn attach(&mut self, sources: &[Source]) -> Result<()> {
        let (logs, mut whole) = match self.search(sources).await {
            Ok(found) => found,
            Err(error) => return self.tolerate(error),
        };
        let mut failures = self.reader.catch_up(&logs).await?;
        whole.retain(|source| failures.keys().all(|origin| origin.allocation != source.name));
        self.attached.extend(whole.into_iter().map(|source| (source.name.clone(), source)));
        for log in logs {
            let failure = failures.remove(&log.origin);
            let is_old =
                sources.iter().any(|source| source.name == log.origin.allocation && log.origin.epoch < source.epoch);
            // An old pod on a dead node must not hold up its successor's lines again and again.
            if is_old || (failure.is_none() && !log.is_running) {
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
    async fn finish(mut self, sources: &[Source]) -> Result<()> {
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
        let (logs, _) = self.search(sources).await?;
        let mut failures = self.reader.catch_up(&logs).await?;
        failures.retain(|_, error| !matches!(code_of(error), Some(400 | 404)));
        report(failures)
    }
}
