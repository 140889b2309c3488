//! The schedule's CRD on a real API server, beside the plugin's offline check and a CronJob's.

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

fn cron(test: &Test, name: &str, spec: Value) -> Value {
    test.cron(name, "@yearly", &[test.task("main", "true", json!({}))], merged(json!({"suspend": true}), spec))
}

fn validate(manifest: &Value) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, manifest.to_string()).unwrap();
    try_run(env!("CARGO_BIN_EXE_kubectl-alloc"), &["validate", "-f", file.path().to_str().unwrap()])
}

#[test]
fn bad_input_is_refused_at_apply_and_by_validate_with_the_field_and_the_remedy() {
    let test = Test::start();
    let schedules = [
        ("", "five fields"),
        ("0 3 * *", "five fields"),
        ("0 0 3 * * *", "seconds or years"),
        ("TZ=UTC 0 3 * * *", "spec.timeZone"),
        ("@reboot", "write @hourly"),
        ("@every 4s", "at least 5s"),
        ("@every 1d", "such as 90s"),
        ("60 * * * *", "0 to 59"),
        ("*/0 * * * *", "write the minute"),
        ("0 24 * * *", "0 to 23"),
        ("0 0 L * *", "1 to 31"),
        ("0 0 * 13 *", "jan to dec"),
        ("0 0 * * monday", "sun to sat"),
        ("0 0 30 2 *", "never fires"),
        ("0 0 31 apr,6 ?", "never fires"),
    ];
    let mut rows = Vec::from(schedules.map(|(text, remedy)| (json!({"schedule": text}), "spec.schedule", remedy)));
    let zones = ["Mars/Olympus", "europe/berlin", "+01:00", "Local", ""];
    rows.extend(zones.map(|zone| (json!({"timeZone": zone}), "spec.timeZone", "Europe/Berlin")));
    let template = |spec: Value| json!({"template": {"spec": spec}});
    let variable = json!({"tasks": [{"name": "a", "image": "a", "env": [{"name": "CADENZA_SCHEDULED_AT"}]}]});
    rows.extend([
        (json!({"concurrencyPolicy": "Queue"}), "spec.concurrencyPolicy", "Replace"),
        (json!({"startingDeadline": "60"}), "spec.startingDeadline", "with a unit"),
        (json!({"jobTemplate": {}}), "spec.jobTemplate", "spec.template.spec"),
        (template(json!({"type": "Service"})), "spec.template.spec.type", "must be Batch"),
        (template(json!({"stop": true})), "spec.template.spec.stop", "spec.suspend"),
        (template(variable), "spec.template.spec.tasks[0].env[0].name", "another name"),
    ]);
    let manifests = rows.into_iter().map(|(spec, field, remedy)| (cron(&test, "a", spec), field, remedy));
    for (manifest, field, remedy) in manifests.chain([(cron(&test, &"a".repeat(53), json!({})), "metadata.name", "52")])
    {
        let what = manifest["spec"].to_string();
        for refusal in [test.try_apply(&manifest).expect_err(&what).message, validate(&manifest).expect_err(&what)] {
            let refusal = Vec::from_iter(refusal.split_whitespace()).join(" ");
            assert!(refusal.contains(field) && refusal.contains(remedy), "{field}, {remedy}: {refusal}");
        }
    }
}

#[test]
fn what_a_cron_job_or_classic_cron_takes_is_taken() {
    let (test, name) = (Test::start(), "a".repeat(52));
    let of_a_cron_job = [
        "  05\t3  *  Jan-MAR mon-Fri ",
        "? 3 ? ? MON",
        "5/20 */2 1-31/10 */5 1/2",
        "1,,2, 0 29 2 *",
        "0 0 30 2 SUN",
        "*/90 * * * *",
        "@midnight",
        "@every 1h30m",
    ];
    let of_classic_cron = ["0 3 * * 7", "0 3 * * 5-7", "0 3 * * FRI-SUN", "@DAILY", " @Every  90S "];
    let zones = ["UTC", "America/Argentina/Buenos_Aires", "Etc/GMT+5", "America/Port-au-Prince"];
    for (schedule, zone) in of_a_cron_job.into_iter().chain(of_classic_cron).zip(zones.into_iter().cycle()) {
        let spec = json!({"schedule": schedule, "timeZone": zone, "suspend": true});
        let peer = test.try_apply(&test.cron_job("peer", &test.task("main", "true", json!({})), spec.clone()));
        assert_eq!(peer.is_ok(), of_a_cron_job.contains(&schedule), "a CronJob with {schedule}");
        let manifest = cron(&test, &name, spec);
        validate(&manifest).unwrap();
        assert_eq!(test.apply(&manifest)["spec"]["template"]["spec"]["type"], "Batch");
        test.wait_cron(&name, schedule, |status| status["reason"] == "Suspended");
    }
}

#[test]
fn a_schedule_that_no_rule_can_refuse_is_stalled_until_it_is_corrected() {
    let test = Test::start();
    for (schedule, words) in [("0 22-2 * * *", "has 22-2 for its hour"), ("0 0 31 2-6/2 *", "never fires")] {
        let manifest = cron(&test, "job", json!({"schedule": schedule, "suspend": false}));
        assert!(validate(&manifest).unwrap_err().contains(words));
        test.apply(&manifest);
        test.wait_cron("job", "a stall", |status| status["reason"] == "InvalidSpec");
        assert_mentions(&condition(&test.get(CRON, "job"), "Stalled")["message"], words);
    }
    assert_eq!(test.trigger("job", "1")["state"], "Refused");
    test.apply(&cron(&test, "job", json!({"schedule": "0 0 29 2 *", "timeZone": "Asia/Tokyo", "suspend": false})));
    let status = test.wait_cron("job", "its next time", |status| status["reason"] == "Scheduled");
    assert_mentions(&status["nextScheduleTime"], "-02-28T15:00:00Z");
    assert!(test.kubectl(&["explain", "cronalloc.spec.concurrencyPolicy"]).contains("Forbid waits"));
}
