//! A mutating admission webhook for the pods of one test's namespace.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::*;
use serde_json::{Value, json};

use super::api::Kind;
use super::https::HttpsServer;
use super::test::{BUSYBOX, Test};
use super::wait::eventually;

const WEBHOOK: Kind = Kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");
const PROBE: &str = "probe";

/// In force until it is dropped.
pub struct Webhook<'a> {
    test: &'a Test,
    probes: Arc<AtomicUsize>,
}

impl<'a> Webhook<'a> {
    /// Applies a JSON patch to each new pod.
    pub fn patching(test: &'a Test, patch: Value) -> Self {
        Self::start(test, move |_| Some(patch.clone()))
    }

    /// `answer` gets each admission request, and gives a JSON patch, or None to hang up.
    pub fn start(test: &'a Test, answer: impl Fn(&Value) -> Option<Value> + Send + 'static) -> Self {
        let webhook = Self { test, probes: Arc::default() };
        let probes = webhook.probes.clone();
        let answer = move |request: &Value| {
            if request["name"] == PROBE {
                probes.fetch_add(1, Ordering::SeqCst);
                return Some(json!([]));
            }
            answer(request)
        };
        let server = HttpsServer::start(test, move |_, review| {
            let patch = BASE64_STANDARD.encode(answer(&review["request"])?.to_string());
            let response =
                json!({"uid": review["request"]["uid"], "allowed": true, "patchType": "JSONPatch", "patch": patch});
            Some(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
        });
        let url = format!("https://{}", server.address);
        test.apply(
            &json!({"apiVersion": WEBHOOK.0, "kind": WEBHOOK.1, "metadata": {"name": test.namespace}, "webhooks": [{
                "name": "test.cadenza.local", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(&server.certificate)},
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": test.namespace}},
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
            }]}),
        );
        eventually("the webhook to be in force", || {
            test.try_kubectl(&["run", PROBE, "--image", BUSYBOX, "--dry-run=server"])?;
            if webhook.probes.load(Ordering::SeqCst) > 0 { Ok(()) } else { Err("no request".into()) }
        });
        webhook
    }
}

impl Drop for Webhook<'_> {
    fn drop(&mut self) {
        let _ = self.test.try_kubectl(&["delete", WEBHOOK.1, &self.test.namespace]);
    }
}
