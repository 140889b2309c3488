//! The supervisor's requests and limits in the pod that we first send, which follow from the spec alone.

use k8s_openapi::api::core::v1::{PodSpec, ResourceRequirements};

use crate::api::ValidatedSpec;
use crate::api::quantity::{Amount, MEBIBYTE, ResourceList, amount, quantity};

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const STORAGE: &str = "ephemeral-storage";

/// One container's request and limit for one resource.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Requirement {
    pub request: Option<Amount>,
    pub limit: Option<Amount>,
}

impl Requirement {
    /// Reads one resource as the API server does: a limit with no request is the request too.
    pub fn of(resources: Option<&ResourceRequirements>, resource: &str) -> Self {
        let limit = resources.and_then(|resources| amount(&resources.limits, resource));
        Self { request: resources.and_then(|resources| amount(&resources.requests, resource)).or(limit), limit }
    }

    /// Whether a pod's own `resources` name this one, and so are the budget of all its containers.
    pub fn is_pooled(pod: &PodSpec, resource: &str) -> bool {
        Self::of(pod.resources.as_ref(), resource) != Self::default()
    }

    pub fn is_guaranteed(self) -> bool {
        self.limit.is_some_and(|limit| limit > 0) && self.request == self.limit
    }

    /// Gives it a limit, if it has none, that leaves a supervisor room to spare.
    pub fn with_limit(self, resource: &str) -> Self {
        // Of storage, this is more than the kubelet keeps of a container's log.
        let roomy = if resource == CPU { 200 } else { 64 * MEBIBYTE };
        Self { limit: self.limit.or(self.request.max(Some(roomy))), ..self }
    }

    /// Writes it into `resources`. What does not change keeps its spelling.
    pub fn write(self, resources: &mut ResourceRequirements, resource: &str) {
        if self == Self::of(Some(resources), resource) {
            return;
        }
        let set = |list: &mut ResourceList, wanted: Option<Amount>| match wanted {
            _ if wanted == amount(list, resource) => {}
            Some(wanted) => drop(list.get_or_insert_default().insert(resource.into(), quantity(wanted))),
            None => drop(list.as_mut().and_then(|list| list.remove(resource))),
        };
        set(&mut resources.requests, self.request);
        set(&mut resources.limits, self.limit);
    }
}

/// The installation's resources with a spec's laid over them. An amount that is not overridden gives way to one that is.
fn overridden(installed: &ResourceRequirements, overrides: &ResourceRequirements) -> ResourceRequirements {
    let mut resources = installed.clone();
    for resource in [CPU, MEMORY, STORAGE] {
        let usual = Requirement::of(Some(installed), resource);
        let (request, limit) = (amount(&overrides.requests, resource), amount(&overrides.limits, resource));
        let limit = limit.or(usual.limit.map(|usual| usual.max(request.unwrap_or(0))));
        let request = request.or(usual.request.map(|usual| usual.min(limit.unwrap_or(usual))));
        Requirement { request, limit }.write(&mut resources, resource);
    }
    resources
}

/// The supervisor's resources: the spec's or the installation's choice, changed where it would alter how Kubernetes
/// treats the tasks.
pub fn for_supervisor(spec: &ValidatedSpec, installed: &ResourceRequirements) -> ResourceRequirements {
    let configured = &overridden(installed, &spec.supervisor_resources);
    let tasks =
        |resource| spec.tasks.iter().map(move |task| Requirement::of(task.container.resources.as_ref(), resource));
    let is_guaranteed = tasks(CPU).chain(tasks(MEMORY)).all(Requirement::is_guaranteed);
    let mut resources = configured.clone();
    for resource in [CPU, MEMORY] {
        let mut ours = Requirement::of(Some(configured), resource);
        // There is no CPU limit by default, since throttling delays heartbeats. But a quota may require one.
        if tasks(resource).all(|task| task.limit.is_some()) {
            ours = ours.with_limit(resource);
        }
        if is_guaranteed {
            ours.request = ours.limit;
        }
        // A request of ours could exceed the pod's, or become the pod's where that defaults to its limit.
        if Requirement::is_pooled(&spec.pod, resource) {
            ours = Requirement::of(Some(&spec.supervisor_resources), resource);
        }
        ours.write(&mut resources, resource);
    }
    // The kubelet evicts a pod whose files, ours among them, exceed the sum of those limits that are set. So we add
    // to that sum, and never are the whole of it.
    let request = amount(&configured.requests, STORAGE);
    let storage = if tasks(STORAGE).any(|task| task.limit.is_some()) {
        Requirement { request: request.or(Some(0)), ..Requirement::of(Some(configured), STORAGE) }.with_limit(STORAGE)
    } else {
        Requirement { request, limit: None }
    };
    storage.write(&mut resources, STORAGE);
    resources
}
