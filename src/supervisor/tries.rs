//! The tries of checks that are under way: network ones here, and exec ones in their task's shim.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use tokio::task::{AbortHandle, JoinSet};

use super::shims::Shims;
use crate::lifecycle::ProbeRequest;
use crate::protocol::{Probe, ProbeResult, ToShim};
use crate::supervisor::probe;

pub struct Tries {
    own_address: IpAddr,
    running: JoinSet<(u64, ProbeResult)>,
    places: BTreeMap<u64, Place>,
}

enum Place {
    Here(AbortHandle),
    Shim(usize),
}

impl Tries {
    pub fn new(own_address: IpAddr) -> Self {
        Self { own_address, running: JoinSet::new(), places: BTreeMap::new() }
    }

    pub fn begin(&mut self, request: ProbeRequest, shims: &mut Shims) {
        let ProbeRequest { id, task, probe, timeout } = request;
        let (own, limit, running) = (self.own_address, timeout.duration(), &mut self.running);
        let place = match probe {
            Probe::Exec(command) => {
                shims.send(task, &ToShim::Probe { id, command, timeout });
                Place::Shim(task)
            }
            Probe::Http(it) => Place::Here(running.spawn(async move { (id, probe::http(&it, own, limit).await) })),
            Probe::Tcp(it) => Place::Here(running.spawn(async move { (id, probe::tcp(&it, own, limit).await) })),
            Probe::Grpc(it) => Place::Here(running.spawn(async move { (id, probe::grpc(&it, own, limit).await) })),
        };
        self.places.insert(id, place);
    }

    /// Ends every try whose result nobody awaits any more, since its check was removed or its task stopped.
    pub fn keep_only(&mut self, awaited: &BTreeSet<u64>, shims: &mut Shims) {
        for (id, place) in self.places.extract_if(.., |id, _| !awaited.contains(id)) {
            match place {
                Place::Here(handle) => handle.abort(),
                Place::Shim(task) => shims.send(task, &ToShim::EndProbe { id }),
            }
        }
    }

    /// Spares the shim an order to end what it has already answered.
    pub fn answered(&mut self, id: u64) {
        self.places.remove(&id);
    }

    /// Waits for a network try to end, and gives all that have. None if there is none to wait for.
    pub async fn ended(&mut self) -> Option<Vec<(u64, ProbeResult)>> {
        let first = self.running.join_next().await?;
        Some(std::iter::once(first).chain(std::iter::from_fn(|| self.running.try_join_next())).flatten().collect())
    }
}
