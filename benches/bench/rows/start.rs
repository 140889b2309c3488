//! From `kubectl apply` to the main task running.

use serde_json::{Value, json};

use crate::figures::{Figures, Line, Target};
use crate::harness::Test;
use crate::settings::rounds;
use crate::workload::{Workload, now};

pub fn alone() -> Figures {
    let test = Test::start();
    let work = Workload::new(&test);
    let (mut ours, mut plain) = (Vec::new(), Vec::new());
    for round in 0..rounds(5) {
        let name = format!("cadenza-{round}");
        ours.push(time(&test, &work, &work.batch(&name, &[main(&work, &name)])));
        let name = format!("plain-{round}");
        plain.push(time(&test, &work, &work.pod(&name, &[], main(&work, &name))));
    }
    let line = Line::new("`kubectl apply` to main running", "ms", &ours).beside("a plain pod", &plain);
    vec![line.at_most(Target::Ratio(1.5)).drawn_as("kubectl apply to main running")].into()
}

pub fn after_prestarts() -> Figures {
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
