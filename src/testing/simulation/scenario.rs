//! One seed's scenario: an Allocation, perhaps with neighbours, a spell of edits and faults, then calm.

use serde_json::{Value, json};

use super::api::{ALLOCATION, uid};
use super::specs::{self, AWAITED};
use super::world::{Bug, NEIGHBOURS, SUBJECT, Violation, World};
use crate::base::Millis;
use crate::base::rest::Resource;
use crate::kstatus::GateResult;

const WATCHED: &[Resource] =
    &[ALLOCATION, ALLOCATION, Resource::POD, Resource::POD, Resource::LEASE, Resource::LEASE, Resource::ROLE];

#[derive(Clone, Copy, Debug)]
enum UserAction {
    EditImage,
    EditInPlace,
    EditBadly,
    Rewrite,
    UndoEdit,
    ToggleStop,
    RequestRestart,
    Delete,
    DeleteInForeground,
    Recreate,
    ChangeAwaited,
}

struct Scenario {
    world: World,
    spec: Value,
    earlier_spec: Value,
    actions: u64,
}

pub fn play(seed: u64, bug: Option<Bug>) -> Option<Violation> {
    let mut world = World::new(seed);
    (world.bug, world.is_stormy) = (bug, true);
    if world.rng.one_in(8) {
        world.has_one_worker = world.rng.one_in(2);
        if world.rng.one_in(2) {
            world.namespaces = NEIGHBOURS.map(|neighbour| neighbour.namespace.to_owned()).into();
        }
        NEIGHBOURS.into_iter().for_each(|neighbour| _ = world.apply_as(neighbour, &specs::plain_service()));
    }
    world.start_controller();
    for name in AWAITED {
        let delay = world.rng.millis(0..8000);
        world.after(delay, move |world| world.set_awaited(name, GateResult::Open("done".into())));
    }
    let spec = specs::draw(&mut world.rng);
    let mut scenario = Scenario { world, earlier_spec: spec.clone(), spec, actions: 0 };
    scenario.apply();
    let head_start = scenario.world.rng.pick(&[0, 600, 1200, 3000]);
    scenario.world.pass(Millis(head_start));
    // Some storms are a burst, in which faults meet half-done work; others give each fault time to take effect.
    for _ in 0..2 + scenario.world.rng.below(9) {
        let longest = scenario.world.rng.pick(&[30, 300, 2000, 2000, 8000]);
        let pause = scenario.world.rng.millis(0..longest);
        scenario.world.pass(pause);
        match scenario.world.rng.below(10) {
            0..4 => scenario.act(),
            4..6 => scenario.world.harm_control_plane(WATCHED),
            _ => {
                let latest = scenario.world.sandboxes.iter().rposition(|sandbox| sandbox.owner == SUBJECT);
                latest.into_iter().for_each(|id| scenario.world.harm_pod(id));
            }
        }
    }
    let mut world = scenario.world;
    let aftermath = world.rng.millis(0..10_000);
    world.pass(aftermath);
    world.trace(|| "CALM".into());
    world.is_stormy = false;
    AWAITED.into_iter().for_each(|name| world.set_awaited(name, GateResult::Open("done".into())));
    world.judge_convergence();
    if world.has_one_worker && world.rng.one_in(2) {
        world.keep_subject_busy();
    }
    world.violation
}

impl Scenario {
    fn apply(&mut self) {
        assert!(self.world.apply(&self.spec), "{:?}", crate::api::check(SUBJECT.name, &self.spec).err());
    }

    fn act(&mut self) {
        use UserAction::*;
        let Self { world, spec, earlier_spec, actions } = self;
        let common = [EditImage, EditInPlace, ToggleStop, RequestRestart, RequestRestart, RequestRestart];
        let rare = [EditBadly, Rewrite, UndoEdit, Delete, DeleteInForeground, Recreate, ChangeAwaited];
        let action = if world.rng.one_in(3) { world.rng.pick(&rare) } else { world.rng.pick(&common) };
        *actions += 1;
        world.trace(|| format!("USER: {action:?}"));
        match action {
            EditImage => {
                earlier_spec.clone_from(spec);
                spec["tasks"][0]["image"] = format!("app:{}", *actions + 1).into();
            }
            EditInPlace => {
                spec["restart"] = specs::draw_restart(&mut world.rng);
                spec["pod"]["labels"] = json!({"edit": actions.to_string()});
            }
            Rewrite => *earlier_spec = std::mem::replace(spec, specs::draw(&mut world.rng)),
            UndoEdit => std::mem::swap(spec, earlier_spec),
            ToggleStop => spec["stop"] = (spec["stop"] != true).into(),
            EditBadly => return assert!(!world.apply(&json!({"tasks": []}))),
            RequestRestart => {
                let task = format!(",task={}", spec["tasks"][0]["name"].as_str().unwrap_or_default());
                let scope = world.rng.pick(&["", &task, ",scope=all-tasks", ",scope=new-pod"]);
                world.trace(|| format!("  id=r{actions}{scope}"));
                return world.request_restart(&format!("id=r{actions}{scope}"));
            }
            Delete => return world.delete_allocation(),
            DeleteInForeground => {
                let uid = world.allocation(SUBJECT).map(|allocation| uid(allocation).to_owned());
                world.delete_allocation();
                return uid.into_iter().for_each(|uid| world.collect_garbage(&uid));
            }
            Recreate => {
                world.delete_allocation();
                for _ in 0..300 {
                    world.pass(Millis(if world.allocation(SUBJECT).is_some() { 50 } else { 0 }));
                }
            }
            ChangeAwaited => {
                let gate_result =
                    world.rng.pick(&[GateResult::Closed("no".into()), GateResult::Failed("never".into())]);
                let name = world.rng.pick(&AWAITED);
                return world.set_awaited(name, gate_result);
            }
        }
        self.apply();
    }
}

impl World {
    /// For a while the subject always has more to do, and its requests are slow. Then the neighbours ask for something.
    fn keep_subject_busy(&mut self) {
        self.trace(|| "BUSY".into());
        self.slow_webhook_until = self.now + Millis::seconds(10);
        for number in 0..30 {
            self.request_restart(&format!("id=busy{number},task=none"));
            self.pass(Millis(300));
            if number == 2 {
                NEIGHBOURS.into_iter().for_each(|neighbour| self.request_restart_of(neighbour, "id=1,task=none"));
            }
        }
        self.judge_fairness();
    }
}
