//! What the API server does with a request: resourceVersions, preconditions, finalizers and graceful deletion.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::patch::{self, Lists};
use crate::base::WallTime;
use crate::base::rest::{Error, Key, Preconditions, Request, Resource, Response, Verb};

#[derive(Default)]
pub struct ApiServer {
    /// The time that it stamps on objects.
    pub now: WallTime,
    /// The writes that its watches have yet to be told of, oldest first.
    pub changes: Vec<Change>,
    /// The objects, by the plural of their resource.
    objects: BTreeMap<&'static str, BTreeMap<Key, Arc<Value>>>,
    resource_version: u64,
}

/// One write.
#[derive(Clone)]
pub struct Change {
    pub resource: Resource,
    pub key: Key,
    pub object: Arc<Value>,
    pub is_deleted: bool,
    /// The labels that the object had before, if the write may have changed them.
    pub former_labels: Option<Value>,
}

type Stored = Result<Arc<Value>, Error>;

impl ApiServer {
    pub fn handle(&mut self, request: &Request) -> Response {
        self.serve(request.clone()).map(Arc::unwrap_or_clone)
    }

    /// The same as [`ApiServer::handle`], with no copy of the request or the response.
    pub fn serve(&mut self, Request { resource, key, verb }: Request) -> Stored {
        match verb {
            Verb::Get => self.get(resource, &key).cloned().ok_or_else(|| not_found(resource, &key)),
            Verb::List { limit } => {
                let items = self.list(resource, Some(&key.namespace)).take(limit as usize);
                Ok(Arc::new(json!({"items": items.map(|(_, object)| object).collect::<Vec<_>>()})))
            }
            Verb::NextOnNode { node, after } => {
                let mut pods = self.list(resource, Some(&key.namespace));
                let next = pods.find(|(key, pod)| Some(&key.name) > after.as_ref() && pod["spec"]["nodeName"] == node);
                let (token, pod) = next.map(|(key, pod)| (&key.name, pod)).unzip();
                Ok(Arc::new(json!({"metadata": {"continue": token}, "items": Vec::from_iter(pod)})))
            }
            Verb::Create(_) | Verb::DryRunCreate(_) if self.get(resource, &key).is_some() => {
                Err(Error::from_status(409, "AlreadyExists", format!("{} {key} already exists", resource.plural)))
            }
            Verb::DryRunCreate(object) => Ok(Arc::new(object)),
            Verb::Create(mut object) => {
                let metadata = &mut object["metadata"];
                metadata["uid"] = format!("uid-{}", self.resource_version).into();
                metadata["generation"] = 1.into();
                metadata["creationTimestamp"] = self.now.to_string().into();
                Ok(self.put(resource, key, object))
            }
            Verb::Update(body) => self.update(resource, key, body),
            Verb::UpdateStatus(body) => self.update_status(resource, key, body),
            Verb::MergePatch(body) | Verb::PatchStatus(body) => self.patch(resource, key, body, Lists::Replace),
            Verb::StrategicPatch(body) => self.patch(resource, key, body, Lists::MergeByName),
            Verb::Delete { preconditions, grace_seconds } => self.delete(resource, key, &preconditions, grace_seconds),
        }
    }

    pub fn get(&self, resource: Resource, key: &Key) -> Option<&Arc<Value>> {
        self.objects.get(resource.plural)?.get(key)
    }

    /// The objects in one namespace, or in all.
    pub fn list(&self, resource: Resource, namespace: Option<&str>) -> impl Iterator<Item = (&Key, &Arc<Value>)> {
        self.objects.get(resource.plural).into_iter().flatten().filter(move |(key, _)| key.is_in(namespace))
    }

    pub fn resource_version(&self) -> u64 {
        self.resource_version
    }

    /// Stores an object as it is, whatever was there. It is how a test sets the scene.
    pub fn put(&mut self, resource: Resource, key: Key, mut object: Value) -> Arc<Value> {
        object["metadata"]["name"] = key.name.as_str().into();
        if !key.namespace.is_empty() {
            object["metadata"]["namespace"] = key.namespace.as_str().into();
        }
        self.objects.entry(resource.plural).or_default().insert(key.clone(), Arc::new(object));
        self.commit(resource, key, None)
    }

    /// The object, for a write that meets its preconditions.
    fn open(&mut self, resource: Resource, key: &Key, preconditions: &Preconditions) -> Result<&mut Arc<Value>, Error> {
        let object = self.objects.get_mut(resource.plural).and_then(|objects| objects.get_mut(key));
        let object = object.ok_or_else(|| not_found(resource, key))?;
        for (field, expected) in [("uid", &preconditions.uid), ("resourceVersion", &preconditions.resource_version)] {
            if expected.as_ref().is_some_and(|expected| object["metadata"][field] != **expected) {
                return Err(Error::from_status(409, "Conflict", format!("{key} has another {field}")));
            }
        }
        Ok(object)
    }

    fn update(&mut self, resource: Resource, key: Key, mut body: Value) -> Stored {
        let object = self.open(resource, &key, &preconditions_in(&body))?;
        let former_labels = object["metadata"]["labels"].clone();
        for field in ["uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "generation"] {
            if let Some(value) = object["metadata"].get(field) {
                body["metadata"][field] = value.clone();
            }
        }
        if let Some(generation) = body["metadata"]["generation"].as_i64().filter(|_| body["spec"] != object["spec"]) {
            body["metadata"]["generation"] = (generation + 1).into();
        }
        if let Some(status) = object.get("status") {
            body["status"] = status.clone();
        }
        *object = Arc::new(body);
        Ok(self.commit(resource, key, Some(former_labels)))
    }

    fn update_status(&mut self, resource: Resource, key: Key, mut body: Value) -> Stored {
        let object = self.open(resource, &key, &preconditions_in(&body))?;
        if object["status"] == body["status"] {
            return Ok(object.clone());
        }
        Arc::make_mut(object)["status"] = body["status"].take();
        Ok(self.commit(resource, key, None))
    }

    fn patch(&mut self, resource: Resource, key: Key, body: Value, lists: Lists) -> Stored {
        let Preconditions { uid, resource_version } = preconditions_in(&body);
        let object = self.open(resource, &key, &Preconditions { uid: None, resource_version })?;
        if uid.is_some_and(|uid| object["metadata"]["uid"] != uid) {
            return Err(Error::from_status(422, "Invalid", format!("{key}: metadata.uid is immutable")));
        }
        let former_labels = body["metadata"].get("labels").map(|_| object["metadata"]["labels"].clone());
        let former_spec =
            body.get("spec").filter(|_| resource.group() == "cadenza.dev").map(|_| object["spec"].clone());
        if !patch::apply(Arc::make_mut(object), body, lists) {
            return Ok(object.clone());
        }
        if former_spec.is_some_and(|former| former != object["spec"]) {
            let generation = &mut Arc::make_mut(object)["metadata"]["generation"];
            *generation = (generation.as_i64().unwrap_or(0) + 1).into();
        }
        Ok(self.commit(resource, key, former_labels))
    }

    fn delete(&mut self, resource: Resource, key: Key, preconditions: &Preconditions, grace: Option<u32>) -> Stored {
        let now = self.now;
        let object = self.open(resource, &key, preconditions)?;
        let is_pod = resource.plural == Resource::POD.plural;
        let grace = if is_pod { grace_period_of_pod(object, grace) } else { 0 };
        if object["metadata"]["deletionGracePeriodSeconds"].as_u64().is_some_and(|earlier| earlier <= grace) {
            return Ok(object.clone());
        }
        if !is_pod && !has_finalizers(object) {
            self.remove(resource, key);
            return Ok(Arc::new(json!({"kind": "Status", "status": "Success"})));
        }
        let metadata = &mut Arc::make_mut(object)["metadata"];
        metadata["deletionGracePeriodSeconds"] = grace.into();
        if metadata["deletionTimestamp"].is_null() {
            metadata["deletionTimestamp"] = now.to_string().into();
            metadata["generation"] = (metadata["generation"].as_i64().unwrap_or(0) + 1).into();
        }
        Ok(self.commit(resource, key, None))
    }

    /// Takes an object away at once.
    pub fn remove(&mut self, resource: Resource, key: Key) -> Arc<Value> {
        let object = self.objects.get_mut(resource.plural).and_then(|objects| objects.remove(&key));
        let mut object = object.expect("the object exists");
        self.resource_version += 1;
        Arc::make_mut(&mut object)["metadata"]["resourceVersion"] = self.resource_version.to_string().into();
        self.changes.push(Change { resource, key, object: object.clone(), is_deleted: true, former_labels: None });
        object
    }

    /// Gives a changed object its next resourceVersion, and removes it if nothing holds its deletion back any more.
    fn commit(&mut self, resource: Resource, key: Key, former_labels: Option<Value>) -> Arc<Value> {
        let object = self.objects.get_mut(resource.plural).and_then(|objects| objects.get_mut(&key));
        let object = object.expect("the object exists");
        if object["metadata"]["deletionGracePeriodSeconds"] == 0 && !has_finalizers(object) {
            return self.remove(resource, key);
        }
        self.resource_version += 1;
        Arc::make_mut(object)["metadata"]["resourceVersion"] = self.resource_version.to_string().into();
        self.changes.push(Change { resource, key, object: object.clone(), is_deleted: false, former_labels });
        object.clone()
    }
}

fn not_found(resource: Resource, key: &Key) -> Error {
    Error::from_status(404, "NotFound", format!("{} {key} not found", resource.plural))
}

fn preconditions_in(body: &Value) -> Preconditions {
    let field = |name| body["metadata"][name].as_str().map(String::from);
    Preconditions { uid: field("uid"), resource_version: field("resourceVersion") }
}

fn has_finalizers(object: &Value) -> bool {
    object["metadata"]["finalizers"].as_array().is_some_and(|finalizers| !finalizers.is_empty())
}

/// A pod that has no node, or has ended, has no kubelet to wait for.
fn grace_period_of_pod(pod: &Value, asked: Option<u32>) -> u64 {
    if pod["spec"]["nodeName"].is_null() || matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed")) {
        return 0;
    }
    asked.map(u64::from).or(pod["spec"]["terminationGracePeriodSeconds"].as_u64()).unwrap_or(30)
}
