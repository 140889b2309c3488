//! What the cluster's operator lets gates watch. Pure.

#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The kinds that may be watched, such as `apps/deployments` or `/pods`.
    pub kinds: Vec<String>,
    /// The namespaces that may be watched. Empty means all.
    pub namespaces: Vec<String>,
}
