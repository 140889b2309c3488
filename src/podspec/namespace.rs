//! Fits what Cadenza chooses of a pod's requests and limits to a namespace's LimitRanges and ResourceQuotas.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{LimitRange, LimitRangeItem, Pod, PodSpec, ResourceQuota, ResourceRequirements};

use super::peak::Overlaps;
use super::resources::{CPU, MEMORY, Requirement, STORAGE};
use crate::api::quantity::{Amount, MEBIBYTE, ONE, ResourceList, amount};
use crate::api::{Reserve, SUPERVISOR_CONTAINER, ValidatedSpec, ValidatedTask};

/// Changes the supervisor's container so that the namespace admits the pod if it would admit the tasks alone, and
/// shares out a peak anew. A pod that has been fitted is not changed again.
pub fn fit_to_namespace(pod: &mut Pod, spec: &ValidatedSpec, limit_ranges: &[LimitRange], quotas: &[ResourceQuota]) {
    let Some(pod) = &mut pod.spec else { return };
    let admission = Admission::new(spec, limit_ranges, quotas);
    for ours in pod.containers.iter_mut().filter(|container| container.name == SUPERVISOR_CONTAINER) {
        admission.fit(ours.resources.get_or_insert_default());
    }
    admission.reserve(pod);
}

/// Applies `spec.reserve` as for a namespace with no rules.
pub(super) fn reserve(pod: &mut PodSpec, spec: &ValidatedSpec) {
    Admission::new(spec, &[], &[]).reserve(pod);
}

/// A spec, and the rules that admit or refuse its pod.
struct Admission<'a> {
    /// The pod's fields as their author wrote them.
    pod: &'a PodSpec,
    tasks: &'a [ValidatedTask],
    /// Which tasks overlap, with `reserve: Peak`.
    overlaps: Option<Overlaps>,
    items: Vec<&'a LimitRangeItem>,
    quotas: Vec<&'a ResourceQuota>,
}

/// What a namespace allows a container of one resource.
#[derive(Clone, Copy, Default)]
struct Bounds {
    min: Option<Amount>,
    max: Option<Amount>,
    /// The greatest ratio of the limit to the request.
    ratio: Option<Amount>,
    /// What the tasks leave of each total.
    room: Requirement,
    /// Whether one must be given, since otherwise the pod is refused or a default takes its place.
    needs_request: bool,
    needs_limit: bool,
}

impl<'a> Admission<'a> {
    fn new(spec: &'a ValidatedSpec, limit_ranges: &'a [LimitRange], quotas: &'a [ResourceQuota]) -> Self {
        Self {
            pod: &spec.pod,
            tasks: &spec.tasks,
            overlaps: (spec.reserve == Reserve::Peak).then(|| Overlaps::of(&spec.tasks)),
            items: limit_ranges.iter().flat_map(|range| &range.spec).flat_map(|spec| &spec.limits).collect(),
            quotas: quotas.iter().filter(|quota| may_cover(quota, &spec.pod)).collect(),
        }
    }

    /// Lowers the containers' requests until they add up to the peak, which any cluster understands.
    ///
    /// Their limits stay. Where that leaves the sum of the limits too high, the pod gets `resources` of its own, by which
    /// a cluster that has them counts quota and gives the QoS class.
    fn reserve(&self, pod: &mut PodSpec) {
        let Some(overlaps) = &self.overlaps else { return };
        let (mut whole, mut lowers_a_limit) = (ResourceRequirements::default(), false);
        for resource in [CPU, MEMORY] {
            let ours = pod.containers.iter().find(|container| container.name == SUPERVISOR_CONTAINER);
            let ours = Requirement::of(ours.and_then(|ours| ours.resources.as_ref()), resource);
            for (task, share) in self.tasks.iter().zip(self.shares(overlaps, resource)) {
                for container in pod.containers.iter_mut().filter(|container| container.name == task.plan.name) {
                    let resources = container.resources.get_or_insert_default();
                    Requirement { request: share, ..Requirement::of(Some(resources), resource) }
                        .write(resources, resource);
                }
            }
            let tasks = self.total(resource);
            let request = tasks.request.into_iter().chain(ours.request).reduce(|a, b| a + b);
            let sum: Option<Amount> = self.tasks(resource).map(|task| task.limit).sum();
            let limit = sum.and(tasks.limit).zip(ours.limit).map(|(tasks, ours)| tasks + ours);
            lowers_a_limit |= limit.is_some() && tasks.limit < sum;
            Requirement { request, limit }.write(&mut whole, resource);
        }
        pod.resources = lowers_a_limit.then_some(whole);
    }

    /// Each task's part of the peak's request, if it has a request at all.
    fn shares(&self, overlaps: &Overlaps, resource: &str) -> Vec<Option<Amount>> {
        let bounds = self.container_bounds(resource);
        let needs: Vec<_> = self.tasks(resource).map(|task| task.request.unwrap_or(0)).collect();
        let least: Vec<_> = self.tasks(resource).map(|task| bounds.fit_request(0, task.limit, resource)).collect();
        let shares = overlaps.share(&needs, &least);
        self.tasks(resource).zip(shares).map(|(task, share)| task.request.and(Some(share))).collect()
    }

    fn fit(&self, resources: &mut ResourceRequirements) {
        let tasks = || [CPU, MEMORY].into_iter().flat_map(|resource| self.tasks(resource));
        let is_pooled = |resource| Requirement::is_pooled(self.pod, resource);
        let has_pool = is_pooled(CPU) || is_pooled(MEMORY);
        let is_guaranteed = !has_pool && tasks().all(Requirement::is_guaranteed);
        let is_best_effort = !has_pool && tasks().all(|task| task.request.max(task.limit).unwrap_or(0) == 0);
        // Any request of ours would bring the tasks under a quota that is not meant for them.
        let must_be_best_effort = is_best_effort && self.quotas.iter().any(|quota| has_scope(quota, "NotBestEffort"));
        for resource in [CPU, MEMORY, STORAGE] {
            let mut ours = Requirement::of(Some(resources), resource);
            let Some(bounds) = self.bounds(resource) else { continue };
            // A minimum for the pod applies to the sum of the limits, as soon as one container has one.
            if self.given("Pod", |item| &item.min, resource).next().is_some() && self.total(resource).limit.is_none() {
                ours.limit = None;
            }
            let fitted = match resource {
                CPU | MEMORY if must_be_best_effort => Requirement::default(),
                CPU | MEMORY if is_guaranteed => bounds.fit_guaranteed(ours, resource),
                _ => bounds.fit(ours, resource),
            };
            fitted.write(resources, resource);
        }
        // A default may hand every container a device or huge pages, of which a supervisor uses none.
        let defaults = self.items.iter().flat_map(|item| &item.default).flat_map(|list| list.keys());
        for resource in
            BTreeSet::from_iter(defaults).into_iter().filter(|name| ![CPU, MEMORY, STORAGE].contains(&&***name))
        {
            if let Some(Bounds { min, ratio: None, .. }) = self.bounds(resource) {
                Requirement { request: min.or(Some(0)), limit: min.or(Some(0)) }.write(resources, resource);
            }
        }
    }

    /// What the LimitRanges' items of one type give in one field.
    fn given(
        &self,
        kind: &str,
        field: fn(&LimitRangeItem) -> &ResourceList,
        resource: &str,
    ) -> impl Iterator<Item = Amount> {
        self.items.iter().filter(move |item| item.type_ == kind).filter_map(move |item| amount(field(item), resource))
    }

    fn defaults(&self, resource: &str) -> Requirement {
        Requirement {
            request: self.given("Container", |item| &item.default_request, resource).max(),
            limit: self.given("Container", |item| &item.default, resource).max(),
        }
    }

    /// The tasks' requirements, once defaults are filled in.
    fn tasks(&self, resource: &str) -> impl Iterator<Item = Requirement> {
        let defaults = self.defaults(resource);
        let written = self.tasks.iter().map(move |task| Requirement::of(task.container.resources.as_ref(), resource));
        written.map(move |task| Requirement {
            request: task.request.or(defaults.request),
            limit: task.limit.or(defaults.limit),
        })
    }

    /// What the tasks count for together.
    fn total(&self, resource: &str) -> Requirement {
        let sum = |part: fn(Requirement) -> Option<Amount>| self.tasks(resource).filter_map(part).reduce(|a, b| a + b);
        let Some(overlaps) = self.overlaps.as_ref().filter(|_| [CPU, MEMORY].contains(&resource)) else {
            return Requirement { request: sum(|task| task.request), limit: sum(|task| task.limit) };
        };
        let request = self.shares(overlaps, resource).into_iter().flatten().reduce(|a, b| a + b);
        let limit = match self.tasks(resource).map(|task| task.limit).collect::<Option<Vec<_>>>() {
            Some(limits) => Some(overlaps.peak(&limits)).max(request),
            None => sum(|task| task.limit),
        };
        Requirement { request, limit }
    }

    /// What is unused under this key, in each quota that has it.
    fn unused(&self, key: &str) -> Vec<Amount> {
        let unused = |quota: &&ResourceQuota| {
            let used = quota.status.as_ref().and_then(|status| amount(&status.used, key));
            Some(amount(&quota.spec.as_ref()?.hard, key)? - used.unwrap_or(0))
        };
        self.quotas.iter().filter_map(unused).collect()
    }

    /// What is allowed of one resource to any container, whatever the others have.
    fn container_bounds(&self, resource: &str) -> Bounds {
        let defaults = self.defaults(resource);
        let min = self.given("Container", |item| &item.min, resource).max();
        let max = self.given("Container", |item| &item.max, resource).min();
        let ratio = self.given("Container", |item| &item.max_limit_request_ratio, resource).min();
        Bounds {
            min,
            max,
            ratio,
            room: Requirement::default(),
            needs_request: min.or(ratio).or(defaults.request).is_some(),
            needs_limit: max.or(ratio).or(defaults.limit).is_some(),
        }
    }

    /// What is allowed of one resource to the supervisor. None if it is best to say nothing of it.
    fn bounds(&self, resource: &str) -> Option<Bounds> {
        let (mut bounds, tasks) = (self.container_bounds(resource), self.total(resource));
        // A total that the tasks exceed by themselves is not ours to mend.
        let room = |totals: &[Amount], tasks: Option<Amount>| {
            totals.iter().map(|total| total - tasks.unwrap_or(0)).filter(|room| *room >= 0).min()
        };
        if Requirement::is_pooled(self.pod, resource) {
            // Quotas and a LimitRange's totals count the pod's own figures, which ours must stay within.
            let pool = self.pod.resources.as_ref()?;
            let is_requested = |task: &_| Requirement::of(Option::as_ref(task), resource).request.is_some();
            if amount(&pool.requests, resource).is_none()
                && !self.tasks.iter().any(|task| is_requested(&task.container.resources))
            {
                return None;
            }
            let pool = Requirement::of(Some(pool), resource);
            bounds.room = Requirement { request: room(pool.request.as_slice(), tasks.request), limit: pool.limit };
            return Some(bounds);
        }
        let mut requests = [self.unused(resource), self.unused(&format!("requests.{resource}"))].concat();
        let mut limits = self.unused(&format!("limits.{resource}"));
        if [CPU, MEMORY].contains(&resource) && self.pod.resources.is_none() {
            bounds.needs_request |= !requests.is_empty();
            bounds.needs_limit |= !limits.is_empty();
        }
        requests.extend(self.given("Pod", |item| &item.max, resource));
        limits.extend(self.given("Pod", |item| &item.max, resource));
        bounds.room = Requirement { request: room(&requests, tasks.request), limit: room(&limits, tasks.limit) };
        // If the tasks keep a ratio, and we do, so does the sum.
        bounds.ratio = self.given("Pod", |item| &item.max_limit_request_ratio, resource).chain(bounds.ratio).min();
        Some(bounds)
    }
}

impl Bounds {
    /// The requirement nearest to `wanted` that is allowed.
    fn fit(self, wanted: Requirement, resource: &str) -> Requirement {
        let wanted = if self.needs_limit { wanted.with_limit(resource) } else { wanted };
        let limit = wanted.limit.and_then(|limit| self.fit_limit(limit, resource));
        let request = wanted.request.or((self.needs_request || limit.is_some()).then_some(0));
        Requirement { request: request.map(|request| self.fit_request(request, limit, resource)), limit }
    }

    /// A requirement that keeps the pod Guaranteed if there is room for that. To lose the class beats a refusal.
    fn fit_guaranteed(self, wanted: Requirement, resource: &str) -> Requirement {
        let equal = Self { ratio: Some(ONE), needs_limit: true, ..self }.fit(wanted, resource);
        let fits = |ours, room: Option<Amount>| room.is_none() || ours <= room;
        if fits(equal.request, self.room.request) && fits(equal.limit, self.room.limit) {
            equal
        } else {
            self.fit(wanted, resource)
        }
    }

    fn fit_limit(self, wanted: Amount, resource: &str) -> Option<Amount> {
        // A total that is nearly spent must not leave a supervisor too little to work with for its whole life.
        let workable = match resource {
            CPU => 50,
            MEMORY => 24 * MEBIBYTE,
            _ => MEBIBYTE,
        };
        let wanted = at_most(wanted.max(self.min.unwrap_or(0)), self.max);
        let by_ratio = self.room.request.zip(self.ratio).map(|(room, ratio)| room.saturating_mul(ratio) / ONE);
        let room = self.room.limit.into_iter().chain(by_ratio.map(|limit| limit - limit % step(resource))).min();
        match room.filter(|room| *room < wanted) {
            Some(room) if room >= workable.max(self.min.unwrap_or(0)) => Some(room),
            Some(_) if !self.needs_limit => None,
            _ => Some(wanted),
        }
    }

    fn fit_request(self, wanted: Amount, limit: Option<Amount>, resource: &str) -> Amount {
        let by_ratio = limit.zip(self.ratio).map(|(limit, ratio)| {
            // Admission divides in floating point, so it may refuse a request that meets a fractional ratio exactly.
            let least = (limit * ONE - Amount::from(ratio % ONE == 0)) / ratio.max(ONE) + 1;
            (least + step(resource) - 1) / step(resource) * step(resource)
        });
        at_most(at_most(wanted, self.room.request).max(self.min.max(by_ratio).unwrap_or(0)), limit)
    }
}

/// What a computed amount is rounded to.
fn step(resource: &str) -> Amount {
    if resource == CPU { 1 } else { MEBIBYTE }
}

fn at_most(amount: Amount, bound: Option<Amount>) -> Amount {
    bound.map_or(amount, |bound| amount.min(bound))
}

/// A quota's scopes, in either spelling, each with its operator and values.
fn scopes(quota: &ResourceQuota) -> impl Iterator<Item = (&str, &str, &[String])> {
    let plain =
        quota.spec.iter().flat_map(|spec| spec.scopes.iter().flatten()).map(|scope| (&**scope, "Exists", &[][..]));
    let selectors = quota.spec.iter().flat_map(|spec| &spec.scope_selector);
    let selected = selectors.flat_map(|selector| selector.match_expressions.iter().flatten());
    plain.chain(selected.map(|term| (&*term.scope_name, &*term.operator, term.values.as_deref().unwrap_or_default())))
}

fn has_scope(quota: &ResourceQuota, wanted: &str) -> bool {
    scopes(quota).any(|(scope, ..)| scope == wanted)
}

/// Whether the quota may cover the pod. One that names no priority class may be given a default.
fn may_cover(quota: &ResourceQuota, pod: &PodSpec) -> bool {
    scopes(quota).all(|(scope, operator, values)| match (scope, operator, &pod.priority_class_name) {
        ("Terminating", ..) => pod.active_deadline_seconds.is_some(),
        ("PriorityClass", "In", Some(class)) => values.contains(class),
        ("PriorityClass", "NotIn", Some(class)) => !values.contains(class),
        ("PriorityClass", "DoesNotExist", Some(_)) => false,
        _ => true,
    })
}
