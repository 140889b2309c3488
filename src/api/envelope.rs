//! Checks what is around the spec in a user's file. On a cluster the API server does this.

use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::problems::Problems;
use super::{Problem, schema, shape};

static OBJECT: LazyLock<Value> = LazyLock::new(|| {
    let fields =
        json!({"apiVersion": {}, "kind": {}, "metadata": schema::of::<ObjectMeta>(), "spec": {}, "status": {}});
    json!({"type": "object", "properties": fields})
});

/// The unknown and ill-typed fields of a whole Allocation, outside its spec and status.
pub fn check_envelope(object: &Value) -> Vec<Problem> {
    let mut problems = Problems::default();
    shape::conform(&mut object.clone(), &OBJECT, "", &mut problems);
    problems.errors
}
