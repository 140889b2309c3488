//! Everything that exists, and the virtual clock that runs it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::rc::Rc;

use jiff::SignedDuration;
use serde_json::json;

use super::cron_record::CronRecord;
use super::replica::{Replica, WitnessProcess};
use super::rng::Rng;
use super::sandbox::{Owner, Sandbox};
use super::set_record::SetRecord;
use crate::api::{Status, ValidatedSpec};
use crate::base::rest::{Key, Resource};
use crate::base::{Millis, Moment, Now, WallTime};
use crate::kstatus::GateResult;
use crate::testing::api_server::ApiServer;

/// The Allocation that is edited and mistreated.
pub const SUBJECT: Owner = Owner { namespace: "default", name: "shop" };
/// Those that are left alone, on a node that is left alone. One shares its namespace, and one its name.
pub const NEIGHBOURS: [Owner; 2] = [Owner { name: "shop-2", ..SUBJECT }, Owner { namespace: "other", ..SUBJECT }];
pub const NODES: [&str; 3] = ["one", "two", "sheltered"];
pub const SHELTERED_NODE: usize = 2;

/// Far more than any run takes, unless something spins.
const MOST_EVENTS: usize = 200_000;

/// A mistake in the simulation's own I/O, made on purpose to show that an invariant can break.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bug {
    PlansLoseAfter,
    EveryRestartIsOfAllTasks,
    ShimsGetNoDeadline,
    ControllerSetsNoTimers,
    DirectivesReachEveryPod,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Invariant {
    Order,
    Once,
    AtMostOne,
    Convergence,
    Containment,
    Budget,
    OneForEachIndex,
    OneForEachInstant,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub invariant: Invariant,
    pub what: String,
}

/// What a status has recorded of its latest pod.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordedPod {
    pub epoch: u64,
    pub uid: String,
    pub has_ended: bool,
}

type Act = Box<dyn FnOnce(&mut World)>;

#[derive(Default)]
pub struct World {
    pub now: Moment,
    /// How far the time of day is ahead of `now`.
    pub wall_offset: SignedDuration,
    pub rng: Rng,
    pub bug: Option<Bug>,
    pub is_traced: bool,
    /// While it is, tasks misbehave, and requests are slow or lost.
    pub is_stormy: bool,
    /// No node can pull the supervisor's image.
    pub is_supervisor_unpullable: bool,
    /// When the last request that a storm has held up arrives.
    pub stragglers_until: Moment,

    pub api: ApiServer,
    pub api_down_until: Moment,
    /// Until when a webhook slows every request of a controller about the subject.
    pub slow_webhook_until: Moment,

    /// The chart's `namespaces`.
    pub namespaces: Vec<String>,
    /// The controllers have one worker in each lane, so that a few keys are enough to contend for it.
    pub has_one_worker: bool,
    /// The controllers, by term. One that has ended is None.
    pub replicas: Vec<Option<Replica>>,
    /// The processes that are witnesses. Most worlds have none. One that has ended is None.
    pub witnesses: Vec<Option<WitnessProcess>>,
    /// A NetworkPolicy keeps the pods from the witnesses.
    pub drops_datagrams: bool,
    /// How many requests the controllers have sent.
    pub requests: u64,

    pub sandboxes: Vec<Sandbox>,
    /// Until when each node is cut off.
    pub cut_until: [Moment; NODES.len()],
    /// The objects that gates wait for, by name. One that is absent keeps its gate closed.
    pub awaited: BTreeMap<String, GateResult>,
    pub ever_open: Vec<String>,
    /// The digest that every tag points to. None while the registry is down.
    pub registry: Option<&'static str>,

    /// Every spec that was applied, oldest first. None stands for an invalid one.
    pub specs: Vec<(Owner, Option<Rc<ValidatedSpec>>)>,
    /// What each Allocation's status last recorded, by its UID.
    pub recorded_pods: BTreeMap<String, RecordedPod>,
    /// The subject's status when a story last waited.
    pub status: Status,
    pub set_record: SetRecord,
    pub cron_record: CronRecord,
    pub violation: Option<Violation>,

    /// When each of `acts` is due, with its index.
    agenda: BinaryHeap<Reverse<(Moment, usize)>>,
    acts: Vec<Option<Act>>,
}

impl World {
    /// An empty cluster, with no controller yet.
    pub fn new(seed: u64) -> Self {
        let is_traced = std::env::var_os("SIMULATION_SEED").is_some();
        let mut world = Self { rng: Rng(seed), is_traced, registry: Some("sha256:1"), ..Self::default() };
        for Owner { namespace, .. } in NEIGHBOURS {
            world.api.put(Resource::SERVICE_ACCOUNT, Key::new(namespace, "default"), json!({}));
        }
        world
    }

    pub fn clock(&self) -> Now {
        let now = Now::at(self.now);
        Now { wall: WallTime(now.wall.0 + self.wall_offset), ..now }
    }

    /// Schedules an event. Those for the same moment happen in the order in which they were scheduled.
    pub fn at(&mut self, moment: Moment, act: impl FnOnce(&mut World) + 'static) {
        self.agenda.push(Reverse((moment.max(self.now), self.acts.len())));
        self.acts.push(Some(Box::new(act)));
    }

    pub fn after(&mut self, span: Millis, act: impl FnOnce(&mut World) + 'static) {
        self.at(self.now + span, act);
    }

    /// Schedules an event for after the time that a message takes to or from the API server.
    pub fn soon(&mut self, act: impl FnOnce(&mut World) + 'static) {
        let latency = self.latency();
        self.after(latency, act);
    }

    pub fn latency(&mut self) -> Millis {
        let is_slow = self.mishap(25);
        self.rng.millis(if is_slow { 100..3000 } else { 1..20 })
    }

    /// The time that a request takes to arrive. Now and then that is longer than its sender waits.
    pub fn request_latency(&mut self) -> Millis {
        if !self.mishap(150) {
            return self.latency();
        }
        let latency = self.rng.millis(3000..20_000);
        self.stragglers_until = self.stragglers_until.max(self.now + latency);
        latency
    }

    pub fn mishap(&mut self, one_in: u64) -> bool {
        self.is_stormy && self.rng.one_in(one_in)
    }

    /// Lets time pass. Nothing happens after the first violation.
    pub fn pass(&mut self, span: Millis) {
        let end = self.now + span;
        while let Some(&Reverse((at, index))) = self.agenda.peek()
            && at <= end
            && self.violation.is_none()
        {
            self.agenda.pop();
            self.now = at;
            self.acts[index].take().expect("each event happens once")(self);
            if self.acts.len() > MOST_EVENTS {
                self.violate(Invariant::Convergence, "something spins".into());
            }
        }
        self.now = end;
    }

    pub fn violate(&mut self, invariant: Invariant, what: String) {
        self.trace(|| format!("VIOLATION of {invariant:?}: {what}"));
        self.violation.get_or_insert(Violation { invariant, what });
    }

    pub fn trace(&self, line: impl FnOnce() -> String) {
        if self.is_traced {
            println!("{:8.3} {}", self.now.since(Moment(0)).as_secs_f64(), line());
        }
    }
}
