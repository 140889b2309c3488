//! A pod on a virtual clock: the real lifecycle and the real shims' logic, with make-believe processes.

mod checks;
mod fencing;
mod hooks;
mod order;
mod probes;
mod recovery;

use serde_json::{Value, json};

use super::{Lifecycle, ProbeRequest};
use crate::base::{Deadlines, Millis, Moment, Now};
use crate::protocol::{Directive, ExecutionOutcome, Plan, PodOutcome, TaskOutcome, TaskStatus};
use crate::shim::{Effect, ShimMachine};
use crate::{api, podspec};

struct Pod {
    plan: Plan,
    lifecycle: Lifecycle,
    shims: Vec<Option<ShimMachine>>,
    now: Moment,
    wake_at: Option<Moment>,
    /// Such as `start app`, `signal app` and `kill app`.
    log: Vec<String>,
    probes: Vec<ProbeRequest>,
}

/// The spec's tasks need no image or command, and have no restart attempts unless it says so.
fn plan_of(mut spec: Value) -> Plan {
    for task in spec["tasks"].as_array_mut().unwrap() {
        (task["image"], task["command"]) = (json!("image"), json!(["program"]));
    }
    spec.as_object_mut().unwrap().entry("restart").or_insert(json!({"attempts": 0}));
    podspec::plan(&api::check("test", &spec).unwrap())
}

impl Pod {
    fn new(spec: Value) -> Self {
        Self::with_late_shims(spec, &[])
    }

    fn with_late_shims(spec: Value, late: &[&str]) -> Self {
        let plan = plan_of(spec);
        let shim = |name: &str| (!late.contains(&name)).then(|| ShimMachine::new(name, 1));
        let shims = plan.tasks.iter().map(|task| shim(&task.name)).collect();
        let lifecycle = Lifecycle::new(plan.clone(), Now::default());
        let mut pod = Self { plan, lifecycle, shims, now: Moment(0), wake_at: None, log: vec![], probes: vec![] };
        pod.settle();
        pod
    }

    fn now(&self) -> Now {
        Now::at(self.now)
    }

    fn index(&self, task: &str) -> usize {
        self.lifecycle.task_index(task).unwrap()
    }

    fn settle(&mut self) {
        let now = self.now();
        for _ in 0..100 {
            let before = (self.lifecycle.state().clone(), self.log.len());
            for (index, shim) in self.shims.iter().enumerate() {
                if let Some(shim) = shim {
                    self.lifecycle.handle_shim_state(index, shim.state(), now);
                }
            }
            let schedule = self.lifecycle.advance(now);
            self.probes.extend(schedule.probes);
            let mut deadlines = Deadlines::new(now);
            for (index, shim) in self.shims.iter_mut().enumerate() {
                let Some(shim) = shim else { continue };
                shim.apply_order(self.lifecycle.order(index), now.moment);
                while let Some(effect) = shim.next(&mut deadlines) {
                    let verb = match effect {
                        Effect::Spawn(_) => "start",
                        Effect::Signal(_) => "signal",
                        Effect::KillAll => "kill",
                        Effect::Exit { .. } => break,
                    };
                    self.log.push(format!("{verb} {}", shim.state().task));
                    if verb == "kill" {
                        shim.ended(ExecutionOutcome::Exited { code: 137, oom: false });
                    }
                }
            }
            self.wake_at = schedule.wake_at.into_iter().chain(deadlines.next()).min();
            if before == (self.lifecycle.state().clone(), self.log.len()) {
                return;
            }
        }
        panic!("the pod never settled");
    }

    /// Wakes only when asked to, so a forgotten deadline shows.
    fn wait(&mut self, millis: u64) -> &mut Self {
        let until = self.now + Millis(millis);
        while let Some(at) = self.wake_at.filter(|at| *at <= until) {
            self.now = at;
            self.settle();
        }
        self.now = until;
        self
    }

    fn with(&mut self, change: impl FnOnce(&mut Lifecycle, Now)) -> &mut Self {
        let now = self.now();
        change(&mut self.lifecycle, now);
        self.settle();
        self
    }

    fn direct(&mut self, directive: Value) -> &mut Self {
        let directive: Directive = serde_json::from_value(directive).unwrap();
        self.with(|lifecycle, now| lifecycle.apply_directive(&directive, now))
    }

    fn exit(&mut self, task: &str, code: i32) -> &mut Self {
        let index = self.index(task);
        self.shims[index].as_mut().unwrap().ended(ExecutionOutcome::Exited { code, oom: false });
        self.with(|_, _| ())
    }

    fn start_shim(&mut self, task: &str) -> &mut Self {
        let index = self.index(task);
        self.shims[index] = Some(ShimMachine::new(task, self.now.0 + 2));
        self.with(|_, _| ())
    }

    fn kill_shim(&mut self, task: &str) -> &mut Self {
        let index = self.index(task);
        self.shims[index] = None;
        self.with(|lifecycle, now| lifecycle.shim_died(index, now))
    }

    fn crash_supervisor(&mut self) -> &mut Self {
        let saved = serde_json::from_value(json!(self.lifecycle.state())).unwrap();
        let plan = self.plan.clone();
        self.with(|lifecycle, now| *lifecycle = Lifecycle::restore(plan, saved, now))
    }

    /// What the shims have done since the last call.
    #[track_caller]
    fn expect(&mut self, log: &[&str]) -> &mut Self {
        assert_eq!(std::mem::take(&mut self.log), log);
        self
    }

    fn status(&self, task: &str) -> TaskStatus {
        self.lifecycle.report().tasks.swap_remove(self.index(task))
    }

    #[track_caller]
    fn assert_ended(&self, pod_outcome: PodOutcome, outcomes: &[TaskOutcome]) {
        let report = self.lifecycle.report();
        assert!(report.finished, "{report:#?}");
        assert_eq!(report.ending.unwrap().outcome, pod_outcome);
        assert_eq!(report.tasks.iter().map(|task| task.outcome.unwrap()).collect::<Vec<_>>(), outcomes);
    }

    fn environment(&self, task: &str) -> Vec<String> {
        let run = self.lifecycle.order(self.index(task)).execution.unwrap();
        run.env.iter().map(|(name, value)| format!("{name}={value}")).collect()
    }
}
