//! A readers-writer lock on the cluster that holds between processes too. `hack/cluster install` is a writer.

use std::fs::File;

use super::command::cluster_file;

pub(super) struct ClusterLock {
    _held: File,
}

impl ClusterLock {
    pub(super) fn shared() -> Self {
        Self::take(File::lock_shared)
    }

    pub(super) fn exclusive() -> Self {
        Self::take(File::lock)
    }

    fn take(lock: fn(&File) -> std::io::Result<()>) -> Self {
        let open = |name| File::create(cluster_file(name)).expect("the cluster is gone; run `hack/cluster up`");
        // A writer waits inside the turnstile, so readers that come later cannot starve it.
        let turnstile = open("turnstile.lock");
        turnstile.lock().unwrap();
        let held = open("cluster.lock");
        lock(&held).unwrap();
        Self { _held: held }
    }
}
