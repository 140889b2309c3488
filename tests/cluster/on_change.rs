//! `onChange` with the kubelet's own updates of a volume. `tests/local/on_change.rs` has the rest.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::*;

const CONFIG_MAP: Kind = Kind("v1", "ConfigMap");

fn config(greeting: &str) -> Value {
    let text = format!(
        "daemon off; user root root; pid /tmp/nginx.pid; events {{}} \
         http {{ access_log off; server {{ listen 8080; listen [::]:8080; return 200 '{greeting}\\n'; }} }}"
    );
    json!({"apiVersion": CONFIG_MAP.0, "kind": CONFIG_MAP.1, "metadata": {"name": "site"}, "data": {"nginx.conf": text}})
}

#[test]
fn nginx_picks_up_an_edited_config_map_and_drops_no_request() {
    let test = Test::start();
    crate::examples::load_images();
    test.apply(&config("old"));
    let nginx = json!({
        "name": "nginx", "image": "nginx:1.29", "imagePullPolicy": "Never", "command": ["nginx", "-c", "/config/nginx.conf"],
        "volumeMounts": [{"name": "config", "mountPath": "/config"}],
        "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 20},
        "onChange": [{"path": "/config", "signal": "SIGHUP"}],
    });
    let ask = "while :; do mark $(wget -qO- http://127.0.0.1:8080/ || echo dropped); sleep 0.02; done";
    let client =
        test.task("client", ask, json!({"after": [{"task": "nginx", "state": "Healthy"}], "killTimeout": "0s"}));
    let by_file = json!({"volumeMounts": [{"name": "config", "mountPath": "/config"}], "killTimeout": "0s",
        "onChange": [{"path": "/config/nginx.conf", "restart": true}]});
    let reader = test.task("reader", "echo >>$SHARED/starts; exec sleep 3600", by_file);
    let pod = json!({"volumes": [{"name": "config", "configMap": {"name": "site"}}]});
    test.apply(
        &test.allocation("a", json!({"pod": pod, "restart": {"attempts": 0}, "tasks": [nginx, client, reader]})),
    );
    test.wait_ready(ALLOCATION, "a");
    test.trace.wait_for("old");

    // The kubelet updates a volume when it next looks at the pod, which an edit of the pod brings forward.
    let mut looks = 0;
    let mut have_the_kubelet_look = || {
        looks += 1;
        test.patch(POD, &test.pod_of("a"), &json!({"metadata": {"annotations": {"look": looks.to_string()}}}));
    };
    test.apply(&config("new"));
    eventually("the new page", || {
        have_the_kubelet_look();
        (test.trace.count("new") > 0).then_some(()).ok_or_else(|| "the old one".into())
    });
    let starts = || std::fs::read_to_string(test.trace.shared("starts")).unwrap().len();
    eventually("the reader's restart", || (starts() == 2).then_some(()).ok_or_else(|| starts().to_string()));

    test.patch(CONFIG_MAP, "site", &json!({"metadata": {"labels": {"same": "content"}}}));
    holds_for(Duration::from_secs(5), "nothing more happens", || {
        have_the_kubelet_look();
        starts() == 2
    });
    let allocation = test.wait_ready_in_epoch("a", 1);
    let events = task_status(&allocation, "nginx")["events"].as_array().unwrap();
    assert_eq!(Vec::from_iter(events.iter().map(|event| &event["reason"])), ["Started", "Signalled"]);
    assert_eq!(events[1]["message"], "SIGHUP, since /config has changed");
    assert_eq!(test.trace.lines().iter().find(|line| !["old", "new"].contains(&line.as_str())), None);
}
