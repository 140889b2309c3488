//! Allocations of every kind from each step, and the judge of what became of them.
//!
//! Each task marks its start and its SIGTERM, and appends its epoch to a file of its own for as long as it runs.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::epochs::Epochs;
use super::release::Version;
use crate::harness::*;

const CONFIG_MAP: Kind = Kind("v1", "ConfigMap");
const WRITER: &str = r#"
trap 'mark NAME term; exit 1' TERM
mark NAME start
until [ -e "$SHARED/finish-NAME" ]; do echo "$CADENZA_EPOCH" >>"$SHARED/NAME"; sleep 1 & wait; done"#;
/// Longer than a controller's retries of a write are apart, and than a heartbeat.
const QUIET: Duration = Duration::from_secs(20);

/// What must stay true of one Allocation.
struct Expected {
    phase: &'static str,
    /// Its main task has started once in each.
    epochs: usize,
}

pub struct Fleet<'a> {
    test: &'a Alone,
    members: BTreeMap<String, Expected>,
    /// Counts the calls of `grow`. A member's name ends in the number of the one that made it.
    generations: usize,
    epochs: Epochs,
}

impl<'a> Fleet<'a> {
    pub fn watching(test: &'a Alone) -> Self {
        Self { test, members: BTreeMap::new(), generations: 0, epochs: Epochs::record(&test.namespace) }
    }

    /// Makes one Allocation of each kind. All run on the second worker, but for the one that is to fail over.
    pub fn grow(&mut self, version: Version) {
        let (test, [first, second]) = (self.test, workers());
        let name = |kind: &str| format!("{kind}-{}", self.generations);
        let writer = |kind: &str, fields| test.task("main", &WRITER.replace("NAME", &name(kind)), fields);
        let ending = |kind: &str, code| {
            let task = test.task("main", &format!("mark {} start; exit {code}", name(kind)), json!({}));
            json!({"type": "Batch", "restart": {"attempts": 0}, "tasks": [task]})
        };
        let gate = |name: String| json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": name}]);
        let hook = test.task("prepare", &format!("mark {} prepared", name("plain")), json!({"hook": "Prestart"}));
        let late = json!({"hook": "Poststart", "waitFor": gate(name("late"))});
        let late = test.task("late", &format!("mark {} late", name("gated")), late);
        let mut specs = vec![
            ("plain", "Running", json!({"tasks": [hook, writer("plain", json!({}))]})),
            ("fenced", "Running", json!({"disconnect": {"stopAfter": "60s"}, "tasks": [writer("fenced", json!({}))]})),
            ("checked", "Running", json!({"tasks": [writer("checked", json!({"checks": checks("first")}))]})),
            ("gated", "Running", json!({"waitFor": gate(name("early")), "tasks": [writer("gated", json!({})), late]})),
            ("running", "Running", json!({"type": "Batch", "tasks": [writer("running", json!({}))]})),
            ("complete", "Complete", ending("complete", 0)),
            ("failed", "Failed", ending("failed", 3)),
        ];
        if matches!(version, Version::Current) {
            // A rollback drops these fields.
            let task = writer("newer", json!({"onChange": [{"path": "/etc/hosts", "restart": true}]}));
            specs.push(("newer", "Running", json!({"reserve": "Peak", "ttlAfterFinished": "1h", "tasks": [task]})));
        }
        let moving = json!({"disconnect": {"stopAfter": "30s", "grace": "2s"}, "tasks": [writer("moving", json!({}))]});

        let mut made = vec![(name("moving"), "Running")];
        let cordon = test.cordon(&second);
        test.apply(&test.allocation(&name("moving"), moving));
        assert_eq!(test.wait_ready(ALLOCATION, &name("moving"))["status"]["nodeName"], first);
        cordon.heal();
        self.make_config_map(&name("early"));
        for (kind, phase, spec) in specs {
            let pinned = json!({"pod": {"nodeSelector": {"kubernetes.io/hostname": second}}});
            test.apply(&test.allocation(&name(kind), merged(spec, pinned)));
            made.push((name(kind), phase));
        }
        for (name, phase) in &made {
            test.wait_phase(ALLOCATION, name, phase);
            test.trace.wait_for(&format!("{name} start"));
            self.assert_pod_is_of(name, version);
        }
        // An open gate stays open, and a finished Batch needs no pod.
        test.delete(CONFIG_MAP, &name("early"));
        test.delete(POD, &test.pod_of(&name("complete")));
        self.edit_check(&name("checked"), "edited");
        self.members.extend(made.into_iter().map(|(name, phase)| (name, Expected { phase, epochs: 1 })));
        self.generations += 1;
    }

    /// Has this controller send directives to pods that others made: it edits checks, and opens a gate.
    pub fn steer(&self) {
        for generation in 0..self.generations {
            self.edit_check(&format!("checked-{generation}"), &format!("step-{}", self.generations));
        }
        let last = self.generations - 1;
        assert_eq!(self.test.trace.count(&format!("gated-{last} late")), 0);
        self.make_config_map(&format!("late-{last}"));
        self.test.trace.wait_for(&format!("gated-{last} late"));
    }

    /// Cuts off the first worker, where the previous version left a pod.
    pub fn fail_over(&mut self, version: Version) {
        let (test, [first, second]) = (self.test, workers());
        let name = format!("moving-{}", self.generations - 1);
        let cordon = test.cordon(&first);
        let cut = test.cut(&first);
        test.trace.wait_for_count(&format!("{name} start"), 2);
        let status = test.wait_ready(ALLOCATION, &name)["status"].take();
        assert_eq!((&status["nodeName"], &status["history"][0]["reason"]), (&json!(second), &json!("HeartbeatLost")));
        self.assert_pod_is_of(&name, version);
        self.members.get_mut(&name).unwrap().epochs = 2;
        cut.heal();
        test.wait_until(NODE, &first, "to recover", |node| {
            let mut taints = node["spec"]["taints"].as_array().into_iter().flatten();
            condition(node, "Ready")["status"] == "True"
                && taints.all(|taint| taint["key"] == "node.kubernetes.io/unschedulable")
        });
        cordon.heal();
    }

    /// Lets the running Batches end, and deletes everything.
    pub fn finish(mut self) {
        for (name, expected) in self.members.iter_mut().filter(|(name, _)| name.starts_with("running")) {
            self.test.trace.touch(&format!("finish-{name}"));
            self.test.wait_phase(ALLOCATION, name, "Complete");
            expected.phase = "Complete";
        }
        self.assert_at_rest();
        self.members.keys().for_each(|name| self.test.delete(ALLOCATION, name));
        self.members.keys().for_each(|name| self.test.wait_gone(ALLOCATION, name));
    }

    /// Waits for the writes to the statuses to cease, and judges every member.
    pub fn assert_at_rest(&self) {
        let (mut versions, mut since, mut written) = (BTreeMap::new(), Instant::now(), BTreeMap::new());
        let allocations = eventually("the writes to cease", || {
            let allocations = self.test.list(ALLOCATION, "");
            let version = |object: &Value| {
                (object["metadata"]["name"].to_string(), object["metadata"]["resourceVersion"].clone())
            };
            let latest: BTreeMap<_, _> = allocations.iter().map(version).collect();
            let changed: Vec<_> =
                latest.keys().filter(|name| versions.get(*name) != latest.get(*name)).cloned().collect();
            if !changed.is_empty() {
                (versions, since) = (latest, Instant::now());
                written = self.members.keys().map(|name| (name.clone(), self.writes(name).len())).collect();
            }
            std::thread::sleep(Duration::from_secs(1));
            if since.elapsed() > QUIET { Ok(allocations) } else { Err(format!("just written: {changed:?}")) }
        });
        assert_eq!(allocations.len(), self.members.len());
        for allocation in &allocations {
            let name = allocation["metadata"]["name"].as_str().unwrap();
            self.judge(name, allocation, written[name]);
        }
    }

    /// `written` is how many writes its task had made when the quiet began.
    fn judge(&self, name: &str, allocation: &Value, written: usize) {
        let (Expected { phase, epochs }, status) = (&self.members[name], &allocation["status"]);
        let count = |mark: &str| self.test.trace.count(&format!("{name} {mark}"));
        assert_eq!((count("start"), &status["epoch"]), (*epochs, &json!(epochs)), "{name} ran again: {status}");
        assert!(count("term") < *epochs && count("prepared") <= 1 && count("late") <= 1, "{name} was disturbed");
        assert_eq!((&status["phase"], &status["restarts"]), (&json!(phase), &json!(0)), "{name}: {status}");
        assert_eq!(status["observedGeneration"], allocation["metadata"]["generation"], "{name}");
        let seen = self.epochs.of(name);
        assert!(seen.is_sorted() && seen.last() == Some(&(*epochs as u64)), "the epochs of {name}: {seen:?}");
        let writes = self.writes(name);
        assert!(writes.is_sorted(), "an old pod of {name} wrote after its successor");
        assert_eq!(writes.len() > written, *phase == "Running", "whether {name} still writes");
        if *phase == "Running" && !name.starts_with("gated") {
            assert_eq!(condition(allocation, "Ready")["status"], "True", "{name}: {status}");
        }
    }

    /// The epoch of each write that the main task has made.
    fn writes(&self, name: &str) -> Vec<u32> {
        let text = fs::read_to_string(self.test.trace.shared(name)).unwrap_or_default();
        text.lines().map(|epoch| epoch.parse().unwrap()).collect()
    }

    fn assert_pod_is_of(&self, name: &str, version: Version) {
        let pod = self.test.get(POD, &self.test.pod_of(name));
        let list = if matches!(version, Version::Released) { "initContainers" } else { "containers" };
        assert_eq!(pod["spec"][list][0]["image"], version.image(), "the supervisor of {name}");
    }

    /// Gives a probe to a pod of the released version, which cannot run one, and to a pod of this one.
    pub fn add_probes(&mut self) {
        let probe = json!({"exec": {"command": ["true"]}, "timeoutSeconds": 30});
        let patch = json!([{"op": "add", "path": "/spec/tasks/0/readinessProbe", "value": probe}]);
        for (name, epochs) in [("checked-0", 2), ("checked-1", 1)] {
            self.test.patch(ALLOCATION, name, &patch);
            let found = self.test.wait_until(ALLOCATION, name, "the probe to pass", |allocation| {
                let last = &task_status(allocation, "main")["checks"][1];
                last["name"] == "readiness" && last["state"] == "Passing"
            });
            assert_eq!(crate::scripts::endings(&found), vec!["Edited"; epochs - 1]);
            self.members.get_mut(name).unwrap().epochs = epochs;
        }
    }

    fn edit_check(&self, name: &str, check: &str) {
        let patch = json!([{"op": "replace", "path": "/spec/tasks/0/checks", "value": checks(check)}]);
        self.test.patch(ALLOCATION, name, &patch);
        self.test.wait_until(ALLOCATION, name, &format!("check {check} to pass"), |allocation| {
            let first = &task_status(allocation, "main")["checks"][0];
            first["name"] == check && first["state"] == "Passing"
        });
    }

    fn make_config_map(&self, name: &str) {
        self.test.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}));
    }
}

fn checks(name: &str) -> Value {
    json!([{"name": name, "exec": {"command": ["true"]}, "timeout": "30s"}])
}
