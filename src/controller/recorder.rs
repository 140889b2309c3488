//! Sends Kubernetes Events in the background. They are a courtesy: none is retried, and none delays a decision.

use futures::StreamExt;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Resource;
use kube::api::{Api, ObjectMeta, PostParams};
use tokio::sync::mpsc;

use super::decide::Notice;
use super::{Key, request};
use crate::api::Allocation;
use crate::wire::excerpt;

const BACKLOG: usize = 2048;
const SENDERS: usize = 2;
/// The API server's limit.
const LONGEST_NOTE: usize = 1024;

pub struct Recorder {
    instance: String,
    backlog: mpsc::Sender<Box<Event>>,
}

impl Recorder {
    /// The future does the sending.
    pub fn new(client: kube::Client, instance: String) -> (Self, impl Future<Output = ()>) {
        let (backlog, mut events) = mpsc::channel::<Box<Event>>(BACKLOG);
        let events = futures::stream::poll_fn(move |context| events.poll_recv(context));
        let send = events.for_each_concurrent(SENDERS, move |event| {
            let api: Api<Event> =
                Api::namespaced(client.clone(), event.metadata.namespace.as_deref().unwrap_or_default());
            async move {
                if let Err(error) = request::send(api.create(&PostParams::default(), &event)).await {
                    tracing::debug!(%error, "dropped an Event");
                }
            }
        });
        (Self { instance, backlog }, send)
    }

    pub fn record(&self, key: &Key, uid: &str, notice: Notice) {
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
            reporting_instance: Some(self.instance.clone()),
            ..Event::default()
        };
        let _ = self.backlog.try_send(Box::new(event));
    }
}
