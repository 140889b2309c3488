//! `cadenza controller`: builds pods, opens gates, declares loss, and is the only writer of `status`.
//!
//! ```text
//! feed ───► cache ──► queue ──► reconcile ──► decide (pure) ──► apply ──► API server
//!             ▲                   │  ▲                            │
//!             │          gates, images                            │
//!             └───────────────── every answer ◄───────────────────┘
//! ```

mod absences;
pub mod allocation;
mod apply;
mod args;
mod cache;
mod gates;
mod grants;
mod images;
mod leader;
mod metrics;
mod orphans;
mod queue;
mod reconcile;
mod recorder;
mod request;
mod runtime;
mod scope;
mod server;
mod status_writer;
#[cfg(test)]
mod tests;
mod watch;

/// What the simulation and the fuzzer run.
#[cfg(any(test, fuzzing))]
pub mod pure {
    pub use super::allocation::view::*;
    #[cfg(test)]
    pub use super::{absences::*, allocation::decide::*, cache::*};
}

use std::sync::Arc;

use anyhow::Context as _;
use k8s_openapi::api::core::v1::{Namespace, Node};
use kube::api::{Api, ApiResource, DynamicObject};
use kube::{Client, Resource};
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;

use self::allocation::{decide, view};
pub use self::args::Args;
use self::cache::Cache;
use self::feed::{Feed, Health};
use self::gates::Gates;
use self::grants::Grants;
use self::images::Images;
use self::leader::Election;
use self::metrics::Metrics;
use self::queue::Queue;
use self::recorder::Recorder;
use self::runtime::watch as feed;
use self::scope::Scope;
use self::server::Standing;
use crate::api::Allocation;
use crate::base::rest::Key;
use crate::podspec::SupervisorConfig;

/// What the parts share for one term as leader. Nothing carries over to the next.
pub struct Context {
    /// For single objects. Its answers are trimmed.
    client: Client,
    scopes: Vec<Scope>,
    resource: ApiResource,
    supervisor: SupervisorConfig,
    cache: Arc<Mutex<Cache>>,
    queue: Arc<Queue>,
    grants: Grants,
    gates: Gates,
    images: Images,
    recorder: Recorder,
    metrics: Arc<Metrics>,
}

pub async fn main(args: Args) -> anyhow::Result<()> {
    let (mut sigterm, mut sigint) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut config = kube::Config::infer().await.context("cannot find a cluster")?;
    // Retries belong to the queue, where they keep no worker waiting.
    config.default_retry = false;
    let client = Client::try_from(config)?;
    let listener = server::listen(args.listen).context("cannot use --listen")?;
    let (metrics, standing) = (Arc::new(Metrics::new()), tokio::sync::watch::Sender::default());
    tokio::spawn(server::serve(listener, metrics.clone(), standing.subscribe()));

    let mut election = Election::new(client.clone(), &args.pod_namespace, args.pod_name.clone());
    let terms = async {
        loop {
            election.win(|| drop(standing.send_replace(Standing::Standby))).await;
            tracing::info!(version = env!("CARGO_PKG_VERSION"), "leading");
            standing.send_replace(Standing::Syncing);
            tokio::select! {
                () = election.hold() => tracing::warn!("no longer leading"),
                result = lead(&args, &client, &metrics, &standing) => return result,
            }
            standing.send_replace(Standing::Standby);
        }
    };
    let result = tokio::select! {
        result = terms => result,
        _ = sigterm.recv() => Ok(()),
        _ = sigint.recv() => Ok(()),
    };
    election.resign().await;
    result
}

/// Returns only on an error. Dropping it ends the term.
async fn lead(
    args: &Args,
    client: &Client,
    metrics: &Arc<Metrics>,
    standing: &tokio::sync::watch::Sender<Standing>,
) -> anyhow::Result<()> {
    let context = Arc::new(Context::new(args, client, metrics)?);
    let mut parts = JoinSet::new();
    let cluster = tokio::sync::watch::Sender::<Health>::default();
    let nodes = Feed::new(client, Node::url_path(&(), None), None, &cluster);
    let namespaces = Feed::new(client, Namespace::url_path(&(), None), None, &cluster).optional_metadata();
    parts.spawn(nodes.follow(watch::node_events(context.clone())));
    parts.spawn(namespaces.follow(watch::namespace_events(context.clone())));
    context.scopes.iter().for_each(|scope| scope.start(&context, client, &mut parts));
    _ = cluster.subscribe().wait_for(|health| health.unlisted.is_empty()).await;

    parts.spawn(recorder::send_events(context.clone()));
    parts.spawn(grants::maintain(context.clone()));
    parts.spawn(reconcile::work(context.clone()));
    for scope in &context.scopes {
        scope.settled().await;
    }
    tracing::info!(allocations = context.cache.lock().allocations().count(), "synced");
    standing.send_replace(Standing::Leading(context));
    anyhow::bail!("a part of the controller has stopped: {:?}", parts.join_next().await)
}

impl Context {
    fn new(args: &Args, client: &Client, metrics: &Arc<Metrics>) -> anyhow::Result<Self> {
        let (cache, queue) = (Arc::<Mutex<Cache>>::default(), Arc::new(Queue::default()));
        let wake = Arc::new({
            let (cache, queue) = (cache.clone(), queue.clone());
            move |key: &Key| {
                let lane = cache.lock().lane(key);
                queue.push(key, lane);
            }
        });
        let gates = gates::Config { kinds: args.gate_kinds.clone(), namespaces: args.namespaces.clone() };
        let images = images::Config { read_pull_secrets: args.read_pull_secrets, ca_dir: args.registry_ca_dir.clone() };
        Ok(Self {
            client: feed::trimming(client.clone()),
            scopes: Scope::each(&args.namespaces),
            resource: ApiResource::erase::<Allocation>(&()),
            supervisor: SupervisorConfig {
                image: args.image.clone(),
                pull_policy: args.image_pull_policy.clone(),
                pull_secret: args.image_pull_secret.clone(),
                resources: args.supervisor_resources.clone(),
            },
            cache,
            queue,
            grants: Grants::default(),
            gates: Gates::new(client.clone(), gates, wake.clone()),
            images: Images::new(feed::trimming(client.clone()), images, wake)?,
            recorder: Recorder::new(args.pod_name.clone()),
            metrics: metrics.clone(),
        })
    }

    fn is_served(&self, namespace: &str) -> bool {
        let covers = |scope: &&Scope| scope.namespace.as_ref().is_none_or(|it| it == namespace);
        self.scopes.iter().find(covers).is_some_and(Scope::is_listed)
    }

    /// Untyped, so that no Allocation can fail to parse and stall the watch. No namespace means all.
    fn allocations(&self, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &self.resource),
            None => Api::all_with(self.client.clone(), &self.resource),
        }
    }

    /// Ends the watches and look-ups of an Allocation that is gone.
    fn release(&self, key: &Key) {
        self.gates.want(key, "", &[]);
        self.images.want(key, "", &[], &[]);
    }
}
