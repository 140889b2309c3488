//! From a reference and its logins to the image's digest and programs, asking registries as little as possible.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use hyper_util::client::proxy::matcher::Matcher;
use rustls::pki_types::CertificateDer;
use tokio::sync::Semaphore;

use super::cache::TtlCache;
use super::credentials::Login;
use super::error::{ErrorKind, LookupError};
use super::manifest::{self, Manifest};
use super::reference::{Digest, Reference};
use super::registry::Session;
use super::transport::{TIMEOUT, Transport, timed_out};
use crate::base::net::{self, Trust};
use crate::base::{Backoff, KeyedSemaphore};
use crate::protocol::Program;

pub const TAG_LIFETIME: Duration = Duration::from_secs(15);
const DIGEST_LIFETIME: Duration = Duration::from_secs(3600);
const FAILURE_LIFETIME: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(120));
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(900);

/// The most look-ups at once. A slow registry uses up only its own share.
const AT_ONCE: usize = 64;
pub const AT_ONCE_FOR_A_REGISTRY: usize = 8;
const MANIFEST_LIMIT: usize = 8;
const CACHED_IMAGES: usize = 512;

/// What a look-up finds.
#[derive(Clone, Debug)]
pub struct ImageInfo {
    pub digest: Digest,
    /// Each architecture's program.
    pub programs: BTreeMap<String, Program>,
}

#[derive(Clone)]
struct CachedLookup {
    result: Result<ImageInfo, LookupError>,
    failures_in_a_row: u32,
}

pub struct RegistryLookups {
    /// The latest look-up of each image with each list of logins, which are kept as digests.
    cache: TtlCache<(Reference, Vec<Digest>), CachedLookup>,
    permits: Semaphore,
    permits_by_registry: KeyedSemaphore<String>,
    system_cas: Vec<CertificateDer<'static>>,
    ca_dir: Option<PathBuf>,
    pub proxies: Matcher,
}

impl RegistryLookups {
    pub fn new(ca_dir: Option<PathBuf>) -> anyhow::Result<Self> {
        if let Some(dir) = &ca_dir {
            read_cas(dir).with_context(|| format!("cannot read the registries' CAs in {}", dir.display()))?;
        }
        Ok(Self {
            cache: TtlCache::new(CACHED_IMAGES),
            permits: Semaphore::new(AT_ONCE),
            permits_by_registry: KeyedSemaphore::new(AT_ONCE_FOR_A_REGISTRY),
            system_cas: rustls_native_certs::load_native_certs().certs,
            ca_dir,
            proxies: Matcher::from_env(),
        })
    }

    /// Looks an image up, or answers from the cache. A failure is cached too, for longer each time, to spare a registry
    /// in trouble.
    pub async fn get(&self, image: &Reference, logins: Vec<Login>) -> Result<ImageInfo, LookupError> {
        let logins = &logins;
        let refresh = |expired: Option<CachedLookup>| async move {
            let earlier_failures = expired.as_ref().map_or(0, |cached| cached.failures_in_a_row);
            let known = expired.and_then(|cached| cached.result.ok());
            let result = self.within_limits(image, Box::pin(self.with_each_login(image, logins, known.as_ref()))).await;
            let (failures_in_a_row, lifetime) = match &result {
                Ok(_) if image.digest.is_some() => (0, DIGEST_LIFETIME),
                Ok(_) => (0, TAG_LIFETIME),
                Err(error) => (earlier_failures + 1, back_off(earlier_failures, error.retry_after)),
            };
            (CachedLookup { result, failures_in_a_row }, lifetime)
        };
        let login_digests = logins.iter().map(|login| Digest::of(login.as_bytes())).collect();
        self.cache.get((image.clone(), login_digests), refresh).await.result
    }

    async fn within_limits<T>(
        &self,
        image: &Reference,
        work: impl Future<Output = Result<T, LookupError>>,
    ) -> Result<T, LookupError> {
        let _permits = (self.permits_by_registry.acquire(image.registry.clone()).await, self.permits.acquire().await);
        tokio::time::timeout(TIMEOUT, work).await.unwrap_or_else(|_| Err(timed_out(&image.registry)))
    }

    async fn with_each_login(
        &self,
        image: &Reference,
        logins: &[Login],
        known: Option<&ImageInfo>,
    ) -> Result<ImageInfo, LookupError> {
        let transport = Transport { trust: self.trust()?, proxies: &self.proxies };
        let mut logins = logins.iter();
        loop {
            let session = Session::new(image, logins.next(), &transport);
            match read(&mut session.ok_or("the registry's address is not valid")?, image, known).await {
                Err(error) if error.kind == ErrorKind::Denied && logins.len() > 0 => {}
                result => return result,
            }
        }
    }

    fn trust(&self) -> Result<Trust, LookupError> {
        let own = self.ca_dir.as_deref().map(read_cas).transpose();
        let own = own.map_err(|error| format!("the controller cannot read its registry CAs: {error}"))?;
        Trust::public_and([self.system_cas.clone(), own.unwrap_or_default()].concat())
            .map_err(|error| error.reason.into())
    }
}

fn back_off(earlier_failures: u32, retry_after: Duration) -> Duration {
    FAILURE_LIFETIME.pause(earlier_failures).max(retry_after.min(LONGEST_RETRY_AFTER))
}

fn read_cas(dir: &Path) -> std::io::Result<Vec<CertificateDer<'static>>> {
    let mut cas = Vec::new();
    for entry in std::fs::read_dir(dir)? {
        let path = entry?.path();
        if path.is_file() {
            cas.extend(net::certificates(&std::fs::read(path)?));
        }
    }
    Ok(cas)
}

/// Reads an image's digest and programs. What is `known` of a tag still holds if the tag has not moved.
async fn read(
    session: &mut Session<'_>,
    image: &Reference,
    known: Option<&ImageInfo>,
) -> Result<ImageInfo, LookupError> {
    let (digest, root) = match &image.digest {
        Some(digest) => (digest.clone(), session.content("manifests", digest).await?),
        None => {
            if let Some(known) = known
                && session.digest_of(&image.tag).await.is_ok_and(|digest| digest.as_ref() == Some(&known.digest))
            {
                return Ok(known.clone());
            }
            let root = session.tagged(&image.tag).await?;
            (Digest::of(&root), root)
        }
    };
    let programs = programs(session, Manifest::parse(&root)?).await?;
    if programs.is_empty() {
        return Err("the image has nothing for Linux on amd64 or arm64".into());
    }
    Ok(ImageInfo { digest, programs })
}

async fn programs(session: &mut Session<'_>, root: Manifest) -> Result<BTreeMap<String, Program>, LookupError> {
    let mut programs = BTreeMap::new();
    let mut queue = VecDeque::new();
    let (mut manifest, mut listed_as) = (root, None);
    for _ in 0..MANIFEST_LIMIT {
        match manifest {
            Manifest::Index(entries) => queue.extend(entries),
            Manifest::Image { config } => {
                if let Some((architecture, program)) = manifest::program(&session.content("blobs", &config).await?)? {
                    // A node chooses by the index, even where the image says otherwise of itself.
                    programs.entry(listed_as.unwrap_or(architecture)).or_insert(program);
                }
            }
        }
        queue.retain(|(_, architecture)| architecture.as_ref().is_none_or(|name| !programs.contains_key(name)));
        let Some((digest, architecture)) = queue.pop_front() else { return Ok(programs) };
        (manifest, listed_as) = (Manifest::parse(&session.content("manifests", &digest).await?)?, architecture);
    }
    Err("the image's index has too many entries without a platform".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn back_off_doubles_to_a_limit_and_heeds_the_registry_within_reason() {
        let seconds = |failures, asked| back_off(failures, Duration::from_secs(asked)).as_secs();
        assert_eq!([0, 1, 2, 7, 999].map(|failures| seconds(failures, 0)), [1, 2, 4, 120, 120]);
        assert_eq!([seconds(0, 60), seconds(0, u64::MAX)], [60, 900]);
    }
}
