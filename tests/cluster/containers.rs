//! A task's container behaves as it would in a plain pod.

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

#[test]
fn a_service_routes_to_main_beside_finished_hooks_and_stops_routing_before_the_signal() {
    let test = Test::start();
    let web = format!("echo hello >/tmp/index.html; httpd -f -p 8080 -h /tmp & {}", serve("web"));
    test.apply(&test.allocation(
        "web",
        json!({"pod": {"labels": {"app": "web"}}, "tasks": [
            test.task("init", "true", json!({"hook": "Prestart"})),
            test.task("web", &web, json!({"shutdownDelay": "15s"})),
            test.task("post", "true", json!({"hook": "Poststart"})),
            poststop(&test),
        ]}),
    ));
    let spec = json!({"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]});
    let service =
        test.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec}));
    test.wait_until(ALLOCATION, "web", "finished hooks", |allocation| {
        outcomes(allocation) == ["Succeeded", "none", "Succeeded", "none"]
    });
    let pod = test.wait_ready(POD, &test.pod_of("web"));
    let fetch = |address: &Value, port| {
        let url = format!("http://{}", std::net::SocketAddr::new(address.as_str().unwrap().parse().unwrap(), port));
        test.try_kubectl(&["exec", &test.pod_of("web"), "--container=last", "--", "timeout", "5", "wget", "-qO-", &url])
    };
    assert_eq!(eventually("the Service to route", || fetch(&service["spec"]["clusterIP"], 80)), "hello\n");

    test.patch(ALLOCATION, "web", &json!({"spec": {"stop": true}}));
    eventually("the endpoint to be withdrawn", || {
        let slices = test.list(Kind("discovery.k8s.io/v1", "EndpointSlice"), "");
        let endpoint = &slices[0]["endpoints"][0];
        if endpoint["conditions"]["ready"] == false { Ok(()) } else { Err(endpoint.to_string()) }
    });
    assert_eq!(fetch(&pod["status"]["podIP"], 8080).unwrap(), "hello\n");
    test.trace.assert_counts(&[("web term", 0)]);
    test.trace.wait_for("web term");
}

#[test]
fn logs_exec_variables_and_process_state_are_those_of_a_plain_pod() {
    let test = Test::start();
    let script = "echo \"$0\" $1 $PWD; umask; ulimit -n; grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; \
                  readlink /proc/self/fd/0; env | grep -Ev '^(CADENZA_|HOSTNAME)' | sort; echo err >&2";
    let container = json!({
        "name": "app", "image": BUSYBOX, "workingDir": "/tmp", "env": [{"name": "WORD", "value": "it's; `text`"}],
        "command": ["sh", "-c", format!("exec 2>&1; {script}; sleep 3600"), "$(WORD)"], "args": ["$$(WORD)"],
    });
    let plain = json!({"containers": [container], "terminationGracePeriodSeconds": 0});
    test.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "plain"}, "spec": plain}));
    let ours = "mark $CADENZA_ALLOCATION $CADENZA_TASK $CADENZA_EPOCH $CADENZA_ALLOCATION_UID; \
                trap 'mark hangup' HUP; while :; do sleep 0.1; done";
    let allocation =
        test.apply(&test.allocation("a", json!({"tasks": [container, test.task("other", ours, json!({}))]})));
    let pod = test.pod_of("a");
    let whole_log = |pod: &str| {
        eventually("the log", || {
            test.try_kubectl(&["logs", pod, "-c", "app"])
                .and_then(|log| if log.ends_with("err\n") { Ok(log) } else { Err(log) })
        })
    };
    let log = whole_log(&pod);
    assert!(log.starts_with("it's; `text` $(WORD) /tmp\n"), "{log}");
    assert_eq!(log, whole_log("plain"));

    test.trace.wait_for(&format!("a other 1 {}", allocation["metadata"]["uid"].as_str().unwrap()));
    assert_eq!(
        test.kubectl(&["exec", &pod, "-c", "other", "--", "sh", "-c", "echo $CADENZA_TASK; kill -HUP 1"]),
        "other\n"
    );
    test.trace.wait_for("hangup");
    assert_eq!(test.wait_ready(ALLOCATION, "a")["status"]["restarts"], 0);
}

#[test]
fn images_with_no_shell_run_as_different_users_under_restricted_pod_security() {
    let test = Test::start();
    let level = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    test.patch(Kind("v1", "Namespace"), &test.namespace, &level);
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy(static_busybox(), folder.path().join("busybox")).unwrap();
    std::fs::set_permissions(folder.path(), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let container = |name: &str, user: u32, command: Value| {
        let image = format!("cadenza.local/scratch:{user}");
        load_image(&image, folder.path(), &json!({"User": user.to_string()}));
        json!({"name": name, "image": image, "command": command, "volumeMounts": [{"name": "data", "mountPath": "/data"}],
            "securityContext": {"readOnlyRootFilesystem": true, "allowPrivilegeEscalation": false, "runAsNonRoot": true,
                "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}}})
    };
    let first = container("first", 1000, json!(["/busybox", "cp", "/proc/self/status", "/data/first"]));
    let second = container(
        "second",
        2000,
        json!(["/busybox", "grep", "-hE", "^(Uid|Umask)", "/data/first", "/proc/self/status"]),
    );
    let pod = json!({"volumes": [{"name": "data", "emptyDir": {}}], "automountServiceAccountToken": false});
    let plain =
        merged(pod.clone(), json!({"restartPolicy": "Never", "initContainers": [first], "containers": [second]}));
    test.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "plain"}, "spec": plain}));
    let spec = json!({"type": "Batch", "pod": pod, "tasks": [second, merged(first, json!({"hook": "Prestart"}))]});
    test.apply(&json!({"apiVersion": ALLOCATION.0, "kind": ALLOCATION.1, "metadata": {"name": "a"}, "spec": spec}));

    test.wait_phase(ALLOCATION, "a", "Complete");
    test.wait_phase(POD, "plain", "Succeeded");
    let log = test.kubectl(&["logs", &test.pod_of("a")]);
    assert!(log.contains("Uid:\t1000") && log.contains("Uid:\t2000"), "{log}");
    assert_eq!(log, test.kubectl(&["logs", "plain"]));
}

#[test]
fn a_task_that_cannot_run_fails_with_its_reason_in_view() {
    let test = Test::start();
    let batch = |name, task: Value| {
        let tasks = [task, poststop(&test)];
        test.apply(&test.allocation(name, no_second_chance(json!({"type": "Batch", "tasks": tasks}))));
    };
    batch("init-system", test.task("app", "[ $$ = 1 ] || { echo must be PID 1 >&2; exit 100; }", json!({})));
    batch("no-program", test.task("app", "", json!({"command": ["/no/such/program"]})));
    batch("no-container", test.task("app", "", json!({"workingDir": "/bin/busybox/file"})));

    let failed = test.wait_phase(ALLOCATION, "init-system", "Failed");
    assert_eq!(task_status(&failed, "app")["exitCode"], 100);
    assert_eq!(test.kubectl(&["logs", &test.pod_of("init-system")]), "must be PID 1\n");
    let pod = test.wait_phase(POD, &test.pod_of("init-system"), "Failed");
    assert_eq!(container_status(&pod, "app")["state"]["terminated"]["exitCode"], 100);
    assert_mentions(&test.wait_phase(ALLOCATION, "no-program", "Failed")["status"]["message"], "/no/such/program");
    assert_mentions(&test.wait_phase(ALLOCATION, "no-container", "Failed")["status"]["message"], "StartError");
    test.trace.assert_counts(&[("last Failed", 3)]);
}

#[test]
fn an_image_that_cannot_be_had_is_named_and_does_not_hold_up_deletion() {
    let test = Test::start();
    let missing = json!({"image": "cadenza.local/missing:1", "imagePullPolicy": "Never"});
    let tasks = [test.task("app", "", missing.clone()), merged(poststop(&test), missing)];
    test.apply(&test.allocation("a", json!({"tasks": tasks})));
    assert_mentions(&test.wait_reason("a", "ImagePull")["status"]["message"], "cadenza.local/missing:1");
    test.delete(ALLOCATION, "a");
    test.wait_gone(ALLOCATION, "a");
}

#[test]
fn a_task_that_changes_user_is_signalled_without_cap_kill() {
    let test = Test::start();
    let script = format!("{}; {}", test.trace.prelude(), serve("app"));
    std::fs::write(test.trace.shared("app.sh"), script).unwrap();
    let context = json!({"securityContext": {"capabilities": {"drop": ["ALL"], "add": ["SETUID", "SETGID"]}}});
    let switch = "echo app:x:1000:1000::/:/bin/sh >>/etc/passwd; exec su app -c 'exec sh /trace/shared/app.sh'";
    test.apply(&test.allocation("a", json!({"tasks": [test.task("app", switch, context)]})));
    test.trace.wait_for("app start");
    test.patch(ALLOCATION, "a", &json!({"spec": {"stop": true}}));
    assert_eq!(task_status(&test.wait_phase(ALLOCATION, "a", "Stopped"), "app")["exitCode"], 0);
    test.trace.assert_counts(&[("app term", 1)]);
}

#[test]
fn with_shared_namespaces_a_task_kills_only_its_own_descendants() {
    let test = Test::start();
    let pod = json!({"hostNetwork": true, "shareProcessNamespace": true, "securityContext": {"runAsUser": 0}});
    test.apply(&test.allocation(
        "a",
        json!({"pod": pod, "tasks": [
            test.task("side", &serve("side"), json!({"hook": "Prestart", "sidecar": true})),
            test.task("init", "setsid sleep 4321 & sleep 1", json!({"hook": "Prestart"})),
            test.task("app", &format!("mark strays $(ps -o args | grep -c '^sleep 4321'); {}", serve("app")), json!({})),
        ]}),
    ));
    assert_eq!(test.wait_ready(ALLOCATION, "a")["status"]["restarts"], 0);
    test.trace.wait_for("app start");
    test.trace.assert_counts(&[("strays 0", 1), ("side start", 1), ("side term", 0)]);
}
