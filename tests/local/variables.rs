//! `env` and `envFrom`, from the ConfigMaps and Secrets in the files.

use serde_json::{Value, json};

use crate::harness::*;

const OBJECTS: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: config}
data: {MODE: fast, RAW: '$(MODE) `id`', CADENZA_TASK: other}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
data: {user: b2xk, word: aHVudGVyMg==}
stringData: {user: new}
";

fn key(variable: &str, source: &str, reference: Value) -> Value {
    json!({"name": variable, "valueFrom": {source: reference}})
}

fn manifest_with(script: &str, fields: Value) -> String {
    manifest(&spec("Batch", &[task("app", script, fields)]))
}

#[test]
fn variables_come_from_the_same_file_or_another_as_the_kubelet_gives_them() {
    let fields = json!({
        "envFrom": [{"configMapRef": {"name": "config"}}, {"prefix": "DB_", "secretRef": {"name": "login"}},
            {"configMapRef": {"name": "absent", "optional": true}}],
        "env": [
            key("WORD", "secretKeyRef", json!({"name": "login", "key": "word"})),
            key("NONE", "configMapKeyRef", json!({"name": "config", "key": "absent", "optional": true})),
            {"name": "MODE", "value": "$(MODE)er"},
        ],
    });
    let allocation = manifest_with(r#"mark "$MODE|$RAW|$DB_user|$WORD|${NONE-unset}|$CADENZA_TASK""#, fields);
    let other = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&other, format!("\u{feff}{}", OBJECTS.replace('\n', "\r\n"))).unwrap();
    for mut run in [
        Run::of_file(format!("{OBJECTS}---\n{allocation}"), &["-o", "json"]),
        Run::of_file(&allocation, &[other.path().to_str().unwrap(), "-o", "json"]),
    ] {
        run.ends("Complete", &["Succeeded"]);
        assert_eq!(run.trace(), ["faster|$(MODE) `id`|new|hunter2|unset|app"]);
        assert!(!(run.read("stdout") + &run.read("stderr")).contains("hunter2"));
    }
}

#[test]
fn a_missing_key_is_refused_by_its_field_before_anything_runs() {
    let fields = json!({"env": [key("WORD", "secretKeyRef", json!({"name": "login", "key": "wrod"}))]});
    let mut run = Run::of_file(format!("{OBJECTS}---\n{}", manifest_with("mark ran", fields)), &[]);
    assert_ne!(run.exit_code(), Some(0));
    let errors = run.read("stderr");
    assert!(errors.contains("spec.tasks[0].env[0].valueFrom") && errors.contains("has no key wrod"), "{errors}");
    assert!(run.trace().is_empty());
}
