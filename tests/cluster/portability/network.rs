//! The core of Cadenza in whichever IP families the cluster has. `hack/test` runs it on IPv6.

use std::net::{IpAddr, SocketAddr};

use serde_json::{Value, json};

use crate::harness::*;

/// A pod's addresses, which must be of the cluster's families.
fn addresses(pod: &Value) -> Vec<IpAddr> {
    let entries = pod["status"]["podIPs"].as_array().unwrap().iter();
    let addresses: Vec<IpAddr> = entries.map(|entry| entry["ip"].as_str().unwrap().parse().unwrap()).collect();
    let family = match addresses[..] {
        [IpAddr::V4(_)] => "ipv4",
        [IpAddr::V6(_)] => "ipv6",
        _ => "dual",
    };
    assert_eq!(family, cluster(&["family"]).trim(), "{addresses:?}");
    addresses
}

#[test]
fn the_controller_and_a_gated_service_with_every_kind_of_check_work_at_each_address() {
    let test = Test::start();
    // etcd is one static file, and serves gRPC's health service.
    std::fs::copy(run("sh", &["-c", "command -v etcd"]).trim(), test.trace.shared("etcd")).unwrap();
    let etcd = "exec $SHARED/etcd --data-dir /tmp/data --unsafe-no-fsync --listen-peer-urls http://127.0.0.1:2380 \
                --listen-client-urls 'http://[::]:2379' --advertise-client-urls http://127.0.0.1:2379";
    let check = |kind: &str, probe| json!({"name": kind, kind: probe, "interval": "1s", "timeout": "20s"});
    let checks = [check("http", json!({"port": 8080})), check("tcp", json!({"port": 8080}))];
    let gate = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "go", "until": "Exists"}]);
    let web = "echo hello >/tmp/index.html; mark web start; exec httpd -f -p 8080 -h /tmp";
    let tasks = [
        test.task("etcd", etcd, json!({"checks": [check("grpc", json!({"port": 2379}))], "killTimeout": "1s"})),
        test.task("web", web, json!({"checks": checks, "waitFor": gate})),
    ];
    test.apply(&test.allocation("a", json!({"disconnect": {"stopAfter": "60s"}, "tasks": tasks})));
    test.wait_until(ALLOCATION, "a", "etcd to pass", |allocation| {
        task_status(allocation, "etcd")["checks"][0]["state"] == "Passing"
    });
    test.trace.assert_counts(&[("web start", 0)]);

    test.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "go"}}));
    test.wait_ready(ALLOCATION, "a");
    let name = test.pod_of("a");
    let controllers = Api::in_namespace(CONTROLLER_NAMESPACE).list(POD, "app.kubernetes.io/component=controller");
    let controller = controllers.iter().find(|pod| condition(pod, "Ready")["status"] == "True").unwrap();
    let pod = test.wait_ready(POD, &name);
    for (pod, port, path) in [(&pod, 8080, ""), (&pod, 19763, "ready"), (controller, 8080, "metrics")] {
        for address in addresses(pod) {
            let url = format!("http://{}/{path}", SocketAddr::new(address, port));
            eventually(&url, || test.try_kubectl(&["exec", &name, "-c=web", "--", "wget", "-qO/dev/null", &url]));
        }
    }
}
