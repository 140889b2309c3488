//! CronAllocations with no cluster: `validate`, `plan` and `cadenza run`, and the verbs against a server that cannot help.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::harness::{Run, task};
use crate::plugin::{command, run, server};

const CRON: &str = "\
apiVersion: cadenza.dev/v1alpha1
kind: CronAllocation
metadata: {name: report}
spec:
  schedule: 0 3 * * *
  timeZone: Asia/Tokyo
  template:
    spec:
      tasks:
        - {name: main, image: 'report:2', command: [report]}
";

#[test]
fn validate_gives_the_line_of_each_error() {
    assert_eq!(run(&mut command("validate -f -"), CRON).1, "cronalloc/report: valid\n");
    let bad = CRON.replace("0 3 * * *", "0 3 30 feb *").replace("Tokyo", "Tokio").replace("command", "comand");
    let (code, output, _) = run(&mut command("validate -f - -o json"), &bad);
    let errors = serde_json::from_str::<Value>(&output).unwrap()["errors"].take();
    let places =
        Value::from_iter(errors.as_array().unwrap().iter().map(|error| json!([error["line"], error["field"]])));
    let expected = json!([[5, "spec.schedule"], [6, "spec.timeZone"], [10, "spec.template.spec.tasks[0].comand"]]);
    assert_eq!((code, places), (2, expected));
    assert!(output.contains("did you mean Asia/Tokyo?"), "{output}");
}

#[test]
fn plan_shows_the_next_five_times_and_the_next_runs_pod() {
    let (code, page, _) = run(&mut command("plan -f -"), CRON);
    assert_eq!((code, page.matches("03:00:00 JST").count(), page.matches("T18:00:00Z").count()), (0, 5, 5), "{page}");
    assert!(page.contains("(Batch)"), "{page}");

    let pod: Value = serde_json::from_str(&run(&mut command("plan -f - -o json"), CRON).1).unwrap();
    assert_eq!(pod["metadata"]["labels"]["cadenza.dev/cron"], "report");
    let mut variables = pod["spec"]["containers"][1]["env"].as_array().unwrap().iter();
    let time = &variables.find(|variable| variable["name"] == "CADENZA_SCHEDULED_AT").unwrap()["value"];
    assert!(time.as_str().unwrap().ends_with("T18:00:00Z"), "{time}");
}

#[test]
fn run_runs_the_template_once_as_a_batch_with_the_present_time() {
    let template = json!({"spec": {"tasks": [task("main", "mark $CADENZA_SCHEDULED_AT", json!({}))]}});
    let file = json!({"apiVersion": "cadenza.dev/v1alpha1", "kind": "CronAllocation", "metadata": {"name": "report"},
        "spec": {"schedule": "@yearly", "suspend": true, "template": template}});
    let before = Timestamp::now().as_second();
    let mut run = Run::of_file(file.to_string(), &["-o", "json"]);
    run.ends("Complete", &["Succeeded"]);
    let times = Vec::from_iter(run.trace().iter().map(|line| line.parse::<Timestamp>().unwrap().as_second()));
    assert!(times.len() == 1 && (before..=Timestamp::now().as_second()).contains(&times[0]), "{times:?}");
    assert!(run.read("stderr").contains("spec.suspend: is ignored"));
}

#[test]
fn a_cluster_without_schedules_fails_every_verb_on_one_and_other_verbs_refuse_one() {
    let url = server(vec![(404, json!("404 page not found"))]);
    let answer = |verb: &str| run(&mut command(&format!("{verb} cronalloc/report --server {url}")), "");
    for (code, _, errors) in ["status", "logs", "wait", "trigger"].map(answer) {
        assert!(code == 1 && errors.contains("does not know CronAllocations"), "{errors}");
    }
    assert_eq!(["stop", "timeline", "rollout status"].map(|verb| answer(verb).0), [2; 3]);
}
