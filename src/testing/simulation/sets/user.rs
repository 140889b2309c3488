//! What people do to the set.

use serde_json::{Value, json};

use crate::api::set::{self, RequestKind};
use crate::base::rest::Verb;
use crate::controller::runtime::View;
use crate::controller::set::SetView;
use crate::testing::simulation::set_judge::{CLAIM_TEMPLATE, MIGRATION};
use crate::testing::simulation::set_record::SET;
use crate::testing::simulation::world::World;

/// What is wrong with a release.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    None,
    MistypedTag,
    FailingMigration,
    FailingCheck,
    Crashing,
}

/// The tasks of a template. Its migration must be named in `runOnce`.
pub fn tasks(version: u64, flaw: Flaw, has_migration: bool) -> Value {
    let image = if flaw == Flaw::MistypedTag { format!("missing:{version}") } else { format!("app:{version}") };
    let command = match flaw {
        Flaw::FailingCheck => "sick",
        Flaw::Crashing => "fail",
        _ => "work",
    };
    let checks = json!([{"name": "up", "interval": "5s", "tcp": {"port": 80}}]);
    let main = json!({"name": "main", "image": image, "command": [command], "killTimeout": "2s", "checks": checks});
    let command = if flaw == Flaw::FailingMigration { "fail" } else { "work" };
    let migration =
        json!({"name": MIGRATION, "hook": "Prestart", "image": image, "command": [command], "killTimeout": "2s"});
    if has_migration { json!([main, migration]) } else { json!([main]) }
}

/// A set with short timings, whose tasks are left to fill in.
pub fn spec(replicas: u64, update: Value) -> Value {
    let (restart, reschedule) = (json!({"attempts": 1, "delay": "1s"}), json!({"delay": "1s", "maxDelay": "4s"}));
    json!({"replicas": replicas, "update": update, "template": {"spec": {"restart": restart, "reschedule": reschedule}}})
}

pub fn claim_templates() -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    json!([{"metadata": {"name": CLAIM_TEMPLATE}, "spec": spec}])
}

impl World {
    pub fn apply_set(&mut self, spec: &Value) {
        self.trace(|| format!("APPLY the set: {spec}"));
        assert_eq!(set::check(SET.name, spec).err(), None);
        let size = spec["replicas"].as_u64().unwrap_or_default() as usize;
        let record = &mut self.set_record;
        record.least_size = Some(record.least_size.map_or(size, |least| least.min(size)));
        record.replicas.range_mut(size..).for_each(|(_, replica)| replica.was_surplus = true);
        let verb = match self.set().get("metadata") {
            Some(metadata) => Verb::Update(json!({"metadata": metadata, "spec": spec})),
            None => Verb::Create(json!({"spec": spec})),
        };
        self.call(SetView::RESOURCE, SET.key(), verb).unwrap();
    }

    pub fn ask_set(&mut self, kind: RequestKind) {
        self.trace(|| format!("ASK the set: {kind:?}"));
        let request = format!("id=r{}", self.api.resource_version());
        self.patch(SetView::RESOURCE, SET.key(), json!({"metadata": {"annotations": {kind.annotation(): request}}}));
    }

    /// The set's reason, if its status has taken in its spec.
    pub fn set_reason(&self) -> &str {
        let set = self.set();
        let is_current = set["status"]["observedGeneration"] == set["metadata"]["generation"];
        set["status"]["reason"].as_str().filter(|_| is_current).unwrap_or_default()
    }
}
