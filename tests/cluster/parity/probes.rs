//! Probes, beside the kubelet's. The server answers each request as the test has scripted, so that what is compared is
//! a sequence and not a time.

use std::fs;

use serde_json::{Value, json};

use super::{Case, SERVE, Twin, exec};
use crate::harness::*;

/// `/cgi-bin/probe?NAME` answers by the first letter of the file `WHO.NAME`, and takes that off unless it is the last:
/// P passes, F fails and H hangs. `/cgi-bin/answer?STATUS=LOCATION` answers as it is asked to.
const SERVER: &str = r#"
mkdir -p /tmp/www/cgi-bin; cd /tmp/www/cgi-bin
cat >probe <<'END'
#!/bin/sh
file=$SHARED/$WHO.$QUERY_STRING; steps=$(cat $file); step=$(echo $steps | cut -c1)
[ ${#steps} = 1 ] || echo $steps | cut -c2- >$file
[ $QUERY_STRING = readiness ] || echo $WHO $QUERY_STRING $step >>/trace/trace
case $step in P) status=200 ;; F) status=500 ;; *) exec sleep 30 ;; esac
printf 'HTTP/1.0 %s Scripted\r\n\r\n' $status
END
cat >answer <<'END'
#!/bin/sh
echo "$WHO $QUERY_STRING ${HTTP_USER_AGENT%/*} <$HTTP_ACCEPT> $HTTP_X_ONE" >>/trace/trace
printf 'HTTP/1.0 %s Scripted\r\nLocation: %s\r\n\r\n' ${QUERY_STRING%%=*} "$(httpd -d "${QUERY_STRING#*=}")"
END
chmod +x *; httpd -p 8080 -h /tmp/www"#;

/// A task that serves. Its hook keeps probes away until it listens.
pub(super) fn server(test: &Test, fields: Value) -> Value {
    let listens = exec(test, "until nc -w 5 127.0.0.1 8080 </dev/null; do sleep 0.1; done");
    let base = json!({"ports": [{"name": "web", "containerPort": 8080}], "lifecycle": {"postStart": listens}});
    test.task("app", &format!("{SERVER}; {SERVE}"), merged(base, fields))
}

fn scripted(name: &str, fields: Value) -> Value {
    let get = json!({"port": "web", "path": format!("/cgi-bin/probe?{name}")});
    merged(json!({"httpGet": get, "periodSeconds": 1, "timeoutSeconds": 20}), fields)
}

/// Gives both sides the first script of each probe.
fn prepare(test: &Test, case: &str, scripts: &[(&str, &str)]) {
    for (side, (probe, steps)) in
        ["plain", "ours"].into_iter().flat_map(|side| scripts.iter().map(move |it| (side, it)))
    {
        fs::write(test.trace.shared(&format!("{case}-{side}.{probe}")), steps).unwrap();
    }
}

impl Twin<'_> {
    /// Scripts a probe's answers, and waits until only the last is left.
    fn play(&self, probe: &str, steps: &str) {
        let file = self.test.trace.shared(&format!("{}.{probe}", self.name));
        fs::write(file.with_extension("new"), steps).unwrap();
        fs::rename(file.with_extension("new"), &file).unwrap();
        eventually("the script to be played", || match fs::read_to_string(&file).unwrap() {
            left if left.trim().len() == 1 => Ok(()),
            left => Err(left),
        });
    }

    fn ready_condition(&self) -> Value {
        condition(&self.pod(), "Ready").clone()
    }

    /// Its marks up to the first of these.
    fn marks_until(&self, last: &str) -> Vec<String> {
        self.wait_for(last, 1);
        let marks = self.marks();
        marks[..=marks.iter().position(|mark| mark == last).unwrap()].to_vec()
    }
}

#[test]
fn a_slow_starter_is_restarted_if_it_is_too_slow_and_is_left_alone_by_the_other_probes_until_it_is_up() {
    let test = Test::start();
    prepare(&test, "slow", &[("startup", "FFFFFP"), ("liveness", "P"), ("readiness", "P")]);
    let probes = json!({
        "startupProbe": scripted("startup", json!({"failureThreshold": 3, "periodSeconds": 2})),
        "livenessProbe": scripted("liveness", json!({"failureThreshold": 1})),
        "readinessProbe": scripted("readiness", json!({})),
    });
    let marks = Case::new("slow", "Service", server(&test, probes)).compare(&test, |twin| {
        twin.wait_ready(true);
        assert!(twin.marks().contains(&"startup P".into()), "{} was ready before it had started", twin.name);
        twin.wait_restarts(1);
        twin.wait_for("liveness P", 3);
        assert_eq!(test.trace.count(&format!("{} startup P", twin.name)), 1);
        let mut marks = twin.marks_until("liveness P");
        // The shell marks its start a moment after the server listens.
        marks.retain(|mark| mark != "start");
        marks
    });
    let failed = ["startup F"; 3];
    assert_eq!(marks, [&failed[..], &["term"], &failed[..2], &["startup P", "liveness P"]].concat());
    let checks = task_status(&test.get(ALLOCATION, "slow-ours"), "app")["checks"].clone();
    assert_eq!([0, 1, 2].map(|place| &checks[place]["name"]), ["startup", "readiness", "liveness"]);
}

#[test]
fn a_flapping_server_changes_state_only_at_the_thresholds() {
    let test = Test::start();
    prepare(&test, "flap", &[("liveness", "P"), ("readiness", "P")]);
    let probes = json!({
        "readinessProbe": scripted("readiness", json!({"successThreshold": 2})),
        "livenessProbe": scripted("liveness", json!({})),
    });
    let story = Case::new("flap", "Service", server(&test, probes)).compare(&test, |twin| {
        twin.wait_ready(true);
        let mut story = Vec::new();
        let mut note = |steps: &[(&str, &str)], ends_ready| {
            let before = twin.ready_condition();
            steps.iter().for_each(|(probe, steps)| twin.play(probe, steps));
            twin.wait_ready(ends_ready);
            story.push((ends_ready, twin.ready_condition() != before, twin.restarts()));
        };
        note(&[("readiness", "FFPFFPPPP"), ("liveness", "FFPFFPPP")], true);
        note(&[("readiness", "F")], false);
        note(&[("readiness", "PFPFFFF")], false);
        note(&[("readiness", "P")], true);
        story
    });
    let expected = [(true, false), (false, true), (false, false), (true, true)];
    assert_eq!(story, expected.map(|(is_ready, has_changed)| (is_ready, has_changed, json!(0))));
}

#[test]
fn a_hung_server_becomes_unready_and_is_then_restarted_after_its_pre_stop_hook() {
    let test = Test::start();
    prepare(&test, "hung", &[("liveness", "P"), ("readiness", "P")]);
    let probes = json!({
        "readinessProbe": scripted("readiness", json!({"timeoutSeconds": 4, "failureThreshold": 1})),
        "livenessProbe": scripted("liveness", json!({"timeoutSeconds": 4, "failureThreshold": 2})),
        "lifecycle": {"preStop": exec(&test, "mark $WHO preStop")},
    });
    let marks = Case::new("hung", "Service", server(&test, probes)).compare(&test, |twin| {
        twin.wait_ready(true);
        twin.play("readiness", "H");
        twin.wait_ready(false);
        assert_eq!(twin.restarts(), 0);
        twin.play("liveness", "HHP");
        twin.wait_for("start", 2);
        twin.play("readiness", "P");
        twin.wait_ready(true);
        twin.wait_restarts(1);
        Vec::from_iter(twin.marks().into_iter().filter(|mark| mark != "liveness P"))
    });
    assert_eq!(marks, ["start", "liveness H", "liveness H", "preStop", "term", "start"]);
}

#[test]
fn requests_have_the_kubelets_headers_and_follow_its_redirects() {
    let test = Test::start();
    let headers = json!([{"name": "Accept", "value": ""}, {"name": "X-One", "value": "1"}]);
    let get = json!({"port": 8080, "path": "cgi-bin/answer?307=answer%3F302=http://elsewhere.invalid/", "httpHeaders": headers});
    let probes = json!({"startupProbe": {"httpGet": get, "periodSeconds": 1, "timeoutSeconds": 20}});
    let marks = Case::new("get", "Service", server(&test, probes)).compare(&test, |twin| {
        twin.wait_ready(true);
        Vec::from_iter(twin.marks().into_iter().filter(|mark| mark != "start"))
    });
    assert!(marks.len() == 2 && marks[1].starts_with("302=http://elsewhere.invalid/ kube-probe <>"), "{marks:?}");
}

#[test]
fn a_command_gets_its_variables_expanded_and_one_that_cannot_run_restarts_nothing() {
    let test = Test::start();
    let env = json!([{"name": "A", "value": "1"}, {"name": "B", "value": "$(A)"}]);
    let says =
        json!(["sh", "-c", "echo $WHO \"$@\" >>/trace/trace", "sh", "$(A)", "$(B)", "$$(A)", "$(C)", "<$(POD_UID)>"]);
    let probes = json!({
        "env": env,
        "readinessProbe": {"exec": {"command": says}, "periodSeconds": 1, "timeoutSeconds": 20},
        "livenessProbe": {"exec": {"command": ["/no/such/program"]}, "periodSeconds": 1, "failureThreshold": 1},
    });
    let words = "1 $(A) $(A) $(C) <>";
    let restarts = Case::new("exec", "Service", test.task("app", SERVE, probes)).compare(&test, |twin| {
        twin.wait_ready(true);
        twin.wait_for(words, 8);
        (twin.restarts(), test.trace.count(&format!("{} term", twin.name)))
    });
    assert_eq!(restarts, (json!(0), 0));
    assert_eq!(
        task_status(&test.get(ALLOCATION, "exec-ours"), "app")["checks"][1]["reason"]
            .as_str()
            .map(|reason| reason.starts_with("cannot run")),
        Some(true)
    );
}

#[test]
fn an_edit_of_a_probe_applies_in_place() {
    let test = Test::start();
    let probe = |command: &str| json!({"exec": {"command": [command]}, "periodSeconds": 1, "timeoutSeconds": 20});
    let with =
        |probes| test.allocation("a", json!({"tasks": [test.task("app", &crate::scripts::serve("app"), probes)]}));
    test.apply(&with(json!({"readinessProbe": probe("false")})));
    crate::scripts::assert_mentions(
        &test.wait_reason("a", "CheckFailing")["status"]["message"],
        "check readiness of task app",
    );
    // The task has started, so a startup probe has nothing more to say.
    test.apply(&with(json!({"readinessProbe": probe("true"), "startupProbe": probe("false")})));
    test.wait_ready_in_epoch("a", 1);
    assert_eq!(test.trace.lines(), ["app start"]);
}
