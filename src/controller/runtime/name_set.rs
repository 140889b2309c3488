//! The names of the cluster-scoped objects that are in some state, such as the nodes that are unreachable. Pure.

use std::collections::BTreeSet;

use serde_json::Value;

use super::watch_event::WatchEvent;
use crate::base::rest::Key;

pub struct NameSet {
    belongs: fn(&Value) -> bool,
    names: BTreeSet<String>,
    /// Those that the list under way has named. They take the others' place when it ends.
    listed: Option<BTreeSet<String>>,
}

impl NameSet {
    pub fn new(belongs: fn(&Value) -> bool) -> Self {
        Self { belongs, names: BTreeSet::new(), listed: None }
    }

    pub fn contains(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// Takes in an event, and returns the names that have joined or left.
    pub fn handle_event(&mut self, event: WatchEvent) -> Vec<String> {
        let (name, belongs) = match event {
            WatchEvent::Applied(object) => (Key::of(object).name, (self.belongs)(object)),
            WatchEvent::Deleted(object) => (Key::of(object).name, false),
            WatchEvent::ListBegan => {
                self.listed = Some(BTreeSet::new());
                return Vec::new();
            }
            WatchEvent::ListEnded => {
                let before = std::mem::replace(&mut self.names, self.listed.take().unwrap_or_default());
                return before.symmetric_difference(&self.names).cloned().collect();
            }
            WatchEvent::Connected | WatchEvent::Forbidden | WatchEvent::Failed => return Vec::new(),
        };
        let names = self.listed.as_mut().unwrap_or(&mut self.names);
        let has_changed = if belongs { names.insert(name.clone()) } else { names.remove(&name) };
        if has_changed && self.listed.is_none() { vec![name] } else { Vec::new() }
    }
}
