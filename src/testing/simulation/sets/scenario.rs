//! One seed's scenario for a set: a spell of edits, scaling, requests and faults, then calm and a user who sees it through.

use serde_json::{Value, json};

use super::user::{self, Flaw};
use crate::api::set::RequestKind;
use crate::base::Millis;
use crate::base::rest::{Resource, Verb};
use crate::controller::runtime::View;
use crate::controller::set::SetView;
use crate::testing::simulation::api::ALLOCATION;
use crate::testing::simulation::invariants::{CONVERGENCE_LIMIT, QUIET_SPELL};
use crate::testing::simulation::rng::Rng;
use crate::testing::simulation::set_record::{REPLICAS, SET};
use crate::testing::simulation::world::{Invariant, Violation, World};

#[derive(Clone, Copy, Debug)]
enum UserAction {
    Release,
    ReleaseBadly,
    EditInPlace,
    Undo,
    Scale,
    Ask(RequestKind),
    TogglePause,
    EditReplica,
    DeleteReplica,
}

struct Scenario {
    world: World,
    spec: Value,
    earlier_template: Value,
    version: u64,
}

fn draw_spec(rng: &mut Rng) -> Value {
    let surge = rng.pick(&[0, 0, 0, 1, 2]);
    let update = json!({
        "maxSurge": surge,
        "maxUnavailable": if surge > 0 { rng.below(2) } else { rng.pick(&[1, 1, 2]) },
        "minHealthyTime": rng.pick(&["0s", "0s", "2s"]),
        "progressDeadline": rng.pick(&["20s", "10m"]),
        "canary": rng.pick(&[0, 0, 1, 2]),
        "autoPromote": rng.one_in(3),
        "autoRevert": rng.one_in(2),
    });
    let mut spec = user::spec(1 + rng.below(3), update);
    if rng.one_in(2) {
        spec["update"]["runOnce"] = json!(["migrate"]);
    }
    if rng.one_in(3) {
        spec["startOrder"] = "Ordered".into();
    }
    if surge == 0 && rng.one_in(2) {
        spec["template"]["spec"]["disconnect"] = json!({"stopAfter": "12s", "grace": "1s"});
    }
    if surge == 0 && rng.one_in(2) {
        spec["volumeClaimTemplates"] = user::claim_templates();
        spec["claimRetention"] = json!({"whenScaled": rng.pick(&["Retain", "Retain", "Delete"])});
    }
    spec
}

pub fn play(seed: u64) -> Option<Violation> {
    let mut world = World::new(seed);
    let (spec, has_faults) = (draw_spec(&mut world.rng), !world.rng.one_in(4));
    let mut scenario = Scenario::begin(world, spec);
    let head_start = scenario.world.rng.pick(&[0, 1500, 12_000, 12_000]);
    scenario.world.pass(Millis(head_start));
    scenario.world.is_stormy = has_faults;
    for _ in 0..2 + scenario.world.rng.below(9) {
        match scenario.world.rng.below(if has_faults { 10 } else { 6 }) {
            0..6 => scenario.act(),
            6..8 => scenario.world.harm_control_plane(&[
                ALLOCATION,
                ALLOCATION,
                SetView::RESOURCE,
                SetView::RESOURCE,
                Resource::CONTROLLER_REVISION,
                Resource::CLAIM,
            ]),
            _ => scenario.world.harm_a_running_pod(),
        }
        let longest = scenario.world.rng.pick(&[100, 2000, 6000, 6000, 20_000]);
        let pause = scenario.world.rng.millis(0..longest);
        scenario.world.pass(pause);
    }
    scenario.end()
}

/// Plays with two controllers that both believe that they lead, of which one hears late of the replicas.
pub fn play_with_two_leaders(seed: u64) -> Option<Violation> {
    let mut world = World::new(seed);
    let mut spec = draw_spec(&mut world.rng);
    spec["replicas"] = (2 + world.rng.below(3)).into();
    let mut scenario = Scenario::begin(world, spec);
    scenario.world.start_controller();
    scenario.world.pass(Millis::seconds(12));
    scenario.world.is_stormy = true;
    for _ in 0..1 + scenario.world.rng.below(3) {
        let world = &mut scenario.world;
        let (laggard, absence) = (world.rng.index(2), world.rng.millis(2000..12_000));
        world.stall_watch(laggard, ALLOCATION, absence + Millis::seconds(10));
        world.fail_requests(laggard, absence);
        if world.rng.one_in(2) {
            scenario.release_while_scaled_down(absence);
        } else {
            scenario.release(Flaw::None);
        }
        for _ in 0..8 {
            match scenario.world.rng.below(4) {
                0 => scenario.act(),
                1 => {}
                _ => scenario.world.harm_a_running_pod(),
            }
            let pause = scenario.world.rng.millis(0..3000);
            scenario.world.pass(pause);
        }
    }
    scenario.world.crash_controller(0);
    scenario.end()
}

impl Scenario {
    fn begin(mut world: World, spec: Value) -> Self {
        world.start_controller();
        let mut scenario = Self { world, spec, earlier_template: Value::Null, version: 0 };
        scenario.release(Flaw::None);
        scenario.earlier_template = scenario.spec["template"].clone();
        scenario
    }

    fn end(mut self) -> Option<Violation> {
        self.world.trace(|| "CALM".into());
        self.world.is_stormy = false;
        self.see_it_through();
        if self.world.rng.one_in(4) {
            self.world.delete_by_name(SetView::RESOURCE, SET.key());
            self.see_it_through();
        }
        self.world.violation
    }

    fn release(&mut self, flaw: Flaw) {
        self.version += 1;
        self.earlier_template = self.spec["template"].clone();
        self.spec["template"]["spec"]["tasks"] =
            user::tasks(self.version, flaw, !self.spec["update"]["runOnce"].is_null());
        self.world.apply_set(&self.spec);
    }

    /// Releases with one replica fewer for up to `longest`, so that the rollout does not begin at the usual index.
    fn release_while_scaled_down(&mut self, longest: Millis) {
        let replicas = self.spec["replicas"].as_u64().unwrap();
        self.spec["replicas"] = replicas.saturating_sub(1).into();
        self.release(Flaw::None);
        let pause = self.world.rng.millis(0..longest.0);
        self.world.pass(pause);
        self.spec["replicas"] = replicas.into();
        self.world.apply_set(&self.spec);
    }

    fn act(&mut self) {
        use RequestKind::{Abort, Promote, Restart};
        use UserAction::*;
        let Self { world, spec, earlier_template, version } = self;
        let common = [Release, Release, ReleaseBadly, Scale, Scale, Undo, Ask(Promote)];
        let rare = [EditInPlace, Ask(Abort), Ask(Restart), TogglePause, EditReplica, DeleteReplica];
        let action = if world.rng.one_in(3) { world.rng.pick(&rare) } else { world.rng.pick(&common) };
        let replica = REPLICAS[world.rng.index(3)];
        world.trace(|| format!("USER: {action:?} ({})", replica.name));
        match action {
            Release => return self.release(Flaw::None),
            ReleaseBadly => {
                let flaw =
                    world.rng.pick(&[Flaw::MistypedTag, Flaw::FailingMigration, Flaw::FailingCheck, Flaw::Crashing]);
                return self.release(flaw);
            }
            EditInPlace => {
                *version += 1;
                *earlier_template = spec["template"].clone();
                spec["template"]["spec"]["tasks"][0]["checks"][0]["name"] = format!("up-{version}").into();
            }
            Undo => std::mem::swap(&mut spec["template"], earlier_template),
            Scale => spec["replicas"] = world.rng.below(5).into(),
            TogglePause => spec["update"]["paused"] = (spec["update"]["paused"] != true).into(),
            Ask(kind) => return world.ask_set(kind),
            DeleteReplica => return world.delete_by_name(ALLOCATION, replica.key()),
            EditReplica => {
                let Some(mut edited) = world.allocation(replica).cloned() else { return };
                edited["spec"]["restart"]["attempts"] = 9.into();
                // Putting it back is outside the budget.
                world.set_record.is_edited_by_hand = true;
                return drop(world.call(ALLOCATION, replica.key(), Verb::Update(edited)));
            }
        }
        world.apply_set(spec);
    }

    /// Does what the status asks of a user, until the set has converged and no controller sends a request.
    fn see_it_through(&mut self) {
        let deadline = self.world.now + CONVERGENCE_LIMIT;
        let (mut requests, mut quiet_since) = (self.world.requests, self.world.now);
        while self.world.violation.is_none()
            && self.world.now < (quiet_since + QUIET_SPELL).max(self.world.stragglers_until)
        {
            self.help();
            let world = &mut self.world;
            world.pass(Millis::seconds(4));
            let verdict = world.check_set().and(if world.requests == requests {
                Ok(())
            } else {
                Err("the requests do not cease".into())
            });
            if let Err(what) = verdict {
                (requests, quiet_since) = (world.requests, world.now);
                if world.now > deadline {
                    world.violate(Invariant::Convergence, what);
                }
            }
        }
    }

    fn help(&mut self) {
        let is_flawed =
            |spec: &Value| ["missing:", "\"sick\"", "\"fail\""].iter().any(|sign| spec.to_string().contains(sign));
        let runs_a_flaw = REPLICAS.iter().filter_map(|it| self.world.allocation(*it)).any(|it| is_flawed(&it["spec"]));
        let is_deleted = self.world.set().is_null() || !self.world.set()["metadata"]["deletionTimestamp"].is_null();
        let is_reverted = !self.world.set()["status"]["rollout"]["reverted"].is_null();
        let is_impatient = self.world.rng.one_in(4);
        match self.world.set_reason() {
            _ if is_deleted => {}
            // The stable revision can be a bad one, if it was rolled out to no replica.
            "Reverting" | "Reverted" if runs_a_flaw && is_impatient => self.release(Flaw::None),
            "Paused" => {
                self.spec["update"]["paused"] = false.into();
                self.world.apply_set(&self.spec);
            }
            _ if !is_reverted && is_flawed(&self.spec["template"]) => self.release(Flaw::None),
            "AwaitingPromotion" => self.world.ask_set(RequestKind::Promote),
            "ProofFailed" => self.world.ask_set(RequestKind::Restart),
            _ => {}
        }
    }
}
