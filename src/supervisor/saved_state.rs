//! The format of the state file. Pure.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::lifecycle::State;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Contents<'a> {
    version: u32,
    /// The identity of the boot and the sandbox in which it was written.
    boot: Cow<'a, str>,
    state: Cow<'a, State>,
}

/// What a supervisor finds in the state file when it starts.
pub enum SavedState {
    Nothing,
    State(Box<State>),
    /// The pod has run, and cannot carry on, for this reason.
    Unusable(String),
}

impl SavedState {
    pub fn unreadable(why: impl std::fmt::Display) -> Self {
        Self::Unusable(format!("the supervisor's saved state cannot be read: {why}"))
    }
}

pub fn encode_state(state: &State, boot: &str) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&Contents { version: VERSION, boot: Cow::Borrowed(boot), state: Cow::Borrowed(state) })
}

pub fn decode_state(bytes: &[u8], boot: &str) -> SavedState {
    match serde_json::from_slice::<Contents>(bytes) {
        Ok(saved) if saved.version != VERSION => SavedState::unreadable(format!("it has version {}", saved.version)),
        Ok(saved) if saved.boot != boot => SavedState::Unusable("the pod's node or sandbox has restarted".into()),
        Ok(saved) => SavedState::State(Box::new(saved.state.into_owned())),
        Err(error) => SavedState::unreadable(error),
    }
}
