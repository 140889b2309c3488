//! The API server, as one user sees one namespace. Objects are plain JSON, so the tests share no types with
//! the code that they test.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig};
use kube::discovery::{Scope, pinned_kind};
use kube::{Client, Config};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use super::command::cluster_file;
use super::wait::eventually;

/// An `apiVersion` and a `kind`.
#[derive(Clone, Copy, Debug)]
pub struct Kind<'a>(pub &'a str, pub &'a str);

pub const ALLOCATION: Kind = Kind("cadenza.dev/v1alpha1", "Allocation");
pub const DEPLOYMENT: Kind = Kind("apps/v1", "Deployment");
pub const EVENT: Kind = Kind("events.k8s.io/v1", "Event");
pub const LEASE: Kind = Kind("coordination.k8s.io/v1", "Lease");
pub const NODE: Kind = Kind("v1", "Node");
pub const POD: Kind = Kind("v1", "Pod");

/// Why a request failed. The code is 0 if the API server did not answer.
#[derive(Debug, thiserror::Error)]
#[error("{message} ({code})")]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

fn send<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Refusal> {
    match RUNTIME.block_on(async { tokio::time::timeout(Duration::from_secs(30), request).await }) {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) => Err(Refusal { code: status.code, message: status.message }),
        Ok(Err(error)) => Err(Refusal { code: 0, message: error.to_string() }),
        Err(_) => Err(Refusal { code: 0, message: "the API server did not answer".into() }),
    }
}

/// The condition of this type in an object's status, or null.
pub fn condition<'a>(object: &'a Value, name: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == name).unwrap_or(&Value::Null)
}

pub struct Api {
    pub namespace: String,
    client: Client,
    discovered: Mutex<HashMap<GroupVersionKind, (ApiResource, Scope)>>,
}

impl Api {
    /// As the cluster's administrator.
    pub fn in_namespace(namespace: &str) -> Self {
        Self::connect(namespace, None)
    }

    pub(super) fn connect(namespace: &str, token: Option<&str>) -> Self {
        let kubeconfig = Kubeconfig::read_from(cluster_file("kubeconfig")).unwrap();
        let client = RUNTIME.block_on(async {
            let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
            config.proxy_url = None;
            if let Some(token) = token {
                config.auth_info = AuthInfo::default();
                config.auth_info.token = Some(token.to_owned().into());
            }
            Client::try_from(config).unwrap()
        });
        Self { namespace: namespace.into(), client, discovered: Mutex::default() }
    }

    fn of(&self, Kind(api_version, kind): Kind) -> Result<kube::Api<DynamicObject>, Refusal> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let kind = GroupVersionKind::gvk(group, version, kind);
        let mut discovered = self.discovered.lock().unwrap();
        if !discovered.contains_key(&kind) {
            let (resource, capabilities) = send(pinned_kind(&self.client, &kind))?;
            discovered.insert(kind.clone(), (resource, capabilities.scope));
        }
        Ok(match &discovered[&kind] {
            (resource, Scope::Cluster) => kube::Api::all_with(self.client.clone(), resource),
            (resource, Scope::Namespaced) => kube::Api::namespaced_with(self.client.clone(), &self.namespace, resource),
        })
    }

    /// A server-side apply, which refuses unknown fields as kubectl does.
    pub fn try_apply(&self, object: &Value) -> Result<Value, Refusal> {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).expect(pointer);
        let api = self.of(Kind(text("/apiVersion"), text("/kind")))?;
        let options = PatchParams::apply("cluster-test").force().validation_strict();
        Ok(json!(send(api.patch(text("/metadata/name"), &options, &Patch::Apply(object)))?))
    }

    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        self.try_apply(object).unwrap()
    }

    /// Applies each document of a YAML or JSON text, up to the first that is refused.
    pub fn try_apply_yaml(&self, text: &str) -> Result<Vec<Value>, Refusal> {
        let objects: Vec<Value> = serde_saphyr::from_multiple(text).unwrap();
        objects.iter().map(|object| self.try_apply(object)).collect()
    }

    #[track_caller]
    pub fn apply_yaml(&self, text: &str) -> Vec<Value> {
        self.try_apply_yaml(text).unwrap()
    }

    /// A JSON merge patch, or a JSON patch if `patch` is an array.
    pub fn try_patch(&self, kind: Kind, name: &str, patch: &Value) -> Result<Value, Refusal> {
        self.send_patch(kind, name, "fieldValidation=Strict", patch)
    }

    /// The same as a dry run.
    pub fn try_dry_patch(&self, kind: Kind, name: &str, patch: &Value) -> Result<Value, Refusal> {
        self.send_patch(kind, name, "dryRun=All", patch)
    }

    fn send_patch(&self, kind: Kind, name: &str, query: &str, patch: &Value) -> Result<Value, Refusal> {
        let api = self.of(kind)?;
        let format = if patch.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        let request = http::Request::patch(format!("{}/{name}?{query}", api.resource_url()))
            .header("content-type", format)
            .body(patch.to_string().into_bytes());
        send(self.client.request(request.unwrap()))
    }

    #[track_caller]
    pub fn patch(&self, kind: Kind, name: &str, patch: &Value) -> Value {
        self.try_patch(kind, name, patch).unwrap()
    }

    #[track_caller]
    pub fn patch_status(&self, kind: Kind, name: &str, status: &Value) -> Value {
        self.patch(kind, &format!("{name}/status"), &json!({"status": status}))
    }

    pub fn try_get(&self, kind: Kind, name: &str) -> Result<Value, Refusal> {
        Ok(json!(send(self.of(kind)?.get(name))?))
    }

    #[track_caller]
    pub fn get(&self, kind: Kind, name: &str) -> Value {
        self.try_get(kind, name).unwrap()
    }

    /// Any path of the API server, such as `/metrics`.
    pub fn try_get_text(&self, path: &str) -> Result<String, Refusal> {
        send(self.client.request_text(http::Request::get(path).body(Vec::new()).unwrap()))
    }

    /// The objects that match a label selector, which may be empty.
    #[track_caller]
    pub fn list(&self, kind: Kind, selector: &str) -> Vec<Value> {
        let list = send(self.of(kind).unwrap().list(&ListParams::default().labels(selector))).unwrap();
        list.items.iter().map(|object| json!(object)).collect()
    }

    /// Asks for the deletion and does not wait for it.
    #[track_caller]
    pub fn delete(&self, kind: Kind, name: &str) {
        send(self.of(kind).unwrap().delete(name, &DeleteParams::background())).unwrap();
    }

    #[track_caller]
    pub fn force_delete(&self, kind: Kind, name: &str) {
        send(self.of(kind).unwrap().delete(name, &DeleteParams::background().grace_period(0))).unwrap();
    }

    /// Waits, through API outages too, until the object exists and passes `check`.
    #[track_caller]
    pub fn wait_until(&self, kind: Kind, name: &str, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{} {name}: {what}", kind.1), || match self.try_get(kind, name) {
            Ok(object) if check(&object) => Ok(object),
            Ok(object) => Err(object["status"].to_string()),
            Err(refusal) => Err(refusal.to_string()),
        })
    }

    #[track_caller]
    pub fn wait_phase(&self, kind: Kind, name: &str, phase: &str) -> Value {
        self.wait_until(kind, name, &format!("phase {phase}"), |object| object["status"]["phase"] == phase)
    }

    #[track_caller]
    pub fn wait_ready(&self, kind: Kind, name: &str) -> Value {
        self.wait_until(kind, name, "Ready", |object| condition(object, "Ready")["status"] == "True")
    }

    #[track_caller]
    pub fn wait_gone(&self, kind: Kind, name: &str) {
        eventually(&format!("{} {name} to go", kind.1), || match self.try_get(kind, name) {
            Err(Refusal { code: 404, .. }) => Ok(()),
            Err(refusal) => Err(refusal.to_string()),
            Ok(object) => Err(format!("finalizers {}, status {}", object["metadata"]["finalizers"], object["status"])),
        });
    }
}
