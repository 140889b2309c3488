//! Pods as a service mesh leaves them: with a container that never ends, and at first no way to the API server.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

/// A way to the API server that hangs up on everyone unless `open` is set. Gives a kubeconfig for a pod to use it.
fn gateway(open: Arc<AtomicBool>) -> Value {
    let server = run("kubectl", &["config", "view", "--minify", "--output=jsonpath={.clusters[0].cluster.server}"]);
    let listener = TcpListener::bind((host_address(), 0)).unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for pod in listener.incoming().flatten().filter(|_| open.load(Ordering::Relaxed)) {
            let api = TcpStream::connect(server.trim_start_matches("https://")).unwrap();
            for (mut from, mut to) in [(pod.try_clone().unwrap(), api.try_clone().unwrap()), (api, pod)] {
                let (open, mut buffer) = (open.clone(), [0; 4096]);
                thread::spawn(move || {
                    while let Ok(length @ 1..) = from.read(&mut buffer)
                        && open.load(Ordering::Relaxed)
                        && to.write_all(&buffer[..length]).is_ok()
                    {}
                    to.shutdown(Shutdown::Both)
                });
            }
        }
    });
    let account = "/var/run/secrets/kubernetes.io/serviceaccount";
    let cluster = json!({"server": url, "tls-server-name": "kubernetes.default.svc", "certificate-authority": format!("{account}/ca.crt")});
    json!({
        "current-context": "pod", "contexts": [{"name": "pod", "context": {"cluster": "pod", "user": "pod"}}],
        "clusters": [{"name": "pod", "cluster": cluster}], "users": [{"name": "pod", "user": {"tokenFile": format!("{account}/token")}}],
    })
}

fn add(path: &str, value: Value) -> Value {
    json!({"op": "add", "path": path, "value": value})
}

/// Gives each new pod `injected`, and sends its supervisor through a gateway.
fn mesh<'a>(test: &'a Test, open: &Arc<AtomicBool>, injected: Value) -> Webhook<'a> {
    std::fs::write(test.trace.shared("kubeconfig"), gateway(open.clone()).to_string()).unwrap();
    let variable = add("/spec/containers/0/env/-", json!({"name": "KUBECONFIG", "value": "/trace/shared/kubeconfig"}));
    Webhook::patching(test, json!([variable, add("/spec/containers/0/volumeMounts/-", test.trace.mount()), injected]))
}

#[test]
fn an_injected_container_and_an_unreachable_api_do_not_keep_tasks_from_completing() {
    let test = Test::start();
    let open = Arc::new(AtomicBool::new(false));
    let _mesh = mesh(&test, &open, add("/spec/containers/0", test.task("mesh", &serve("mesh"), json!({}))));
    let batch = |name, script: &str| {
        let tasks = [test.task("init", "true", json!({"hook": "Prestart"})), test.task("app", script, json!({}))];
        test.apply(&test.allocation(name, no_second_chance(json!({"type": "Batch", "tasks": tasks}))));
    };
    batch("late", &work_until_touched("app"));
    batch("never", "exit 7");
    test.apply(&test.allocation("mute", no_second_chance(json!({"tasks": [test.task("app", "exit 3", json!({}))]}))));
    test.apply(
        &test.allocation("deaf", json!({"tasks": [test.task("app", &serve("deaf"), json!({})), poststop(&test)]})),
    );

    // These never reach the API: termination messages carry the result, and the kubelet carries the stop.
    test.wait_ready(ALLOCATION, "deaf");
    test.patch(ALLOCATION, "deaf", &json!({"spec": {"stop": true}}));
    let failed = test.wait_phase(ALLOCATION, "never", "Failed");
    assert_eq!((outcomes(&failed), &task_status(&failed, "app")["exitCode"]), (vec!["Succeeded", "Failed"], &json!(7)));
    // No signal comes for this one's shim, which waits for it only so long.
    assert_eq!(task_status(&test.wait_phase(ALLOCATION, "mute", "Failed"), "app")["exitCode"], 3);
    test.wait_phase(ALLOCATION, "deaf", "Stopped");
    test.trace.assert_order(&["deaf term", "last Stopped"]);

    test.trace.wait_for("app start");
    assert_eq!(task_status(&test.get(ALLOCATION, "late"), "app")["state"], "Waiting");
    open.store(true, Ordering::Relaxed);
    test.wait_until(ALLOCATION, "late", "a report", |allocation| task_status(allocation, "app")["state"] == "Running");
    test.trace.touch("app");
    assert_eq!(outcomes(&test.wait_phase(ALLOCATION, "late", "Complete")), ["Succeeded", "Succeeded"]);
    test.trace.wait_for_count("mesh term", 4);
    test.kubectl(&["logs", &test.pod_of("late")]);
}

#[test]
fn a_pod_whose_traffic_is_redirected_long_before_its_proxy_runs_is_not_lost() {
    let test = Test::start();
    let open = Arc::new(AtomicBool::new(true));
    // Its hook holds back the task's container, as a slow pull would.
    let hold = json!({"exec": {"command": ["sh", "-c", "until [ -e /trace/shared/pull ]; do sleep 0.1; done"]}});
    let proxy = test.task("proxy", &serve("proxy"), json!({"lifecycle": {"postStart": hold}}));
    let _mesh = mesh(&test, &open, add("/spec/containers/1", proxy));
    let disconnect = json!({"stopAfter": "10s", "grace": "1s"});
    test.apply(
        &test.allocation("a", json!({"disconnect": disconnect, "tasks": [test.task("app", &serve("app"), json!({}))]})),
    );
    let pod = test.pod_of("a");
    test.wait_until(LEASE, &pod, "a report", |lease| {
        lease["metadata"]["annotations"]["cadenza.dev/report"].is_string()
    });

    open.store(false, Ordering::Relaxed);
    test.trace.touch("pull");
    test.processes(&pod, "app");
    let waits = || test.trace.count("app start") == 0 && endings(&test.get(ALLOCATION, "a")).is_empty();
    holds_for(Duration::from_secs(15), "the pod waits", waits);
    open.store(true, Ordering::Relaxed);
    test.wait_ready_in_epoch("a", 1);
}

/// A kubelet that restarts between starting a container and running its postStart hook never runs it.
#[test]
fn a_pod_whose_post_start_hook_is_skipped_runs_all_the_same() {
    let test = Test::start();
    // This container's hook stands for the time that the kubelet's restart takes.
    let hook = json!({"lifecycle": {"postStart": {"sleep": {"seconds": 2}}}});
    let pause = add("/spec/containers/1", test.task("pause", &serve("pause"), hook));
    let _webhook = Webhook::patching(&test, json!([{"op": "remove", "path": "/spec/containers/0/lifecycle"}, pause]));
    let batch = json!({"type": "Batch", "tasks": [test.task("app", "mark app", json!({}))]});
    test.apply(&test.allocation("a", no_second_chance(batch)));
    test.wait_until(ALLOCATION, "a", "an end", |allocation| !endings(allocation).is_empty());
    assert_eq!((endings(&test.get(ALLOCATION, "a")), test.trace.count("app")), (vec!["Complete"], 1));
}
