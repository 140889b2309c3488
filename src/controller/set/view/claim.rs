//! What a set keeps of a PersistentVolumeClaim. Pure.

use k8s_openapi::api::core::v1::PersistentVolumeClaimSpec;
use serde::Deserialize;
use serde_json::Value;

use crate::api::set::{INDEX_LABEL, SET_KIND, SET_LABEL, replica_name};
use crate::base::rest::{Key, Resource};
use crate::controller::allocation::view::AllocationView;
use crate::controller::runtime::{Child, View, text};

#[derive(Clone, Debug)]
pub struct ClaimView {
    pub meta: Child,
    /// The name of its template and its replica's index, if its name is that of one of the set's claims.
    pub place: Option<(String, u32)>,
    /// The owner with which it will be deleted, among those that a set gives.
    pub owner: Option<ClaimOwner>,
    /// Its size, class, access modes and volume mode.
    pub spec: PersistentVolumeClaimSpec,
}

/// An owner of a claim, by its UID.
#[derive(Clone, Debug, PartialEq)]
pub enum ClaimOwner {
    Set(String),
    Replica(String),
}

pub fn is_one_of_our_owners(reference: &Value) -> bool {
    reference["apiVersion"].as_str().is_some_and(|version| version.starts_with("cadenza.dev/"))
        && [SET_KIND, AllocationView::RESOURCE.kind].iter().any(|kind| reference["kind"] == *kind)
}

impl View for ClaimView {
    const RESOURCE: Resource = Resource::CLAIM;
    const IS_CHILD: bool = true;

    fn read(key: &Key, object: &Value, _: Option<&Self>) -> serde_json::Result<Self> {
        let (meta, metadata) = (Child::new(object, Self::filed_under(object), &key.name), &object["metadata"]);
        let place = || {
            let index = metadata["labels"][INDEX_LABEL].as_str()?.parse().ok()?;
            Some((meta.name.strip_suffix(&replica_name(&key.name, index))?.strip_suffix('-')?.to_owned(), index))
        };
        let mut references = metadata["ownerReferences"].as_array().into_iter().flatten();
        let owner = references.find(|reference| is_one_of_our_owners(reference)).map(|reference| {
            let owner = if reference["kind"] == SET_KIND { ClaimOwner::Set } else { ClaimOwner::Replica };
            owner(text(&reference["uid"]))
        });
        let PersistentVolumeClaimSpec { access_modes, resources, storage_class_name, volume_mode, .. } =
            Deserialize::deserialize(&object["spec"])?;
        let spec = PersistentVolumeClaimSpec {
            access_modes,
            resources,
            storage_class_name,
            volume_mode,
            ..Default::default()
        };
        Ok(Self { place: place(), meta, owner, spec })
    }

    fn filed_under(object: &Value) -> Option<&str> {
        object["metadata"]["labels"][SET_LABEL].as_str()
    }
}
