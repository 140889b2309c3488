//! One replica of the controller: the real machine, its connections, and make-believe look-ups.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::sandbox::Timer;
use crate::api::{Target, ValidatedSpec};
use crate::base::Moment;
use crate::base::rest::Key;
use crate::controller::allocation::Lookups;
use crate::controller::allocation::decide::Wants;
use crate::controller::machine::{Controller, WatchId};
use crate::controller::runtime::Watch;
use crate::controller::set::ImageLookups;
use crate::controller::witness::SharedWitness;
use crate::kstatus::GateResult;
use crate::podspec::ResolvedImage;

pub struct Replica {
    pub machine: Controller,
    pub streams: Vec<Stream>,
    pub lookups: SharedLookups,
    pub timer: Timer,
    /// Until when its requests fail.
    pub cut_until: Moment,
    /// It crashes when it has sent this many more requests.
    pub requests_left: Option<u64>,
    /// The index of its process among the witnesses.
    pub witness: Option<usize>,
}

/// A process of the controller as a witness, whether or not it leads.
pub struct WitnessProcess {
    pub machine: SharedWitness,
    /// The number of its pod.
    pub pod: usize,
    /// Until when its requests fail.
    pub cut_until: Moment,
}

/// The connection of one watch.
pub struct Stream {
    pub id: WatchId,
    pub watch: Watch,
    /// Events arrive in order, and none before this.
    pub stalled_until: Moment,
    /// It misses everything until it lists again.
    pub is_broken: bool,
}

/// The look-ups of each Allocation, which the machine and the world both reach.
#[derive(Clone, Default)]
pub struct SharedLookups(pub Arc<Mutex<LookupState>>);

#[derive(Default)]
pub struct LookupState {
    pub by_allocation: BTreeMap<Key, Lookup>,
    /// The Allocations whose wants have changed. The world takes them.
    pub asked: Vec<Key>,
}

#[derive(Default)]
pub struct Lookup {
    pub wants: Wants,
    pub gate_results: BTreeMap<Target, GateResult>,
    pub images: BTreeMap<String, Result<ResolvedImage, String>>,
}

impl Lookups for SharedLookups {
    fn want(&mut self, key: &Key, _: Option<&ValidatedSpec>, wants: &Wants) {
        let mut state = self.0.lock();
        if *wants == state.by_allocation.get(key).map(|lookup| lookup.wants.clone()).unwrap_or_default() {
            return;
        }
        let lookup = state.by_allocation.entry(key.clone()).or_default();
        lookup.gate_results.retain(|target, _| wants.gates.contains(target));
        lookup.images.retain(|image, _| wants.images.contains(image));
        lookup.wants = wants.clone();
        state.asked.push(key.clone());
    }

    fn deferred_gate_results(&self, _: &Key, _: &ValidatedSpec) -> Option<BTreeMap<Target, GateResult>> {
        None
    }

    fn gate_results(&self, key: &Key) -> BTreeMap<Target, GateResult> {
        self.0.lock().by_allocation.get(key).map(|lookup| lookup.gate_results.clone()).unwrap_or_default()
    }

    fn images(&self, key: &Key) -> BTreeMap<String, Result<ResolvedImage, String>> {
        self.0.lock().by_allocation.get(key).map(|lookup| lookup.images.clone()).unwrap_or_default()
    }
}

impl ImageLookups for SharedLookups {
    fn want_images(&mut self, waiter: &Key, _: &str, _: &[String], images: &[String]) {
        self.want(waiter, None, &Wants { images: images.to_vec(), ..Wants::default() });
    }

    fn answers(&self, waiter: &Key) -> BTreeMap<String, Result<ResolvedImage, String>> {
        self.images(waiter)
    }
}
