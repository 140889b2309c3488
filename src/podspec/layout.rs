//! The names and paths of what Cadenza puts in a pod, and the entries that refer to them.

use k8s_openapi::api::core::v1::{EnvVar, VolumeMount};

use crate::api::MOUNT_PATH;

/// The scheduling gate that a pod is made with. It is removed only once the Allocation's status names the pod's UID.
pub const SCHEDULING_GATE: &str = "cadenza.dev/recorded";
/// The annotation that names the only Lease that gives this pod a permit. It is set as the scheduling gate is removed.
pub const LEASE_UID_ANNOTATION: &str = "cadenza.dev/lease-uid";
/// The annotation that tells which spec the pod was built from, in-place fields included.
pub const BUILT_FROM_ANNOTATION: &str = "cadenza.dev/built-from";
/// The annotation that holds `UserMetadata` as we last set it, so that an edit can remove labels and annotations.
pub const USER_METADATA_ANNOTATION: &str = "cadenza.dev/user-metadata";
/// The annotation with the [`PROTOCOL_VERSION`](crate::protocol::PROTOCOL_VERSION) of the pod's supervisor.
pub const PROTOCOL_ANNOTATION: &str = "cadenza.dev/protocol";
/// The annotation that lists the held tasks that have become due. Its change has the kubelet try their containers at
/// once, and not at its next retry.
pub const DUE_ANNOTATION: &str = "cadenza.dev/due";

/// The volume that holds the shim and the supervisor's socket.
pub const SHARED_VOLUME: &str = "cadenza-shim";
pub const STATE_VOLUME: &str = "cadenza-state";
pub const TOKEN_VOLUME: &str = "cadenza-token";
/// Our emptyDirs, which hold nothing that a replacement needs.
pub const LOCAL_VOLUMES: [&str; 2] = [SHARED_VOLUME, STATE_VOLUME];

pub fn shim_path() -> String {
    format!("{MOUNT_PATH}/shim")
}

pub fn socket_path() -> String {
    format!("{MOUNT_PATH}/socket")
}

pub fn variable(name: &str, value: String) -> EnvVar {
    EnvVar { name: name.into(), value: Some(value), value_from: None }
}

pub fn mount(volume: &str, path: &str, read_only: bool) -> VolumeMount {
    VolumeMount { name: volume.into(), mount_path: path.into(), read_only: Some(read_only), ..VolumeMount::default() }
}
