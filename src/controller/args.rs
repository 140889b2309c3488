//! The controller's flags. The chart sets them from its values.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use k8s_openapi::api::core::v1::ResourceRequirements;

use crate::base::program::LogFormat;

#[derive(clap::Args)]
pub struct Args {
    /// The image that supervisors run, normally the controller's own
    #[arg(long, value_name = "REFERENCE")]
    pub image: String,
    /// The pull policy for that image
    #[arg(long, value_name = "POLICY", value_parser = ["Always", "IfNotPresent", "Never"])]
    pub image_pull_policy: Option<String>,
    /// A pull secret for that image, which must exist in each Allocation's namespace
    #[arg(long, value_name = "NAME")]
    pub image_pull_secret: Option<String>,
    /// A supervisor's requests and limits
    #[arg(long, value_name = "JSON", default_value = "{}", value_parser = resources)]
    pub supervisor_resources: ResourceRequirements,
    /// Serve only this namespace; may be repeated [default: all]
    #[arg(long = "namespace", value_name = "NAME")]
    pub namespaces: Vec<String>,
    /// A kind that gates may watch, such as apps/deployments or /pods; may be repeated
    #[arg(long = "gate-kind", value_name = "GROUP/RESOURCE")]
    pub gate_kinds: Vec<String>,
    /// A CSI driver whose volumes are released from a fenced pod's node at once; may be repeated
    #[arg(long = "volume-release-driver", value_name = "DRIVER")]
    pub release_drivers: Vec<String>,
    /// Use pods' pull secrets to look up images for tasks with no command
    #[arg(long)]
    pub read_pull_secrets: bool,
    /// A folder of PEM certificates to trust for those look-ups
    #[arg(long, value_name = "DIR")]
    pub registry_ca_dir: Option<PathBuf>,
    /// Where to serve /healthz, /readyz and /metrics; [::]:PORT takes both IP families
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,
    /// Serve no series for single Allocations, sets and schedules
    #[arg(long)]
    pub no_object_metrics: bool,
    /// The UDP port on which to answer pods as a witness; without it, no pod rides out an API outage
    #[arg(long, value_name = "PORT", requires_all = ["pod_ip", "pod_uid"])]
    pub witness_port: Option<u16>,
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
    /// This replica's name in the leader election
    #[arg(long, env = "POD_NAME")]
    pub pod_name: String,
    /// The namespace of the leader election's Lease
    #[arg(long, env = "POD_NAMESPACE")]
    pub pod_namespace: String,
    /// The address at which pods reach this replica as a witness
    #[arg(long, env = "POD_IP")]
    pub pod_ip: Option<IpAddr>,
    /// What tells this replica's Lease as a witness from the others'
    #[arg(long, env = "POD_UID")]
    pub pod_uid: Option<String>,
}

fn resources(json: &str) -> serde_json::Result<ResourceRequirements> {
    serde_json::from_str(json)
}
