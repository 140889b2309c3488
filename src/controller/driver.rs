//! Does the I/O that a [`Controller`] asks for, and decides nothing.

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;

use super::args::Args;
use super::gates::{self, Gates};
use super::images::{self, Images};
use super::lookups::GatesAndImages;
use super::machine::{Config, Controller, Output};
use super::metrics::Metrics;
use super::runtime::watch;
use super::witness::SharedWitness;
use crate::base::Now;
use crate::base::rest::{self, Key};
use crate::podspec::SupervisorConfig;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// How long the controller may keep the thread before the watches, the responses and the election have a turn.
const TIME_SLICE: Duration = Duration::from_millis(2);
/// Nothing tells of a step of the clock, so the controller is shown the time at least this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(5);

pub struct Driver {
    pub controller: Arc<Mutex<Controller>>,
    client: Client,
    /// The waiters whose look-ups have news.
    looked_up: mpsc::UnboundedReceiver<Key>,
}

impl Driver {
    pub fn new(
        args: &Args,
        client: &Client,
        metrics: &Metrics,
        witness: Option<SharedWitness>,
    ) -> anyhow::Result<Self> {
        let (tell, looked_up) = mpsc::unbounded_channel();
        let wake = Arc::new(move |key: &Key| drop(tell.send(key.clone())));
        let gates = gates::Config { kinds: args.gate_kinds.clone(), namespaces: args.namespaces.clone() };
        let images = images::Config { read_pull_secrets: args.read_pull_secrets, ca_dir: args.registry_ca_dir.clone() };
        let gates = Gates::new(client.clone(), gates, wake.clone());
        let images = Arc::new(Images::new(watch::trimming(client.clone()), images, wake)?);
        let config = Config {
            namespaces: args.namespaces.clone(),
            instance: args.pod_name.clone(),
            supervisor: SupervisorConfig {
                image: args.image.clone(),
                pull_policy: args.image_pull_policy.clone(),
                pull_secret: args.image_pull_secret.clone(),
                resources: args.supervisor_resources.clone(),
            },
            release_drivers: args.release_drivers.clone(),
            witness,
            most_workers: usize::MAX,
        };
        let for_allocations = (Box::new(GatesAndImages(gates, images.clone())) as _, metrics.allocations.clone());
        let for_sets = (Box::new(images) as _, metrics.sets.clone());
        let controller = Controller::new(config, for_allocations, for_sets, metrics.crons.clone());
        Ok(Self { controller: Arc::new(Mutex::new(controller)), client: client.clone(), looked_up })
    }

    /// Returns only on an error. Dropping it ends every watch and request.
    pub async fn run(mut self, metrics: &Metrics, clock: fn() -> Now) -> anyhow::Result<()> {
        let (trimming, has_input, mut tasks) =
            (watch::trimming(self.client.clone()), Arc::new(Notify::new()), JoinSet::new());
        let mut slice_ends_at = clock().moment + TIME_SLICE;
        loop {
            while let Some(ended) = tasks.try_join_next() {
                ended?;
            }
            while let Ok(key) = self.looked_up.try_recv() {
                self.controller.lock().handle_lookup(key);
            }
            let (controller, has_input, now) = (self.controller.clone(), has_input.clone(), clock());
            let output = controller.lock().poll_output(now);
            match output {
                // Watches and requests hand in what they read at once, so that no large object waits in a channel.
                Some(Output::Watch(id, watch)) => {
                    drop(tasks.spawn(watch::follow(self.client.clone(), watch, move |event| {
                        controller.lock().handle_event(id, event);
                        has_input.notify_one();
                    })))
                }
                Some(Output::Request(id, request)) => {
                    let client = trimming.clone();
                    tasks.spawn(async move {
                        let response = rest::send(&client, request, REQUEST_TIMEOUT).await;
                        controller.lock().handle_response(id, response.as_ref().map_err(Clone::clone), clock());
                        has_input.notify_one();
                    });
                }
                Some(Output::Reconciled(kind, reconciled)) => {
                    metrics.reconciles_of(kind).observe(&reconciled, clock().moment)
                }
                None => {
                    let timeout = controller.lock().poll_timeout().map(|at| at.since(now.moment));
                    tokio::select! {
                        () = has_input.notified() => {}
                        Some(key) = self.looked_up.recv() => controller.lock().handle_lookup(key),
                        Some(ended) = tasks.join_next() => ended?,
                        () = tokio::time::sleep(timeout.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP)) => {}
                    }
                    slice_ends_at = clock().moment + TIME_SLICE;
                }
            }
            if clock().moment >= slice_ends_at {
                tokio::task::yield_now().await;
                slice_ends_at = clock().moment + TIME_SLICE;
            }
        }
    }
}
