//! Watches the Allocation for directives that are addressed to this pod. The spec is never read.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use futures::TryStreamExt;
use kube::api::{Api, ObjectMeta};
use kube::runtime::{WatchStreamExt, watcher};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;

use super::Args;
use super::retry::{self, Advice};
use crate::base::clock;
use crate::protocol::{Directive, Plan, Settings};
use crate::supervisor::Event;

/// A watch that lasts this long has worked, and the pauses begin again from the shortest.
const SOUND_WATCH: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = crate::api::Allocation)]
struct Allocation {
    metadata: ObjectMeta,
    status: Option<Status>,
}

#[derive(Clone, Debug, Deserialize)]
struct Status {
    /// Of any shape, since a later controller may have written it.
    #[serde(default)]
    directive: Value,
}

pub struct Follower {
    args: Args,
    tell: UnboundedSender<Event>,
    /// What stands in for a part of an edit that this build cannot read.
    settings: BTreeMap<String, Settings>,
    ignored: Vec<String>,
}

impl Follower {
    pub fn new(args: Args, plan: &Plan, tell: UnboundedSender<Event>) -> Self {
        let settings = plan.tasks.iter().map(|task| (task.name.clone(), task.settings.clone())).collect();
        Self { args, tell, settings, ignored: Vec::new() }
    }

    pub async fn follow<F: Future<Output = anyhow::Result<kube::Client>>>(mut self, connect: impl Fn() -> F) {
        let (mut client, mut failures) = (None, 0u32);
        loop {
            let began_at = clock::moment();
            let result = async {
                let kept = match client.take() {
                    Some(kept) => kept,
                    None => retry::with_retry_after(connect().await?),
                };
                self.watch(client.insert(kept).clone()).await
            };
            let error = result.await.err().unwrap_or_else(|| anyhow::anyhow!("the watch ended"));
            if clock::moment().since(began_at) >= SOUND_WATCH {
                failures = 0;
            }
            // The first few are normal: a new grant takes a moment.
            if failures == 5 {
                tracing::warn!("cannot watch the Allocation, and will keep trying: {error:#}");
            }
            let advice = Advice::of(&error);
            client.take_if(|_| !advice.keep_connection);
            let pause = retry::jittered(Duration::from_millis(60 << failures.min(6)));
            tokio::time::sleep(pause.max(advice.wait())).await;
            failures = failures.saturating_add(1);
        }
    }

    async fn watch(&mut self, client: kube::Client) -> anyhow::Result<()> {
        let api: Api<Allocation> = Api::namespaced(client, &self.args.namespace);
        // A short timeout bounds how long a connection that has silently died can keep a directive from us.
        let config = watcher::Config::default().fields(&format!("metadata.name={}", self.args.allocation)).timeout(60);
        let mut allocations = pin!(watcher(api, config).applied_objects());
        while let Some(allocation) = allocations.try_next().await? {
            let Some(status) = allocation.status else { continue };
            let (directive, ignored) = Directive::read(&status.directive, &self.settings);
            if directive.pod_uid != self.args.pod_uid {
                continue;
            }
            if !ignored.is_empty() && ignored != self.ignored {
                tracing::warn!("this supervisor is too old for these parts of its directive: {}", ignored.join(", "));
            }
            self.ignored = ignored;
            self.settings.extend(directive.settings.clone());
            self.tell.send(Event::Directive(directive))?;
        }
        Ok(())
    }
}
