//! The requests that it takes to create a pod, and what admission's answers to them mean. Pure.
//!
//! ```text
//! list LimitRanges ─► (dry run) ─► create ── refused ──► list ResourceQuotas ─► (dry run) ─► create, if now fitted
//! ```

use std::sync::Arc;

use k8s_openapi::api::core::v1::{LimitRange, Pod, ResourceQuota};
use kube::ResourceExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::decide::{Memory, Refusal};
use super::view::{AllocationView, ChildMeta, PodView};
use crate::base::rest::{Error, ErrorKind, Key, Request, Resource, Verb};
use crate::podspec;

/// How many LimitRanges, and how many ResourceQuotas, are read.
const MOST_POLICIES: u32 = 16;

pub struct PodCreation {
    pub seen: Arc<AllocationView>,
    pod: Pod,
    stage: Stage,
    /// Each creation must pass a dry run first.
    needs_dry_run: bool,
    limit_ranges: Vec<LimitRange>,
    has_read_quotas: bool,
}

enum Stage {
    /// A LimitRange's defaults can throttle the supervisor, or cost the pod its class, with no refusal to tell of it.
    ListLimitRanges,
    DryRun,
    Create,
    /// The pod was refused like this, and may pass once it is fitted to the quotas.
    ListQuotas(Refusal),
}

/// What follows from a response.
pub enum CreationProgress {
    /// Send its next request.
    Continues,
    Created,
    Refused(Refusal),
    /// It was created without a part that it must not run without, so it must be deleted at once.
    Altered(Refusal, ChildMeta),
    /// An object of this name exists, in the API server's words.
    NameInUse {
        name: String,
        message: String,
    },
}

impl PodCreation {
    pub fn new(pod: Pod, seen: Arc<AllocationView>, memory: &Memory) -> Self {
        let needs_dry_run = memory.distrusts_admission();
        Self {
            seen,
            pod,
            stage: Stage::ListLimitRanges,
            needs_dry_run,
            limit_ranges: Vec::new(),
            has_read_quotas: false,
        }
    }

    pub fn request(&self, key: &Key) -> Request {
        let (resource, verb) = match self.stage {
            Stage::ListLimitRanges => (Resource::LIMIT_RANGE, Verb::List { limit: MOST_POLICIES }),
            Stage::ListQuotas(_) => (Resource::RESOURCE_QUOTA, Verb::List { limit: MOST_POLICIES }),
            Stage::DryRun => (Resource::POD, Verb::DryRunCreate(json!(self.pod))),
            Stage::Create => (Resource::POD, Verb::Create(json!(self.pod))),
        };
        Request { resource, key: key.sibling(&self.pod.name_any()), verb }
    }

    pub fn handle_response(&mut self, response: Result<&Value, Error>) -> CreationProgress {
        let admitted = || Ok::<_, Error>(Pod::deserialize(response.clone()?)?);
        match &self.stage {
            Stage::ListLimitRanges => {
                self.limit_ranges = items(response);
                self.fit(&[]);
                self.try_to_create()
            }
            Stage::ListQuotas(refusal) => {
                let (refused, refusal) = (self.pod.clone(), refusal.clone());
                self.fit(&items(response));
                if self.pod == refused {
                    return CreationProgress::Refused(refusal);
                }
                self.has_read_quotas = true;
                self.try_to_create()
            }
            Stage::DryRun => match admitted().ok().and_then(|admitted| Refusal::of_altered_pod(&self.pod, &admitted)) {
                Some(refusal) => CreationProgress::Refused(refusal),
                None => self.go_to(Stage::Create),
            },
            Stage::Create => match admitted() {
                Ok(admitted) => match Refusal::of_altered_pod(&self.pod, &admitted) {
                    Some(refusal) => CreationProgress::Altered(refusal, PodView::new(&admitted).meta),
                    None => CreationProgress::Created,
                },
                Err(error) => self.refused(error),
            },
        }
    }

    fn fit(&mut self, quotas: &[ResourceQuota]) {
        if let Ok(spec) = &*self.seen.spec {
            podspec::fit_to_namespace(&mut self.pod, spec, &self.limit_ranges, quotas);
        }
    }

    fn refused(&mut self, Error { kind, message, .. }: Error) -> CreationProgress {
        let refusal = match kind {
            ErrorKind::Conflict => return CreationProgress::NameInUse { name: self.pod.name_any(), message },
            ErrorKind::NotFound | ErrorKind::Other => return CreationProgress::Refused(Refusal::Failed(message)),
            // A LimitRange's default can make a pod invalid too.
            ErrorKind::Invalid => Refusal::InvalidPod(match podspec::newer_field(&self.pod) {
                Some(field) => format!("{message} (this cluster may lack {field}, or have its feature gate off)"),
                None => message,
            }),
            ErrorKind::Denied => Refusal::PodDenied(message),
        };
        if self.has_read_quotas { CreationProgress::Refused(refusal) } else { self.go_to(Stage::ListQuotas(refusal)) }
    }

    fn try_to_create(&mut self) -> CreationProgress {
        self.go_to(if self.needs_dry_run { Stage::DryRun } else { Stage::Create })
    }

    fn go_to(&mut self, stage: Stage) -> CreationProgress {
        self.stage = stage;
        CreationProgress::Continues
    }
}

/// The objects in a list. If it failed there are none, so any refusal stands, and is shown.
fn items<K: DeserializeOwned>(response: Result<&Value, Error>) -> Vec<K> {
    response.ok().and_then(|list| Vec::deserialize(&list["items"]).ok()).unwrap_or_default()
}
