//! `cadenza controller`: builds pods, opens gates, declares loss, and is the only writer of `status`.
//!
//! ```text
//! watch ──► cache ──► queue ──► reconcile ──► decide (pure) ──► apply ──► API server
//!             ▲                   │  ▲                            │
//!             │          gates, images                            │
//!             └───────────────── every answer ◄───────────────────┘
//! ```

mod absences;
mod apply;
mod args;
mod cache;
mod decide;
mod gates;
mod grants;
mod images;
mod key;
mod leader;
mod metrics;
#[cfg(test)]
mod mock;
mod queue;
mod reconcile;
mod recorder;
mod request;
mod server;
mod view;
mod watch;

/// What the simulation and the fuzzer run.
#[cfg(any(test, fuzzing))]
pub mod pure {
    pub use super::view::*;
    #[cfg(test)]
    pub use super::{absences::*, cache::*, decide::*};
}

use std::sync::Arc;

use anyhow::Context as _;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::api::{Api, ApiResource, DynamicObject};
use kube::{Client, Resource};
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

pub use self::args::Args;
use self::cache::Cache;
use self::gates::Gates;
use self::images::Images;
pub use self::key::Key;
use self::leader::Election;
use self::metrics::Metrics;
use self::queue::Queue;
use self::recorder::Recorder;
use self::server::Standing;
use crate::api::{ALLOCATION_LABEL, Allocation};
use crate::plan::Supervisor;

/// What the parts share for one term as leader. Nothing carries over to the next.
pub struct Context {
    client: Client,
    resource: ApiResource,
    supervisor: Supervisor,
    cache: Mutex<Cache>,
    queue: Arc<Queue>,
    grants: Queue,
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
    let listener = tokio::net::TcpListener::bind(args.listen).await.context("cannot use --listen")?;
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
    let (recorder, send_events) = Recorder::new(client.clone(), args.pod_name.clone());
    let context = Arc::new(Context::new(args, client, recorder, metrics)?);
    let mut parts = JoinSet::new();
    let (unsynced, mut synced) = mpsc::channel(1);
    let everywhere = args.namespaces.is_empty().then_some(None);
    for namespace in args.namespaces.iter().cloned().map(Some).chain(everywhere) {
        context.start_watches(namespace, &unsynced, &mut parts);
    }
    parts.spawn(watch::follow(Api::all(client.clone()), "", unsynced, watch::node_events(context.clone())));
    synced.recv().await;

    tracing::info!(allocations = context.cache.lock().allocations().count(), "synced");
    standing.send_replace(Standing::Leading(context.clone()));
    parts.spawn(send_events);
    parts.spawn(grants::maintain(context.clone()));
    parts.spawn(reconcile::work(context));
    anyhow::bail!("a part of the controller has stopped: {:?}", parts.join_next().await)
}

impl Context {
    fn new(args: &Args, client: &Client, recorder: Recorder, metrics: &Arc<Metrics>) -> anyhow::Result<Self> {
        let queue = Arc::new(Queue::default());
        let waker = queue.clone();
        let wake = Arc::new(move |key: &Key| waker.push(key, false));
        let gates = gates::Config { kinds: args.gate_kinds.clone(), namespaces: args.namespaces.clone() };
        let images = images::Config { read_pull_secrets: args.read_pull_secrets, ca_dir: args.registry_ca_dir.clone() };
        Ok(Self {
            client: client.clone(),
            resource: ApiResource::erase::<Allocation>(&()),
            supervisor: Supervisor {
                image: args.image.clone(),
                pull_policy: args.image_pull_policy.clone(),
                pull_secret: args.image_pull_secret.clone(),
                resources: args.supervisor_resources.clone(),
            },
            cache: Mutex::default(),
            queue,
            grants: Queue::default(),
            gates: Gates::new(client.clone(), gates, wake.clone()),
            images: Images::new(client.clone(), images, wake)?,
            recorder,
            metrics: metrics.clone(),
        })
    }

    fn start_watches(
        self: &Arc<Self>,
        namespace: Option<String>,
        unsynced: &mpsc::Sender<()>,
        parts: &mut JoinSet<()>,
    ) {
        use watch::{cache_events, follow};
        let (place, this) = (namespace.as_deref(), || self.clone());
        parts.spawn(follow(self.allocations(place), "", unsynced.clone(), cache_events(this(), namespace.clone())));
        let (pods, leases) = (self.api::<Pod>(place), self.api::<Lease>(place));
        parts.spawn(follow(pods, ALLOCATION_LABEL, unsynced.clone(), cache_events(this(), namespace.clone())));
        parts.spawn(follow(leases, ALLOCATION_LABEL, unsynced.clone(), cache_events(this(), namespace.clone())));
        parts.spawn(follow(self.api::<Role>(place), grants::LABEL, unsynced.clone(), grants::events(this())));
        parts.spawn(follow(self.api::<RoleBinding>(place), grants::LABEL, unsynced.clone(), grants::events(this())));
    }

    /// Untyped, so that no Allocation can fail to parse and stall the watch. No namespace means all.
    fn allocations(&self, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &self.resource),
            None => Api::all_with(self.client.clone(), &self.resource),
        }
    }

    fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self, namespace: Option<&str>) -> Api<K> {
        namespace.map_or_else(|| Api::all(self.client.clone()), |it| Api::namespaced(self.client.clone(), it))
    }

    /// Ends the watches and look-ups of an Allocation that is gone.
    fn release(&self, key: &Key) {
        self.gates.want(key, "", &[]);
        self.images.want(key, "", &[], &[]);
    }
}
