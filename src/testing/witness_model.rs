//! A model check of the real [`Permit`], [`Vouches`], [`Testimony`] and [`LossClock`], and of the rules for sets.
//!
//! One pod has renewed at time 0. A witness may say yes whenever it likes, which covers every outage and partition,
//! and every message may arrive at any later step or never. The pod runs until its hard deadline and [`KILL_TIME`]
//! more; `fence_model.rs` checks that part. The leader's clock gains 1% on the pod's. Each [`Scene`] allows some of
//! the steps, since all at once would be too many states.

use stateright::{Checker, Model, Property};

use crate::base::{Deadlines, Millis, Moment, Now};
use crate::fence::{
    Liveness, LossClock, ObservedLease, Permit, Quiet, Testimony, Vouches, add_set, cleared_at, drop_outgrown,
};
use crate::protocol::{CountedSet, Timings};

/// One step of time. It and the times below are milliseconds on the pod's clock.
const TICK: u64 = 100_000;
const KILL_TIME: u64 = 900;
const TIMINGS: Timings = Timings { stop_after: Millis(2 * TICK), grace: Millis(TICK / 2) };
const TOLERANCE: Millis = Millis(5 * TICK);
/// The last time at which anything but an answer, a challenge or a fence happens.
const LAST_NEWS: u64 = 2 * TICK;
const HORIZON: u64 = 8 * TICK;
const MOST_SETS: u32 = 3;
const IDS: [&str; 3] = ["0", "1", "2"];

const NO_OVERLAP: &str = "the pod never runs once it may be replaced";
const FENCED_EARLY: &str = "the pod may be replaced before its tolerance has run out";
const RIDES_OUT: &str = "the pod runs on past stopAfter and grace";

/// Who is there, and what may happen.
#[derive(Clone, Copy)]
struct Scene {
    first_set: &'static [usize],
    /// The sets that the leader may go on to write, as witnesses join, leave or restart.
    later_sets: &'static [&'static [usize]],
    /// Who may lead. The first does at first.
    leaders: &'static [usize],
    delays_answers: bool,
    /// The leader challenges the other witnesses, which may also resign.
    has_testimony: bool,
    loses_lease: bool,
}

const LEADER_IS_A_MEMBER: Scene = Scene {
    first_set: &[0, 1],
    later_sets: &[],
    leaders: &[0, 1],
    delays_answers: false,
    has_testimony: false,
    loses_lease: true,
};
const LATE_ANSWERS: Scene = Scene { leaders: &[0], delays_answers: true, loses_lease: false, ..LEADER_IS_A_MEMBER };
const LEADER_IS_NO_MEMBER: Scene = Scene { first_set: &[1], leaders: &[0], has_testimony: true, ..LEADER_IS_A_MEMBER };
const SETS_CHANGE: Scene =
    Scene { first_set: &[1], later_sets: &[&[0], &[0, 1], &[2]], leaders: &[0], ..LEADER_IS_A_MEMBER };

/// One safeguard that is taken out.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mutation {
    AnyYesIsEnough,
    LeaderIgnoresItsOwnYes,
    OlderSetIsDroppedAtOnce,
    AnswerCountsFromItsArrival,
    WordNeedsNoEcho,
    NoMarginForDrift,
}

struct Witnessing {
    scene: Scene,
    mutation: Option<Mutation>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct World {
    time: u64,
    permit: Permit,
    pod_set: CountedSet,
    vouches: Vouches,
    witnesses: [Witness; IDS.len()],
    /// The pod's one further renewal.
    renewal: Renewal,
    lease_exists: bool,
    /// The sets in the status. The fence is a compare-and-swap of that, so it goes by their latest version.
    sets: Vec<CountedSet>,
    leader: Leader,
    replaced: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Witness {
    /// On the leader's clock, since it is read only when this witness leads.
    last_yes: Option<Moment>,
    yeses: u64,
    /// The time of the question whose answer is on its way.
    answer: Option<Moment>,
    /// The count and the echo that are on their way to the leader.
    statement: Option<(u64, Option<Moment>)>,
    has_resigned: bool,
}

/// A renewal, with the time of its sending and the set that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Renewal {
    Unsent,
    Sent(Moment, u32),
    Stored(Moment, u32),
    Answered(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Leader {
    witness: usize,
    clock: LossClock,
    view: ObservedLease,
    challenged_at: Option<Moment>,
    testimony: [Testimony; IDS.len()],
    seen_ended_at: [Option<Moment>; IDS.len()],
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Tick,
    /// The pod asks this member of its set, which says yes.
    Yes(usize),
    DeliverAnswer(usize),
    CarryRenewal,
    RemoveLease,
    /// The leader's watch catches up with the pod's Lease.
    See,
    Elect(usize),
    WriteSet(&'static [usize]),
    AdoptSet,
    Challenge,
    Testify(usize),
    HearTestimony(usize),
    Resign(usize),
    /// The leader waits until it takes a fence to be safe, if that is within this tick, and fences.
    Fence,
}

fn ids(members: &[usize]) -> Vec<String> {
    members.iter().map(|member| IDS[*member].to_owned()).collect()
}

impl World {
    fn pod_time(&self) -> Moment {
        Moment(0) + Millis(self.time)
    }

    fn leader_time(&self) -> Moment {
        Moment(self.time * 1_010_000)
    }

    fn pod_runs(&self) -> bool {
        self.permit.fence().is_some_and(|fence| self.pod_time() < fence.kill_at + Millis(KILL_TIME))
    }

    /// The set that the stored renewal names, if there is one.
    fn named(&self) -> Option<u32> {
        if let Renewal::Stored(_, named) | Renewal::Answered(named) = self.renewal { Some(named) } else { None }
    }

    fn lease(&self) -> ObservedLease {
        let renewal = Some(u64::from(self.named().is_some()));
        if self.lease_exists { ObservedLease::Present { renewal } } else { ObservedLease::Missing }
    }

    fn carry_renewal(&mut self) -> Option<()> {
        self.renewal = match self.renewal {
            Renewal::Unsent => Renewal::Sent(self.pod_time(), self.pod_set.number),
            Renewal::Sent(at, named) if self.lease_exists => Renewal::Stored(at, named),
            Renewal::Stored(at, named) => {
                self.permit.renew(at, self.pod_time());
                Renewal::Answered(named)
            }
            _ => return None,
        };
        Some(())
    }
}

impl Witnessing {
    fn is(&self, mutation: Mutation) -> bool {
        self.mutation == Some(mutation)
    }

    fn clock(&self, timings: Timings) -> LossClock {
        if self.is(Mutation::NoMarginForDrift) {
            LossClock::with_margin(timings, Millis::seconds(1))
        } else {
            LossClock::new(timings)
        }
    }

    fn new_leader(&self, witness: usize, view: ObservedLease) -> Leader {
        let clock =
            self.clock(Timings { grace: TIMINGS.grace + Millis(TOLERANCE.0 - TIMINGS.stop_after.0), ..TIMINGS });
        let (challenged_at, testimony, seen_ended_at) = Default::default();
        Leader { witness, clock, view, challenged_at, testimony, seen_ended_at }
    }

    fn observe(&self, world: &mut World) -> Liveness {
        let (leader, now) = (world.leader.clone(), Now { moment: world.leader_time(), ..Now::default() });
        let quiet = |id: &str| {
            let index = IDS.iter().position(|it| *it == id)?;
            if index == leader.witness {
                let last_yes = world.witnesses[index].last_yes.filter(|_| !self.is(Mutation::LeaderIgnoresItsOwnYes));
                return Some(Quiet::since(last_yes.unwrap_or_default()));
            }
            leader.seen_ended_at[index].map(Quiet::since).or(leader.testimony[index].quiet())
        };
        let cleared = |since| cleared_at(since, self.clock(TIMINGS).full_wait(), &world.sets, quiet);
        world.leader.clock.observe(leader.view, cleared, &mut Deadlines::new(now))
    }

    fn say_yes(&self, world: &mut World, index: usize) -> Option<()> {
        world.permit.request().filter(|_| !world.witnesses[index].has_resigned && world.pod_runs())?;
        let (asked_at, said_at, witness) = (world.pod_time(), world.leader_time(), &mut world.witnesses[index]);
        if witness.last_yes == Some(said_at) {
            return None;
        }
        (witness.last_yes, witness.answer) = (Some(said_at), Some(asked_at));
        witness.yeses += u64::from(self.scene.has_testimony);
        if self.scene.delays_answers { Some(()) } else { self.deliver_answer(world, index) }
    }

    fn deliver_answer(&self, world: &mut World, index: usize) -> Option<()> {
        let (asked_at, now) = (world.witnesses[index].answer.take()?, world.pod_time());
        let asked_at = if self.is(Mutation::AnswerCountsFromItsArrival) { now } else { asked_at };
        let by_all = world.vouches.add(world.pod_set.members.iter().position(|id| id == IDS[index])?, asked_at);
        if let Some(vouched_at) = if self.is(Mutation::AnyYesIsEnough) { Some(asked_at) } else { by_all } {
            world.permit.vouch(vouched_at, now);
        }
        Some(())
    }

    fn fence(&self, world: &mut World) -> Option<()> {
        if let Liveness::Late { safe_at, .. } = self.observe(world) {
            let next_tick = (world.time / TICK + 1) * TICK;
            world.time = Some(safe_at.0.div_ceil(1_010_000)).filter(|time| *time < next_tick)?;
        }
        if let Liveness::Overdue { .. } = self.observe(world) {
            // The revocation's precondition.
            (world.leader.view == world.lease()).then_some(())?;
            world.lease_exists = false;
            world.leader.clock.revoked();
        }
        world.replaced = matches!(self.observe(world), Liveness::Fenced { .. });
        // What only a leader reads is no difference from here on.
        world.replaced.then(|| world.leader = self.new_leader(0, ObservedLease::Missing))
    }

    fn check(self) -> impl Checker<Self> {
        self.checker().spawn_dfs().join()
    }
}

impl Model for Witnessing {
    type State = World;
    type Action = Step;

    fn init_states(&self) -> Vec<World> {
        let (mut sets, mut permit) = (Vec::new(), Permit::new(TIMINGS, Moment(0)).tolerating(Some(TOLERANCE)));
        add_set(&mut sets, ids(self.scene.first_set));
        permit.renew(Moment(0), Moment(0));
        let mut world = World {
            time: 0,
            permit,
            pod_set: sets[0].clone(),
            vouches: Vouches::new(self.scene.first_set.len()),
            witnesses: Default::default(),
            renewal: Renewal::Unsent,
            lease_exists: true,
            sets,
            leader: self.new_leader(self.scene.leaders[0], ObservedLease::Present { renewal: Some(0) }),
            replaced: false,
        };
        self.observe(&mut world);
        vec![world]
    }

    fn actions(&self, world: &World, steps: &mut Vec<Step>) {
        let Scene { later_sets, leaders, has_testimony, loses_lease, .. } = self.scene;
        let members = || (0..IDS.len()).filter(|index| world.pod_set.members.iter().any(|id| id == IDS[*index]));
        steps.extend(members().flat_map(|index| [Step::Yes(index), Step::DeliverAnswer(index)]));
        steps.extend((world.time < HORIZON).then_some(Step::Tick));
        if world.replaced {
            return;
        }
        steps.push(Step::Fence);
        if world.time <= LAST_NEWS {
            steps.extend(loses_lease.then_some(Step::RemoveLease).into_iter().chain([Step::See]));
            steps.extend(leaders[1..].iter().map(|witness| Step::Elect(*witness)));
            if !later_sets.is_empty() {
                steps.extend(
                    later_sets.iter().map(|set| Step::WriteSet(set)).chain([Step::AdoptSet, Step::CarryRenewal]),
                );
            }
        }
        if has_testimony {
            // An earlier challenge could clear nothing.
            steps.extend((world.time > LAST_NEWS && world.leader.challenged_at.is_none()).then_some(Step::Challenge));
            steps.extend(
                members().flat_map(|index| [Step::Testify(index), Step::HearTestimony(index), Step::Resign(index)]),
            );
        }
    }

    fn next_state(&self, before: &World, step: Step) -> Option<World> {
        let mut world = before.clone();
        let now = world.leader_time();
        match step {
            Step::Tick => world.time = (world.time / TICK + 1) * TICK,
            Step::Yes(index) => self.say_yes(&mut world, index)?,
            Step::DeliverAnswer(index) => self.deliver_answer(&mut world, index)?,
            Step::CarryRenewal => world.carry_renewal()?,
            Step::RemoveLease => world.lease_exists = false,
            Step::See => {
                world.leader.view = world.lease();
                if let Some(named) = world.named().filter(|_| world.lease_exists) {
                    drop_outgrown(&mut world.sets, named);
                }
                self.observe(&mut world);
            }
            Step::Elect(witness) => {
                world.leader = self.new_leader(witness, world.lease());
                self.observe(&mut world);
            }
            Step::WriteSet(members) => {
                let number = add_set(&mut world.sets, ids(members)).filter(|number| *number <= MOST_SETS)?;
                if self.is(Mutation::OlderSetIsDroppedAtOnce) {
                    drop_outgrown(&mut world.sets, number);
                }
            }
            Step::AdoptSet => {
                world.pod_set = world.sets.last().filter(|set| set.number > world.pod_set.number)?.clone();
                world.vouches = Vouches::new(world.pod_set.members.len());
            }
            Step::Challenge => world.leader.challenged_at = Some(now),
            Step::Testify(index) => {
                let witness =
                    Some(&mut world.witnesses[index]).filter(|it| !it.has_resigned && it.statement.is_none())?;
                witness.statement = Some((witness.yeses, world.leader.challenged_at));
            }
            Step::HearTestimony(index) => {
                let (yeses, echo) = world.witnesses[index].statement.take()?;
                let echo = if self.is(Mutation::WordNeedsNoEcho) { Some(now) } else { echo };
                world.leader.testimony[index].hear(yeses, echo, now);
            }
            // The leader that sees it later only waits longer.
            Step::Resign(index) if !world.witnesses[index].has_resigned => {
                world.witnesses[index] = Witness { has_resigned: true, ..Witness::default() };
                (world.leader.seen_ended_at[index], world.leader.testimony[index]) = (Some(now), Testimony::default());
            }
            Step::Resign(_) => return None,
            Step::Fence => self.fence(&mut world)?,
        }
        (world != *before).then_some(world)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let no_overlap = Property::always(NO_OVERLAP, |_, world: &World| !world.replaced || !world.pod_runs());
        if self.mutation.is_some() {
            return vec![no_overlap];
        }
        vec![
            no_overlap,
            Property::sometimes(FENCED_EARLY, |_, world: &World| world.replaced && world.time < TOLERANCE.0),
            Property::sometimes(RIDES_OUT, |_, world: &World| world.pod_runs() && world.time >= TOLERANCE.0),
        ]
    }
}

#[test]
fn no_interleaving_lets_a_pod_run_on_its_witnesses_word_beside_its_replacement() {
    for scene in [LEADER_IS_A_MEMBER, LATE_ANSWERS, LEADER_IS_NO_MEMBER, SETS_CHANGE] {
        let checked = Witnessing { scene, mutation: None }.check();
        println!("{} states", checked.unique_state_count());
        checked.assert_properties();
    }
}

#[test]
fn without_any_one_safeguard_they_overlap() {
    for (mutation, scene) in [
        (Mutation::AnyYesIsEnough, LEADER_IS_A_MEMBER),
        (Mutation::LeaderIgnoresItsOwnYes, LEADER_IS_A_MEMBER),
        (Mutation::NoMarginForDrift, LEADER_IS_A_MEMBER),
        (Mutation::AnswerCountsFromItsArrival, LATE_ANSWERS),
        (Mutation::WordNeedsNoEcho, LEADER_IS_NO_MEMBER),
        (Mutation::OlderSetIsDroppedAtOnce, SETS_CHANGE),
    ] {
        let checked = Witnessing { scene, mutation: Some(mutation) }.check();
        assert!(checked.discovery(NO_OVERLAP).is_some(), "{mutation:?} does no harm");
    }
}
