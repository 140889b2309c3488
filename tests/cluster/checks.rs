//! Checks in a real pod: what they do to Ready, endpoints, `after`, restarts and the API server.

use std::fs;
use std::net::UdpSocket;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::*;

/// Serves `$SHARED`, so a check of `/NAME` passes while the test keeps a file of that name there.
const SERVE: &str = r#"mark web start; exec httpd -f -p 8080 -h "$SHARED""#;
const IDLE: &str = "exec sleep 3600";

fn file_check(name: &str, fields: Value) -> Value {
    let check = json!({"name": name, "http": {"port": "http", "path": format!("/{name}")}, "interval": "300ms", "timeout": "20s"});
    merged(check, fields)
}

fn web(test: &Test, script: &str, checks: &[Value]) -> Value {
    test.task("web", script, json!({"ports": [{"name": "http", "containerPort": 8080}], "checks": checks}))
}

fn check<'a>(allocation: &'a Value, name: &str) -> &'a Value {
    let mut checks = task_status(allocation, "web")["checks"].as_array().into_iter().flatten();
    checks.find(|check| check["name"] == name).unwrap_or(&Value::Null)
}

#[track_caller]
fn wait_check(test: &Test, name: &str, field: &str, value: &str) -> Value {
    test.wait_until(ALLOCATION, "a", &format!("check {name} to have {value}"), |allocation| {
        check(allocation, name)[field] == value
    })
}

fn remove(test: &Test, name: &str) {
    fs::remove_file(test.trace.shared(name)).unwrap();
}

/// Applies a Service called `a`, and an Allocation of the same name behind it.
fn apply_behind_a_service(test: &Test, tasks: &[Value]) {
    let spec = json!({"selector": {"app": "a"}, "ports": [{"port": 80, "targetPort": "http"}]});
    test.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}, "spec": spec}));
    test.apply(&test.allocation("a", json!({"pod": {"labels": {"app": "a"}}, "tasks": tasks})));
}

fn is_routed(test: &Test) -> bool {
    let slices = test.list(Kind("discovery.k8s.io/v1", "EndpointSlice"), "kubernetes.io/service-name=a");
    slices.iter().any(|slice| slice["endpoints"][0]["conditions"]["ready"] == true)
}

#[track_caller]
fn wait_routed(test: &Test, routed: bool) {
    let what = format!("the endpoint's readiness to be {routed}");
    eventually(&what, || (is_routed(test) == routed).then_some(()).ok_or_else(|| "the opposite".into()));
}

#[test]
fn finished_and_waiting_hooks_leave_the_endpoint_to_the_checks() {
    let test = Test::start();
    let hook = |name: &str, hook: &str| test.task(name, &format!("mark {name}"), json!({"hook": hook}));
    let checks = [file_check("alive", json!({})), file_check("warm", json!({"mode": "Readiness"}))];
    let tasks =
        [hook("init", "Prestart"), web(&test, SERVE, &checks), hook("notify", "Poststart"), hook("last", "Poststop")];
    test.trace.touch("alive");
    test.trace.touch("warm");
    apply_behind_a_service(&test, &tasks);

    test.wait_until(ALLOCATION, "a", "the poststart to end", |allocation| {
        task_status(allocation, "notify")["outcome"] == "Succeeded"
    });
    test.wait_ready(ALLOCATION, "a");
    test.wait_ready(POD, &test.pod_of("a"));
    wait_routed(&test, true);
    holds_for(Duration::from_secs(3), "it is Ready and routed", || {
        is_routed(&test) && condition(&test.get(ALLOCATION, "a"), "Ready")["status"] == "True"
    });

    for name in ["alive", "warm"] {
        remove(&test, name);
        let failing = wait_check(&test, name, "reason", "HTTP 404");
        assert!(check(&failing, name)["output"].as_str().unwrap().contains("Not Found"), "{failing}");
        assert_eq!(condition(&failing, "Ready")["status"], "False");
        wait_routed(&test, false);
        test.trace.touch(name);
        wait_routed(&test, true);
    }
    test.trace.assert_counts(&[("init", 1), ("web start", 1), ("notify", 1), ("last", 0)]);
}

#[test]
fn a_stop_drops_the_endpoint_and_the_results_while_the_task_still_answers() {
    const DELAY: Duration = Duration::from_secs(12);
    let test = Test::start();
    let script = r#"httpd -p 8080 -h "$SHARED"; trap 'mark web term; exit' TERM; sleep 3600 & wait"#;
    let web =
        merged(web(&test, script, &[file_check("up", json!({}))]), json!({"shutdownDelay": format!("{DELAY:?}")}));
    let client = r#"until [ -e "$SHARED/ask" ]; do sleep 0.1; done
        wget -q -O /dev/null http://127.0.0.1:8080/up && mark answered; exec sleep 3600"#;
    test.trace.touch("up");
    apply_behind_a_service(&test, &[web, test.task("client", client, json!({"hook": "Prestart", "sidecar": true}))]);
    wait_routed(&test, true);

    let asked_at = Instant::now();
    test.patch(ALLOCATION, "a", &json!({"spec": {"stop": true}}));
    wait_routed(&test, false);
    test.trace.touch("ask");
    let purged = test.wait_until(ALLOCATION, "a", "no results", |allocation| check(allocation, "up").is_null());
    assert_eq!(task_status(&purged, "web")["state"], "Running");
    test.trace.wait_for("web term");
    assert!(asked_at.elapsed() >= DELAY);
    test.trace.assert_order(&["answered", "web term"]);
}

#[test]
fn a_task_that_waits_for_healthy_starts_after_the_first_pass_and_others_do_not_wait() {
    let test = Test::start();
    let script = format!(r#"until [ -e "$SHARED/up" ]; do sleep 0.1; done; {SERVE}"#);
    // At this interval, only the extra tries can notice.
    let checks = [file_check("up", json!({"interval": "1h"})), file_check("never", json!({"mode": "Readiness"}))];
    let poststart = |name: &str, after: Value| {
        test.task(name, &format!("mark {name}"), json!({"hook": "Poststart", "after": after}))
    };
    let tasks = [
        web(&test, &script, &checks),
        poststart("eager", json!([])),
        poststart("patient", json!([{"task": "web", "state": "Healthy"}])),
        poststart("last", json!([{"task": "patient", "state": "Succeeded"}])),
    ];
    test.apply(&test.allocation("a", json!({"tasks": tasks})));
    test.trace.wait_for("eager");
    let waiting = wait_check(&test, "up", "state", "Failing");
    assert!(check(&waiting, "up")["reason"].as_str().unwrap().ends_with(":8080: connection refused"), "{waiting}");
    assert_eq!(task_status(&waiting, "patient")["state"], "Waiting");
    assert!(task_status(&waiting, "patient")["message"].as_str().unwrap().contains("web"), "{waiting}");

    test.trace.touch("up");
    test.trace.wait_for("last");
    test.trace.assert_order(&["eager", "web start", "patient", "last"]);
}

#[test]
fn grace_runs_only_while_the_task_does() {
    let test = Test::start();
    let checks = [file_check("up", json!({"checkRestart": {"limit": 1, "grace": "6s"}}))];
    let tasks =
        [test.task("init", "sleep 7", json!({"hook": "Prestart"})), web(&test, &format!("sleep 1; {SERVE}"), &checks)];
    test.trace.touch("up");
    test.apply(&test.allocation("a", json!({"restart": {"attempts": 5, "delay": "7s"}, "tasks": tasks})));
    assert_eq!(task_status(&test.wait_ready(ALLOCATION, "a"), "web")["restarts"], 0);

    test.processes(&test.pod_of("a"), "web")[1].signal("KILL");
    test.trace.wait_for_count("web start", 2);
    let back = test.wait_until(ALLOCATION, "a", "to pass again", |allocation| {
        task_status(allocation, "web")["restarts"] != 0 && check(allocation, "up")["state"] == "Passing"
    });
    assert_eq!(task_status(&back, "web")["restarts"], 1);
    test.trace.assert_counts(&[("web start", 2)]);
}

#[test]
fn a_failing_check_spends_the_restart_attempts_and_is_named_as_the_cause() {
    let test = Test::start();
    let checks = [file_check("absent", json!({"checkRestart": {"limit": 2, "grace": "2s"}}))];
    let spec = json!({
        "restart": {"attempts": 1, "delay": "200ms", "mode": "Fail"},
        "reschedule": {"attempts": 0},
        "tasks": [web(&test, SERVE, &checks)],
    });
    test.apply(&test.allocation("a", spec));
    let failed = test.wait_phase(ALLOCATION, "a", "Failed");
    let task = task_status(&failed, "web");
    assert_eq!((&task["outcome"], &task["restarts"], &task["checks"]), (&json!("Failed"), &json!(1), &Value::Null));
    assert!(failed["status"]["message"].as_str().unwrap().contains("check absent"), "{failed}");
    test.trace.assert_counts(&[("web start", 2)]);
}

#[test]
fn an_edit_of_checks_keeps_the_unchanged_and_ends_a_removed_one_in_flight() {
    let test = Test::start();
    // It passes only once, so a second observer would show.
    let once = "mkdir /trace/shared/tried";
    let kept = json!({"name": "kept", "exec": {"command": ["sh", "-c", once]}, "interval": "1h", "timeout": "1m"});
    let hang = |name: &str| {
        let script = format!("echo {name} >>/trace/trace; until [ -e /trace/shared/{name} ]; do sleep 0.1; done");
        json!({"name": name, "exec": {"command": ["sh", "-c", script]}, "interval": "100ms", "timeout": "1h"})
    };
    let removed = merged(hang("removed"), json!({"checkRestart": {"limit": 1, "grace": "0s"}}));
    let apply = |checks: &[Value]| test.apply(&test.allocation("a", json!({"tasks": [web(&test, SERVE, checks)]})));

    apply(&[removed, kept.clone()]);
    let before = wait_check(&test, "kept", "state", "Passing");
    test.trace.wait_for("removed");
    assert_eq!(check(&before, "removed")["state"], "Pending");

    apply(&[kept, hang("added")]);
    wait_check(&test, "added", "state", "Pending");
    eventually("the removed check's process to go", || {
        let processes = test.processes(&test.pod_of("a"), "web");
        processes
            .iter()
            .find(|process| process.command.contains("echo removed"))
            .map_or(Ok(()), |process| Err(process.command.clone()))
    });
    test.trace.touch("added");
    test.trace.wait_for_count("added", 5);
    let after = test.wait_ready(ALLOCATION, "a");
    assert_eq!(check(&after, "kept"), check(&before, "kept"));
    assert_eq!(check(&after, "removed"), &Value::Null);
    assert_eq!(after["status"]["podName"], before["status"]["podName"]);
    test.trace.assert_counts(&[("web start", 1), ("removed", 1)]);
}

#[test]
fn a_service_that_misses_its_progress_deadline_is_stalled_by_name_and_recovers() {
    let test = Test::start();
    let tasks = [web(&test, SERVE, &[file_check("database", json!({}))])];
    test.apply(&test.allocation("a", json!({"progressDeadline": "3s", "tasks": tasks})));
    let slow_init = [test.task("migrate", IDLE, json!({"hook": "Prestart"})), test.task("app", IDLE, json!({}))];
    test.apply(&test.allocation("b", json!({"progressDeadline": "3s", "tasks": slow_init})));
    for (name, culprits) in [("a", &["web", "database", "HTTP 404"][..]), ("b", &["migrate"])] {
        test.wait_until(ALLOCATION, name, &format!("Stalled by {culprits:?}"), |allocation| {
            let stalled = condition(allocation, "Stalled");
            stalled["status"] == "True" && culprits.iter().all(|word| stalled["message"].to_string().contains(word))
        });
    }
    test.trace.touch("database");
    assert_ne!(condition(&test.wait_ready(ALLOCATION, "a"), "Stalled")["status"], "True");
    test.trace.assert_counts(&[("web start", 1)]);
}

#[test]
fn results_that_differ_only_in_their_output_cause_no_writes() {
    let test = Test::start();
    let script = r#"mkdir -p /tmp/cgi-bin
        for status in 200 503; do
          printf '%s\n' '#!/bin/sh' "echo $status >>/trace/trace" "printf 'HTTP/1.0 $status X\r\n\r\n'" \
            'cat /proc/sys/kernel/random/uuid' >/tmp/cgi-bin/$status
        done
        chmod +x /tmp/cgi-bin/*; exec httpd -f -p 8080 -h /tmp"#;
    let noisy = |status: &str| file_check(status, json!({"http": {"path": format!("/cgi-bin/{status}")}}));
    let command = ["sh", "-c", "cat /proc/sys/kernel/random/uuid; exit 3"];
    let exec = json!({"name": "exec", "exec": {"command": command}, "interval": "300ms", "timeout": "20s"});
    test.apply(&test.allocation("a", json!({"tasks": [web(&test, script, &[noisy("200"), noisy("503"), exec])]})));
    wait_check(&test, "200", "state", "Passing");
    wait_check(&test, "exec", "state", "Failing");
    let failing = wait_check(&test, "503", "reason", "HTTP 503");
    for name in ["503", "exec"] {
        assert_eq!(check(&failing, name)["output"].as_str().unwrap().len(), 36, "{failing}");
    }

    let versions = || {
        let objects = [test.list(ALLOCATION, ""), test.list(LEASE, "")].concat();
        Vec::from_iter(objects.iter().map(|object| object["metadata"]["resourceVersion"].clone()))
    };
    let tries = |more| test.trace.wait_for_count("200", test.trace.count("200") + more);
    tries(5);
    let (before, failures) = (versions(), test.trace.count("503"));
    tries(10);
    assert_eq!((versions(), before.len()), (before, 2));
    assert!(test.trace.count("503") > failures);
}

#[test]
fn an_exec_check_runs_as_its_task_does_and_its_group_dies_at_the_timeout() {
    let test = Test::start();
    let exec = |name: &str, script: &str, timeout: &str| json!({"name": name, "exec": {"command": ["sh", "-c", script]}, "interval": "1h", "timeout": timeout});
    let identity = r#"[ -e /tmp/own ] || exit 1; echo "$(id -u):$(id -g) $PWD $COLOUR $CADENZA_TASK" >>/trace/trace"#;
    let hang = "[ -e /trace/shared/calm ] && exit; trap '' TERM; echo stuck; sleep 1001 & sleep 1002";
    let fields = json!({
        "securityContext": {"runAsUser": 1234, "runAsGroup": 5678},
        "workingDir": "/etc",
        "env": [{"name": "COLOUR", "value": "teal"}],
    });
    let checks = [exec("identity", identity, "1m"), exec("hang", hang, "2s")];
    let tasks = [merged(web(&test, &format!("touch /tmp/own; {IDLE}"), &checks), fields)];
    test.apply(&test.allocation("a", json!({"tasks": tasks})));

    test.trace.wait_for("1234:5678 /etc teal web");
    let failing = wait_check(&test, "hang", "state", "Failing");
    assert!(check(&failing, "hang")["reason"].as_str().unwrap().contains("timed out"), "{failing}");
    assert_eq!(check(&failing, "hang")["output"], "stuck");
    test.trace.touch("calm");
    test.wait_ready(ALLOCATION, "a");
    let processes = test.processes(&test.pod_of("a"), "web");
    assert_eq!(Vec::from_iter(processes[1..].iter().map(|process| &process.command)), ["sleep 3600"]);
}

/// Starts a name server that knows only `served.test`, as 127.0.0.1, and gives the address at which pods reach it.
fn name_server(test: &Test) -> Value {
    const ANSWER: [u8; 16] = [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1];
    let socket = UdpSocket::bind((host_address(), 0)).unwrap();
    test.apply(&json!({
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": "dns", "labels": {"kubernetes.io/service-name": "dns"}},
        "addressType": if host_address().contains(':') { "IPv6" } else { "IPv4" },
        "endpoints": [{"addresses": [host_address()]}],
        "ports": [{"port": socket.local_addr().unwrap().port(), "protocol": "UDP"}],
    }));
    std::thread::spawn(move || {
        let mut query = [0; 512];
        while let Ok((length, asker)) = socket.recv_from(&mut query) {
            let (id, question) = (&query[..2], &query[12..length]);
            let is_known = question == b"\x06served\x04test\0\0\x01\0\x01";
            let head = [0x81, 0x80, 0, 1, 0, is_known.into(), 0, 0, 0, 0];
            _ = socket.send_to(&[id, &head, question, if is_known { &ANSWER } else { &[] }].concat(), asker);
        }
    });
    let spec = json!({"ports": [{"port": 53, "protocol": "UDP"}]});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "dns"}, "spec": spec});
    test.apply(&service)["spec"]["clusterIP"].take()
}

#[test]
fn a_host_is_resolved_by_the_pods_own_hosts_file_and_name_server() {
    let test = Test::start();
    let tcp =
        |name: &str| json!({"name": name, "tcp": {"host": format!("{name}.test"), "port": 8080}, "timeout": "30s"});
    let pod = json!({
        "hostAliases": [{"ip": "127.0.0.1", "hostnames": ["aliased.test"]}],
        "dnsPolicy": "None",
        "dnsConfig": {"nameservers": [name_server(&test)], "options": [{"name": "timeout", "value": "1"}]},
    });
    let tasks = [web(&test, SERVE, &["aliased", "served", "unknown"].map(tcp))];
    test.apply(&test.allocation("a", json!({"pod": pod, "tasks": tasks})));
    wait_check(&test, "aliased", "state", "Passing");
    wait_check(&test, "served", "state", "Passing");
    wait_check(&test, "unknown", "reason", "cannot resolve unknown.test");
}

#[test]
fn checks_order_restart_and_route_with_the_controller_down() {
    let test = Alone::start();
    let checks = [file_check("up", json!({"checkRestart": {"limit": 2, "grace": "1h"}}))];
    let after = json!({"hook": "Poststart", "after": [{"task": "web", "state": "Healthy"}]});
    let web = merged(web(&test, SERVE, &checks), json!({"restart": {"delay": "200ms"}}));
    apply_behind_a_service(&test, &[web, test.task("warm", "mark warm", after)]);
    test.trace.wait_for("web start");

    let outage = test.stop_controller();
    test.trace.touch("up");
    test.trace.wait_for("warm");
    wait_routed(&test, true);
    remove(&test, "up");
    test.trace.wait_for_count("web start", 2);
    wait_routed(&test, false);

    outage.heal();
    test.wait_until(ALLOCATION, "a", "the restart to show", |allocation| {
        task_status(allocation, "web")["restarts"] == 1
    });
    test.trace.assert_counts(&[("web start", 2), ("warm", 1)]);
}
