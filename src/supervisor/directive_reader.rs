//! Finds the directive for this pod in the Allocation's status. The spec is never read. Pure.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::protocol::{Directive, Plan, Settings};

pub struct DirectiveReader {
    pod_uid: String,
    /// Each task's latest settings. They stand in for a part of an edit that this build cannot read.
    settings: BTreeMap<String, Settings>,
    /// The parts of the last directive that this build could not read.
    ignored: Vec<String>,
}

impl DirectiveReader {
    pub fn new(pod_uid: &str, plan: &Plan) -> Self {
        let settings = plan.tasks.iter().map(|task| (task.name.clone(), task.settings.clone())).collect();
        Self { pod_uid: pod_uid.to_owned(), settings, ignored: Vec::new() }
    }

    /// The directive in `status`, if there is one and it is addressed to this pod.
    pub fn read(&mut self, status: &Value) -> Option<Directive> {
        if status["directive"]["podUID"] != *self.pod_uid {
            return None;
        }
        let (directive, ignored) = Directive::read(&status["directive"], &self.settings);
        if !ignored.is_empty() && ignored != self.ignored {
            tracing::warn!("this supervisor is too old for these parts of its directive: {}", ignored.join(", "));
        }
        self.ignored = ignored;
        self.settings.extend(directive.settings.clone());
        Some(directive)
    }
}
