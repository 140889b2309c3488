//! The committed files that derive from the types. `hack/generate` writes them.

use super::allocation::crd::{definition, reference};
use super::schema::crd;

const NOTICE: &str = "Generated from src/api by hack/generate. Do not edit.";

pub fn crd_yaml() -> String {
    crd::yaml(&definition())
}

/// Each file's path in the repository, and its text.
pub fn generated_files() -> [(&'static str, String); 3] {
    let template = crd::chart_template(&definition());
    [
        ("crds/allocations.yaml", format!("# {NOTICE}\n{}", crd_yaml())),
        ("charts/cadenza/templates/crd.yaml", format!("{{{{- /* {NOTICE} */}}}}\n{template}")),
        ("docs/reference.md", format!("<!-- {NOTICE} -->\n{}", reference())),
    ]
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
    use serde_json::Value;

    use super::*;

    #[test]
    fn generated_files_match_the_types() {
        for (path, text) in generated_files() {
            let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
            assert!(std::fs::read_to_string(file).unwrap() == text, "{path} is out of date; run hack/generate");
        }
    }

    #[test]
    fn the_crd_fits_in_the_annotation_that_kubectl_apply_writes() {
        let size = serde_json::to_vec(&definition()).unwrap().len();
        assert!(size < 200 * 1024, "{size} bytes leaves too little room under the limit of 256 KiB");
    }

    #[test]
    fn the_yaml_reads_back_as_the_crd() {
        let read: Value = serde_saphyr::from_str(&crd_yaml()).unwrap();
        assert!(serde_json::from_value::<CustomResourceDefinition>(read).unwrap() == definition());
    }
}
