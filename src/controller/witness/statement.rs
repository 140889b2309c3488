//! What a witness says of itself, on the Lease of its pod. Pure.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::protocol::WitnessContact;

pub const WITNESS_LABEL: &str = "cadenza.dev/witness";
/// The whole statement is one annotation, so it is never a mixture of two.
pub const STATEMENT_ANNOTATION: &str = "cadenza.dev/statement";
/// Where the leader writes a nonce for the witness to echo.
pub const CHALLENGE_ANNOTATION: &str = "cadenza.dev/challenge";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub contact: WitnessContact,
    /// How often it has said yes, to anyone.
    pub yeses: u64,
    /// The last challenge that it read before it counted them.
    pub echo: String,
    /// The ids of the pod's witnesses that will never answer again: the earlier processes, and itself once it resigns.
    pub ended: Vec<String>,
}

impl Statement {
    pub fn on(lease: &Value) -> Option<Self> {
        serde_json::from_str(lease["metadata"]["annotations"][STATEMENT_ANNOTATION].as_str()?).ok()
    }
}
