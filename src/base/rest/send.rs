//! Sends a [`Request`] to a real API server.

use std::time::Duration;

use kube::api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams};
use serde_json::Value;

use super::error::Error;
use super::request::{Preconditions, Request, Resource, Verb};

/// Gives up after `timeout`, since kube's client has no deadline of its own.
pub async fn send(client: &kube::Client, request: Request, timeout: Duration) -> Result<Value, Error> {
    let request = to_http(request).map_err(kube::Error::BuildRequest)?;
    match tokio::time::timeout(timeout, client.request(request)).await {
        Ok(response) => Ok(response?),
        Err(_) => Err(Error::other(format!("no answer within {timeout:?}"))),
    }
}

fn to_http(Request { resource, key, verb }: Request) -> Result<http::Request<Vec<u8>>, kube::core::request::Error> {
    let namespace = Some(key.namespace.as_str()).filter(|namespace| !namespace.is_empty());
    let (collection, name) = (kube::core::Request::new(resource.path(namespace)), &key.name);
    let (post, patch) = (PostParams::default(), PatchParams::default());
    let bytes = |body: Value| body.to_string().into_bytes();
    match verb {
        Verb::Create(body) if resource == Resource::CONTROLLER_REVISION => collection.create(&post, as_go_writes(body)),
        Verb::Get => collection.get(name, &GetParams::default()),
        Verb::List { limit } => collection.list(&ListParams::default().limit(limit)),
        Verb::NextOnNode { node, after } => {
            let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
            collection.list(&ListParams { continue_token: after, ..on_node.limit(1) })
        }
        Verb::Create(body) => collection.create(&post, bytes(body)),
        Verb::DryRunCreate(body) => collection.create(&PostParams { dry_run: true, ..post }, bytes(body)),
        Verb::Update(body) => collection.replace(name, &post, bytes(body)),
        Verb::UpdateStatus(body) => collection.replace_subresource("status", name, &post, bytes(body)),
        Verb::PatchStatus(body) => collection.patch_subresource("status", name, &patch, &Patch::Merge(body)),
        Verb::MergePatch(body) => collection.patch(name, &patch, &Patch::Merge(body)),
        Verb::StrategicPatch(body) => collection.patch(name, &patch, &Patch::Strategic(body)),
        Verb::Delete { preconditions: Preconditions { uid, resource_version }, grace_seconds } => {
            let preconditions = Some(kube::api::Preconditions { uid, resource_version });
            collection.delete(
                name,
                &DeleteParams { preconditions, grace_period_seconds: grace_seconds, ..Default::default() },
            )
        }
    }
}

/// JSON with the bytes that Go would give it. The API server keeps a ControllerRevision's `data` as it was sent, and
/// takes any other spelling of it for an edit, so it would refuse every patch, the garbage collector's too.
fn as_go_writes(mut body: Value) -> Vec<u8> {
    body.sort_all_objects();
    let spelt_out = |json: String, letter: char| json.replace(letter, &format!("\\u{:04x}", u32::from(letter)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(body.to_string(), spelt_out).into_bytes()
}
