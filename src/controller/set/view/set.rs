//! What is kept of a set. Nothing in the object can make reading it fail. Pure.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::api::set::{self, CHANGE_CAUSE_ANNOTATION, Policy, Release, RequestKind, SET_KIND, SetStatus};
use crate::api::{ConditionType, Count, Problem};
use crate::base::excerpt;
use crate::base::rest::{Key, Resource};
use crate::controller::runtime::{Meta, RootView, View, text};
use crate::podspec;

/// Far longer than any request that can be read, and enough for a change cause.
const LONGEST_ANNOTATION: usize = 1024;

#[derive(Clone, Debug)]
pub struct SetView {
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub deleting: bool,
    pub finalizers: Vec<String>,
    /// The text of each request's annotation.
    pub requests: Vec<(RequestKind, String)>,
    pub change_cause: Option<String>,
    /// None if not even that much of the spec can be read.
    pub policy: Option<Policy>,
    pub wanted: Arc<Result<Wanted, Vec<Problem>>>,
    /// How many values the spec has. A change of the CRD hides or shows fields with no new generation.
    spec_values: usize,
    pub status: SetStatus,
    /// A later version wrote the status, so this one leaves the set alone.
    pub has_unreadable_status: bool,
}

/// What a valid spec wants its replicas to run.
#[derive(Debug)]
pub struct Wanted {
    pub revision: String,
    pub release: Release,
    /// The images of the tasks that have no `command`.
    pub images: Vec<String>,
    pub service_account: String,
    pub pull_secrets: Vec<String>,
}

impl Wanted {
    fn new(name: &str, uid: &str, spec: &Value) -> Result<Self, Vec<Problem>> {
        let set::ValidatedSet { release, template, .. } = set::check(name, spec)?;
        let images = BTreeSet::from_iter(template.tasks.iter().filter_map(podspec::image_to_look_up).cloned());
        Ok(Self {
            revision: release.revision(uid),
            release,
            images: Vec::from_iter(images),
            service_account: podspec::service_account(&template).to_owned(),
            pull_secrets: template.pod.image_pull_secrets.iter().flatten().map(|it| it.name.clone()).collect(),
        })
    }
}

impl SetView {
    /// The condition that is true, as a word. A set that has yet to be seen is on its way.
    pub fn phase(&self) -> &'static str {
        let words = [("Stalled", ConditionType::Stalled), ("Ready", ConditionType::Ready)];
        words
            .into_iter()
            .find(|(_, kind)| self.status.holds(kind.clone()).is_some())
            .map_or("Reconciling", |(word, _)| word)
    }
}

impl View for SetView {
    const RESOURCE: Resource = Resource::new("cadenza.dev/v1alpha1", SET_KIND, "allocationsets");

    fn read(key: &Key, object: &Value, earlier: Option<&Self>) -> serde_json::Result<Self> {
        let view = Self { spec_values: Count::of(&object["spec"]).values, ..Self::read_partial(key, object)? };
        let identity = |view: &Self| (view.uid.clone(), view.generation, view.spec_values);
        let wanted = match earlier {
            Some(earlier) if identity(earlier) == identity(&view) => earlier.wanted.clone(),
            _ => Arc::new(Wanted::new(&key.name, &view.uid, &object["spec"])),
        };
        Ok(Self { wanted, ..view })
    }

    fn read_partial(_: &Key, object: &Value) -> serde_json::Result<Self> {
        let metadata = &object["metadata"];
        let annotation = |key| Some(excerpt(metadata["annotations"][key].as_str()?, LONGEST_ANNOTATION));
        let status = Option::<SetStatus>::deserialize(&object["status"]).map(Option::unwrap_or_default);
        Ok(Self {
            uid: text(&metadata["uid"]),
            resource_version: text(&metadata["resourceVersion"]),
            generation: metadata["generation"].as_i64().unwrap_or_default(),
            deleting: !metadata["deletionTimestamp"].is_null(),
            finalizers: metadata["finalizers"].as_array().into_iter().flatten().map(text).collect(),
            requests: RequestKind::ALL
                .into_iter()
                .filter_map(|kind| Some((kind, annotation(kind.annotation())?)))
                .collect(),
            change_cause: annotation(CHANGE_CAUSE_ANNOTATION),
            policy: Policy::read(&object["spec"]),
            wanted: Arc::new(Err(Vec::new())),
            spec_values: 0,
            has_unreadable_status: status.is_err(),
            status: status.unwrap_or_default(),
        })
    }

    fn size(object: &Value) -> usize {
        Count::of(&object["spec"]).memory() + Count::of(&object["metadata"]["finalizers"]).memory()
    }

    fn partial(&self) -> Self {
        Self { finalizers: Vec::new(), wanted: Arc::new(Err(Vec::new())), spec_values: 0, ..self.clone() }
    }
}

impl RootView for SetView {
    type Status = SetStatus;

    fn meta(&self) -> Meta<'_> {
        let Self { uid, resource_version, generation, deleting, .. } = self;
        Meta { uid, resource_version, generation: *generation, deleting: *deleting }
    }

    fn status(&self) -> &SetStatus {
        &self.status
    }

    fn set_status(&mut self, status: SetStatus) {
        self.status = status;
    }
}
