//! Tasks with no `command`. The unit tests of `controller::images` cover the many kinds of registry.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::harness::*;

const LOGIN: &str = "robot:sesame";
const LOGIN_BCRYPT: &str = "robot:$2b$04$abcdefghijklmnopqrstuuinwY/tkBVrn3xrxQI/TgnMHhkvl85RW";

/// A real registry that the cluster can reach, with a password and a private CA.
struct Registry {
    address: String,
    process: Child,
    home: TempDir,
}

impl Registry {
    /// Leaves its certificate at `certificate`.
    fn start(certificate: &Path) -> Self {
        let (home, host) = (tempfile::tempdir().unwrap(), host_address());
        let [key, users, config, log] = ["key", "users", "config.yml", "log"].map(|name| home.path().join(name));
        let request = format!("req -x509 -newkey rsa:2048 -nodes -subj /CN=registry -addext subjectAltName=IP:{host}");
        let files = ["-keyout", key.to_str().unwrap(), "-out", certificate.to_str().unwrap()];
        run("openssl", &Vec::from_iter(request.split(' ').chain(files)));
        fs::write(&users, LOGIN_BCRYPT).unwrap();
        let settings = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": home.path()}},
            "http": {"addr": format!("{host}:0"), "tls": {"certificate": certificate, "key": key}},
            "auth": {"htpasswd": {"realm": "test", "path": users}},
        });
        fs::write(&config, settings.to_string()).unwrap();
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(config).stdout(Stdio::null()).stderr(File::create(&log).unwrap());
        let process = command.spawn().expect("docker-registry is missing; run `make tools`");
        let mut registry = Self { address: String::new(), process, home };
        registry.address = eventually("the registry to listen", || {
            let log = fs::read_to_string(&log).unwrap();
            let address = log.split_once("listening on ").and_then(|(_, rest)| rest.split_once(','));
            address.map(|(address, _)| address.to_owned()).ok_or(log.clone())
        });
        registry
    }

    /// Stores `app:1`, busybox for two architectures that each have `process(architecture)`. Gives the index's digest.
    fn add_app(&self, process: impl Fn(&str) -> Value) -> String {
        let folder = self.home.path().to_str().unwrap();
        run("hack/busybox-image", &["busybox:1", &format!("{folder}/busybox.tar")]);
        run("tar", &["-xf", &format!("{folder}/busybox.tar"), "-C", folder, "layer.tar"]);
        let layer = self.store("layer.v1.tar", &fs::read(format!("{folder}/layer.tar")).unwrap());
        let document = |kind: &str, fields: Value| {
            let head = json!({"schemaVersion": 2, "mediaType": format!("application/vnd.oci.image.{kind}")});
            self.store(kind, merged(head, fields).to_string().as_bytes())
        };
        let images = ["arm64", "amd64"].map(|architecture| {
            let platform = json!({"os": "linux", "architecture": architecture});
            let config =
                json!({"config": process(architecture), "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]}});
            let config = self.store("config.v1+json", merged(config, platform.clone()).to_string().as_bytes());
            merged(
                document("manifest.v1+json", json!({"config": config, "layers": [layer]})),
                json!({"platform": platform}),
            )
        });
        let digest = document("index.v1+json", json!({"manifests": images}))["digest"].as_str().unwrap().to_owned();
        self.write("repositories/app/_manifests/tags/1/current/link", digest.as_bytes());
        digest
    }

    fn store(&self, kind: &str, content: &[u8]) -> Value {
        let hex = format!("{:x}", Sha256::digest(content));
        let digest = format!("sha256:{hex}");
        self.write(&format!("blobs/sha256/{}/{hex}/data", &hex[..2]), content);
        for shelf in ["_layers", "_manifests/revisions"] {
            self.write(&format!("repositories/app/{shelf}/sha256/{hex}/link"), digest.as_bytes());
        }
        json!({"mediaType": format!("application/vnd.oci.image.{kind}"), "digest": digest, "size": content.len()})
    }

    fn write(&self, path: &str, content: &[u8]) {
        let path = self.home.path().join("docker/registry/v2").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn task_without_command(test: &Test, name: &str, image: &str, fields: Value) -> Value {
    merged(json!({"name": name, "image": image, "volumeMounts": [test.trace.mount()]}), fields)
}

#[track_caller]
fn wait_message(test: &Test, name: &str, words: &[&str]) -> Value {
    test.wait_until(ALLOCATION, name, &format!("a message with {words:?}"), |it| {
        words.iter().all(|word| it["status"]["message"].to_string().contains(word))
    })
}

#[test]
fn a_private_image_runs_its_own_command_and_gets_its_own_stop_signal() {
    let test = Alone::start();
    let certificate = test.trace.shared("registry.crt");
    let registry = Registry::start(&certificate);
    let digest = registry.add_app(|architecture| {
        let script = format!(
            r#"trap 'echo "$CADENZA_TASK quit" >>/trace/trace; exit' QUIT
            echo "$CADENZA_TASK {architecture} $*" >>/trace/trace; sleep 3600 & wait"#
        );
        json!({"Env": ["PATH=/bin"], "Entrypoint": ["sh", "-c", script, "sh"], "Cmd": ["own", "cmd"], "StopSignal": "SIGQUIT"})
    });
    // The kubelets do not trust this CA, so their runtimes are told to pull, by the digest alone.
    let on_nodes = format!("{}/shared/registry.crt", test.trace.volume()["hostPath"]["path"].as_str().unwrap());
    for node in workers() {
        let pull = ["ctr", "--namespace", "k8s.io", "images", "pull", "--user", LOGIN, "--tlscacert", &on_nodes];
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
    let (user, password) = LOGIN.split_once(':').unwrap();
    let login = ["--docker-server", &registry.address, "--docker-username", user, "--docker-password", password];
    test.kubectl(&[&["create", "secret", "docker-registry", "login"], &login[..]].concat());

    let architecture = test.get(NODE, &workers()[0])["status"]["nodeInfo"]["architecture"].take();
    let architecture = architecture.as_str().unwrap();
    test.trace.wait_for(&format!("plain {architecture} own cmd"));
    test.trace.wait_for(&format!("given {architecture} args"));
    let pod = test.get(POD, &test.pod_of("a"));
    for container in pod["spec"]["containers"].as_array().unwrap() {
        assert_eq!(container["image"], format!("{image}@{digest}"));
    }

    // A controller that cannot look the image up leaves the pod as it is.
    values.heal();
    system.delete(Kind("v1", "ConfigMap"), &test.namespace);
    test.patch(ALLOCATION, "a", &json!({"spec": {"stop": true}}));
    let stopped = test.wait_phase(ALLOCATION, "a", "Stopped");
    assert_eq!(stopped["status"]["epoch"], 1);
    assert!(!format!("{stopped}{pod}").contains(password));
    test.trace.assert_counts(&[("plain quit", 1), ("given quit", 1)]);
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
