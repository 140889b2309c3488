//! The rules for `supervisor`.

use k8s_openapi::api::core::v1::ResourceRequirements;

use crate::api::allocation::spec::SupervisorResources;
use crate::api::schema::problems::{Problems, field_path};
use crate::api::schema::quantity::{MEBIBYTE, amount};

const RESOURCES: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

pub fn check(given: SupervisorResources, root: &str, problems: &mut Problems) -> ResourceRequirements {
    let SupervisorResources { requests, limits } = given;
    let field = |list: &str, resource: &str| field_path(&format!("{root}.supervisor.resources.{list}"), resource);
    for (list, amounts) in [("requests", &requests), ("limits", &limits)] {
        for (resource, quantity) in amounts.iter().flatten() {
            if !RESOURCES.contains(&resource.as_str()) {
                problems
                    .refuse(field(list, resource), format!("is of no use to it; name one of {}", RESOURCES.join(", ")));
            } else if quantity.0.starts_with('-') {
                problems.refuse(field(list, resource), "is negative; write 0 or more");
            }
        }
    }
    for resource in RESOURCES {
        if amount(&limits, resource).is_some_and(|limit| Some(limit) < amount(&requests, resource)) {
            problems.refuse(field("requests", resource), "is more than its limit; lower it, or raise the limit");
        }
    }
    if amount(&limits, "memory").is_some_and(|limit| limit < 16 * MEBIBYTE) {
        problems.refuse(field("limits", "memory"), "is too little for a supervisor to run in; allow at least 16Mi");
    }
    ResourceRequirements { requests, limits, claims: None }
}
