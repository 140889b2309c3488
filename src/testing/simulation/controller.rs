//! The shell around the real cache and the real `decide`. It mirrors `controller::{watch, reconcile, apply}`.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::World;
use super::api_server::{Answer, Failure, Kind, Object, Owner, Sight};
use super::world::{Bug, NEIGHBOUR, SUBJECT};
use crate::api::{Status, Target};
use crate::base::rest::Key;
use crate::base::{Millis, Moment};
use crate::controller::pure::{
    Absences, Action, AllocationView, Cache, Doubt, LeaseView, Mark, Memory, PodView, Refusal, Source, Update, Wants,
    decide,
};
use crate::kstatus::GateResult;
use crate::podspec::{Resolved, SupervisorConfig};
use crate::protocol::Program;

pub const KINDS: [Kind; 3] = [Kind::Allocation, Kind::Pod, Kind::Lease];

#[derive(Default)]
pub struct Controller {
    cache: Cache,
    /// By kind.
    pub watches: [Watch; 3],
    workers: BTreeMap<Owner, Worker>,
    /// It crashes when it has sent this many more requests.
    pub requests_left: Option<u64>,
}

#[derive(Default)]
pub struct Watch {
    /// Events arrive in order, and none before this.
    pub stalled_until: Moment,
    /// It misses everything until it lists again.
    pub is_broken: bool,
}

#[derive(Default)]
struct Worker {
    memory: Memory,
    wants: Wants,
    gate_results: BTreeMap<Target, GateResult>,
    images: BTreeMap<String, Result<Resolved, String>>,
    absences: Absences,
    failures: u32,
    is_busy: bool,
    is_woken: bool,
    wake_at: Option<Moment>,
}

/// The requests that follow from one decision.
struct Turn {
    term: usize,
    owner: Owner,
    seen: Arc<AllocationView>,
    steps: VecDeque<Step>,
    has_failed: bool,
    /// When its latest request was sent.
    asked_at: Mark,
}

#[derive(Clone)]
enum Step {
    Status(Box<Status>),
    Act(Action),
    Read(Kind, String),
    Seek(Doubt),
}

fn key(owner: Owner) -> Key {
    Key { namespace: "default".into(), name: owner.into() }
}

impl Controller {
    fn worker(&mut self, owner: Owner) -> &mut Worker {
        self.workers.entry(owner).or_default()
    }

    fn learn(&mut self, Sight { owner, object, deleted }: &Sight, source: Source) -> bool {
        fn update<V: Clone>(at: (Owner, Source), name: &str, version: &str, value: &V, deleted: bool) -> Update<V> {
            let (key, source) = (key(at.0), at.1);
            Update { key, name: name.into(), version: version.into(), value: value.clone(), deleted, source }
        }
        let at = (*owner, source);
        match object {
            Object::Allocation(it) => self.cache.put(update(at, owner, &it.version, &**it, *deleted)),
            Object::Pod(it) => self.cache.put(update(at, &it.meta.name, &it.meta.version, &**it, *deleted)),
            Object::Lease(it) => {
                let is_news = self.cache.put(update(at, &it.meta.name, &it.meta.version, &**it, false));
                if is_news && *deleted {
                    self.forget(owner, Kind::Lease, &it.meta.name, self.cache.mark());
                }
                is_news
            }
        }
    }

    fn forget(&mut self, owner: Owner, kind: Kind, name: &str, asked_at: Mark) {
        match kind {
            Kind::Allocation => self.cache.forget::<AllocationView>(&key(owner), name, asked_at),
            Kind::Pod => self.cache.forget::<PodView>(&key(owner), name, asked_at),
            Kind::Lease => self.cache.forget::<LeaseView>(&key(owner), name, asked_at),
        }
    }

    fn begin_list(&mut self, kind: Kind) {
        match kind {
            Kind::Allocation => self.cache.doubt::<AllocationView>(None),
            Kind::Pod => self.cache.doubt::<PodView>(None),
            Kind::Lease => self.cache.doubt::<LeaseView>(None),
        }
    }

    fn take_list(&mut self, kind: Kind, list: &[Sight]) {
        list.iter().for_each(|sight| _ = self.learn(sight, Source::Watch));
        match kind {
            Kind::Allocation => self.cache.drop_doubted::<AllocationView>(None),
            Kind::Pod => self.cache.drop_doubted::<PodView>(None),
            Kind::Lease => self.cache.drop_doubted::<LeaseView>(None),
        };
    }
}

impl Step {
    fn target(&self, turn: &Turn) -> (Kind, String) {
        match self {
            Step::Status(_) | Step::Act(Action::SetFinalizers(_)) => (Kind::Allocation, turn.owner.into()),
            Step::Read(kind, name) => (*kind, name.clone()),
            Step::Seek(Doubt::Pod(_)) => (Kind::Pod, turn.seen.status.pod_name.clone()),
            Step::Seek(Doubt::Lease(_)) => (Kind::Lease, turn.seen.status.pod_name.clone()),
            Step::Act(Action::CreatePod(pod)) => (Kind::Pod, pod.metadata.name.clone().unwrap_or_default()),
            Step::Act(Action::CreateLease(lease)) => (Kind::Lease, lease.metadata.name.clone().unwrap_or_default()),
            Step::Act(Action::Ungate { pod, .. } | Action::PatchMetadata { pod, .. })
            | Step::Act(Action::SetActiveDeadline(pod) | Action::DeletePod(pod, _)) => (Kind::Pod, pod.name.clone()),
            Step::Act(Action::DeleteLease(lease) | Action::RevokeLease(lease)) => (Kind::Lease, lease.name.clone()),
            Step::Act(Action::ConfirmSilence { lease, .. }) => (Kind::Lease, lease.clone()),
        }
    }

    fn describe(&self) -> String {
        match self {
            Step::Status(it) => format!("status {:?} epoch {} ({}: {})", it.phase, it.epoch, it.reason, it.message),
            Step::Act(Action::DeletePod(_, how)) => format!("DeletePod {how:?}"),
            Step::Act(action) => format!("{action:?}").chars().take_while(char::is_ascii_alphabetic).collect(),
            Step::Read(..) | Step::Seek(..) => "Read".into(),
        }
    }
}

impl World {
    pub fn start_controller(&mut self) {
        if self.now < self.api.down_until {
            return self.at(self.api.down_until, World::start_controller);
        }
        let mut controller = Controller::default();
        KINDS.into_iter().for_each(|kind| controller.take_list(kind, &self.api.list(kind)));
        controller.cache.unreachable_nodes.clone_from(&self.api.unreachable_nodes);
        self.controllers.push(Some(controller));
        self.wake_all(self.controllers.len() - 1);
    }

    pub fn crash_controller(&mut self, term: usize) {
        self.trace(|| format!("controller {term} crashes"));
        if self.controllers[term].take().is_some() && self.controllers.iter().all(Option::is_none) {
            let pause = self.dice.millis(10..4000);
            self.after(pause, World::start_controller);
        }
    }

    pub fn tell_controllers(&mut self, sight: &Sight) {
        for term in 0..self.controllers.len() {
            let sight = sight.clone();
            self.send_on_watch(term, sight.object.kind(), move |world| {
                if world.controllers[term].as_mut().is_some_and(|it| it.learn(&sight, Source::Watch) || sight.deleted) {
                    world.wake(term, sight.owner);
                }
            });
        }
    }

    fn send_on_watch(&mut self, term: usize, kind: Kind, deliver: impl FnOnce(&mut World) + 'static) {
        if self.controllers[term].as_ref().is_none_or(|it| it.watches[kind as usize].is_broken) {
            return;
        }
        let earliest = self.now + self.latency();
        let Some(controller) = &mut self.controllers[term] else { return };
        let watch = &mut controller.watches[kind as usize];
        watch.stalled_until = watch.stalled_until.max(earliest);
        let at = watch.stalled_until;
        self.at(at, deliver);
    }

    pub fn list_again(&mut self, term: usize, kind: Kind) {
        let Some(controller) = &mut self.controllers[term] else { return };
        controller.watches[kind as usize].is_broken = false;
        let list = self.api.list(kind);
        self.send_on_watch(term, kind, move |world| {
            world.controllers[term].iter_mut().for_each(|controller| controller.begin_list(kind));
        });
        self.send_on_watch(term, kind, move |world| {
            world.controllers[term].iter_mut().for_each(|controller| controller.take_list(kind, &list));
            world.wake_all(term);
        });
    }

    pub fn tell_controllers_of_nodes(&mut self) {
        for term in 0..self.controllers.len() {
            let Some(controller) = &mut self.controllers[term] else { continue };
            controller.cache.unreachable_nodes.clone_from(&self.api.unreachable_nodes);
            self.wake(term, SUBJECT);
        }
    }

    /// Brings a worker's gate judgements and image look-ups up to date.
    pub fn answer_wants(&mut self, term: usize, owner: Owner) {
        let Some(worker) = self.controllers[term].as_mut().map(|it| it.worker(owner)) else { return };
        let judge =
            |target: &Target| self.awaited.get(&target.name).cloned().unwrap_or(GateResult::Closed("no".into()));
        let programs = || BTreeMap::from([("amd64".to_owned(), Program::default())]);
        let look_up = |image: &str| {
            let latest = self.registry.ok_or("the registry is down")?;
            let pinned = if image.contains('@') { image.to_owned() } else { format!("{image}@{latest}") };
            Ok(Resolved { pinned, programs: programs() })
        };
        let resolve = |image: &String| (image.clone(), look_up(image));
        let gate_results = worker.wants.gates.iter().map(|target| (target.clone(), judge(target))).collect();
        let images = worker.wants.images.iter().map(resolve).collect();
        if (&gate_results, &images) != (&worker.gate_results, &worker.images) {
            (worker.gate_results, worker.images) = (gate_results, images);
            self.wake(term, owner);
        }
    }

    fn wake_all(&mut self, term: usize) {
        [SUBJECT, NEIGHBOUR].into_iter().for_each(|owner| self.wake(term, owner));
    }

    fn wake(&mut self, term: usize, owner: Owner) {
        let Some(worker) = self.controllers[term].as_mut().map(|it| it.worker(owner)) else { return };
        worker.is_woken = true;
        if !std::mem::replace(&mut worker.is_busy, true) {
            self.reconcile(term, owner);
        }
    }

    fn reconcile(&mut self, term: usize, owner: Owner) {
        let now = self.clock();
        let Some(controller) = &mut self.controllers[term] else { return };
        let Some(mut seen) = controller.cache.snapshot(&key(owner)) else {
            controller.cache.prune(&key(owner));
            controller.workers.remove(owner);
            return;
        };
        let worker = controller.worker(owner);
        worker.is_woken = false;
        let mut turn = Turn {
            term,
            owner,
            seen: seen.allocation.clone(),
            steps: VecDeque::new(),
            has_failed: false,
            asked_at: Mark::default(),
        };
        if let Some(doubt) = worker.absences.doubt(&seen) {
            turn.steps.push_back(Step::Seek(doubt));
            return self.send_next(turn);
        }
        (seen.gate_results, seen.images) = (worker.gate_results.clone(), worker.images.clone());
        let decision = decide(&seen, &mut worker.memory, &SupervisorConfig::default(), now);
        turn.steps.extend(decision.status.map(|status| Step::Status(Box::new(status))));
        turn.steps.extend(decision.actions.into_iter().map(Step::Act));
        let is_settled = turn.steps.is_empty();
        if is_settled {
            worker.failures = 0;
        }
        if (is_settled || !decision.wants.is_within(&worker.wants)) && decision.wants != worker.wants {
            worker.gate_results.retain(|target, _| decision.wants.gates.contains(target));
            worker.images.retain(|image, _| decision.wants.images.contains(image));
            worker.wants = decision.wants;
            self.soon(move |world| world.answer_wants(term, owner));
        }
        if is_settled {
            self.rest(term, owner, decision.wake_at.filter(|_| self.bug != Some(Bug::ControllerSetsNoTimers)));
        } else {
            self.send_next(turn);
        }
    }

    fn rest(&mut self, term: usize, owner: Owner, until: Option<Moment>) {
        let Some(controller) = &mut self.controllers[term] else { return };
        controller.cache.prune(&key(owner));
        let worker = controller.worker(owner);
        worker.is_busy = false;
        if worker.is_woken {
            return self.wake(term, owner);
        }
        let is_new = std::mem::replace(&mut worker.wake_at, until) != until;
        let Some(at) = until.filter(|_| is_new) else { return };
        self.at(at, move |world| {
            if world.controllers[term]
                .as_mut()
                .is_some_and(|it| it.worker(owner).wake_at.take_if(|it| *it == at).is_some())
            {
                world.wake(term, owner);
            }
        });
    }

    fn send_next(&mut self, mut turn: Turn) {
        let (term, owner) = (turn.term, turn.owner);
        let Some(controller) = &mut self.controllers[term] else { return };
        let Some(step) = turn.steps.pop_front() else {
            if !turn.has_failed {
                return self.reconcile(term, owner);
            }
            let worker = controller.worker(owner);
            worker.failures += 1;
            let pause = Millis(5 << worker.failures.min(8));
            return self.rest(term, owner, Some(self.now + pause));
        };
        turn.asked_at = controller.cache.mark();
        let mut seen = turn.seen.clone();
        if matches!(step, Step::Act(Action::SetFinalizers(_))) {
            if turn.has_failed {
                return self.send_next(turn);
            }
            let latest = controller.cache.allocation(&key(owner));
            seen = latest.filter(|it| it.uid == seen.uid && it.finalizers == seen.finalizers).unwrap_or(&seen).clone();
        }
        controller.requests_left = controller.requests_left.map(|left| left.saturating_sub(1));
        if controller.requests_left == Some(0) {
            self.crash_controller(term);
        }
        self.soon(move |world| {
            let (kind, name) = step.target(&turn);
            let mut answer = match step.clone() {
                _ if world.now < world.api.down_until || world.mishap(40) => Err(Failure::NoAnswer),
                Step::Status(status) => world.write_status(owner, &seen.version, *status),
                Step::Act(action) => world.perform(owner, &seen, action),
                Step::Read(..) | Step::Seek(..) => Ok(world.api.get(kind, &name)),
            };
            let result = answer.as_ref().map(|_| ());
            world.trace(|| format!("controller {term}: {name}: {} -> {result:?}", step.describe()));
            if world.mishap(25) {
                world.trace(|| "  and the answer is lost".into());
                answer = Err(Failure::NoAnswer);
            }
            world.soon(move |world| world.take_answer(turn, step, (kind, name), answer));
        });
    }

    fn take_answer(&mut self, mut turn: Turn, step: Step, (kind, name): (Kind, String), answer: Answer) {
        let Some(controller) = &mut self.controllers[turn.term] else { return };
        match &answer {
            Ok(Some(sight)) => _ = controller.learn(sight, Source::Answer { asked_at: turn.asked_at }),
            Ok(None) => controller.forget(turn.owner, kind, &name, turn.asked_at),
            Err(_) => {}
        }
        let worker = controller.worker(turn.owner);
        match (step, &answer) {
            (Step::Act(Action::RevokeLease(_)), Ok(_)) => worker.memory.lease_revoked(),
            (Step::Act(Action::ConfirmSilence { since, .. }), Ok(_)) => worker.memory.silence_confirmed(since),
            (Step::Seek(doubt), Ok(sight)) => {
                let found = sight.as_ref().map(|sight| match &sight.object {
                    Object::Pod(pod) => pod.meta.uid.as_str(),
                    Object::Lease(lease) => &lease.meta.uid,
                    Object::Allocation(allocation) => &allocation.uid,
                });
                worker.absences.settle(doubt, found);
            }
            (_, Ok(_)) | (Step::Act(Action::CreatePod(_) | Action::CreateLease(_)), Err(Failure::Race)) => {}
            (Step::Act(Action::CreatePod(_) | Action::CreateLease(_)), Err(_)) => {
                worker.memory.creation_refused(turn.seen.generation, Refusal::Failed("no answer".into()), self.now);
            }
            (Step::Status(_), Err(_)) => (turn.has_failed, turn.steps) = (true, VecDeque::new()),
            (_, Err(_)) => turn.has_failed = true,
        }
        if matches!(answer, Err(Failure::Race)) {
            turn.steps.push_front(Step::Read(kind, name));
        }
        self.send_next(turn);
    }
}
