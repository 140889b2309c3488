//! What people do to the schedule, and what they can see of it.

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::api::cron::{self, CronStatus, TRIGGER_ANNOTATION};
use crate::base::WallTime;
use crate::base::rest::{Key, Verb};
use crate::controller::cron::CronView;
use crate::controller::runtime::View;
use crate::testing::simulation::api::ALLOCATION;
use crate::testing::simulation::cron_record::CRON;
use crate::testing::simulation::world::World;

/// A schedule of one task, whose command is `work`, `slow` or `fail`.
pub fn spec(schedule: &str, policy: &str, command: &str) -> Value {
    let task = json!({"name": "main", "image": "app:1", "command": [command], "killTimeout": "2s"});
    let template =
        json!({"restart": {"attempts": 0}, "reschedule": {"delay": "1s", "maxDelay": "4s"}, "tasks": [task]});
    json!({"schedule": schedule, "concurrencyPolicy": policy, "template": {"spec": template}})
}

/// The seconds between a schedule's instants, worked out without the product.
fn period(schedule: &str) -> Option<u64> {
    match schedule {
        "* * * * *" => Some(60),
        _ => schedule.strip_prefix("@every ")?.strip_suffix('s')?.parse().ok(),
    }
}

impl World {
    /// A cluster with a controller, whose clocks show this time.
    pub fn at_time(seed: u64, time: &str) -> Self {
        let mut world = Self::new(seed);
        world.wall_offset = time.parse::<jiff::Timestamp>().unwrap().duration_since(WallTime::default().0);
        world.start_controller();
        world
    }

    pub fn cron(&self) -> Option<&Value> {
        self.api.get(CronView::RESOURCE, &CRON.key()).map(AsRef::as_ref)
    }

    pub fn cron_status(&self) -> &CronStatus {
        &self.cron_record.status.1
    }

    /// The Allocations, which are all runs, oldest first.
    pub fn runs(&self) -> Vec<Key> {
        self.api.list(ALLOCATION, None).map(|(key, _)| key.clone()).collect()
    }

    pub fn apply_cron(&mut self, spec: &Value) {
        self.trace(|| format!("APPLY the schedule: {spec}"));
        assert_eq!(cron::check(CRON.name, spec).err(), None);
        let digest = CronView::read_partial(&CRON.key(), &json!({"spec": spec})).unwrap().schedule_digest;
        self.cron_record.periods.insert(digest, spec["schedule"].as_str().and_then(period));
        self.cron_record.may_overlap |= spec["concurrencyPolicy"] == "Allow";
        let verb = match self.cron() {
            Some(cron) => Verb::Update(json!({"metadata": cron["metadata"], "spec": spec})),
            None => Verb::Create(json!({"spec": spec})),
        };
        self.call(CronView::RESOURCE, CRON.key(), verb).unwrap();
    }

    pub fn trigger(&mut self, id: &str) {
        let annotations = json!({TRIGGER_ANNOTATION: format!("id={id}")});
        self.patch(CronView::RESOURCE, CRON.key(), json!({"metadata": {"annotations": annotations}}));
    }

    /// Sets every clock. The driver shows the controller the time within seconds.
    pub fn step_clock(&mut self, seconds: i64) {
        self.trace(|| format!("FAULT: the clock steps by {seconds} s"));
        self.wall_offset += SignedDuration::from_secs(seconds);
        let delay = self.rng.millis(0..5000);
        self.after(delay, |world| (0..world.replicas.len()).for_each(|term| world.drive_controller(term)));
    }
}
