//! Everything that exists, and the virtual clock that runs it.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BinaryHeap};

use super::api_server::ApiServer;
use super::controller::Controller;
use super::dice::Dice;
use super::judge::{Invariant, Violation};
use super::kubelet::Sandbox;
use crate::base::{Millis, Moment, Now};
use crate::kstatus::GateResult;

/// The Allocation that is edited and mistreated.
pub const SUBJECT: &str = "shop";
/// One that is left alone, on a node that is left alone.
pub const NEIGHBOUR: &str = "shop-2";
pub const NODES: [&str; 3] = ["one", "two", "sheltered"];
pub const SHELTERED_NODE: usize = 2;

/// Far more than any run takes, unless something spins.
const MOST_EVENTS: u64 = 200_000;

/// A mistake in the wiring, made on purpose to show that the judge sees it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bug {
    PlansLoseAfter,
    EveryRestartIsOfAllTasks,
    ShimsGetNoDeadline,
    ControllerSetsNoTimers,
    DirectivesReachEveryPod,
}

pub struct World {
    pub now: Moment,
    pub dice: Dice,
    pub bug: Option<Bug>,
    pub is_traced: bool,
    /// While it is, tasks misbehave, and requests are slow or lost.
    pub is_stormy: bool,
    pub api: ApiServer,
    /// By term. None once it has ended.
    pub controllers: Vec<Option<Controller>>,
    pub sandboxes: Vec<Sandbox>,
    /// Until when each node is cut off.
    pub cut_until: [Moment; NODES.len()],
    /// The objects that gates wait for, by name. One that is absent keeps its gate closed.
    pub awaited: BTreeMap<String, GateResult>,
    pub ever_open: Vec<String>,
    /// The digest that every tag points to. None while the registry is down.
    pub registry: Option<&'static str>,
    pub violation: Option<Violation>,
    events: BinaryHeap<Event>,
    scheduled: u64,
}

struct Event {
    at: u64,
    number: u64,
    act: Box<dyn FnOnce(&mut World)>,
}

impl World {
    /// An empty cluster with one controller.
    pub fn new(seed: u64) -> Self {
        let mut world = Self {
            now: Moment(0),
            dice: Dice(seed),
            bug: None,
            is_traced: std::env::var_os("SIMULATION_SEED").is_some(),
            is_stormy: false,
            api: ApiServer::default(),
            controllers: Vec::new(),
            sandboxes: Vec::new(),
            cut_until: Default::default(),
            awaited: BTreeMap::new(),
            ever_open: Vec::new(),
            registry: Some("sha256:1"),
            violation: None,
            events: BinaryHeap::new(),
            scheduled: 0,
        };
        world.start_controller();
        world
    }

    pub fn clock(&self) -> Now {
        Now::at(self.now)
    }

    /// Events for the same moment happen in the order in which they were scheduled.
    pub fn at(&mut self, moment: Moment, act: impl FnOnce(&mut World) + 'static) {
        self.scheduled += 1;
        self.events.push(Event { at: moment.0.max(self.now.0), number: self.scheduled, act: Box::new(act) });
    }

    pub fn after(&mut self, span: Millis, act: impl FnOnce(&mut World) + 'static) {
        self.at(self.now + span, act);
    }

    /// After the time that a message takes to or from the API server.
    pub fn soon(&mut self, act: impl FnOnce(&mut World) + 'static) {
        let latency = self.latency();
        self.after(latency, act);
    }

    pub fn latency(&mut self) -> Millis {
        let is_slow = self.mishap(25);
        self.dice.millis(if is_slow { 100..3000 } else { 1..20 })
    }

    pub fn mishap(&mut self, one_in: u64) -> bool {
        self.is_stormy && self.dice.one_in(one_in)
    }

    /// Stops at the first violation.
    pub fn pass(&mut self, span: Millis) {
        let end = self.now + span;
        while self.violation.is_none() && self.events.peek().is_some_and(|event| event.at <= end.0) {
            let Some(Event { at, act, .. }) = self.events.pop() else { break };
            self.now = Moment(at);
            act(self);
            if self.scheduled > MOST_EVENTS {
                self.violate(Invariant::Convergence, "something spins".into());
            }
        }
        self.now = end;
    }

    pub fn trace(&self, line: impl FnOnce() -> String) {
        if self.is_traced {
            println!("{:8.3} {}", self.now.since(Moment(0)).as_secs_f64(), line());
        }
    }
}

impl Ord for Event {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.at == other.at { other.number.cmp(&self.number) } else { other.at.cmp(&self.at) }
    }
}

impl PartialOrd for Event {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Eq for Event {}
