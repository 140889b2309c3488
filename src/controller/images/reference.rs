//! Image references, read as container runtimes read them. Pure.
//!
//! oci-spec's `Reference` is not used, because it differs from the runtimes: it refuses a registry at an IPv6 address,
//! and takes a host name in capitals for an account on Docker Hub.

use sha2::{Digest as _, Sha256, Sha512};
use url::Url;

pub const DOCKER_HUB: &str = "docker.io";

/// An image's name. Every part has been checked, so each is safe to put in a URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    /// A host, and maybe a port.
    pub registry: String,
    pub repository: String,
    pub tag: String,
    /// The digest that the image is pinned to, which overrules the tag.
    pub digest: Option<Digest>,
}

impl Reference {
    pub fn parse(image: &str) -> Result<Self, String> {
        Self::read(image).ok_or_else(|| "it is not a valid image reference".to_owned())
    }

    fn read(image: &str) -> Option<Self> {
        let (image, digest) = match image.split_once('@') {
            Some((image, digest)) => (image, Some(Digest::parse(digest)?)),
            None => (image, None),
        };
        let (name, tag) = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((image, "latest"));
        let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost" || first != first.to_lowercase();
        let (registry, path) = name.split_once('/').filter(|(first, _)| is_host(first)).unwrap_or((DOCKER_HUB, name));
        let registry = canonical_registry(registry);
        let library = if registry == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };

        let made_of = |text: &str, marks| text.chars().all(|c| c.is_ascii_alphanumeric() || str::contains(marks, c));
        let is_word = |text: &str| made_of(text, "._-") && !text.is_empty() && !text.starts_with(['.', '-']);
        let is_valid = name.len() <= 255
            && made_of(&registry, ".-:[]")
            && path.split('/').all(is_word)
            && path == path.to_lowercase()
            && is_word(tag)
            && tag.len() <= 128;
        let reference = Self { registry, repository: format!("{library}{path}"), tag: tag.to_owned(), digest };
        (is_valid && reference.api().is_some()).then_some(reference)
    }

    /// Where the repository's manifests and blobs are.
    pub fn api(&self) -> Option<Url> {
        let host = if self.registry == DOCKER_HUB { "registry-1.docker.io" } else { &self.registry };
        Url::parse(&format!("https://{host}/v2/{}/", self.repository)).ok()
    }
}

pub fn canonical_registry(registry: &str) -> String {
    match registry.to_ascii_lowercase().as_str() {
        "index.docker.io" | "registry-1.docker.io" => DOCKER_HUB.to_owned(),
        other => other.to_owned(),
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Digest(String);

impl Digest {
    pub fn parse(text: &str) -> Option<Self> {
        let (algorithm, hex) = text.split_once(':')?;
        let is_hex = hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        (is_hex && matches!((algorithm, hex.len()), ("sha256", 64) | ("sha512", 128))).then(|| Self(text.to_owned()))
    }

    pub fn of(content: &[u8]) -> Self {
        Self(format!("sha256:{:x}", Sha256::digest(content)))
    }

    pub fn matches(&self, content: &[u8]) -> bool {
        *self == Self::of(content) || self.0 == format!("sha512:{:x}", Sha512::digest(content))
    }
}

impl std::fmt::Display for Digest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_are_completed_as_a_runtime_would() {
        for (image, expected) in [
            ("nginx", "https://registry-1.docker.io/v2/library/nginx/latest"),
            ("index.docker.io/nginx:1.27", "https://registry-1.docker.io/v2/library/nginx/1.27"),
            ("team/app:V_1", "https://registry-1.docker.io/v2/team/app/V_1"),
            ("localhost/app", "https://localhost/v2/app/latest"),
            ("Mirror.test:5000/a/b__c", "https://mirror.test:5000/v2/a/b__c/latest"),
            ("[::1]:5000/app:2", "https://[::1]:5000/v2/app/2"),
        ] {
            let reference = Reference::parse(image).unwrap();
            let api = reference.api().unwrap();
            assert_eq!(format!("{api}{}", reference.tag), expected);
        }
        let digest = Digest::of(b"");
        assert_eq!(Reference::parse(&format!("app:1@{digest}")).unwrap().digest, Some(digest));
    }

    #[test]
    fn a_reference_that_would_change_the_url_is_refused() {
        for image in [
            "",
            "App",
            "app:",
            "app:a?b",
            "a.test/../b",
            "a.test//b",
            "a.test?x/b",
            "a.test:x/b",
            "app@sha256:1",
            "https://a.test/b",
        ] {
            assert!(Reference::parse(image).is_err(), "{image}");
        }
    }
}
