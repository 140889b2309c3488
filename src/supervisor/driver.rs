//! The event loop that performs a [`Supervisor`]'s I/O. It decides nothing.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use tokio::sync::mpsc::UnboundedReceiver;

use super::keeper::Keeper;
use super::machine::{Input, Output, Supervisor};
use super::network_probes::NetworkProbes;
use super::socket::{self, Socket};
use super::state_file::StateFile;
use super::witness_socket::WitnessSocket;
use crate::base::program::random_bytes;
use crate::base::{Millis, clock};
use crate::protocol::{Plan, Report, hold_file};

pub struct Config {
    pub plan: Plan,
    pub socket: PathBuf,
    /// The folder of the state file. It must outlive the supervisor, and no task may write to it.
    pub state_dir: PathBuf,
    /// What checks dial when they name no host.
    pub own_address: IpAddr,
    /// How long a change waits to be published, and gathers those that follow it.
    pub publish_delay: Millis,
}

/// Supervises until the machine exits. `inputs` brings what happens outside the pod.
///
/// `publish` is given the report and whether the Lease needs renewals. It must not block.
pub async fn run(
    config: Config,
    mut inputs: UnboundedReceiver<Input>,
    mut publish: impl FnMut(Report, bool),
) -> anyhow::Result<()> {
    let (mut state_file, found) = StateFile::open(&config.state_dir);
    let mut socket =
        Socket::listen(&config.socket).with_context(|| format!("cannot listen on {}", config.socket.display()))?;
    let mut supervisor = Supervisor::new(config.plan, found, config.publish_delay, random_bytes()?, clock::now());
    let mut witnesses = WitnessSocket::default();
    let mut probes = NetworkProbes::new(config.own_address);
    let mut keeper = Keeper::new(&config.socket);
    loop {
        while let Some(output) = supervisor.poll_output(clock::now()) {
            match output {
                Output::CheckLocks(mut instances) => {
                    instances.retain(|instance| socket::holds_lock(&config.socket, *instance));
                    supervisor.handle(Input::LocksHeld(instances), clock::now());
                }
                Output::SetHardDeadline(deadline) => {
                    let result = keeper.set_deadline(deadline).map_err(|error| error.to_string());
                    supervisor.handle(Input::HardDeadlineSet(result), clock::now());
                }
                Output::Save(state) => {
                    let result = state_file.save(&state).map_err(|error| error.to_string());
                    supervisor.handle(Input::Saved(result), clock::now());
                }
                Output::Send(connection, message) => socket.send(connection, &message),
                Output::Release(task) => {
                    if let Err(error) = release(&config.socket, &task) {
                        tracing::error!(task, "cannot let the kubelet create its container: {error}");
                    }
                }
                Output::StartProbe(request) => probes.start(request),
                Output::CancelProbe(id) => probes.cancel(id),
                Output::Ask(witness, datagram) => {
                    if let Err(error) = witnesses.send(witness, &datagram).await {
                        tracing::debug!("cannot ask the witness at {witness}: {error}");
                    }
                }
                Output::Publish => {
                    // Lets the orders leave first: a task is waiting for them, and nobody for the report.
                    tokio::task::yield_now().await;
                    publish(supervisor.report(), supervisor.wants_renewals());
                }
                Output::Exit => return Ok(()),
            }
        }
        tokio::select! {
            biased;
            input = socket.next() => supervisor.handle(input, clock::now()),
            Some(input) = inputs.recv() => supervisor.handle(input, clock::now()),
            Some(results) = probes.next_results() => {
                for (id, result) in results {
                    supervisor.handle(Input::ProbeEnded(id, result), clock::now());
                }
            }
            Ok(datagram) = witnesses.receive() => supervisor.handle(Input::Datagram(datagram), clock::now()),
            () = clock::sleep_until(supervisor.poll_timeout()) => supervisor.handle(Input::Timeout, clock::now()),
        }
    }
}

/// Puts an empty file in the place of a task's [`hold_file`], in one step.
fn release(socket: &Path, task: &str) -> io::Result<()> {
    let path = socket.with_file_name(hold_file(task));
    if path.is_file() {
        return Ok(());
    }
    let staged = path.with_extension("new");
    fs::write(&staged, "")?;
    fs::rename(staged, path)
}
