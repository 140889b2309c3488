//! A workload that must never run twice at once, and the judge of whether it did.

use std::fs;
use std::thread;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::harness::{ALLOCATION, Alone, LEASE, Test, eventually, merged, workers};

/// Every pod appends its UID and the time to one file, and only notes a SIGTERM.
const SCRIPT: &str = r#"
trap 'mark "NAME term"' TERM
mark "NAME start"
until [ -e "$SHARED/NAME.done" ]; do echo "$POD_UID $EPOCHREALTIME" >>"$SHARED/NAME"; sleep 0.2; done"#;

pub struct Writer<'a> {
    pub test: &'a Test,
    pub name: String,
}

/// Consecutive writes by one pod.
#[derive(Debug)]
pub struct Turn {
    pub pod_uid: String,
    pub writes: usize,
    /// In seconds since 1970.
    pub last_at: f64,
}

pub fn timings(stop_after: u32, grace: u32) -> Value {
    json!({"disconnect": {"stopAfter": format!("{stop_after}s"), "grace": format!("{grace}s")}})
}

pub fn tolerating(stop_after: u32, grace: u32, tolerance: u32) -> Value {
    merged(timings(stop_after, grace), json!({"disconnect": {"outageTolerance": format!("{tolerance}s")}}))
}

pub fn seconds(time: &Value) -> f64 {
    time.as_str().expect("a time").parse::<Timestamp>().unwrap().as_duration().as_secs_f64()
}

/// Checks all of them at once, each on a thread of its name, so that every failure is told and names its case.
pub fn each<'a>(writers: &[Writer<'a>], check: impl Fn(usize, &Writer<'a>) + Sync) {
    let failed: Vec<_> = thread::scope(|scope| {
        let check = &check;
        let mut threads = Vec::new();
        for (index, writer) in writers.iter().enumerate() {
            let builder = thread::Builder::new().name(writer.name.clone());
            threads.push(builder.spawn_scoped(scope, move || check(index, writer)).unwrap());
        }
        let results = threads.into_iter().map(|thread| thread.join()).zip(writers);
        results.filter(|(result, _)| result.is_err()).map(|(_, writer)| &writer.name).collect()
    });
    assert!(failed.is_empty(), "these cases failed: {failed:?}");
}

/// Starts writers on the first worker, leaving their replacements free to go to the second.
pub fn start_on_first_worker(test: &Alone, cases: impl IntoIterator<Item = (String, Value)>) -> Vec<Writer<'_>> {
    let [_, second] = workers();
    let _cordon = test.cordon(&second);
    let writers: Vec<_> = cases.into_iter().map(|(name, spec)| Writer::start(test, &name, spec)).collect();
    each(&writers, |_, writer| writer.assert_undisturbed());
    writers
}

impl<'a> Writer<'a> {
    pub fn new(test: &'a Test, name: &str) -> Self {
        Self { test, name: name.into() }
    }

    pub fn start(test: &'a Test, name: &str, spec: Value) -> Self {
        let writer = Self::new(test, name);
        writer.apply(spec);
        writer
    }

    /// It has the writer's name.
    pub fn task(&self, fields: Value) -> Value {
        self.test.task(&self.name, &SCRIPT.replace("NAME", &self.name), fields)
    }

    /// Only fencing ends its task in time.
    pub fn apply(&self, spec: Value) {
        let base = json!({"tasks": [self.task(json!({"killTimeout": "300s"}))]});
        self.test.apply(&self.test.allocation(&self.name, merged(base, spec)));
    }

    pub fn status(&self) -> Value {
        self.test.get(ALLOCATION, &self.name)["status"].take()
    }

    #[track_caller]
    pub fn wait_status(&self, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        self.test.wait_until(ALLOCATION, &self.name, what, |allocation| check(&allocation["status"]))["status"].take()
    }

    pub fn pod(&self) -> String {
        self.test.pod_of(&self.name)
    }

    /// How often its task has marked `start` or `term`, in all pods.
    pub fn count(&self, word: &str) -> usize {
        self.test.trace.count(&format!("{} {word}", self.name))
    }

    pub fn turns(&self) -> Vec<Turn> {
        let text = fs::read_to_string(self.test.trace.shared(&self.name)).unwrap_or_default();
        let lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')?.split_once(' '));
        let lines: Vec<_> = lines.collect();
        let turn = |lines: &[(&str, &str)]| {
            let (uid, time) = lines[lines.len() - 1];
            Turn { pod_uid: uid.into(), writes: lines.len(), last_at: time.parse().unwrap() }
        };
        lines.chunk_by(|one, next| one.0 == next.0).map(turn).collect()
    }

    /// The judge: whether any pod wrote again after another had.
    pub fn has_overlapped(&self) -> bool {
        let turns = self.turns();
        (0..turns.len()).any(|index| turns[..index].iter().any(|earlier| earlier.pod_uid == turns[index].pod_uid))
    }

    #[track_caller]
    fn assert_no_overlap(&self) {
        assert!(!self.has_overlapped(), "{}: two pods interleave: {:#?}", self.name, &self.turns()[..3]);
    }

    fn writes(&self) -> usize {
        self.turns().iter().map(|turn| turn.writes).sum()
    }

    /// Waits for enough new writes that any other pod that still ran would have got one in between, and judges.
    #[track_caller]
    pub fn wait_writing(&self) {
        let before = self.writes();
        eventually(&format!("{} to write", self.name), || {
            self.assert_no_overlap();
            (self.writes() >= before + 10).then_some(()).ok_or_else(|| format!("{:?}", self.turns()))
        });
    }

    #[track_caller]
    pub fn wait_running(&self) {
        self.wait_writing();
        self.test.wait_ready(ALLOCATION, &self.name);
    }

    /// Waits until it runs, and has named a set that has both controllers.
    #[track_caller]
    pub fn wait_witnessed(&self) {
        self.wait_running();
        self.wait_named_witnesses();
    }

    #[track_caller]
    pub fn wait_named_witnesses(&self) {
        eventually("its witnesses", || {
            let (status, lease) = (self.status(), self.test.get(LEASE, &self.pod()));
            let (set, report) =
                (&status["directive"]["witnesses"], &lease["metadata"]["annotations"]["cadenza.dev/report"]);
            let named = &serde_json::from_str::<Value>(report.as_str().unwrap()).unwrap()["witnessSet"];
            let has_both = set["members"].as_array().is_some_and(|members| members.len() == 2);
            (has_both && *named == set["number"]).then_some(()).ok_or_else(|| format!("{named} of {set}"))
        });
    }

    /// Waits for the pod that will stay after a fault that ended at `healed_at`, which may be its first, and judges.
    #[track_caller]
    pub fn wait_settled(&self, healed_at: Timestamp) {
        // A pod whose permit has lapsed never renews, so a renewal since the healing is by the one that will stay.
        eventually("a renewal", || {
            let lease = self.test.try_get(LEASE, &self.pod()).map_err(|refusal| refusal.to_string())?;
            let renewed_at = lease["spec"]["renewTime"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
            let is_steady = renewed_at > Some(healed_at) && self.status()["reason"] == "Ready";
            is_steady.then_some(()).ok_or_else(|| self.status().to_string())
        });
        match self.count("term") {
            0 => self.assert_undisturbed(),
            _ => self.wait_replaced(),
        }
    }

    /// Waits until a second pod writes, and judges.
    #[track_caller]
    pub fn wait_replaced(&self) {
        eventually(&format!("a replacement of {} to write", self.name), || match self.turns() {
            turns if turns.len() > 1 => Ok(()),
            turns => Err(format!("{turns:?}")),
        });
        self.wait_writing();
    }

    /// Its first pod still runs the task's first run, and was never asked to stop.
    #[track_caller]
    pub fn assert_undisturbed(&self) {
        self.wait_running();
        assert_eq!((self.count("start"), self.count("term")), (1, 0), "{} was stopped", self.name);
    }
}

impl Drop for Writer<'_> {
    /// Or it would go on for its whole kill timeout.
    fn drop(&mut self) {
        self.test.trace.touch(&format!("{}.done", self.name));
    }
}
