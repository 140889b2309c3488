//! The words of the refusals that the API server and [`check`](super::check) share.

/// The longest name. A replica's adds up to five characters, and is used as a label's value.
pub const NAME_LIMIT: usize = 58;
pub const NAME_TOO_LONG: &str = "leaves no room for the replicas' indexes; shorten it to at most 58 characters";
pub const NAME_WITH_DOT: &str = "is part of the replicas' hostnames, which have no dots; use '-' instead";
pub const BUDGET: &str = "must be a whole number from 0 to 1000, or a percentage of at most 100%, such as 25%";
pub const NO_BUDGET: &str = "is 0 and so is maxSurge, so no replica could ever be updated; raise one of them";
pub const SURGE_WITH_DISCONNECT: &str =
    "would run an extra replica, which disconnect is there to prevent; set it to 0, or remove disconnect";
pub const SURGE_WITH_CLAIMS: &str =
    "would run an extra replica on empty claims; set it to 0, or remove volumeClaimTemplates";
pub const RUN_ONCE: &str = "must name tasks of the template that have hook: Prestart and are not sidecars";
pub const NOT_A_SERVICE: &str = "must be Service, since replicas run for ever; run a Batch as an Allocation";
pub const STOPPED: &str = "would roll out stopped replicas; set spec.replicas to 0 instead";
pub const HOSTNAME: &str = "is set to each replica's name; remove it";
pub const SUBDOMAIN: &str = "is set by spec.serviceName; remove one of them";
pub const RESERVED_VARIABLE: &str = "is set by Cadenza for a set's tasks; choose another name";
pub const CLAIM_IS_A_VOLUME: &str = "has the name of one of spec.template.spec.pod.volumes; rename or remove one";
pub const NO_STORAGE: &str = "is required; give the claim's size, such as 1Gi";
pub const NO_ACCESS_MODES: &str = "is required; add it, such as [ReadWriteOnce]";
pub const SELECTOR: &str = "is not needed, since a set knows its replicas by name; remove it";
