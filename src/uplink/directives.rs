//! Watches the Allocation for directives that are addressed to this pod. The spec is never read.

use std::pin::pin;
use std::time::Duration;

use futures::TryStreamExt;
use kube::api::{Api, ObjectMeta};
use kube::runtime::{WatchStreamExt, watcher};
use serde::Deserialize;
use tokio::sync::mpsc::UnboundedSender;

use super::Args;
use crate::supervisor::Event;
use crate::wire::Directive;

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = crate::api::Allocation)]
struct Allocation {
    metadata: ObjectMeta,
    status: Option<Status>,
}

#[derive(Clone, Debug, Deserialize)]
struct Status {
    directive: Option<Directive>,
}

pub async fn follow(args: Args, tell: UnboundedSender<Event>) {
    let mut failures = 0;
    loop {
        if let Err(error) = watch(&args, &tell, &mut failures).await {
            // The first few are normal: a new grant takes a moment.
            if failures == 5 {
                tracing::warn!("cannot watch the Allocation, and will keep trying: {error:#}");
            }
        }
        tokio::time::sleep(Duration::from_millis(50 << failures.min(6))).await;
        failures += 1;
    }
}

async fn watch(args: &Args, tell: &UnboundedSender<Event>, failures: &mut u64) -> anyhow::Result<()> {
    let api: Api<Allocation> = Api::namespaced(super::connect().await?, &args.namespace);
    // A short timeout bounds how long a connection that has silently died can keep a directive from us.
    let config = watcher::Config::default().fields(&format!("metadata.name={}", args.allocation)).timeout(60);
    let mut allocations = pin!(watcher(api, config).applied_objects());
    while let Some(allocation) = allocations.try_next().await? {
        *failures = 0;
        if let Some(directive) = allocation.status.and_then(|it| it.directive).filter(|it| it.pod_uid == args.pod_uid) {
            tell.send(Event::Directive(directive))?;
        }
    }
    Ok(())
}
