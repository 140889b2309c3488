//! Health checks, with every default filled in and every port a number.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::omit::is_default;
use crate::base::Millis;

/// A check is the same check only while every field is the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub name: String,
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub probe: Probe,
    pub interval: Millis,
    pub timeout: Millis,
    pub mode: CheckMode,
    #[serde(default, skip_serializing_if = "is_default")]
    pub restart: Option<CheckRestart>,
    /// The failures in a row that make a passing check fail. None means 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure_threshold: Option<u32>,
    /// The passes in a row that make it pass. None means 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub success_threshold: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub initial_delay: Millis,
    /// The Kubernetes probe that it was written as, and whose schedule it keeps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kubelet: Option<KubeletProbe>,
    /// What stands in for the task's killTimeout when this check restarts it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kill_timeout: Option<Millis>,
}

impl Check {
    pub fn decides_ready(&self) -> bool {
        self.kubelet != Some(KubeletProbe::Liveness)
    }

    /// Whether it counts for `after` with Healthy.
    pub fn decides_health(&self) -> bool {
        self.mode == CheckMode::Healthiness && self.decides_ready()
    }

    /// The first [`PROTOCOL_VERSION`](super::PROTOCOL_VERSION) whose supervisor runs it as it is written.
    pub fn protocol_version(&self) -> u32 {
        let has_thresholds = self.failure_threshold.or(self.success_threshold).is_some();
        if has_thresholds || self.initial_delay.0 > 0 || self.kubelet.is_some() { 2 } else { 1 }
    }
}

/// One of a Kubernetes container's three probes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KubeletProbe {
    Startup,
    Readiness,
    Liveness,
}

impl KubeletProbe {
    /// Its name among the task's checks.
    pub fn name(self) -> &'static str {
        match self {
            Self::Startup => "startup",
            Self::Readiness => "readiness",
            Self::Liveness => "liveness",
        }
    }
}

/// Both modes decide Ready. Only Healthiness decides `after` and can restart the task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CheckMode {
    #[default]
    Healthiness,
    Readiness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckRestart {
    /// Consecutive failures that restart the task; at least 1.
    pub limit: u32,
    pub grace: Millis,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Probe {
    Http(HttpProbe),
    Tcp(Endpoint),
    Grpc(GrpcProbe),
    Exec(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    /// The host to dial. None means the pod's own address.
    #[serde(default, skip_serializing_if = "is_default")]
    pub host: Option<String>,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpProbe {
    pub endpoint: Endpoint,
    pub method: String,
    pub path: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: String,
    /// The settings for HTTPS. None means plain HTTP.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tls: Option<Tls>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub rules: HttpRules,
    /// It speaks HTTP/2 from the first byte, in plain text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub http2: bool,
}

/// Whose rules a request follows for its headers, its redirects and its verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HttpRules {
    #[default]
    Check,
    KubeletProbe,
    KubeletHook,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GrpcProbe {
    pub endpoint: Endpoint,
    #[serde(default, skip_serializing_if = "is_default")]
    pub service: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tls: Option<Tls>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tls {
    #[serde(skip_serializing_if = "is_default")]
    pub skip_verify: bool,
    /// The name that the certificate must have. None means the host that is dialled.
    #[serde(skip_serializing_if = "is_default")]
    pub server_name: Option<String>,
    /// PEM certificates to trust. None means the public roots.
    #[serde(skip_serializing_if = "is_default")]
    pub ca: Option<String>,
}

/// The most bytes of a failing check's output that are kept.
pub const CHECK_OUTPUT_LIMIT: usize = 256;

/// Why a probe failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProbeFailure {
    /// The same words for the same fault, such as `HTTP 503`: a change here is worth an API write.
    pub reason: String,
    /// The start of the body or output, which may differ on every probe.
    pub output: String,
    /// The probe could not be made at all. The kubelet counts that as neither a pass nor a failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inconclusive: bool,
}

impl ProbeFailure {
    pub fn new(reason: impl Into<String>, output: impl Into<String>) -> Self {
        Self { reason: reason.into(), output: output.into(), inconclusive: false }
    }
}

pub type ProbeResult = Result<(), ProbeFailure>;
