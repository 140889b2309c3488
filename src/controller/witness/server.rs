//! The I/O of a [`Witness`]. It has a thread and a client of its own, so a busy leader still answers and renews.

use std::net::UdpSocket;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Context;
use kube::Client;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::machine::{Identity, SharedWitness, Witness};
use crate::base::program::block_on;
use crate::base::{RateLimiter, clock, rest};
use crate::protocol::DATAGRAM_LENGTH;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
const WARNING_GAP: Duration = Duration::from_secs(60);

pub struct Server {
    pub witness: SharedWitness,
    stop: oneshot::Sender<()>,
    renewer: thread::JoinHandle<anyhow::Result<()>>,
}

impl Server {
    pub fn start(identity: Identity, config: kube::Config) -> anyhow::Result<Self> {
        let address = identity.address;
        let socket = UdpSocket::bind(address).with_context(|| format!("cannot answer as a witness on {address}"))?;
        let witness = Arc::new(Mutex::new(Witness::new(identity, clock::now().moment)));
        tracing::info!(id = witness.lock().id(), %address, "is a witness");
        let ((stop, stopped), answering, renewing) = (oneshot::channel(), witness.clone(), witness.clone());
        thread::spawn(move || answer(&answering, &socket));
        let renewer = thread::spawn(move || block_on(renew(renewing, config, stopped)));
        Ok(Self { witness, stop, renewer })
    }

    /// Stops answering, and tries once to say so.
    pub async fn resign(self) -> anyhow::Result<()> {
        drop(self.stop);
        tokio::task::spawn_blocking(|| self.renewer.join()).await?.ok().context("the witness has panicked")?
    }
}

fn answer(witness: &SharedWitness, socket: &UdpSocket) {
    let mut buffer = [0; DATAGRAM_LENGTH];
    loop {
        let Ok((length, asker)) = socket.recv_from(&mut buffer) else { continue };
        let answer = witness.lock().answer(&buffer[..length], clock::now().moment);
        if let Some(answer) = answer {
            // A pod that hears nothing asks again.
            let _ = socket.send_to(&answer, asker);
        }
    }
}

async fn renew(witness: SharedWitness, config: kube::Config, stopped: oneshot::Receiver<()>) -> anyhow::Result<()> {
    let client = Client::try_from(config)?;
    let renewals = async {
        let mut warnings = RateLimiter::default();
        loop {
            let request = witness.lock().next_request(clock::now());
            let (response, now) = (rest::send(&client, request, REQUEST_TIMEOUT).await, clock::now().moment);
            if let Some(error) = response.as_ref().err().filter(|error| !error.is_race())
                && warnings.take(WARNING_GAP, 1, now).is_ok()
            {
                tracing::warn!(%error, "cannot renew its Lease as a witness");
            }
            witness.lock().handle_response(response, now);
            let next_at = witness.lock().poll_timeout();
            clock::sleep_until(Some(next_at)).await;
        }
    };
    tokio::select! {
        () = renewals => {}
        _ = stopped => {}
    }
    let resignation = witness.lock().resign();
    if let Err(error) = rest::send(&client, resignation, REQUEST_TIMEOUT).await {
        tracing::warn!(%error, "cannot say that it is no longer a witness");
    }
    Ok(())
}
