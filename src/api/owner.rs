//! Which of our objects owns another.

use serde_json::Value;

/// The name and the UID of an object's controlling owner, if that is of this kind of ours.
pub fn controlling_owner<'a>(object: &'a Value, kind: &str) -> Option<(&'a str, &'a str)> {
    let mut owners = object["metadata"]["ownerReferences"].as_array()?.iter();
    let owner = owners.find(|owner| owner["controller"] == true && owner["kind"] == kind)?;
    let is_ours = owner["apiVersion"].as_str()?.starts_with("cadenza.dev/");
    let short = |field: &str| owner.get(field)?.as_str().filter(|text| text.len() <= 63);
    is_ours.then_some((short("name")?, short("uid")?))
}
