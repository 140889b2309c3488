//! Pods as a service mesh leaves them: with a container that never ends, and at first no way to the API server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use base64::prelude::*;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use crate::harness::*;
use crate::scripts::*;

const WEBHOOK: Kind = Kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");

/// Applies a JSON patch to each new pod of the test's namespace, until it is dropped.
struct Webhook<'a>(&'a Test);

impl<'a> Webhook<'a> {
    fn start(test: &'a Test, patch: Value) -> Self {
        let files = ["key.pem", "certificate.pem"].map(|name| test.trace.shared(name).to_str().unwrap().to_owned());
        let name = format!("subjectAltName=IP:{}", host_address());
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=webhook -addext";
        run("openssl", &[request.split(' ').collect(), vec![&name, "-keyout", &files[0], "-out", &files[1]]].concat());
        let (key, certificate) = (PrivateKeyDer::from_pem_file(&files[0]), CertificateDer::from_pem_file(&files[1]));
        #[expect(deprecated, reason = "it picks the one provider that is compiled in")]
        let tls = rustls::ServerConfig::builder().with_no_client_auth();
        let tls = Arc::new(tls.with_single_cert(vec![certificate.unwrap()], key.unwrap()).unwrap());
        let listener = TcpListener::bind((host_address(), 0)).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _ = review(
                    rustls::StreamOwned::new(rustls::ServerConnection::new(tls.clone()).unwrap(), stream),
                    &patch,
                );
            }
        });
        test.apply(
            &json!({"apiVersion": WEBHOOK.0, "kind": WEBHOOK.1, "metadata": {"name": test.namespace}, "webhooks": [{
                "name": "mesh.cadenza.local", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(std::fs::read(&files[1]).unwrap())},
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": test.namespace}},
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
            }]}),
        );
        // The patch does not fit a pod with no supervisor, so a refusal shows that the webhook is in force.
        let probe = ["run", "probe", "--image", BUSYBOX, "--dry-run=server"];
        eventually("the webhook", || test.try_kubectl(&probe).map_or(Ok(()), Err));
        Self(test)
    }
}

impl Drop for Webhook<'_> {
    fn drop(&mut self) {
        let _ = self.0.try_kubectl(&["delete", WEBHOOK.1, &self.0.namespace]);
    }
}

fn review(stream: impl Read + Write, patch: &Value) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    (&mut stream).lines().map_while(Result::ok).find(String::is_empty);
    let request: Value = serde::Deserialize::deserialize(&mut serde_json::Deserializer::from_reader(&mut stream))?;
    let patch = BASE64_STANDARD.encode(patch.to_string());
    let response = json!({"uid": request["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
    let body =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).to_string();
    let head = format!(
        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: application/json\r\ncontent-length: {}",
        body.len()
    );
    write!(stream.get_mut(), "{head}\r\n\r\n{body}").and_then(|()| stream.get_mut().flush())
}

/// A way to the API server that hangs up on everyone until `open` is set. Gives a kubeconfig for a pod to use it.
fn gateway(open: Arc<AtomicBool>) -> Value {
    let server = run("kubectl", &["config", "view", "--minify", "--output=jsonpath={.clusters[0].cluster.server}"]);
    let listener = TcpListener::bind((host_address(), 0)).unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for pod in listener.incoming().flatten().filter(|_| open.load(Ordering::Relaxed)) {
            let api = TcpStream::connect(server.trim_start_matches("https://")).unwrap();
            for (mut from, mut to) in [(pod.try_clone().unwrap(), api.try_clone().unwrap()), (api, pod)] {
                thread::spawn(move || std::io::copy(&mut from, &mut to).and(to.shutdown(std::net::Shutdown::Both)));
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

#[test]
fn an_injected_container_and_an_unreachable_api_do_not_keep_tasks_from_completing() {
    let test = Test::start();
    let open = Arc::new(AtomicBool::new(false));
    std::fs::write(test.trace.shared("kubeconfig"), gateway(open.clone()).to_string()).unwrap();
    let add = |path: &str, value| json!({"op": "add", "path": path, "value": value});
    let _webhook = Webhook::start(
        &test,
        json!([
            add("/spec/containers/0", test.task("mesh", &serve("mesh"), json!({}))),
            add("/spec/initContainers/0/env/-", json!({"name": "KUBECONFIG", "value": "/trace/shared/kubeconfig"})),
            add("/spec/initContainers/0/volumeMounts/-", test.trace.mount()),
        ]),
    );
    let batch = |name, script: &str| {
        let tasks = [test.task("init", "true", json!({"hook": "Prestart"})), test.task("app", script, json!({}))];
        test.apply(&test.allocation(name, no_second_chance(json!({"type": "Batch", "tasks": tasks}))));
    };
    batch("late", &work_until_touched("app"));
    batch("never", "exit 7");
    test.apply(
        &test.allocation("deaf", json!({"tasks": [test.task("app", &serve("deaf"), json!({})), poststop(&test)]})),
    );

    // These never reach the API: termination messages carry the result, and the kubelet carries the stop.
    test.wait_ready(ALLOCATION, "deaf");
    test.patch(ALLOCATION, "deaf", &json!({"spec": {"stop": true}}));
    let failed = test.wait_phase(ALLOCATION, "never", "Failed");
    assert_eq!((outcomes(&failed), &task_status(&failed, "app")["exitCode"]), (vec!["Succeeded", "Failed"], &json!(7)));
    test.wait_phase(ALLOCATION, "deaf", "Stopped");
    test.trace.assert_order(&["deaf term", "last Stopped"]);

    test.trace.wait_for("app start");
    assert_eq!(task_status(&test.get(ALLOCATION, "late"), "app")["state"], "Waiting");
    open.store(true, Ordering::Relaxed);
    test.wait_until(ALLOCATION, "late", "a report", |it| task_status(it, "app")["state"] == "Running");
    test.trace.touch("app");
    assert_eq!(outcomes(&test.wait_phase(ALLOCATION, "late", "Complete")), ["Succeeded", "Succeeded"]);
    test.trace.wait_for_count("mesh term", 3);
    test.kubectl(&["logs", &test.pod_of("late")]);
}
