//! The committed files that derive from the types. `hack/generate` writes them.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Resource;
use serde_json::Value;

use super::schema::{crd, json_schema, kustomize};
use super::{Allocation, allocation, cron, set};

const NOTICE: &str = "Generated from src/api by hack/generate. Do not edit.";

fn definitions() -> [CustomResourceDefinition; 3] {
    [allocation::crd::definition(), set::crd::definition(), cron::crd::definition()]
}

/// Every CRD, each as a document.
pub fn crds_yaml() -> String {
    definitions().map(|definition| crd::yaml(&definition)).join("---\n")
}

/// Each file's path in the repository, and its text.
pub fn generated_files() -> Vec<(String, String)> {
    let for_clusters = for_clusters().map(|(path, text)| (path.to_owned(), text));
    for_clusters.into_iter().chain(for_tools()).collect()
}

/// What Kustomize, editors and kubeconform need.
fn for_tools() -> Vec<(String, String)> {
    let kinds = [
        ("Allocation", allocation::crd::object_schema()),
        (set::SET_KIND, set::crd::object_schema()),
        (cron::CRON_KIND, cron::crd::object_schema()),
    ];
    let (version, json) = (Allocation::version(&()), |value: Value| format!("{value:#}\n"));
    let fields = serde_saphyr::to_string(&kustomize::fields(&kinds)).expect("it is plain data");
    let mut files = vec![
        ("integrations/kustomize/fields.yaml".into(), format!("# {NOTICE}\n{fields}")),
        ("integrations/kustomize/schema/openapi.json".into(), json(kustomize::openapi(&version, &kinds))),
    ];
    for (kind, schema) in kinds {
        let mut schema = json_schema::strict(&Allocation::api_version(&()), kind, schema);
        schema["$comment"] = NOTICE.into();
        files.push((format!("integrations/schemas/{}_{version}.json", kind.to_lowercase()), json(schema)));
    }
    files
}

/// The CRDs, and their references.
fn for_clusters() -> [(&'static str, String); 9] {
    let plain = |definition| format!("# {NOTICE}\n{}", crd::yaml(definition));
    let template = |definition| format!("{{{{- /* {NOTICE} */}}}}\n{}", crd::chart_template(definition));
    let page = |text: String| format!("<!-- {NOTICE} -->\n{text}");
    let [allocation, set, cron] = definitions();
    [
        ("crds/allocations.yaml", plain(&allocation)),
        ("charts/cadenza/templates/crd.yaml", template(&allocation)),
        ("docs/reference.md", page(allocation::crd::reference())),
        ("crds/allocationsets.yaml", plain(&set)),
        ("charts/cadenza/templates/crd-sets.yaml", template(&set)),
        ("docs/reference-sets.md", page(set::crd::reference())),
        ("crds/cronallocations.yaml", plain(&cron)),
        ("charts/cadenza/templates/crd-schedules.yaml", template(&cron)),
        ("docs/reference-schedules.md", page(cron::crd::reference())),
    ]
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn generated_files_match_the_types() {
        for (path, text) in generated_files() {
            let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(&path);
            assert!(std::fs::read_to_string(file).unwrap() == text, "{path} is out of date; run hack/generate");
        }
    }

    #[test]
    fn each_crd_fits_in_the_annotation_that_kubectl_apply_writes() {
        for definition in definitions() {
            let size = crate::api::stored_bytes(&definition);
            assert!(size < 200 * 1024, "{size} bytes leaves too little room under the limit of 256 KiB");
        }
    }

    #[test]
    fn the_yaml_reads_back_as_the_crds() {
        let read: Vec<Value> = serde_saphyr::from_multiple(&crds_yaml()).unwrap();
        assert!(serde_json::from_value::<Vec<CustomResourceDefinition>>(read.into()).unwrap() == definitions());
    }
}
