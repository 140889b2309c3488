//! An [`ApiServer`] behind a kube client, with lists, watches, discovery and access reviews. It runs on tokio's clock.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::stream::{self, BoxStream, StreamExt};
use http::{Method, Request, Response};
use http_body_util::StreamBody;
use hyper::body::Frame;
use kube::client::Body;
use serde_json::{Value, json};

use super::server::ApiServer;
use crate::base::rest::{self, Key, Preconditions, Resource, Verb};

type Reply = Response<StreamBody<BoxStream<'static, Result<Frame<Bytes>, Infallible>>>>;

#[derive(Clone, Default)]
pub struct HttpServer(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    /// Each request's path and query.
    pub requests: Vec<String>,
    /// The status with which to refuse requests whose URI contains the key.
    pub refusals: BTreeMap<&'static str, u16>,
    /// Accept requests and never answer them.
    pub silent: bool,
    /// The users whom access reviews allow.
    pub allowed: Vec<&'static str>,
    pub reviews: Vec<Value>,
    /// Each write's method and path.
    pub writes: Vec<String>,
    /// What becomes of a status that is written. None refuses it as too large.
    pub store_status: Option<fn(Value) -> Option<Value>>,
    /// Keep events from open watches until `catch_up`.
    pub lagging: bool,
    resources: BTreeMap<String, Vec<Value>>,
    server: ApiServer,
    compacted: usize,
    watches: Vec<OpenWatch>,
    abandoned: Vec<OpenWatch>,
}

struct OpenWatch {
    resource: Resource,
    namespace: Option<String>,
    /// The resourceVersion up to which it has been told.
    sent: usize,
    events: UnboundedSender<Value>,
}

impl HttpServer {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn client(&self) -> kube::Client {
        let server = self.clone();
        kube::Client::new(tower::service_fn(move |request| server.clone().answer(request)), "default")
    }

    async fn answer(self, request: Request<Body>) -> Result<Reply, Infallible> {
        let (head, body) = request.into_parts();
        let body = body.collect_bytes().await.unwrap();
        self.state().requests.push(head.uri.to_string());
        if self.state().silent {
            std::future::pending::<()>().await;
        }
        Ok(self.state().route(&head, &body))
    }
}

impl State {
    pub fn serve(&mut self, api_path: &str, kind: &str, plural: &str, namespaced: bool) {
        let resource = |name: String| json!({"name": name, "singularName": "", "kind": kind, "namespaced": namespaced, "verbs": ["watch"]});
        self.resources
            .entry(api_path.into())
            .or_default()
            .extend([plural.into(), format!("{plural}/status")].map(resource));
    }

    pub fn put(&mut self, path: &str, name: &str, object: Value) {
        let (resource, key) = locate(&format!("{path}/{name}"));
        self.server.put(resource, key, object);
        self.announce();
    }

    pub fn delete(&mut self, path: &str, name: &str) {
        let (resource, key) = locate(&format!("{path}/{name}"));
        self.server.remove(resource, key);
        self.announce();
    }

    pub fn object(&self, path: &str) -> Option<Value> {
        let (resource, key) = locate(path);
        self.server.get(resource, &key).map(|object| Value::clone(object))
    }

    pub fn open_watches(&self) -> usize {
        self.watches.iter().filter(|watch| !watch.events.is_closed()).count()
    }

    pub fn end_watches(&mut self) {
        self.watches.clear();
    }

    /// The open watches carry nothing more, and never end.
    pub fn abandon_watches(&mut self) {
        self.abandoned.append(&mut self.watches);
    }

    pub fn compact(&mut self) {
        self.compacted = self.server.changes.len();
    }

    pub fn catch_up(&mut self) {
        // Nothing drains the changes, so the one at index N made resourceVersion N + 1.
        let changes = &self.server.changes;
        for watch in &mut self.watches {
            for change in &changes[watch.sent..] {
                if change.resource == watch.resource && change.key.is_in(watch.namespace.as_deref()) {
                    let event_type = if change.is_deleted { "DELETED" } else { "MODIFIED" };
                    watch.events.unbounded_send(json!({"type": event_type, "object": change.object})).ok();
                }
            }
            watch.sent = changes.len();
        }
    }

    fn announce(&mut self) {
        if !self.lagging {
            self.catch_up();
        }
    }

    fn route(&mut self, head: &http::request::Parts, body: &[u8]) -> Reply {
        let (method, uri) = (&head.method, &head.uri);
        let (path, query) = (uri.path(), uri.query().unwrap_or_default().replace("%3D", "=").replace("%2F", "/"));
        let params: BTreeMap<&str, &str> = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
        if let Some((_, code)) = self.refusals.iter().find(|(part, _)| uri.to_string().contains(**part)) {
            return once(*code, json!({"code": code, "message": format!("request {}", self.requests.len())}));
        }
        if path.ends_with("subjectaccessreviews") {
            let mut review: Value = serde_json::from_slice(body).unwrap();
            self.reviews.push(review["spec"].clone());
            review["status"]["allowed"] = self.allowed.iter().any(|user| review["spec"]["user"] == *user).into();
            return once(201, review);
        }
        if let Some(resources) = self.resources.get(path) {
            return once(200, json!({"groupVersion": "", "resources": resources}));
        }
        if params.contains_key("watch") {
            return self.watch(path, &params);
        }
        if params.contains_key("limit") {
            return once(200, self.list(path, &params));
        }
        if method != Method::GET {
            self.writes.push(format!("{method} {path}"));
        }
        let response = self.respond(parse(head, body));
        self.announce();
        match response {
            Ok(object) => once(200, object),
            Err(error) => {
                let reason = format!("{:?}", error.kind);
                once(error.code.unwrap(), json!({"code": error.code, "reason": reason, "message": error.message}))
            }
        }
    }

    fn respond(&mut self, mut request: rest::Request) -> rest::Response {
        if let (Verb::UpdateStatus(body), Some(store_status)) = (&mut request.verb, self.store_status) {
            let too_large = || rest::Error::from_status(500, "", "etcdserver: request is too large");
            body["status"] = store_status(body["status"].take()).ok_or_else(too_large)?;
        }
        self.server.handle(&request)
    }

    fn list(&self, path: &str, params: &BTreeMap<&str, &str>) -> Value {
        let selected = |object: &&Value| {
            let selector = |name| params.get(name).and_then(|text| text.split_once('='));
            selector("fieldSelector").is_none_or(|(_, name)| object["metadata"]["name"] == name)
                && selector("labelSelector").is_none_or(|(label, value)| object["metadata"]["labels"][label] == value)
        };
        let start: usize = params.get("continue").map_or(0, |token| token.parse().unwrap());
        let limit: usize = params["limit"].parse().unwrap();
        let (resource, namespace) = locate_collection(path);
        let objects = self.server.list(resource, namespace.as_deref()).map(|(_, object)| &**object);
        let items: Vec<&Value> = objects.filter(selected).skip(start).take(limit).collect();
        let token = (items.len() == limit).then(|| (start + limit).to_string());
        json!({"metadata": {"resourceVersion": self.server.resource_version().to_string(), "continue": token}, "items": items})
    }

    fn watch(&mut self, path: &str, params: &BTreeMap<&str, &str>) -> Reply {
        let sent: usize = params["resourceVersion"].parse().unwrap();
        if sent < self.compacted {
            return once(200, json!({"type": "ERROR", "object": {"code": 410, "reason": "Expired"}}));
        }
        let (events, receiver) = unbounded();
        let (resource, namespace) = locate_collection(path);
        self.watches.push(OpenWatch { resource, namespace, sent, events });
        self.catch_up();
        reply(200, receiver.boxed())
    }
}

/// The resource and the key in a URL path. The name is empty in the path of a collection.
fn locate(path: &str) -> (Resource, Key) {
    let parts: Vec<&'static str> = path.to_owned().leak().split('/').skip(1).collect();
    let (api_version, rest) = parts[1..].split_at(if parts[0] == "api" { 1 } else { 2 });
    let (namespace, rest) = match rest {
        ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
        _ => ("", rest),
    };
    let part = |index| rest.get(index).copied().unwrap_or_default();
    (Resource::new(api_version.join("/").leak(), "", part(0)), Key::new(namespace, part(1)))
}

fn locate_collection(path: &str) -> (Resource, Option<String>) {
    let (resource, key) = locate(path);
    (resource, Some(key.namespace).filter(|namespace| !namespace.is_empty()))
}

/// The reverse of what [`rest::send`] does.
fn parse(head: &http::request::Parts, body: &[u8]) -> rest::Request {
    let (resource, mut key) = locate(head.uri.path());
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let text = |value: &Value| value.as_str().map(String::from);
    if head.method == Method::POST {
        key.name = text(&body["metadata"]["name"]).unwrap();
    }
    let verb = match head.method {
        Method::GET => Verb::Get,
        Method::POST if head.uri.to_string().contains("dryRun=All") => Verb::DryRunCreate(body),
        Method::POST => Verb::Create(body),
        Method::PUT if head.uri.path().ends_with("/status") => Verb::UpdateStatus(body),
        Method::PUT => Verb::Update(body),
        Method::PATCH if head.headers["content-type"] == "application/merge-patch+json" => Verb::MergePatch(body),
        Method::PATCH => Verb::StrategicPatch(body),
        _ => Verb::Delete {
            preconditions: Preconditions {
                uid: text(&body["preconditions"]["uid"]),
                resource_version: text(&body["preconditions"]["resourceVersion"]),
            },
            grace_seconds: body["gracePeriodSeconds"].as_u64().map(|seconds| seconds as u32),
        },
    };
    rest::Request { resource, key, verb }
}

fn once(code: u16, body: Value) -> Reply {
    reply(code, stream::iter([body]).boxed())
}

fn reply(code: u16, lines: BoxStream<'static, Value>) -> Reply {
    let frames = lines.map(|line| Ok(Frame::data(format!("{line}\n").into())));
    Response::builder().status(code).body(StreamBody::new(frames.boxed())).unwrap()
}

/// Lets virtual time pass. With 0, lets everything happen that needs none.
pub async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds) + Duration::from_millis(1)).await;
}
