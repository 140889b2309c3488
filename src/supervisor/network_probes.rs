//! The HTTP, TCP and gRPC probes that are in flight.

use std::collections::BTreeMap;
use std::net::IpAddr;

use tokio::task::{AbortHandle, JoinSet};

use super::probe;
use crate::lifecycle::ProbeRequest;
use crate::protocol::{Probe, ProbeResult};

pub struct NetworkProbes {
    own_address: IpAddr,
    running: JoinSet<(u64, ProbeResult)>,
    handles: BTreeMap<u64, AbortHandle>,
}

impl NetworkProbes {
    pub fn new(own_address: IpAddr) -> Self {
        Self { own_address, running: JoinSet::new(), handles: BTreeMap::new() }
    }

    pub fn start(&mut self, ProbeRequest { id, probe, timeout, .. }: ProbeRequest) {
        let (address, timeout) = (self.own_address, timeout.duration());
        let handle = self.running.spawn(async move {
            let result = match probe {
                Probe::Http(http) => probe::http(&http, address, timeout).await,
                Probe::Tcp(endpoint) => probe::tcp(&endpoint, address, timeout).await,
                Probe::Grpc(grpc) => probe::grpc(&grpc, address, timeout).await,
                Probe::Exec(_) => unreachable!("exec probes run in shims"),
            };
            (id, result)
        });
        self.handles.insert(id, handle);
    }

    pub fn cancel(&mut self, id: u64) {
        if let Some(handle) = self.handles.remove(&id) {
            handle.abort();
        }
    }

    /// Waits for a probe to end, and gives the results of all that have. None if there is none to wait for.
    pub async fn next_results(&mut self) -> Option<Vec<(u64, ProbeResult)>> {
        let mut results = Vec::from_iter(self.running.join_next().await?);
        while let Some(joined) = self.running.try_join_next() {
            results.extend(joined);
        }
        for (id, _) in &results {
            self.handles.remove(id);
        }
        Some(results)
    }
}
