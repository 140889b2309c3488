//! One seed's scenario with witnesses: a spell of faults that overlap, then calm.

use serde_json::{Value, json};

use crate::base::rest::Resource;
use crate::testing::simulation::api::ALLOCATION;
use crate::testing::simulation::specs;
use crate::testing::simulation::world::{Violation, World};

#[derive(Clone, Copy, Debug)]
enum Fault {
    Outage,
    NodeCutOff,
    /// The pod and some witnesses are on one side, and the API server and any new controller on the other.
    Partition,
    WitnessRestarts,
    WitnessIsLost,
    WitnessRetires,
    WitnessJoins,
    OfTheControlPlane,
    OfThePod,
}

/// A cluster with two controllers and a Service whose `stopAfter` is 10 s, once that has its witnesses.
pub fn tolerant_world(seed: u64, tolerance: &str) -> World {
    let mut world = World::new(seed);
    (0..2).for_each(|pod| _ = world.start_witness(pod));
    world.start_controller();
    let mut spec: Value = specs::plain_service();
    spec["disconnect"] = json!({"stopAfter": "10s", "grace": "2s", "outageTolerance": tolerance});
    assert!(world.apply(&spec));
    world.wait(8);
    world
}

pub fn play(seed: u64) -> Option<Violation> {
    let mut world = tolerant_world(seed, "45s");
    world.is_stormy = true;
    for _ in 0..2 + world.rng.below(7) {
        world.harm_with_witnesses();
        let longest = world.rng.pick(&[300, 5000, 15_000]);
        let pause = world.rng.millis(0..longest);
        world.pass(pause);
    }
    let aftermath = world.rng.millis(0..30_000);
    world.pass(aftermath);
    world.trace(|| "CALM".into());
    world.is_stormy = false;
    world.judge_convergence();
    world.violation
}

impl World {
    fn harm_with_witnesses(&mut self) {
        use Fault::*;
        let of_witnesses = [WitnessRestarts, WitnessIsLost, WitnessRetires, WitnessJoins];
        let of_others = [Outage, Outage, NodeCutOff, Partition, Partition, OfTheControlPlane, OfThePod];
        let fault = if self.rng.one_in(3) { self.rng.pick(&of_witnesses) } else { self.rng.pick(&of_others) };
        let (span, living) = (self.rng.millis(3000..60_000), self.living_witnesses());
        let (witness, pod) = (self.rng.pick(&living), self.sandboxes.len() - 1);
        self.trace(|| format!("FAULT: {fault:?} (witness {witness}, {span})"));
        self.stragglers_until = self.stragglers_until.max(self.now + span);
        match fault {
            Outage => self.api_down_until = self.api_down_until.max(self.now + span),
            NodeCutOff => self.cut_off_node(self.sandboxes[pod].node, span),
            Partition => {
                self.cut_off_node(self.sandboxes[pod].node, span);
                let spared = self.rng.one_in(3).then_some(witness);
                living.into_iter().filter(|it| Some(*it) != spared).for_each(|it| self.cut_off_witness(it, span));
            }
            WitnessRestarts => {
                let its_pod = self.kill_witness(witness);
                self.start_witness(its_pod);
            }
            WitnessIsLost => _ = self.kill_witness(witness),
            WitnessRetires => self.retire_witness(witness),
            WitnessJoins => _ = self.start_witness(self.witnesses.len()),
            OfTheControlPlane => self.harm_control_plane(&[ALLOCATION, Resource::LEASE]),
            OfThePod => self.harm_pod(pod),
        }
        if self.living_witnesses().is_empty() {
            self.start_witness(self.witnesses.len());
        }
    }
}
