//! A pod with `outageTolerance`, under faults of the API server, the network and the witnesses.

mod scenario;
mod stories;

pub use self::scenario::play;
