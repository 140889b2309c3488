//! Finds out what an image runs, for tasks that have no `command`.
//!
//! The controller says what each Allocation wants and reads the answers so far; neither call waits. Each wanted image
//! has a job that gathers the pull secrets, asks the registry, and tries again until it succeeds. An answer then
//! stays as it is for as long as it is wanted.
//!
//! Answers are cached by image and credentials, so a namespace only ever gets what it could have asked for itself.

mod cache;
mod credentials;
mod error;
mod lookup;
mod manifest;
mod reference;
mod registry;
mod secrets;
mod transport;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::AbortHandle;

use self::error::ErrorKind;
use self::lookup::{AT_ONCE_FOR_A_REGISTRY, RegistryLookups};
use self::reference::Reference;
use self::secrets::{PullSecrets, Requester};
use crate::base::rest::Key;
use crate::base::{Backoff, KeyedSemaphore, excerpt};
use crate::podspec::ResolvedImage;

/// The longest that a failing job waits, and so the longest that a mended pull secret goes unnoticed.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const RETRY: Backoff = Backoff::new(Duration::from_secs(1), LONGEST_PAUSE);
/// One namespace's share of the look-ups at once: a quarter, so that its slow registries hold up no other namespace.
const AT_ONCE_FOR_A_NAMESPACE: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Config {
    /// Whether the controller may read pull secrets. If not, it asks every registry anonymously.
    pub read_pull_secrets: bool,
    /// A directory of PEM files with CAs to trust besides the public ones. It is read anew for each look-up.
    pub ca_dir: Option<PathBuf>,
}

type Answer = Result<ResolvedImage, String>;

/// The image look-ups of all Allocations.
pub struct Images {
    runtime: Handle,
    shared: Arc<Shared>,
    jobs: Mutex<HashMap<Key, BTreeMap<String, Job>>>,
}

struct Shared {
    secrets: PullSecrets,
    lookups: RegistryLookups,
    permits_by_namespace: KeyedSemaphore<String>,
    /// A limit within the namespace's, so that one slow registry does not use up its namespace's permits.
    permits_by_namespace_and_registry: KeyedSemaphore<(String, String)>,
    wake: Arc<dyn Fn(&Key) + Send + Sync>,
}

/// The look-up of one image for one Allocation. Dropping it stops the look-up.
struct Job {
    requester: Requester,
    answer: Arc<Mutex<Option<Answer>>>,
    task: AbortHandle,
}

impl Drop for Job {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Images {
    /// Starts with no look-ups. `wake` is called, with no lock held, whenever a waiter's answers have changed.
    pub fn new(client: kube::Client, config: Config, wake: Arc<dyn Fn(&Key) + Send + Sync>) -> anyhow::Result<Self> {
        let secrets = PullSecrets::new(config.read_pull_secrets.then_some(client));
        let shared = Arc::new(Shared {
            secrets,
            lookups: RegistryLookups::new(config.ca_dir)?,
            permits_by_namespace: KeyedSemaphore::new(AT_ONCE_FOR_A_NAMESPACE),
            permits_by_namespace_and_registry: KeyedSemaphore::new(AT_ONCE_FOR_A_REGISTRY),
            wake,
        });
        let runtime = Handle::try_current().context("image look-ups need a runtime")?;
        Ok(Self { runtime, shared, jobs: Mutex::default() })
    }

    /// Declares the images that `waiter` needs now, and drops its other look-ups.
    pub fn want(&self, waiter: &Key, service_account: &str, pull_secrets: &[String], images: &[String]) {
        let requester = Requester {
            namespace: waiter.namespace.clone(),
            service_account: service_account.to_owned(),
            pull_secrets: pull_secrets.to_vec(),
        };
        let mut jobs = self.jobs.lock();
        let mut own = jobs.remove(waiter).unwrap_or_default();
        own.retain(|image, job| job.requester == requester && images.contains(image));
        for image in images {
            own.entry(image.clone()).or_insert_with(|| self.start(waiter, &requester, image));
        }
        if !own.is_empty() {
            jobs.insert(waiter.clone(), own);
        }
    }

    /// Each wanted image that has an answer so far. An error is fit to show to the user, and is being retried.
    pub fn answers(&self, waiter: &Key) -> BTreeMap<String, Result<ResolvedImage, String>> {
        let jobs = self.jobs.lock();
        let own = jobs.get(waiter).into_iter().flatten();
        own.filter_map(|(image, job)| Some((image.clone(), job.answer.lock().clone()?))).collect()
    }

    fn start(&self, waiter: &Key, requester: &Requester, image: &str) -> Job {
        let answer = Arc::default();
        let job = self.shared.clone().resolve_until_found(
            waiter.clone(),
            requester.clone(),
            image.to_owned(),
            Arc::clone(&answer),
        );
        Job { requester: requester.clone(), answer, task: self.runtime.spawn(job).abort_handle() }
    }
}

impl Shared {
    async fn resolve_until_found(
        self: Arc<Self>,
        waiter: Key,
        requester: Requester,
        image: String,
        slot: Arc<Mutex<Option<Answer>>>,
    ) {
        for earlier_failures in 0.. {
            let answer = Box::pin(self.resolve(&requester, &image)).await.map_err(|cause| {
                let (image, cause) = (excerpt(&image, 200), excerpt(&cause, 500));
                format!("cannot look up what {image} runs: {cause}; set `command` on the task to skip the look-up")
            });
            let is_final = answer.is_ok();
            let previous = slot.lock().replace(answer.clone());
            if previous != Some(answer) {
                (self.wake)(&waiter);
            }
            if is_final {
                return;
            }
            tokio::time::sleep(RETRY.pause(earlier_failures)).await;
        }
    }

    async fn resolve(&self, requester: &Requester, image: &str) -> Answer {
        let reference = Reference::parse(image)?;
        let _registry_permit = self
            .permits_by_namespace_and_registry
            .acquire((requester.namespace.clone(), reference.registry.clone()))
            .await;
        let _namespace_permit = self.permits_by_namespace.acquire(requester.namespace.clone()).await;
        let logins = self.secrets.of(requester).await;
        match self.lookups.get(&reference, logins.keyring.matching(&reference)).await {
            Ok(info) => {
                let unpinned = image.split('@').next().unwrap_or(image);
                Ok(ResolvedImage { pinned: format!("{unpinned}@{}", info.digest), programs: info.programs })
            }
            Err(error) if error.kind == ErrorKind::Denied && !logins.problems.is_empty() => {
                Err(format!("{} ({})", error.message, logins.problems.join("; ")))
            }
            Err(error) => Err(error.message),
        }
    }
}

#[cfg(test)]
mod tests;
