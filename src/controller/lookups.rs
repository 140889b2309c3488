//! The look-ups of Allocations and sets, made against the cluster and the registries.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::allocation::Lookups;
use super::allocation::decide::Wants;
use super::gates::{self, Gates};
use super::images::Images;
use super::set::ImageLookups;
use crate::api::{Target, ValidatedSpec};
use crate::base::rest::Key;
use crate::kstatus::GateResult;
use crate::podspec::{self, ResolvedImage};

pub struct GatesAndImages(pub Gates, pub Arc<Images>);

impl Lookups for GatesAndImages {
    fn want(&mut self, key: &Key, spec: Option<&ValidatedSpec>, wants: &Wants) {
        let account = spec.map_or("default", podspec::service_account);
        let secrets = spec.iter().flat_map(|spec| spec.pod.image_pull_secrets.iter().flatten());
        let secrets: Vec<_> = secrets.map(|secret| secret.name.clone()).collect();
        self.0.want(key, account, &wants.gates);
        self.1.want(key, account, &secrets, &wants.images);
    }

    fn deferred_gate_results(&self, key: &Key, spec: &ValidatedSpec) -> Option<BTreeMap<Target, GateResult>> {
        self.0.is_deferred(key).then(|| gates::deferred_results(spec))
    }

    fn gate_results(&self, key: &Key) -> BTreeMap<Target, GateResult> {
        self.0.gate_results(key)
    }

    fn images(&self, key: &Key) -> BTreeMap<String, Result<ResolvedImage, String>> {
        self.1.answers(key)
    }
}

impl ImageLookups for Arc<Images> {
    fn want_images(&mut self, waiter: &Key, service_account: &str, pull_secrets: &[String], images: &[String]) {
        self.want(waiter, service_account, pull_secrets, images);
    }

    fn answers(&self, waiter: &Key) -> BTreeMap<String, Result<ResolvedImage, String>> {
        Images::answers(self, waiter)
    }
}
