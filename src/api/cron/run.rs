//! The Allocation of one run, and how it says that it belongs to a schedule.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::resource::CRON_KIND;
use super::status::Occasion;
use crate::api::owner::controlling_owner;
use crate::api::template::prepend_variables;
use crate::base::WallTime;

/// The label with the schedule's name, on its runs and their pods.
pub const CRON_LABEL: &str = "cadenza.dev/cron";
/// The annotation with a run's time, in RFC 3339.
pub const SCHEDULED_AT_ANNOTATION: &str = "cadenza.dev/scheduled-at";
/// The variable that gives a run's tasks its time, in RFC 3339.
pub const SCHEDULED_AT_VARIABLE: &str = "CADENZA_SCHEDULED_AT";

/// The name and the UID of the schedule that is an object's controlling owner.
pub fn controlling_cron(object: &Value) -> Option<(&str, &str)> {
    controlling_owner(object, CRON_KIND)
}

/// The name of a run: its schedule's, and then its Unix time or a digest of its trigger.
pub fn run_name(cron: &str, cron_uid: &str, occasion: &Occasion) -> String {
    if occasion.trigger.is_empty() {
        return format!("{cron}-{}", occasion.scheduled_at.since(WallTime::default()).as_secs());
    }
    let digest = format!("{:x}", Sha256::digest(json!([cron_uid, occasion.trigger]).to_string()));
    format!("{cron}-t{}", &digest[..9])
}

/// The template, with the run's time for its tasks.
pub fn run_spec(template: &Value, scheduled_at: WallTime) -> Value {
    let mut spec = template.clone();
    for task in spec["tasks"].as_array_mut().into_iter().flatten() {
        prepend_variables(task, [(SCHEDULED_AT_VARIABLE, scheduled_at.to_string())]);
    }
    spec
}
