//! Tasks with no `command`. The unit tests of `controller::images` cover the many kinds of registry.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::*;
use crate::registry::{PASSWORD, Registry, USER, password_auth};

/// One that the cluster can reach, with a password and a private CA. It leaves its certificate at `certificate`.
fn start_registry(certificate: &Path) -> Registry {
    let (home, host) = (tempfile::tempdir().unwrap(), host_address().to_string());
    let (key, auth) = (home.path().join("key"), password_auth(home.path()));
    let request = format!("req -x509 -newkey rsa:2048 -nodes -subj /CN=registry -addext subjectAltName=IP:{host}");
    let files = ["-keyout", key.to_str().unwrap(), "-out", certificate.to_str().unwrap()];
    run("openssl", &Vec::from_iter(request.split(' ').chain(files)));
    Registry::serve(home, &host, Some([certificate, &key]), Some(auth))
}

/// Stores `app:1`, busybox for two architectures that each have `process(architecture)`. Gives the index's digest.
fn add_app(registry: &Registry, process: impl Fn(&str) -> Value) -> String {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().to_str().unwrap();
    run("hack/busybox-image", &["busybox:1", &format!("{folder}/busybox.tar")]);
    run("tar", &["-xf", &format!("{folder}/busybox.tar"), "-C", folder, "layer.tar"]);
    let layers = [registry.store("app", "layer.v1.tar", &fs::read(format!("{folder}/layer.tar")).unwrap())];
    let image =
        |architecture| registry.layered_image("app", &format!("linux/{architecture}"), process(architecture), &layers);
    let index = registry.index("app", &["arm64", "amd64"].map(image));
    registry.tag("app", &index);
    index["digest"].as_str().unwrap().to_owned()
}

fn task_without_command(test: &Test, name: &str, image: &str, fields: Value) -> Value {
    merged(json!({"name": name, "image": image, "volumeMounts": [test.trace.mount()]}), fields)
}

#[track_caller]
fn wait_message(test: &Test, name: &str, words: &[&str]) -> Value {
    test.wait_until(ALLOCATION, name, &format!("a message with {words:?}"), |allocation| {
        words.iter().all(|word| allocation["status"]["message"].to_string().contains(word))
    })
}

#[test]
fn a_private_image_runs_its_own_command_and_gets_its_own_stop_signal() {
    let test = Alone::start();
    let certificate = test.trace.shared("registry.crt");
    let registry = start_registry(&certificate);
    let digest = add_app(&registry, |architecture| {
        let script = format!(
            r#"trap 'echo "$CADENZA_TASK quit" >>/trace/trace; exit' QUIT
            echo "$CADENZA_TASK {architecture} $*" >>/trace/trace; sleep 3600 & wait"#
        );
        json!({"Env": ["PATH=/bin"], "Entrypoint": ["sh", "-c", script, "sh"], "Cmd": ["own", "cmd"], "StopSignal": "SIGQUIT"})
    });
    // The kubelets do not trust this CA, so their runtimes are told to pull, by the digest alone.
    let on_nodes = format!("{}/shared/registry.crt", test.trace.volume()["hostPath"]["path"].as_str().unwrap());
    let login = format!("{USER}:{PASSWORD}");
    for node in workers() {
        let pull = ["ctr", "--namespace", "k8s.io", "images", "pull", "--user", &login, "--tlscacert", &on_nodes];
        cluster(&[&["node-exec", &node], &pull[..], &[&format!("{}/app@{digest}", registry.address)]].concat());
    }
    let data = json!({"ca.crt": fs::read_to_string(certificate).unwrap()});
    let ca = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": test.namespace}, "data": data});
    let system = Api::in_namespace(CONTROLLER_NAMESPACE);
    system.apply(&ca);
    let values =
        test.set_chart_values(&json!({"imageLookup": {"readPullSecrets": true, "caConfigMap": test.namespace}}));

    let image = format!("{}/app:1", registry.address);
    let tasks = [
        task_without_command(&test, "plain", &image, json!({})),
        task_without_command(
            &test,
            "given",
            &image,
            json!({"args": ["$(WORD)"], "env": [{"name": "WORD", "value": "args"}]}),
        ),
    ];
    test.apply(&test.allocation("a", json!({"pod": {"imagePullSecrets": [{"name": "login"}]}, "tasks": tasks})));
    wait_message(&test, "a", &["HTTP 401", "Secret login does not exist"]);
    let login = ["--docker-server", &registry.address, "--docker-username", USER, "--docker-password", PASSWORD];
    test.kubectl(&[&["create", "secret", "docker-registry", "login"], &login[..]].concat());

    let architecture = test.get(NODE, &workers()[0])["status"]["nodeInfo"]["architecture"].take();
    let architecture = architecture.as_str().unwrap();
    test.trace.wait_for(&format!("plain {architecture} own cmd"));
    test.trace.wait_for(&format!("given {architecture} args"));
    let pod = test.get(POD, &test.pod_of("a"));
    for container in pod["spec"]["containers"].as_array().unwrap().iter().skip(1) {
        assert_eq!(container["image"], format!("{image}@{digest}"));
    }

    // A set looks the tag up once, and gives its replicas the digest.
    let login = json!({"replicas": 2, "template": {"spec": {"pod": {"imagePullSecrets": [{"name": "login"}]}}}});
    test.apply(&test.set("set", &[task_without_command(&test, "replica", &image, json!({}))], login));
    test.trace.wait_for_count(&format!("replica {architecture} own cmd"), 2);
    assert_eq!(test.get(ALLOCATION, "set-1")["spec"]["tasks"][0]["image"], format!("{image}@{digest}"));

    // A controller that cannot look the image up leaves the pod as it is, and replaces it with the same digest.
    values.heal();
    system.delete(Kind("v1", "ConfigMap"), &test.namespace);
    assert_eq!(test.get(ALLOCATION, "a")["status"]["epoch"], 1);
    test.delete(POD, &test.pod_of("a"));
    test.trace.wait_for_count(&format!("plain {architecture} own cmd"), 2);
    test.trace.wait_for_count(&format!("given {architecture} args"), 2);
    assert_eq!(test.get(POD, &test.pod_of("a"))["spec"]["containers"][1]["image"], format!("{image}@{digest}"));
    test.patch(ALLOCATION, "a", &json!({"spec": {"stop": true}}));
    let stopped = test.wait_phase(ALLOCATION, "a", "Stopped");
    assert_eq!(stopped["status"]["epoch"], 2);
    assert!(!format!("{stopped}{pod}").contains(PASSWORD));
    test.trace.assert_counts(&[("plain quit", 2), ("given quit", 2)]);
}

#[test]
fn an_image_that_only_the_nodes_have_runs_with_a_command_and_asks_for_one_without() {
    let test = Test::start();
    let registry = TcpListener::bind((host_address(), 0)).unwrap();
    registry.set_nonblocking(true).unwrap();
    let image = format!("{}/node-only:1", registry.local_addr().unwrap());
    let archive = test.trace.shared("image.tar");
    run("hack/busybox-image", &[&image, archive.to_str().unwrap()]);
    cluster(&["load", archive.to_str().unwrap()]);
    let batch = |name: &str, task: Value| test.apply(&test.allocation(name, json!({"type": "Batch", "tasks": [task]})));
    let with_command = |name| test.task(name, "true", json!({"image": image}));

    batch("with", with_command("report"));
    test.wait_phase(ALLOCATION, "with", "Complete");
    assert!(registry.accept().is_err(), "the registry was asked");

    batch("without", task_without_command(&test, "report", &image, json!({})));
    let unanswered = eventually("a look-up", || registry.accept().map_err(|error| error.to_string()));
    batch("beside", with_command("report"));
    test.wait_phase(ALLOCATION, "beside", "Complete");

    drop((unanswered, registry));
    let stuck = wait_message(&test, "without", &["report", &image, "set `command`"]);
    assert_eq!((&stuck["status"]["phase"], &stuck["status"]["podName"]), (&json!("Pending"), &Value::Null));
    batch("without", with_command("report"));
    test.wait_phase(ALLOCATION, "without", "Complete");
}
