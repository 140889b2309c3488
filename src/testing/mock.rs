//! An API server in memory, so that tests of watches can run on a virtual clock.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::stream::{self, BoxStream, StreamExt};
use http::{Request, Response};
use http_body_util::StreamBody;
use hyper::body::Frame;
use kube::client::Body;
use serde_json::{Value, json};

type Reply = Response<StreamBody<BoxStream<'static, Result<Frame<Bytes>, Infallible>>>>;

#[derive(Clone, Default)]
pub struct Server(Arc<Mutex<State>>);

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
    objects: BTreeMap<String, BTreeMap<String, Value>>,
    /// The collection and event of each resourceVersion, counted from 1.
    log: Vec<(String, Value)>,
    compacted: usize,
    watches: Vec<OpenWatch>,
    abandoned: Vec<OpenWatch>,
}

struct OpenWatch {
    path: String,
    sent: usize,
    events: UnboundedSender<Value>,
}

impl Server {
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
        Ok(self.state().route(&head.method, &head.uri, &body))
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

    pub fn put(&mut self, path: &str, name: &str, mut object: Value) {
        object["metadata"]["name"] = name.into();
        object["metadata"]["resourceVersion"] = (self.log.len() + 1).to_string().into();
        self.objects.entry(path.into()).or_default().insert(name.into(), object.clone());
        self.announce(path, "MODIFIED", object);
    }

    pub fn delete(&mut self, path: &str, name: &str) {
        let mut object = self.objects.get_mut(path).unwrap().remove(name).unwrap();
        object["metadata"]["resourceVersion"] = (self.log.len() + 1).to_string().into();
        self.announce(path, "DELETED", object);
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
        self.compacted = self.log.len();
    }

    pub fn catch_up(&mut self) {
        for watch in &mut self.watches {
            for (_, event) in self.log[watch.sent..].iter().filter(|(path, _)| *path == watch.path) {
                watch.events.unbounded_send(event.clone()).ok();
            }
            watch.sent = self.log.len();
        }
    }

    fn announce(&mut self, path: &str, change: &str, object: Value) {
        self.log.push((path.into(), json!({"type": change, "object": object})));
        if !self.lagging {
            self.catch_up();
        }
    }

    fn route(&mut self, method: &http::Method, uri: &http::Uri, body: &[u8]) -> Reply {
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
        if method != http::Method::GET {
            self.writes.push(format!("{method} {path}"));
            return self.write(method, path, serde_json::from_slice(body).unwrap());
        }
        if let Some(object) = self.object(path) {
            return once(200, object);
        }
        match (params.contains_key("watch"), params.contains_key("limit"), self.resources.get(path)) {
            (true, _, _) => self.watch(path, &params),
            (_, true, _) => once(200, self.list(path, &params)),
            (_, _, Some(resources)) => once(200, json!({"groupVersion": "", "resources": resources})),
            _ => once(404, json!({"code": 404, "reason": "NotFound"})),
        }
    }

    pub fn object(&self, path: &str) -> Option<Value> {
        let (path, name) = path.rsplit_once('/')?;
        self.objects.get(path)?.get(name).cloned()
    }

    /// Creates an object, replaces a status, or patches finalizers.
    fn write(&mut self, method: &http::Method, path: &str, mut body: Value) -> Reply {
        if method == http::Method::POST {
            self.put(path, body["metadata"]["name"].as_str().unwrap(), body.clone());
            return once(201, body);
        }
        let path = path.trim_end_matches("/status");
        let mut object = self.object(path).unwrap();
        if method == http::Method::PATCH {
            object["metadata"]["finalizers"] = body["metadata"]["finalizers"].take();
        } else if let Some(status) = self.store_status.unwrap_or(Some)(body["status"].take()) {
            object["status"] = status;
        } else {
            return once(500, json!({"code": 500, "message": "etcdserver: request is too large"}));
        }
        if self.object(path).as_ref() != Some(&object) {
            let (collection, name) = path.rsplit_once('/').unwrap();
            self.put(collection, name, object);
        }
        once(200, self.object(path).unwrap())
    }

    fn list(&self, path: &str, params: &BTreeMap<&str, &str>) -> Value {
        let selected = |object: &&Value| {
            let selector = |name| params.get(name).and_then(|text| text.split_once('='));
            selector("fieldSelector").is_none_or(|(_, name)| object["metadata"]["name"] == name)
                && selector("labelSelector").is_none_or(|(label, value)| object["metadata"]["labels"][label] == value)
        };
        let start: usize = params.get("continue").map_or(0, |token| token.parse().unwrap());
        let limit: usize = params["limit"].parse().unwrap();
        let objects = self.objects.get(path).into_iter().flat_map(BTreeMap::values);
        let items: Vec<&Value> = objects.filter(selected).skip(start).take(limit).collect();
        let token = (items.len() == limit).then(|| (start + limit).to_string());
        json!({"metadata": {"resourceVersion": self.log.len().to_string(), "continue": token}, "items": items})
    }

    fn watch(&mut self, path: &str, params: &BTreeMap<&str, &str>) -> Reply {
        let sent: usize = params["resourceVersion"].parse().unwrap();
        if sent < self.compacted {
            return once(200, json!({"type": "ERROR", "object": {"code": 410, "reason": "Expired"}}));
        }
        let (events, receiver) = unbounded();
        self.watches.push(OpenWatch { path: path.into(), sent, events });
        self.catch_up();
        reply(200, receiver.boxed())
    }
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
