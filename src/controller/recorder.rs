//! Sends Kubernetes Events in the background. They are a courtesy: none is retried, and none delays a decision.
//!
//! Namespaces take turns, and a full backlog drops the Events of the namespace that has the most in it.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Resource;
use kube::api::{Api, ObjectMeta, PostParams};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::decide::Notice;
use super::queue::{Turns, Workers};
use super::{Context, Key, request};
use crate::api::Allocation;
use crate::base::excerpt;

const BACKLOG: usize = 2048;
const SENDERS: Workers = Workers { shared: 2, most: 16 };
/// The API server's limit.
const LONGEST_NOTE: usize = 1024;

pub struct Recorder {
    instance: String,
    backlog: Mutex<Turns<Box<Event>>>,
    added: Notify,
}

impl Recorder {
    pub fn new(instance: String) -> Self {
        Self { instance, backlog: Mutex::default(), added: Notify::new() }
    }
}

/// Never returns.
pub async fn send_events(context: Arc<Context>) {
    let (recorder, mut senders) = (&context.recorder, JoinSet::new());
    loop {
        let next = recorder.backlog.lock().start(SENDERS);
        match next {
            Some(event) => drop(senders.spawn(send(context.clone(), event))),
            None => tokio::select! {
                () = recorder.added.notified() => {}
                Some(Ok(namespace)) = senders.join_next() => recorder.backlog.lock().finish(&namespace),
            },
        }
    }
}

/// Returns its namespace.
async fn send(context: Arc<Context>, event: Box<Event>) -> String {
    let namespace = event.metadata.namespace.clone().unwrap_or_default();
    let api: Api<Event> = Api::namespaced(context.client.clone(), &namespace);
    let is_terminating = context.cache.lock().terminating_namespaces.contains(&namespace);
    if !is_terminating && let Err(error) = request::send(api.create(&PostParams::default(), &event)).await {
        tracing::debug!(%error, "dropped an Event");
    }
    namespace
}

impl Context {
    pub(super) fn record(&self, key: &Key, uid: &str, notice: Notice) {
        tracing::info!(allocation = %key, reason = notice.reason, "{}", notice.message);
        let now = jiff::Timestamp::now();
        let event = Event {
            metadata: ObjectMeta {
                // Names in time order, since kubectl lists Events by name.
                name: Some(format!("{}.{:x}", key.name, now.as_nanosecond())),
                namespace: Some(key.namespace.clone()),
                ..ObjectMeta::default()
            },
            regarding: Some(ObjectReference {
                api_version: Some(Allocation::api_version(&()).into()),
                kind: Some(Allocation::kind(&()).into()),
                name: Some(key.name.clone()),
                namespace: Some(key.namespace.clone()),
                uid: Some(uid.to_owned()),
                ..ObjectReference::default()
            }),
            event_time: Some(MicroTime(now)),
            type_: Some(if notice.warning { "Warning" } else { "Normal" }.into()),
            action: Some("Reconcile".into()),
            reason: Some(notice.reason),
            note: Some(excerpt(&notice.message, LONGEST_NOTE)),
            reporting_controller: Some("cadenza.dev/controller".into()),
            reporting_instance: Some(self.recorder.instance.clone()),
            ..Event::default()
        };
        let mut backlog = self.recorder.backlog.lock();
        backlog.push(&key.namespace, Box::new(event));
        if backlog.waiting() > BACKLOG {
            backlog.shed();
        }
        self.recorder.added.notify_one();
    }
}
