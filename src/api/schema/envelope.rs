//! Checks what is around the spec in a user's file. On a cluster the API server does this.

use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::problems::{Problem, Problems};
use super::{openapi, schema_check};

static OBJECT: LazyLock<Value> = LazyLock::new(|| {
    let fields =
        json!({"apiVersion": {}, "kind": {}, "metadata": openapi::of::<ObjectMeta>(), "spec": {}, "status": {}});
    json!({"type": "object", "properties": fields})
});

/// The unknown and ill-typed fields of a whole object, outside its spec and status.
pub fn check_envelope(object: &Value) -> Vec<Problem> {
    let mut problems = Problems::default();
    schema_check::conform(&mut object.clone(), &OBJECT, "", &mut problems);
    problems.errors
}
