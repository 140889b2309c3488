//! From something becoming ready to the start of the task that waits for it. The peers poll, so the rounds spread that
//! moment evenly over their period.

use serde_json::json;

use crate::figures::Target;
use crate::harness::{ALLOCATION, Kind, Test};
use crate::samples::{Line, Measurement};
use crate::settings::rounds;
use crate::workload::{Workload, now, settle, sleep_until};

fn offsets(period: usize) -> impl Iterator<Item = usize> {
    let rounds = rounds(5);
    (0..rounds).map(move |round| period * (2 * round + 1) / (2 * rounds))
}

pub fn for_a_port() -> Measurement {
    let test = Test::start();
    let work = Workload::new(&test);
    let delay = |name: &str| work.time(&format!("{name}/main"), "start") - work.time(&format!("{name}/server"), "open");
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for offset in offsets(1000) {
        // Uneven by a little, so that the rounds do not all meet a shorter period at the same point.
        let steps = format!("sleep={} listen=8080 idle", 3000 + offset + offset / 13);
        let name = format!("cadenza-{offset}");
        let server = json!({"hook": "Prestart", "sidecar": true, "checks": [{"name": "open", "tcp": {"port": 8080}}]});
        let main = work.task(&name, "main", "", json!({"after": [{"task": "server", "state": "Healthy"}]}));
        test.apply(&work.batch(&name, &[work.task(&name, "server", &steps, server), main]));
        ours.push(delay(&name));

        let name = format!("sidecar-{offset}");
        let probe = json!({"tcpSocket": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 60});
        let server = work.task(&name, "server", &steps, json!({"restartPolicy": "Always", "startupProbe": probe}));
        test.apply(&work.pod(&name, &[server], work.task(&name, "main", "", json!({}))));
        theirs.push(delay(&name));
    }
    let what = "A port opening to the start of a task that waits for it";
    let line = Line::new(what, "ms", &ours).beside("a sidecar's 1 s startup probe", &theirs);
    vec![line.at_most(Target::Median(100.0)).at_most(Target::Ratio(1.0 / 5.0)).drawn_as(what)].into()
}

pub fn for_an_object() -> Measurement {
    let test = Test::start();
    let work = Workload::new(&test);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for offset in offsets(2000) {
        let (name, peer) = (format!("cadenza-{offset}"), format!("poller-{offset}"));
        test.apply(
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"ready": "no"}}),
        );
        let goal = json!({"path": "{.data.ready}", "value": "yes"});
        let gate = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name, "jsonPath": goal});
        test.apply(&work.batch(&name, &[work.task(&name, "main", "", json!({"waitFor": [gate]}))]));
        let poller = work.task(&peer, "poller", &format!("poll=$SHARED/{peer}"), json!({}));
        test.apply(&work.pod(&peer, &[poller], work.task(&peer, "main", "", json!({}))));

        test.wait_until(ALLOCATION, &name, "a waiting gate", |allocation| {
            allocation["status"]["gates"][0]["state"] == "Waiting"
        });
        work.wait_for_containers(&test.pod_of(&name));
        let first_poll = work.time(&format!("{peer}/poller"), "start");
        settle();
        let moment = first_poll + offset as f64;
        sleep_until(moment + ((now() - moment) / 2000.0).ceil() * 2000.0);

        test.trace.touch(&peer);
        let written_at = now();
        test.patch(Kind("v1", "ConfigMap"), &name, &json!({"data": {"ready": "yes"}}));
        ours.push(work.time(&format!("{name}/main"), "start") - written_at);
        theirs.push(work.time(&format!("{peer}/main"), "start") - written_at);
    }
    assert!(ours.iter().all(|&delay| delay > 0.0), "a task did not wait for its gate: {ours:?}");
    let what = "An object becoming ready to the start of a task that waits for it";
    let line = Line::new(what, "ms", &ours).beside("an init container's 2 s poll", &theirs);
    vec![line.at_most(Target::Median(100.0)).at_most(Target::Ratio(1.0 / 10.0)).drawn_as(what)].into()
}
