//! The schema of the spec, from which the CRD, the reference and the schema check all derive.

use std::sync::LazyLock;

use k8s_openapi::api::core::v1::{Container, PodSpec};
use serde_json::{Value, json};

use super::spec::Spec;
use super::{messages, rules};
use crate::api::schema::openapi::{self, KUBERNETES, at};
use crate::protocol::AllocationType;

/// The schema of an Allocation's own spec.
pub static SPEC: LazyLock<SpecSchema> = LazyLock::new(|| SpecSchema::new("spec"));

/// The schema of a spec at one place in an object. Keep it in a static: it is dear to make.
pub struct SpecSchema {
    /// The path of the spec, such as `spec` or `spec.template.spec`. Problems and messages name fields from here.
    pub root: &'static str,
    pub openapi: Value,
}

impl SpecSchema {
    pub fn new(root: &'static str) -> Self {
        let mut spec = openapi::of::<Spec>();
        let pod = at(&mut spec, "pod");
        openapi::embed(pod, &openapi::of::<PodSpec>());
        openapi::refuse(pod, &messages::refused_pod_fields(root));
        pod.as_object_mut().expect("a schema").remove("required");
        at(pod, "terminationGracePeriodSeconds")["minimum"] = json!(0);
        at(pod, "activeDeadlineSeconds")["minimum"] = json!(1);
        describe(pod, "terminationGracePeriodSeconds", "The killTimeout of every task that has none of its own.");

        let task = at(&mut spec, "tasks[]");
        openapi::embed(task, &openapi::of::<Container>());
        openapi::refuse(task, &messages::refused_task_fields());
        at(task, "name")["maxLength"] = json!(63);
        for (field, description) in [
            ("name", "The name of the task and of its container, as a DNS label."),
            ("image", "The container image. It is required on a cluster."),
            (
                "command",
                "The program and its first arguments. Default: the image's ENTRYPOINT, read from its registry.",
            ),
            ("args", "Further arguments. Default, for a task with no command: the image's CMD."),
        ] {
            describe(task, field, description);
        }
        Self { root, openapi: spec }
    }

    /// Puts it, with its CEL rules, in the place of the field at `root` in the schema of a whole object.
    pub fn add_to(&self, object: &mut Value) {
        let spec = at(object, self.root);
        *spec = self.openapi.clone();
        // The one default that the API server fills in: the Type column and the rules read it.
        at(spec, "type")["default"] = json!(AllocationType::default());
        rules::add_spec_rules(spec, self.root);
    }
}

/// Gives a field from Kubernetes a description of our own, and with that a row in the reference.
fn describe(parent: &mut Value, field: &str, description: &str) {
    let field = at(parent, field).as_object_mut().expect("a schema");
    field.remove(KUBERNETES);
    field.insert("description".into(), json!(description));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::schema::crd;

    /// The finished schema of an object that has a spec at `root`.
    fn object_with_spec_at(root: &'static str) -> Value {
        let around = |inner: Value, field: &str| json!({"type": "object", "properties": {field: inner}});
        let mut object = root.rsplit('.').fold(json!({}), around);
        SpecSchema::new(root).add_to(&mut object);
        crd::replace_keywords(&mut object);
        object
    }

    fn rules_in(schema: &mut Value) -> Vec<String> {
        let mut rules = Vec::new();
        openapi::visit(schema, &mut |field| {
            let own = field.get("x-kubernetes-validations").and_then(Value::as_array);
            rules.extend(own.into_iter().flatten().map(Value::to_string));
        });
        rules
    }

    #[test]
    fn a_spec_in_a_template_has_every_rule_at_that_place_and_they_quote_that_path() {
        let own = rules_in(&mut object_with_spec_at("spec"));
        assert!(own.len() > 70 && own.iter().any(|rule| rule.contains("name one of spec.tasks")), "{own:#?}");
        let expected: Vec<_> = own.iter().map(|rule| rule.replace("spec.", "spec.template.spec.")).collect();

        let mut object = object_with_spec_at("spec.template.spec");
        assert_eq!(rules_in(at(&mut object, "spec.template.spec")), expected);
        assert_eq!(rules_in(&mut object), expected, "some rules are outside the template");
        assert_eq!(at(&mut object, "spec.template.spec.type")["default"], "Service");
    }
}
