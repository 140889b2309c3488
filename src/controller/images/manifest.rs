//! The few fields of an index, a manifest and an image's configuration that tell what it runs. Pure.

use serde::Deserialize;

use super::reference::Digest;
use crate::base::signal_number;
use crate::protocol::Program;

/// The `Accept` header of every request.
pub const MEDIA_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, */*";

/// The most bytes of ENTRYPOINT and CMD together. They travel in the pod's spec.
const PROGRAM_LIMIT: usize = 16 * 1024;

#[derive(Debug, PartialEq)]
pub enum Manifest {
    /// The manifests that a pod of ours might run, each with its architecture if the index gives one.
    Index(Vec<(Digest, Option<String>)>),
    Image {
        config: Digest,
    },
}

#[derive(Deserialize)]
struct Document {
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    platform: Option<Platform>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    os: String,
    architecture: String,
    variant: String,
}

#[derive(Deserialize)]
struct Configuration {
    os: Option<String>,
    architecture: String,
    config: Option<Process>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Process {
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
    stop_signal: Option<String>,
}

impl Manifest {
    pub fn parse(json: &[u8]) -> Result<Self, &'static str> {
        const UNKNOWN: &str = "the registry's answer is not an OCI or Docker v2 manifest";
        let digest = |descriptor: &Descriptor| Digest::parse(&descriptor.digest).ok_or(UNKNOWN);
        let document: Document = serde_json::from_slice(json).map_err(|_| UNKNOWN)?;
        let Some(mut entries) = document.manifests else {
            return Ok(Self::Image { config: digest(&document.config.ok_or(UNKNOWN)?)? });
        };
        entries.retain(|entry| entry.platform.as_ref().is_none_or(Platform::can_run_the_shim));
        // The plainest variant of an architecture comes first, and entries that name no platform last.
        entries.sort_by_key(|entry| entry.platform.as_ref().map(|platform| platform.variant.clone()).ok_or(()));
        let read = |entry: Descriptor| Ok((digest(&entry)?, entry.platform.map(|platform| platform.architecture)));
        entries.into_iter().map(read).collect::<Result<_, _>>().map(Self::Index)
    }
}

impl Platform {
    /// Whether our pods can run on it. Each manifest that is fetched counts toward a rate limit, so others are not.
    fn can_run_the_shim(&self) -> bool {
        self.os == "linux" && ["amd64", "arm64", crate::base::architecture()].contains(&self.architecture.as_str())
    }
}

/// An image's architecture and program. None if it is not an image for Linux.
pub fn program(configuration: &[u8]) -> Result<Option<(String, Program)>, &'static str> {
    const INVALID: &str = "the image's configuration is not valid";
    let Configuration { os, architecture, config } = serde_json::from_slice(configuration).map_err(|_| INVALID)?;
    if architecture.len() > 16 || !architecture.chars().all(|c| c.is_ascii_alphanumeric()) {
        return Err(INVALID);
    }
    let Process { entrypoint, cmd, stop_signal } = config.unwrap_or_default();
    let program = Program {
        entrypoint: entrypoint.unwrap_or_default(),
        cmd: cmd.unwrap_or_default(),
        stop_signal: stop_signal.filter(|name| name.len() <= 16 && signal_number(name).is_some()),
    };
    if serde_json::to_vec(&program).map_err(|_| INVALID)?.len() > PROGRAM_LIMIT {
        return Err("the image's ENTRYPOINT and CMD are over 16 KiB");
    }
    Ok(os.is_none_or(|os| os == "linux").then_some((architecture, program)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_index_yields_our_platforms_with_the_plainest_variant_first() {
        let digest = |number: u8| Digest::of(&[number]);
        let entry = |number, platform| json!({"digest": digest(number).to_string(), "platform": platform});
        let index = json!({"manifests": [
            entry(0, json!(null)),
            entry(1, json!({"os": "linux", "architecture": "amd64", "variant": "v3"})),
            entry(2, json!({"os": "windows", "architecture": "amd64"})),
            entry(3, json!({"os": "unknown", "architecture": "unknown"})),
            entry(4, json!({"os": "linux", "architecture": "amd64"})),
        ]});
        let expected = vec![(digest(4), Some("amd64".into())), (digest(1), Some("amd64".into())), (digest(0), None)];
        assert_eq!(Manifest::parse(index.to_string().as_bytes()), Ok(Manifest::Index(expected)));
    }

    #[test]
    fn nulls_and_an_unknown_stop_signal_read_as_absent() {
        let config = br#"{"architecture":"arm64","config":{"Entrypoint":null,"Cmd":["sh"],"StopSignal":"SIGNOPE"}}"#;
        assert_eq!(
            program(config),
            Ok(Some(("arm64".into(), Program { cmd: vec!["sh".into()], ..Program::default() })))
        );
    }

    #[test]
    fn a_program_too_large_for_the_pod_is_refused() {
        let config = json!({"architecture": "amd64", "config": {"Cmd": vec![""; PROGRAM_LIMIT]}});
        assert_eq!(program(config.to_string().as_bytes()), Err("the image's ENTRYPOINT and CMD are over 16 KiB"));
    }
}
