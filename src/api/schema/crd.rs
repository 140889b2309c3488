//! From a schema to a CustomResourceDefinition, and from that to YAML and to a Helm template.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde_json::{Map, Value, json};

use super::cel;
use super::openapi::{self, KUBERNETES, QUANTITY, QUANTITY_PATTERN};

/// A column of `kubectl get`: its name, its type and its JSONPath.
pub type Column = (&'static str, &'static str, &'static str, Shown);

/// When a column is shown. The number is its `priority`.
#[derive(Clone, Copy)]
pub enum Shown {
    Always = 0,
    Wide = 1,
}

/// The CRD of `K`, given the schema of a whole object.
pub fn definition<K: CustomResourceExt>(mut schema: Value, columns: &[Column]) -> CustomResourceDefinition {
    replace_keywords(&mut schema);
    let columns = columns.iter().map(|&(name, kind, path, shown)| {
        let priority = shown as u8;
        json!({"name": name, "type": kind, "jsonPath": path, "priority": priority})
    });
    let mut crd = K::crd();
    let version = &mut crd.spec.versions[0];
    version.schema = serde_json::from_value(json!({"openAPIV3Schema": schema})).expect("a valid schema");
    version.additional_printer_columns = serde_json::from_value(columns.collect()).expect("valid columns");
    crd
}

/// Replaces the keywords of our own with what an API server understands.
pub fn replace_keywords(schema: &mut Value) {
    openapi::visit(schema, &mut |field| {
        cel::replace_keywords(field);
        keep_untyped_values(field);
        field.remove(KUBERNETES);
    });
}

fn keep_untyped_values(field: &mut Map<String, Value>) {
    // A schema cannot say "a string or any number", so a quantity is left untyped.
    if field.remove(QUANTITY).is_some() {
        field.insert("x-kubernetes-preserve-unknown-fields".into(), json!(true));
        field.insert("pattern".into(), json!(QUANTITY_PATTERN));
    }
    if field.get("additionalProperties").is_some_and(|values| values == true) {
        field.remove("additionalProperties");
        field.insert("x-kubernetes-preserve-unknown-fields".into(), json!(true));
    }
}

pub fn yaml(crd: &CustomResourceDefinition) -> String {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(crd, options).expect("a CRD is plain data")
}

/// The CRD as the chart holds it, under the switches `crds.install` and `crds.keep`.
pub fn chart_template(crd: &CustomResourceDefinition) -> String {
    let metadata = "
metadata:
  labels:
    app.kubernetes.io/name: cadenza
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
  {{- if .Values.crds.keep }}
  annotations:
    helm.sh/resource-policy: keep
  {{- end }}
";
    let crd = yaml(crd).replace("{{", r#"{{ "{{" }}"#).replacen("\nmetadata:\n", metadata, 1);
    format!("{{{{- if .Values.crds.install }}}}\n{crd}{{{{- end }}}}\n")
}
