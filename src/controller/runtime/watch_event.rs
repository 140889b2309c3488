//! What a list and the watch that follows it tell. Pure.

use serde_json::Value;

#[derive(Clone, Copy, Debug)]
pub enum WatchEvent<'a> {
    /// A list begins, and each of its objects is then applied. One that fails is begun again.
    ListBegan,
    ListEnded,
    Applied(&'a Value),
    /// The object has been deleted, or the selector no longer matches it.
    Deleted(&'a Value),
    /// The API server has accepted the watch.
    Connected,
    /// The API server has refused the list or the watch with a 403. It will be tried again.
    Forbidden,
    /// The list or the watch has failed in another way. It will be tried again.
    Failed,
}
