//! The sets of the chaos run. One of them is given a new revision before each fault, so faults meet rollouts.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::{SET, Test, merged};
use crate::tasks::tasks;
use crate::workload::{POD_UID, Workload};

const NAMES: [&str; 3] = ["fenced", "surging", "ordered"];

pub struct Sets<'a> {
    test: &'a Test,
    work: &'a Workload<'a>,
    edits: usize,
}

impl<'a> Sets<'a> {
    pub fn start(test: &'a Test, work: &'a Workload<'a>) -> Self {
        let mut sets = Self { test, work, edits: 0 };
        NAMES.iter().for_each(|_| sets.edit_one());
        sets.converge();
        sets
    }

    /// Gives the next set a new revision, and perhaps another size.
    pub fn edit_one(&mut self) {
        let (name, version) = (NAMES[self.edits % NAMES.len()], self.edits / NAMES.len());
        self.edits += 1;
        let mut tasks = tasks(self.work, "$(CADENZA_ALLOCATION)", "listen=8080 beat");
        let once = json!({"hook": "Prestart", "killTimeout": "1s"});
        let label = format!("{name}-once/{POD_UID}");
        tasks.push(merged(
            self.work.task(&label, &format!("migrate-{version}"), "sleep=1000", once),
            json!({"name": "migrate"}),
        ));
        tasks[0] = merged(tasks[0].take(), json!({"env": [{"name": "VERSION", "value": version.to_string()}]}));
        let own = match name {
            "fenced" => json!({"template": {"spec": {"disconnect": {"stopAfter": "25s", "grace": "4s"}}}}),
            "surging" => json!({"update": {"maxSurge": 1, "maxUnavailable": 0, "canary": 1, "autoPromote": true}}),
            _ => json!({"startOrder": "Ordered"}),
        };
        let spec = json!({
            "replicas": 2 + version % 2,
            "update": {"runOnce": ["migrate"], "minHealthyTime": "1s"},
            "template": {"spec": {"reschedule": {"delay": "1s", "maxDelay": "10s"}}},
        });
        self.test.apply(&self.test.set(name, &tasks, merged(spec, own)));
    }

    pub fn converge(&self) {
        for name in NAMES {
            // A fault may have failed a migration, which is then the user's to try again.
            let is_over = |set: &Value| {
                set["status"]["observedGeneration"] == set["metadata"]["generation"]
                    && ["Ready", "ProofFailed"].iter().any(|reason| set["status"]["reason"] == *reason)
            };
            if self.test.wait_until(SET, name, "the end of its rollout", is_over)["status"]["reason"] != "Ready" {
                println!("The proof of {name} failed, and is tried again.");
                self.test.ask_set(name, "restart", &self.edits.to_string());
            }
            self.test.wait_set(name, "Ready");
        }
    }

    /// Checks that each set's last migration has run. One is repeated only if a fault cuts its pod short, and the trace
    /// cannot tell that, so repeats are only counted.
    pub fn check_migrations(&self) {
        let ends = Vec::from_iter(
            self.work.stamps().into_iter().filter(|it| it.label.contains("/migrate-") && it.event == "end"),
        );
        let distinct =
            BTreeSet::from_iter(ends.iter().map(|it| (it.label.split('/').next(), it.label.rsplit('/').next())));
        for (index, name) in NAMES.iter().enumerate() {
            let (proof, last) = (format!("{name}-once"), format!("migrate-{}", (self.edits - 1 - index) / NAMES.len()));
            assert!(distinct.contains(&(Some(&*proof), Some(&*last))), "{name} is Ready, and {last} has not run");
        }
        println!(
            "{} revisions were migrated to, and {} migrations were repeated.",
            distinct.len(),
            ends.len() - distinct.len()
        );
    }
}
