//! From `kubectl apply` to the main task running.

use serde_json::{Value, json};

use crate::figures::Target;
use crate::harness::Test;
use crate::samples::{Line, Measurement};
use crate::settings::rounds;
use crate::workload::{Workload, now, sleep_until};

pub fn alone() -> Measurement {
    let test = Test::start();
    let work = Workload::new(&test);
    let (mut ours, mut plain, mut with_sidecar) = (Vec::new(), Vec::new(), Vec::new());
    let count = rounds(10);
    for round in 0..count {
        // A pod is seen to end when the kubelet looks, once a second. Starting at once would favour one moment of that.
        let time = |manifest: Value| {
            sleep_until(now() + 1000.0 * round as f64 / count as f64);
            time(&test, &work, &manifest)
        };
        let name = format!("cadenza-{round}");
        ours.push(time(work.batch(&name, &[main(&work, &name)])));
        let name = format!("plain-{round}");
        plain.push(time(work.pod(&name, &[], main(&work, &name))));
        let name = format!("sidecar-{round}");
        let sidecar = test.task("sidecar", "trap exit TERM; sleep 600 & wait", json!({"restartPolicy": "Always"}));
        with_sidecar.push(time(work.pod(&name, &[sidecar], main(&work, &name))));
    }
    let line = |what, peer, theirs| {
        Line::new(what, "ms", &ours).beside(peer, theirs).drawn_as("kubectl apply to main running")
    };
    Measurement::from(vec![
        line("`kubectl apply` to main running", "a plain pod", &plain).at_most(Target::Ratio(1.5)),
        line("The same", "a pod with a native sidecar", &with_sidecar).at_most(Target::Ratio(1.0)),
    ])
}

pub fn after_prestarts() -> Measurement {
    let test = Test::start();
    let work = Workload::new(&test);
    let four = |owner: &str, fields: fn(usize) -> Value| {
        Vec::from_iter((0..4).map(|place| work.task(owner, &format!("t{place}"), "sleep=1000", fields(place))))
    };
    let allocation =
        |name: String, fields| work.batch(&name, &[four(&name, fields), vec![main(&work, &name)]].concat());
    let in_turn = |place: usize| {
        let after = place.checked_sub(1).map(|before| json!({"task": format!("t{before}"), "state": "Succeeded"}));
        json!({"hook": "Prestart", "after": Vec::from_iter(after)})
    };
    let (mut together, mut chained, mut init) = (Vec::new(), Vec::new(), Vec::new());
    for round in 0..rounds(3) {
        together.push(time(&test, &work, &allocation(format!("together-{round}"), |_| json!({"hook": "Prestart"}))));
        chained.push(time(&test, &work, &allocation(format!("chained-{round}"), in_turn)));
        let name = format!("init-{round}");
        init.push(time(&test, &work, &work.pod(&name, &four(&name, |_| json!({})), main(&work, &name))));
    }
    let line = |how: &str, ours: &[f64], ratio| {
        let what = format!("To main running, after four 1 s prestart tasks {how}");
        Line::new(&what, "ms", ours).beside("init containers", &init).at_most(Target::Ratio(ratio)).drawn_as(&what)
    };
    vec![line("side by side", &together, 0.4), line("in a chain", &chained, 0.75)].into()
}

fn main(work: &Workload, owner: &str) -> Value {
    work.task(owner, "main", "", json!({}))
}

fn time(test: &Test, work: &Workload, manifest: &Value) -> f64 {
    let file = test.trace.shared("manifest.json");
    std::fs::write(&file, manifest.to_string()).unwrap();
    let apply = ["apply", "--filename", file.to_str().unwrap()];
    // It fills kubectl's caches.
    test.kubectl(&[&apply[..], &["--dry-run=server"]].concat());
    let began_at = now();
    test.kubectl(&apply);
    let started_at = work.time(&format!("{}/main", manifest["metadata"]["name"].as_str().unwrap()), "start");
    work.finish(manifest);
    started_at - began_at
}
