//! The output's order, its comments and its quoting.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

use super::*;

#[test]
fn fields_keep_their_order_and_comments_their_places() {
    let converted = convert(
        "# Settings.\nkind: ConfigMap\napiVersion: v1\nmetadata: {name: a}\ndata:\n  z: '1' # last\n  a: |\n    # text\n\
         ---\n# The job.\napiVersion: batch/v1\nkind: Job\nmetadata: {name: a}\nspec:\n  backoffLimit: 0\n  template:\n    spec:\n      \
         nodeName: n1\n      containers:\n      # The only one.\n      - {image: a, name: a, command: [x, 'y,z']}\n# The end.\n",
    );
    let expected = r#"# Settings.
kind: ConfigMap
apiVersion: v1
metadata:
  name: a
data:
  # last
  z: "1"
  a: |
    # text
---
# The job.
# NOTE: a pod on an unreachable node is not replaced until that Node is deleted; to fail over in
#   seconds, set disconnect.stopAfter
apiVersion: cadenza.dev/v1alpha1
kind: Allocation
metadata:
  name: a
spec:
  type: Batch
  reschedule:
    onDisruption: Fail
  restart:
    attempts: 0
  pod:
    # NOTE: spec.template.spec.nodeName: is now a nodeSelector; check that the node's hostname label is
    #   its name, and its taints
    nodeSelector:
      kubernetes.io/hostname: n1
  tasks:
    # The only one.
    - image: a
      name: a
      command: [x, "y,z"]
# The end.
"#;
    assert_eq!(converted.yaml(), expected);
}

#[test]
fn what_any_version_of_yaml_could_misread_is_quoted() {
    let words =
        ["no", "On", "~", "0644", "1e3", "1_000", "12:30:45", "2027-01-01", ".inf", "<<", "=", "*a", "", "0 3 * * *"];
    for word in words {
        let text = convert(&json!({"apiVersion": "v1", "kind": "A", "word": word}).to_string()).yaml();
        assert!(text.ends_with(&format!("word: \"{word}\"\n")), "{text}");
    }
}

#[test]
fn any_text_stays_text_as_a_key_a_value_or_an_item() {
    const SCRAPS: &[&str] = &[
        "a",
        "1",
        " ",
        "\n",
        "\n",
        "\t",
        "\r",
        ":",
        "#",
        "-",
        "---",
        "...",
        "?",
        ",",
        "[",
        "}",
        "\"",
        "'",
        "\\",
        "|",
        ">",
        "&",
        "!",
        "%",
        "é",
        "\u{85}",
        "\u{a0}",
        "\u{2028}",
        "\u{feff}",
        "\u{1b}",
        "\u{202e}",
        "\u{fdd0}",
        "null",
        "$(",
        "\nkind: B\n",
    ];
    let texts = prop::collection::vec(select(SCRAPS), 0..6).prop_map(|scraps| scraps.concat());
    let config = Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let result = TestRunner::new(config).run(&texts, |text| {
        let object =
            json!({"apiVersion": "v1", "kind": "A", "a": {&text: text}, "b": [text], "c": [[{&text: [text, {}]}]]});
        // The conversion checks that its YAML reads back.
        prop_assert_eq!(convert(&object.to_string()).object(0).clone(), object);
        Ok(())
    });
    result.unwrap();
    let long = json!({"apiVersion": "v1", "kind": "A", "list": [{"k".repeat(2000): {"a": 1}}]});
    assert_eq!(convert(&long.to_string()).object(0), &long);
}

#[test]
fn text_in_a_note_cannot_leave_its_comment() {
    let converted = convert("job \"a\" {\n task \"t\" {\n config = { \"x\\nkind: Evil\\u001b\" = 1 }\n }\n}");
    assert!(converted.yaml().contains("config.x kind: Evil"), "{}", converted.yaml());
    assert_eq!(converted.objects().len(), 1);
}
