//! A model check of the real [`Permit`], [`Guard`] and [`LossClock`]: one pod, its Lease, and two controllers.
//!
//! Every message may arrive at any later step or never, so loss, delay, reordering and a frozen or crashed supervisor
//! need no actions of their own. Only the shim is prompt, and its SIGKILL takes [`KILL_TIME`]. Time moves in
//! [`TICK`]s, or to the very millisecond of a controller's deadline. The controllers' clocks gain 1% on the pod's.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use stateright::{Checker, Model, Property};

use super::{Guard, LossClock, Permit, Sighting, Standing};
use crate::wire::{Alarm, Fence, Millis, Moment, Now, Timings};

const TIMINGS: Timings = Timings { stop_after: Millis::seconds(40), grace: Millis::seconds(20) };
/// These are milliseconds on the pod's clock.
const TICK: u64 = 20_000;
const KILL_TIME: u64 = 900;
/// The last time at which a renewal is sent, or a controller sees something new.
const LAST_NEWS: u64 = 2 * TICK;
/// Every deadline that follows from such news has passed by then.
const HORIZON: u64 = LAST_NEWS + 4 * TICK;

const NO_OVERLAP: &str = "the pod never runs once it may be replaced";

struct Fencing {
    fresh_clock: LossClock,
    has_precondition: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct World {
    time: u64,
    permit: Permit,
    renewals: [Renewal; 2],
    /// The supervisor's order to run the task. The shim may act on it late, and more than once.
    order: Option<Fence>,
    guard: Guard,
    task: Task,
    /// How many renewals the API server has stored, which also serves as the Lease's version.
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
    Running,
    Dying { until: u64 },
    Dead,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Controller {
    clock: LossClock,
    view: Option<Sighting>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Tick,
    /// Moves a renewal on: it is sent, then stored, then answered.
    Carry(usize),
    Obey,
    RestartShim,
    /// By a person, or by a controller that never got the answer.
    RemoveLease,
    RestartController(usize),
    /// Of any version that the Lease has had.
    See(usize, Sighting),
    WaitUntilSafe(usize),
    /// Revoke and replace, as far as the controller's clock allows.
    Act(usize),
}

impl World {
    fn pod_time(&self) -> Moment {
        Moment(0) + Millis(self.time)
    }

    fn observe(&mut self, index: usize) -> Option<Standing> {
        let now = Now { moment: Moment(self.time * 1_010_000), ..Now::default() };
        let controller = &mut self.controllers[index];
        Some(controller.clock.observe(controller.view?, &mut Alarm::new(now)))
    }

    fn pass_time(&mut self, until: u64) {
        self.time = until;
        let mut alarm = Alarm::new(Now { moment: self.pod_time(), ..Now::default() });
        self.task = match (self.task, self.guard.must_kill(&mut alarm)) {
            (Task::Running, true) => Task::Dying { until: self.time + KILL_TIME },
            (Task::Dying { until }, _) if self.time >= until => Task::Dead,
            (task, _) => task,
        };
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
                self.order = self.permit.fence(false).filter(|_| self.permit.is_live()).or(self.order);
                Renewal::Answered
            }
            _ => return None,
        };
        Some(())
    }

    fn obey(&mut self) -> Option<()> {
        self.guard.extend(self.order?, self.pod_time());
        if self.task == Task::Absent && self.guard.may_start(self.pod_time()) {
            self.task = Task::Running;
        }
        Some(())
    }
}

fn version(stored: u64) -> Sighting {
    Sighting::Present { renewal: (stored > 0).then_some(stored) }
}

impl Fencing {
    fn as_built() -> Self {
        Self { fresh_clock: LossClock::new(TIMINGS), has_precondition: true }
    }

    fn new_controller(&self) -> Controller {
        Controller { clock: self.fresh_clock.clone(), view: None }
    }

    fn act(&self, world: &mut World, index: usize) -> Option<()> {
        if let Standing::Unstarted | Standing::Overdue { .. } = world.observe(index)? {
            let is_unchanged = world.controllers[index].view == Some(version(world.stored));
            (world.lease_exists && (is_unchanged || !self.has_precondition)).then_some(())?;
            world.lease_exists = false;
            world.controllers[index].clock.revoked();
        }
        world.replaced = matches!(world.observe(index)?, Standing::Fenced { .. });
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
            task: Task::Absent,
            stored: 0,
            lease_exists: true,
            controllers: [self.new_controller(), self.new_controller()],
            replaced: false,
        }]
    }

    fn actions(&self, world: &World, steps: &mut Vec<Step>) {
        steps.extend([Step::Carry(0), Step::Carry(1), Step::Obey, Step::RestartShim, Step::RemoveLease]);
        for index in (0..2).filter(|_| !world.replaced) {
            if world.time <= LAST_NEWS {
                let versions =
                    (0..=world.stored).map(version).chain((!world.lease_exists).then_some(Sighting::Missing));
                steps.extend(versions.map(|sighting| Step::See(index, sighting)));
            }
            steps.extend([Step::RestartController(index), Step::WaitUntilSafe(index), Step::Act(index)]);
        }
        steps.extend((world.time < HORIZON).then_some(Step::Tick));
    }

    fn next_state(&self, before: &World, step: Step) -> Option<World> {
        let mut world = before.clone();
        let next_tick = (world.time / TICK + 1) * TICK;
        match step {
            Step::Tick => world.pass_time(next_tick),
            Step::Carry(index) => world.carry(index)?,
            Step::Obey => world.obey()?,
            Step::RestartShim => (world.guard, world.task) = (Guard::default(), Task::Absent),
            Step::RemoveLease => world.lease_exists = false,
            Step::RestartController(index) => world.controllers[index] = self.new_controller(),
            Step::See(index, sighting) => {
                world.controllers[index].view = Some(sighting);
                world.observe(index);
            }
            Step::WaitUntilSafe(index) => {
                let Standing::Late { safe_at, .. } = world.observe(index)? else { return None };
                world.pass_time(Some(safe_at.0.div_ceil(1_010_000)).filter(|&time| time < next_tick)?);
                self.act(&mut world, index)?;
            }
            Step::Act(index) => self.act(&mut world, index)?,
        }
        // The two are alike, so their order is no difference.
        if matches!(step, Step::See(..) | Step::RestartController(_)) {
            world.controllers.sort_by_key(|it| BuildHasherDefault::<DefaultHasher>::default().hash_one(it));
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
