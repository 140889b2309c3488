//! A model check of the real [`Permit`], [`Guard`] and [`LossClock`]: one pod, its Lease, and two controllers.
//!
//! Every message may arrive at any later step or never, so loss, delay, reordering and a frozen or crashed supervisor
//! need no actions of their own. The shim may be starved and the keeper may die, each at any step, within what
//! `docs/heartbeats.md` assumes: see [`Faults`]. SIGKILL takes [`KILL_TIME`]. Time moves in [`TICK`]s, or to the very
//! millisecond of a controller's deadline. The controllers' clocks gain 1% on the pod's.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use stateright::{Checker, Model, Property};

use crate::base::{Deadlines, Millis, Moment, Now};
use crate::fence::{Guard, Liveness, LossClock, ObservedLease, Permit};
use crate::protocol::{Fence, Timings};

const TIMINGS: Timings = Timings { stop_after: Millis::seconds(40), grace: Millis::seconds(20) };
/// One step of time. It and the times below are milliseconds on the pod's clock.
const TICK: u64 = 20_000;
const KILL_TIME: u64 = 900;
/// The last time at which a renewal is sent, or a controller sees something new.
const LAST_NEWS: u64 = 2 * TICK;
/// The end of time. Every deadline that follows from such news has passed by then.
const HORIZON: u64 = LAST_NEWS + 6 * TICK;

const NO_OVERLAP: &str = "the pod never runs once it may be replaced";

/// The design that is checked: as it is built, or with one safeguard taken out.
struct Fencing {
    fresh_clock: LossClock,
    has_precondition: bool,
    faults: Faults,
    has_tripwire: bool,
    /// The tripwire is armed before the task runs. Otherwise its shim may be starved before it has armed anything.
    arms_before_exec: bool,
}

/// What may befall the pod's own processes.
#[derive(Clone, Copy, Default)]
struct Faults {
    /// The shim gets no processor: for good, or until this long after its deadline.
    starves_for: Option<u64>,
    keeper_dies: bool,
    /// The task makes a process group that a starved shim does not find.
    escapes: bool,
}

const FOR_GOOD: u64 = HORIZON;
const STARVED: Faults = Faults { starves_for: Some(FOR_GOOD), keeper_dies: false, escapes: false };
const NO_KEEPER: Faults = Faults { starves_for: None, keeper_dies: true, escapes: false };
/// All at once, with a shim that is no later than the longer margin allows.
const WORST: Faults = Faults { starves_for: Some(LossClock::STARVATION.0), keeper_dies: true, escapes: true };

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct World {
    time: u64,
    permit: Permit,
    renewals: [Renewal; 2],
    /// The supervisor's order to run the task. The shim may act on it late, and more than once.
    order: Option<Fence>,
    guard: Guard,
    is_starved: bool,
    /// The deadline that the supervisor has written for the keeper. It outlives both.
    written: Option<Moment>,
    has_keeper: bool,
    task: Task,
    /// How many renewals the API server has stored, which also serves as the Lease's resourceVersion.
    stored: u64,
    lease_exists: bool,
    controllers: [Controller; 2],
    replaced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Renewal {
    Unsent,
    Sent(Moment),
    Stored(Moment),
    Answered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Task {
    Absent,
    Running { is_armed: bool },
    Dying { until: u64 },
    Dead,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Controller {
    clock: LossClock,
    view: Option<ObservedLease>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Tick,
    /// Moves a renewal on: it is sent, then stored, then answered.
    Carry(usize),
    Obey,
    RestartShim,
    /// The shim loses the processor, or gets it back.
    Starve(bool),
    /// The supervisor's whole container dies, or comes back.
    Keeper(bool),
    Escape,
    /// The Lease is deleted by a person, or by a controller that never got the answer.
    RemoveLease,
    RestartController(usize),
    /// A controller sees any version that the Lease has had.
    See(usize, ObservedLease),
    WaitUntilSafe(usize),
    /// Revoke and replace, as far as the controller's clock allows.
    Act(usize),
}

impl World {
    fn pod_time(&self) -> Moment {
        Moment(0) + Millis(self.time)
    }

    fn observe(&mut self, index: usize) -> Option<Liveness> {
        let now = Now { moment: Moment(self.time * 1_010_000), ..Now::default() };
        let controller = &mut self.controllers[index];
        Some(controller.clock.observe(controller.view?, |_| None, &mut Deadlines::new(now)))
    }

    fn carry(&mut self, index: usize) -> Option<()> {
        let now = self.pod_time();
        self.renewals[index] = match self.renewals[index] {
            Renewal::Unsent if self.time <= LAST_NEWS && (index == 0 || self.renewals[0] != Renewal::Unsent) => {
                Renewal::Sent(now)
            }
            Renewal::Sent(at) if self.lease_exists => {
                self.stored += 1;
                Renewal::Stored(at)
            }
            Renewal::Stored(at) => {
                self.permit.renew(at, now);
                self.written = self.permit.fence().map(|fence| fence.kill_at);
                self.order = self.permit.fence().filter(|_| !self.permit.has_lapsed()).or(self.order);
                Renewal::Answered
            }
            _ => return None,
        };
        Some(())
    }
}

fn version(stored: u64) -> ObservedLease {
    ObservedLease::Present { renewal: (stored > 0).then_some(stored) }
}

impl Fencing {
    fn as_built() -> Self {
        let (fresh_clock, faults) = (LossClock::new(TIMINGS), Faults::default());
        Self { fresh_clock, has_precondition: true, faults, has_tripwire: true, arms_before_exec: true }
    }

    fn with(faults: Faults) -> Self {
        Self { faults, ..Self::as_built() }
    }

    fn obey(&self, world: &mut World) -> Option<()> {
        world.guard.extend(world.order.filter(|_| !world.is_starved)?);
        if world.task == Task::Absent && world.guard.may_start(world.pod_time()) {
            world.task = Task::Running { is_armed: self.arms_before_exec };
        }
        Some(())
    }

    /// Whoever has a deadline in that time, and is able to, kills the task.
    fn pass_time(&self, world: &mut World, until: u64) {
        let (before, millis) = (world.time, |at: Moment| at.0 / 1_000_000);
        world.time = until;
        let delay = self.faults.starves_for.filter(|_| world.is_starved).unwrap_or(0);
        let by_shim = world.guard.fence().map(|fence| millis(fence.kill_at) + delay).filter(|at| *at <= until);
        if by_shim.is_some() {
            assert!(world.guard.must_kill(&mut Deadlines::new(Now { moment: world.pod_time(), ..Now::default() })));
        }
        let is_armed = self.has_tripwire && world.has_keeper && world.task == Task::Running { is_armed: true };
        let by_tripwire = world.written.map(millis).filter(|at| is_armed && *at <= until);
        if let (Task::Running { .. }, Some(at)) = (world.task, by_shim.into_iter().chain(by_tripwire).min()) {
            world.task = Task::Dying { until: at.max(before) + KILL_TIME };
        }
        if matches!(world.task, Task::Dying { until: dead_at } if until >= dead_at) {
            world.task = Task::Dead;
        }
    }

    /// To the pod's own faults, a second controller adds nothing but states.
    fn controllers(&self) -> usize {
        if self.faults.starves_for.is_some() || self.faults.keeper_dies { 1 } else { 2 }
    }

    fn new_controller(&self) -> Controller {
        Controller { clock: self.fresh_clock.clone(), view: None }
    }

    fn act(&self, world: &mut World, index: usize) -> Option<()> {
        if let Liveness::Unstarted | Liveness::Overdue { .. } = world.observe(index)? {
            let is_unchanged = world.controllers[index].view == Some(version(world.stored));
            if !world.lease_exists || (self.has_precondition && !is_unchanged) {
                return None;
            }
            world.lease_exists = false;
            world.controllers[index].clock.revoked();
        }
        world.replaced = matches!(world.observe(index)?, Liveness::Fenced { .. });
        world.replaced.then(|| world.controllers = [self.new_controller(), self.new_controller()])
    }

    /// The steps that lead to an overlap, if any do.
    fn overlap(self) -> Option<Vec<Step>> {
        self.checker().spawn_dfs().join().discovery(NO_OVERLAP).map(|path| path.into_actions())
    }
}

impl Model for Fencing {
    type State = World;
    type Action = Step;

    fn init_states(&self) -> Vec<World> {
        vec![World {
            time: 0,
            permit: Permit::new(TIMINGS, Moment(0)),
            renewals: [Renewal::Unsent; 2],
            order: None,
            guard: Guard::default(),
            is_starved: false,
            written: None,
            has_keeper: true,
            task: Task::Absent,
            stored: 0,
            lease_exists: true,
            controllers: [self.new_controller(), self.new_controller()],
            replaced: false,
        }]
    }

    fn actions(&self, world: &World, steps: &mut Vec<Step>) {
        steps.extend([Step::Carry(0), Step::Carry(1), Step::Obey, Step::RestartShim, Step::RemoveLease]);
        if let Task::Running { .. } = world.task {
            steps.extend(self.faults.starves_for.map(|_| Step::Starve(!world.is_starved)));
            steps.extend(self.faults.keeper_dies.then_some(Step::Keeper(!world.has_keeper)));
            steps.extend(self.faults.escapes.then_some(Step::Escape));
        }
        for index in (0..self.controllers()).filter(|_| !world.replaced) {
            if world.time <= LAST_NEWS {
                let versions =
                    (0..=world.stored).map(version).chain((!world.lease_exists).then_some(ObservedLease::Missing));
                steps.extend(versions.map(|observed| Step::See(index, observed)));
            }
            steps.extend([Step::RestartController(index), Step::WaitUntilSafe(index), Step::Act(index)]);
        }
        steps.extend((world.time < HORIZON).then_some(Step::Tick));
    }

    fn next_state(&self, before: &World, step: Step) -> Option<World> {
        let mut world = before.clone();
        let next_tick = (world.time / TICK + 1) * TICK;
        match step {
            Step::Tick => self.pass_time(&mut world, next_tick),
            Step::Carry(index) => world.carry(index)?,
            Step::Obey => self.obey(&mut world)?,
            Step::RestartShim => (world.guard, world.task) = (Guard::default(), Task::Absent),
            Step::Starve(is_starved) => world.is_starved = is_starved,
            Step::Keeper(lives) => world.has_keeper = lives,
            Step::Escape => world.task = Task::Running { is_armed: false },
            Step::RemoveLease => world.lease_exists = false,
            Step::RestartController(index) => world.controllers[index] = self.new_controller(),
            Step::See(index, observed) => {
                world.controllers[index].view = Some(observed);
                world.observe(index);
            }
            Step::WaitUntilSafe(index) => {
                let Liveness::Late { safe_at, .. } = world.observe(index)? else { return None };
                self.pass_time(&mut world, Some(safe_at.0.div_ceil(1_010_000)).filter(|&time| time < next_tick)?);
                self.act(&mut world, index)?;
            }
            Step::Act(index) => self.act(&mut world, index)?,
        }
        // The two are alike, so their order is no difference.
        if self.controllers() > 1 && matches!(step, Step::See(..) | Step::RestartController(_)) {
            world
                .controllers
                .sort_by_key(|controller| BuildHasherDefault::<DefaultHasher>::default().hash_one(controller));
        }
        if !matches!(world.task, Task::Running { .. }) {
            (world.is_starved, world.has_keeper) = (false, true);
        }
        (world != *before).then_some(world)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always(NO_OVERLAP, |_, world: &World| {
            !world.replaced || matches!(world.task, Task::Absent | Task::Dead)
        })]
    }
}

#[test]
fn no_interleaving_lets_a_pod_run_beside_its_replacement() {
    assert_eq!(Fencing::as_built().overlap(), None);
}

#[test]
fn without_the_margin_or_either_part_of_it_they_overlap() {
    for margin in [Millis(0), Millis::seconds(1), Millis(600)] {
        let mutant = Fencing { fresh_clock: LossClock::with_margin(TIMINGS, margin), ..Fencing::as_built() };
        assert!(mutant.overlap().is_some(), "a margin of {margin} was enough");
    }
}

#[test]
fn without_the_precondition_on_revoking_they_overlap() {
    assert!(Fencing { has_precondition: false, ..Fencing::as_built() }.overlap().is_some());
}

#[test]
fn the_tripwire_alone_is_enough_for_a_starved_shim_and_the_shim_alone_for_a_dead_keeper() {
    assert_eq!([STARVED, NO_KEEPER].map(|faults| Fencing::with(faults).overlap()), [None, None]);
}

#[test]
fn without_the_tripwire_or_if_it_is_armed_too_late_a_starved_shims_task_overlaps() {
    assert!(Fencing { has_tripwire: false, ..Fencing::with(STARVED) }.overlap().is_some());
    assert!(Fencing { arms_before_exec: false, ..Fencing::with(STARVED) }.overlap().is_some());
}

#[test]
fn what_the_tripwire_misses_is_covered_by_the_longer_margin_and_only_as_far_as_that_goes() {
    let limited = |faults| Fencing { fresh_clock: LossClock::for_limited_cpu(TIMINGS), ..Fencing::with(faults) };
    assert_eq!(limited(WORST).overlap(), None);
    assert!(Fencing::with(WORST).overlap().is_some());
    assert!(limited(Faults { escapes: true, ..STARVED }).overlap().is_some());
    assert!(limited(Faults { keeper_dies: true, ..STARVED }).overlap().is_some());
}
