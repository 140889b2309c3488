//! The controller's process: its HTTP endpoints, its witness, the election, and one term as leader after another.

use std::sync::Arc;

use anyhow::Context;
use futures::future::OptionFuture;
use kube::Client;
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};

use super::args::Args;
use super::driver::Driver;
use super::machine::Controller;
use super::metrics::Metrics;
use super::runtime::http::{self, Endpoints};
use super::runtime::leader::Election;
use super::witness::server::Server;
use super::witness::{Identity, SharedWitness};
use crate::base::clock;
use crate::base::program::random_bytes;

#[derive(Default)]
struct Replica {
    metrics: Metrics,
    leadership: Mutex<Leadership>,
    witness: Option<SharedWitness>,
}

#[derive(Default)]
enum Leadership {
    /// It has not yet reached the API server.
    #[default]
    Unknown,
    Standby,
    Leader(Arc<Mutex<Controller>>),
}

impl Endpoints for Replica {
    fn is_ready(&self) -> bool {
        match &*self.leadership.lock() {
            Leadership::Unknown => false,
            Leadership::Standby => true,
            Leadership::Leader(controller) => controller.lock().is_synced(),
        }
    }

    fn metrics(&self) -> String {
        if let Some(witness) = &self.witness {
            self.metrics.follow_witness(&witness.lock(), clock::now().moment);
        }
        match &*self.leadership.lock() {
            Leadership::Leader(controller) => {
                self.metrics.render(Some(&*controller.lock()).filter(|leader| leader.is_synced()))
            }
            Leadership::Unknown | Leadership::Standby => self.metrics.render(None),
        }
    }
}

pub async fn main(args: Args) -> anyhow::Result<()> {
    let (mut sigterm, mut sigint) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut config = kube::Config::infer().await.context("cannot find a cluster")?;
    // Retries belong to the queue, where they keep no worker waiting.
    config.default_retry = false;
    let client = Client::try_from(config.clone())?;
    let witness_server = start_witness(&args, config)?;
    let witness = witness_server.as_ref().map(|server| server.witness.clone());
    let mut replica = Replica { witness, ..Replica::default() };
    replica.metrics.has_series_for_objects = !args.no_object_metrics;
    let replica = Arc::new(replica);
    tokio::spawn(http::serve(http::listen(args.listen).context("cannot use --listen")?, replica.clone()));

    let mut election = Election::new(client.clone(), &args.pod_namespace, args.pod_name.clone());
    let stand_by = || *replica.leadership.lock() = Leadership::Standby;
    let terms = async {
        loop {
            election.win(stand_by).await;
            tracing::info!(version = env!("CARGO_PKG_VERSION"), "leading");
            let driver = Driver::new(&args, &client, &replica.metrics, replica.witness.clone())?;
            *replica.leadership.lock() = Leadership::Leader(driver.controller.clone());
            tokio::select! {
                () = election.hold() => tracing::warn!("no longer leading"),
                result = driver.run(&replica.metrics, clock::now) => return result.context("a part of the controller has stopped"),
            }
            stand_by();
        }
    };
    let result = tokio::select! {
        result = terms => result,
        _ = sigterm.recv() => Ok(()),
        _ = sigint.recv() => Ok(()),
    };
    // The next leader should find this witness gone, and give it to no pod.
    let resigned = OptionFuture::from(witness_server.map(Server::resign)).await;
    election.resign().await;
    result.and(resigned.unwrap_or(Ok(())))
}

fn start_witness(args: &Args, config: kube::Config) -> anyhow::Result<Option<Server>> {
    let (Some(address), Some(pod_uid)) = (args.pod_ip.zip(args.witness_port), args.pod_uid.clone()) else {
        return Ok(None);
    };
    let identity =
        Identity { namespace: args.pod_namespace.clone(), pod_uid, address: address.into(), seed: random_bytes()? };
    Server::start(identity, config).map(Some)
}
